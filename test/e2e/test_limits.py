"""Inputs that exceed a limit or misstate their sizes get a clear error, within a cap on memory and CPU time."""

import ctypes
import os
import re
import resource
import struct
import zipfile
import zlib
from pathlib import Path

import pytest
from gate import fails, members, plain, recorded, tagged, write_zip
from kit import EXT, INFO, MANYLINUX, PLAIN, cc, lib, pack, rpath, segments, tool

MIB = 1 << 20
COMMANDS = pytest.mark.parametrize("command", ["check", "show", "edit", "bundle"])
CRC, COMPRESSED_SIZE, SIZE, OFFSET = 16, 20, 24, 42  # fields of a record in the zip directory


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def refused(command, wheel):
    before = wheel.read_bytes()
    message = tool(command, "-j2", wheel, status=3, preexec_fn=cap).stderr
    assert wheel.name in message and "out of memory" not in message
    assert wheel.read_bytes() == before and not list(Path().glob("wheelhouse/*"))
    return message


def names_limit(limit, message):
    return re.search(rf"\b{limit}\b", message) is not None


def falsify(wheel, member, field, value):
    """Sets a field in a file's central directory record, and in its local header if the field is there too."""
    data = bytearray(wheel.read_bytes())
    record = data.rindex(member.encode()) - 46
    if field != OFFSET:
        struct.pack_into("<I", data, struct.unpack_from("<I", data, record + OFFSET)[0] + field - 2, value)
    struct.pack_into("<I", data, record + field, value)
    wheel.write_bytes(data)
    return wheel


def entry(wheel, member):
    with zipfile.ZipFile(wheel) as archive:
        return archive.getinfo(member)


def with_zip64_end(wheel, count=None, size=None):
    """Adds ZIP64 end records that state this many entries, or a directory of this size."""
    data = wheel.read_bytes()
    true_count, true_size, offset = struct.unpack_from("<HII", data, len(data) - 12)
    counts = [count or true_count] * 2
    record = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, *counts, size or true_size, offset)
    wheel.write_bytes(data[:-22] + record + struct.pack("<4sIQI", b"PK\6\7", 0, len(data) - 22, 1) + data[-22:])
    return wheel


def test_the_cap_allows_a_large_valid_wheel():
    wheel = with_zip64_end(plain({"demo/zeros": bytes(300 * MIB)}, level=1))
    tool("bundle", "-j2", wheel, preexec_fn=cap)
    assert entry(*Path("wheelhouse").iterdir(), "demo/zeros").file_size == 300 * MIB


@COMMANDS
def test_two_names_for_the_same_bytes(command):
    wheel = plain({"demo/a": b"x", "demo/b": b"x"})
    assert "overlap" in refused(command, falsify(wheel, "demo/b", OFFSET, entry(wheel, "demo/a").header_offset))


@COMMANDS
def test_an_entry_that_overlaps_the_next(command):
    wheel = plain({"demo/a": b"x", "demo/b": b"x"})
    assert "overlap" in refused(command, falsify(wheel, "demo/a", COMPRESSED_SIZE, 45))


@COMMANDS
@pytest.mark.parametrize("claimed", [0, 10, MIB + 1, 0xFFFFFFFE])
def test_a_false_size(command, claimed):
    assert "demo/zeros" in refused(command, falsify(plain({"demo/zeros": bytes(MIB)}), "demo/zeros", SIZE, claimed))


def test_a_short_size_with_a_checksum_to_match():
    wheel = falsify(plain({"demo/zeros": bytes(MIB)}), "demo/zeros", SIZE, 10)
    assert "demo/zeros" in refused("check", falsify(wheel, "demo/zeros", CRC, zlib.crc32(bytes(10))))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2], ids=["stored", "bzip2"])
@pytest.mark.parametrize("claimed", [10, 0xFFFFFFFE])
def test_a_false_size_under_other_methods(method, claimed):
    wheel = plain({"demo/zeros": bytes(1000)})
    falsify(write_zip(wheel, members(wheel), method), "demo/zeros", CRC, zlib.crc32(bytes(10)))
    assert "demo/zeros" in refused("check", falsify(wheel, "demo/zeros", SIZE, claimed))


@COMMANDS
def test_too_many_files(command):
    assert names_limit(1_000_000, refused(command, with_zip64_end(plain(), count=1 << 40)))


def test_too_large_a_directory():
    assert names_limit(256 * MIB, refused("check", with_zip64_end(plain(), size=1 << 40)))


def test_too_many_unpacked_bytes():
    names = [f"demo/part{i:02}" for i in range(17)]
    wheel = plain(dict.fromkeys(names, b"x"))
    for name in names:
        falsify(wheel, name, SIZE, 0xFFFFFFFE)
    assert names_limit(64 << 30, refused("check", wheel))


@pytest.mark.parametrize(("member", "limit"), [("METADATA", 16 * MIB), ("WHEEL", 16 * MIB), ("RECORD", 128 * MIB)])
def test_too_large_a_metadata_file(member, limit):
    assert names_limit(limit, refused("check", falsify(plain(), f"{INFO}/{member}", SIZE, limit + MIB)))


def with_metadata(member, extra):
    wheel = plain()
    files = members(wheel)
    files[f"{INFO}/{member}"] = extra + files[f"{INFO}/{member}"]
    return write_zip(wheel, files if member == "RECORD" else recorded(files))


def test_too_many_rows_in_record():
    assert names_limit(1_000_000, refused("check", with_metadata("RECORD", b"a\n" * 4_000_000)))


def test_too_many_tags():
    tags = "".join(f"Tag: py{i}-abi{i}-{MANYLINUX}\n" for i in range(50_000))
    assert names_limit(1000, refused("check", with_metadata("WHEEL", tags.encode())))


def test_too_many_metadata_fields():
    assert names_limit(100_000, refused("check", with_metadata("METADATA", b"A: b\n" * 3_000_000)))


@pytest.mark.parametrize(
    "lines",
    [
        b"License: GPL\n" + b"        and so on, as the whole text of a licence goes\n" * 5000,
        b"Requires-Dist: a; " + b"(" * 16_000 + b"\n",
        b"Requires-Dist: torch\n" * 20_000,
    ],
    ids=["licence", "nesting", "requirements"],
)
def test_metadata_within_the_limits_is_cheap(lines):
    tool("check", "-j2", with_metadata("METADATA", lines), preexec_fn=cap, status=int(b"(((" in lines))


def test_too_deep_a_key_in_the_configuration():
    Path("deep.toml").write_text("a." * 1_000_000 + "a = 1")
    assert names_limit(1000, tool("check", "--config", "deep.toml", status=3, preexec_fn=cap).stderr)


def test_too_many_dynamic_entries():
    ext = lib("ext.so", PLAIN, *(f"-Wl,-f,libaux{i}.so" for i in range(1000)))
    assert names_limit(990, fails("elf", "-j2", tagged({EXT: ext}), preexec_fn=cap))


def test_an_elf_table_with_a_false_size():
    data = bytearray(lib("ext.so", PLAIN).read_bytes())
    _, _, start, _, size, _, _ = next(it for it in segments(data) if it[0] == 2)
    tags = [tag for tag, _ in struct.iter_unpack("<qQ", data[start : start + size])]
    struct.pack_into("<Q", data, start + 16 * tags.index(10) + 8, 1 << 40)  # DT_STRSZ
    wheel = tagged({EXT: bytes(data)})
    assert fails("elf", "-j2", wheel, preexec_fn=cap).startswith(EXT)
    assert EXT in refused("bundle", wheel)


@pytest.mark.parametrize(("depth", "status"), [(128, 0), (129, 3)])
def test_depth_of_dependencies(depth, status):
    link = cc("link.so", "", "-shared", "-nostdlib", lib("libXXX.so", ""), rpath("$ORIGIN")).read_bytes()
    files = {f"demo/lib{i:03}.so": link.replace(b"XXX", b"%03d" % (i + 1)) for i in range(depth)}
    wheel = tagged(files | {f"demo/lib{depth}.so": Path("libXXX.so")})
    done = tool("check", "-j2", wheel, status=status, preexec_fn=cap)
    assert names_limit(128, done.stderr) == (status == 3)


def test_a_large_string_table_is_read_in_pieces():
    """TensorFlow's has 76 MiB. Here, some names span two pieces, and one is longer than a piece."""
    names = [f"f{i}_{'x' * 20_000}" for i in range(2000)] + ["long_" + "y" * 5 * MIB]
    lib("libnames.so", "".join(f"int {name};" for name in names), "-s")
    wanted = [*names[::7], names[-1]]

    def wheel_that_uses(symbols):
        source = "".join(f"extern int {name}; int *use{i} = &{name};" for i, name in enumerate(symbols))
        module = lib("ext.so", source, "./libnames.so", "-s", rpath("$ORIGIN"))
        return pack({EXT: module, "demo/libnames.so": Path("libnames.so")}, MANYLINUX, level=1)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (100 * MIB, 100 * MIB))

    tool("check", "-j1", wheel_that_uses(wanted), preexec_fn=limit_memory)
    ctypes.CDLL("./ext.so", os.RTLD_NOW)
    assert "f0_absent" in fails("symbol", wheel_that_uses([names[0], "f0_absent"]))
