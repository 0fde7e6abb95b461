"""`--cache` saves work, and never changes a byte of the output."""

import hashlib
import os
import re
import resource
import shlex
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from kit import EXT, PLAIN, bundle, call, install, lib, pack, raw_members, sound, tool
from stock import heavy, remarks

VENDOR = "libcudart.so.12"
SIZE = 3 << 20
CACHED = ("--cache", "cache")
# Findings about the cache belong to no wheel, so they are printed only as text, and the notes only with `-v`.
CACHE_RULE = "[cache]: "


def entries():
    return sorted(Path("cache/v1").glob("*.deflate"), key=lambda it: -it.stat().st_size)


def start(wheel, out):
    command = [*shlex.split(os.environ["WHEELFIX"]), "bundle", "--from", "host", "-j", "4", *CACHED, "-w", out, wheel]
    return subprocess.Popen([*command, "-v"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.mark.pipeline
@pytest.mark.parametrize("name", [VENDOR, "libdep.so.1"])
def test_cold_warm_and_absent_give_the_same_bytes(name):
    wheel = heavy(name, SIZE)
    plain = bundle(wheel, "-j", "4").read_bytes()
    assert bundle(wheel, *CACHED, "-j", "4", out="cold").read_bytes() == plain
    (entry,) = entries()
    inode = entry.stat().st_ino
    assert bundle(wheel, *CACHED, "-j", "4", out="warm").read_bytes() == plain and entry.stat().st_ino == inode


def test_an_entry_of_format_1_is_read():
    """Built here from the format's description, with a stream that wheelfix would never write."""
    wheel = heavy(VENDOR, SIZE)
    bundle(wheel, *CACHED, out="first")
    (entry,) = entries()
    content = Path("host", VENDOR).read_bytes()
    sha256 = hashlib.sha256(content)
    assert re.fullmatch(rf"{sha256.hexdigest()}-r1-libdeflate[\d.]+-z\d+\.deflate", entry.name)

    def with_footer(stream):
        body = stream + b"wheelfix cache 1" + sha256.digest() + struct.pack("<QI", len(content), zlib.crc32(content))
        return body + struct.pack("<I", zlib.crc32(body))

    written = entry.read_bytes()
    assert zlib.decompress(written[:-64], -15) == content and written == with_footer(written[:-64])
    stream = zlib.compress(content, 1, wbits=-15)
    entry.write_bytes(with_footer(stream))
    result = bundle(wheel, *CACHED)
    assert raw_members(result)[f"demo.libs/{VENDOR}"] == stream and call(install(result) / EXT) == 42


@pytest.mark.parametrize("damage", ["flipped", "cut", "empty", "footer", "another's"])
def test_a_corrupt_entry_is_rebuilt(damage):
    wheel = heavy(VENDOR, SIZE)
    expected = bundle(wheel, *CACHED, out="first").read_bytes()
    (entry,) = entries()
    good = entry.read_bytes()
    bad = {
        "flipped": good[:999] + bytes([good[999] ^ 1]) + good[1000:],
        "cut": good[:-1000],
        "empty": b"",
        "footer": good[:-8] + bytes(4) + good[-4:],
        "another's": (body := good[:-48] + bytes(32) + good[-16:-4]) + struct.pack("<I", zlib.crc32(body)),
    }
    entry.write_bytes(bad[damage])
    result, message = remarks(wheel, *CACHED, "-v")
    assert result.read_bytes() == expected and entry.read_bytes() == good
    assert "note" + CACHE_RULE in message and str(entry) in message


def test_the_key_is_the_content_and_the_level():
    wheel = heavy(VENDOR, SIZE)
    library = Path("host", VENDOR)
    bundle(wheel, *CACHED, out="first")
    assert bundle(wheel, *CACHED, "-z", "1", out="a").read_bytes() == bundle(wheel, "-z", "1", out="b").read_bytes()
    data, status = bytearray(library.read_bytes()), library.stat()
    data[SIZE // 2] ^= 1
    library.write_bytes(data)
    os.utime(library, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sound(bundle(wheel, *CACHED))[f"demo.libs/{VENDOR}"] == data


def test_the_cap_drops_what_was_used_longest_ago():
    def use(seed, *flags):
        bundle(heavy(VENDOR, SIZE, seed), *CACHED, *flags)
        return hashlib.sha256(Path("host", VENDOR).read_bytes()).hexdigest()

    first, _ = use(1), use(2)
    cap = sum(it.stat().st_size for it in entries()) * 5 // 4
    Path("cache/v1/notes.txt").write_text("not an entry")
    use(1)
    third = use(3, "--cache-size", cap)
    assert {it.name[:64] for it in entries()} == {first, third} and Path("cache/v1/notes.txt").exists()


def test_eviction_deletes_only_cache_entries():
    wheel = heavy(VENDOR, SIZE)
    bundle(wheel, *CACHED, out="first")
    (entry,) = entries()
    theirs = [Path("cache/v1", it) for it in ("weights.tar.zst", "a.deflate", f"{'0' * 64}.zst", f"old-{entry.name}")]
    for path in theirs:
        path.write_text("the user's")
    theirs.append(entry.with_name("0" * 64 + entry.name[64:]))
    theirs[-1].symlink_to(theirs[0].name)
    bundle(wheel, *CACHED, "--cache-size", "1")
    assert sorted(Path("cache/v1").iterdir()) == sorted(theirs)


def test_hits_do_not_each_hold_a_descriptor():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    one = lib("host/lib00.so", PLAIN).read_bytes()
    for i in range(60):
        Path(f"host/lib{i:02}.so").write_bytes(one.replace(b"lib00.so", b"lib%02d.so" % i))
    wheel = pack({EXT: lib("ext.so", PLAIN, *sorted(Path("host").iterdir()))})
    cold = bundle(wheel, *CACHED, out="cold")
    inodes = {it.stat().st_ino for it in entries()}
    message = tool("bundle", "--from", "host", "-v", "-j", "2", *CACHED, "-w", "warm", wheel, preexec_fn=limit).stderr
    assert CACHE_RULE not in message and Path("warm", cold.name).read_bytes() == cold.read_bytes()
    assert len(inodes) == 60 and {it.stat().st_ino for it in entries()} == inodes


def test_a_cache_that_cannot_be_written_is_only_a_warning():
    Path("cache").write_text("a file")
    result, message = remarks(heavy(VENDOR, SIZE), *CACHED)
    assert "warning" + CACHE_RULE in message and call(install(result) / EXT) == 42


def test_a_dry_run_leaves_no_cache():
    tool("bundle", "--from", "host", "--dry-run", *CACHED, heavy(VENDOR, SIZE))
    assert not Path("cache").exists()


@pytest.mark.pipeline
def test_concurrent_runs():
    wheel = heavy(VENDOR, SIZE)
    expected = bundle(wheel)
    for i, run in enumerate([start(wheel, f"out{i}") for i in range(4)]):
        message = run.communicate()[1]
        assert run.returncode == 0 and CACHE_RULE not in message
        assert Path(f"out{i}", expected.name).read_bytes() == expected.read_bytes()
    assert list(Path("cache/v1").iterdir()) == entries() and len(entries()) == 1


def test_a_run_killed_while_it_writes_an_entry_does_no_harm():
    wheel = heavy(VENDOR, SIZE)
    expected = bundle(wheel, out="plain").read_bytes()
    with start(wheel, "killed") as run:
        while run.poll() is None and not Path("cache/v1").exists():
            pass
        run.kill()
    result, message = remarks(wheel, *CACHED, "-v")
    assert result.read_bytes() == expected and CACHE_RULE not in message
    assert list(Path("cache/v1").iterdir()) == entries()


@pytest.mark.pipeline
def test_several_wheels_share_the_work_without_a_cache():
    heavy(VENDOR, SIZE)
    wheels = [pack({EXT: Path("ext.so")}, name=name) for name in ("one", "two", "three")]
    together = tool("bundle", "--from", "host", "-j", "4", *wheels).stdout.split()
    assert [Path(it).read_bytes() for it in together] == [bundle(it, out=it.stem).read_bytes() for it in wheels]
