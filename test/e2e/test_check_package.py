"""The rules of `check` for the archive and its metadata: archive, record, metadata, tag and size."""

import io
import random
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from gate import (
    NEEDS_GLIBC_2_25,
    fails,
    members,
    passes,
    plain,
    recorded,
    replace_in,
    tagged,
    warns,
    write_zip,
)
from kit import EXT, INFO, MANYLINUX, PLAIN, digest, lib, pack, sound, tool
from needs import needs

RECORD = f"{INFO}/RECORD"


def trailing_byte(wheel):
    wheel.write_bytes(wheel.read_bytes() + b"\0")


def leading_bytes(wheel):
    wheel.write_bytes(b"#!/bin/sh\n" + wheel.read_bytes())


def data_descriptors(wheel):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, data in members(wheel).items():
            archive.writestr(name, data)
    wheel.write_bytes(pipe.getvalue())


def entry_comment(wheel):
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.getinfo(EXT).comment = b"hello"
        archive.comment = b""  # makes zipfile write the directory again


def repeated_member(wheel):
    with zipfile.ZipFile(wheel, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr(EXT, Path("ext.so").read_bytes())


def bzip2(wheel):
    write_zip(wheel, members(wheel), zipfile.ZIP_BZIP2)


def local_crc(wheel):
    data = wheel.read_bytes()
    wheel.write_bytes(data[:14] + bytes(4) + data[18:])


def test_valid_wheel_has_no_findings():
    passes("--strict", plain())


@pytest.mark.parametrize(
    ("spoil", "keyword"),
    [
        (trailing_byte, "after"),
        (leading_bytes, "before"),
        (data_descriptors, "data descriptor"),
        (entry_comment, "comment"),
        (repeated_member, "twice"),
        (bzip2, "deflate"),
        (local_crc, "header"),
    ],
)
def test_archive_finds_what_edit_then_fixes(spoil, keyword):
    wheel = plain()
    spoil(wheel)
    text = fails("archive", wheel)
    assert all(keyword in subject for subject in text.subjects) and f"`wheelfix edit {wheel}`" in text
    tool("edit", wheel)
    passes(wheel)
    assert sound(wheel)[EXT] == Path("ext.so").read_bytes()


def test_archive_rejects_two_files_with_one_name():
    wheel = plain({"demo/a.py": b"first"})
    with zipfile.ZipFile(wheel, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("demo/a.py", b"second")
    assert "demo/a.py" in fails("archive", "--ignore", "record", wheel)


def test_archive_knows_pypis_limit_on_compression():
    assert fails("archive", plain({"demo/zeros": bytes(65 << 20)})).subjects == ["compression-ratio"]
    passes(plain({"demo/zeros": bytes(1 << 20)}))


@pytest.mark.parametrize(
    ("change", "member", "keyword"),
    [
        (lambda files: files | {"demo/data": b"new"}, "demo/data", "hash"),
        (lambda files: files | {"demo/added": b""}, "demo/added", "not listed"),
        (lambda files: {n: d for n, d in files.items() if n != "demo/data"}, "demo/data", "not found"),
        (lambda files: {n: d for n, d in files.items() if n != RECORD}, RECORD, "missing"),
        (lambda files: files | {RECORD: files[RECORD].replace(b",3\r", b",4\r")}, "demo/data", "size"),
    ],
    ids=["changed", "added", "removed", "absent", "size"],
)
def test_record_finds_what_edit_then_fixes(change, member, keyword):
    wheel = plain({"demo/data": b"old"})
    write_zip(wheel, change(members(wheel)))
    text = fails("record", wheel)
    assert text.files == [member] and keyword in text and f"`wheelfix edit {wheel}`" in text
    tool("edit", wheel)
    passes(wheel)
    sound(wheel)


def test_record_rejects_a_weak_hash():
    wheel = plain({"demo/data": b"old"})
    files = members(wheel)
    weak = files[RECORD].replace(digest(b"old").encode(), b"md5=FJYD5sA1FjYqjaI_Yk25RQ")
    assert "demo/data" in fails("record", write_zip(wheel, files | {RECORD: weak}))


def test_record_need_not_list_directories_or_a_signature():
    wheel = plain({"demo/": b""})
    passes(write_zip(wheel, members(wheel) | {f"{RECORD}.jws": b"{}"}))


@pytest.mark.parametrize(
    ("member", "old", "new", "subject"),
    [
        ("METADATA", b"Name: demo", b"Name: other", "dist-info-name"),
        ("METADATA", b"Version: 1.0", b"Version: 1.1", "dist-info-name"),
        ("METADATA", b"Metadata-Version: 2.1", b"Metadata-Version: 2.4\nLicense-File: COPYING", "COPYING"),
        ("METADATA", b"Version: 1.0", b"Version: 1.0\nRequires-Dist: torch; linux", "torch; linux"),
        ("WHEEL", b"Generator", b"Build: 7\nGenerator", "build-tag"),
        ("WHEEL", b"Wheel-Version: 1.0", b"Wheel-Version: 2.0", "wheel-version"),
    ],
)
def test_metadata_must_agree(member, old, new, subject):
    text = fails("metadata", replace_in(plain(), f"{INFO}/{member}", old, new))
    assert (text.files, text.subjects) == ([f"{INFO}/{member}"], [subject])


def test_tags_that_only_the_files_name_has_are_the_ones_that_count():
    text = warns("metadata", replace_in(plain(), f"{INFO}/WHEEL", MANYLINUX.encode(), b"linux_x86_64"))
    assert text.subjects == ["tag-mismatch"] and "py3-none-linux_x86_64" in text


@pytest.mark.parametrize("tag", ["manylinux_2014_x86_64", "manylinux2_28_x86_64", "manylinux_x86_64", "manylinux_2_28"])
def test_a_tag_that_no_installer_knows(tag):
    assert tag in fails("tag", plain(platform=tag))


@pytest.mark.parametrize(("offset", "bit"), [(8, 0x20), (8, 0x40), (6, 0x80)])
def test_zip_flags_that_pip_rejects(offset, bit):
    wheel = plain()
    data = bytearray(wheel.read_bytes())
    data[int.from_bytes(data[-6:-2], "little") + offset] |= bit
    wheel.write_bytes(data)
    with pytest.raises(NotImplementedError):
        members(wheel)
    fails("archive", wheel)
    tool("edit", wheel)
    passes(wheel)


def test_metadata_compares_names_and_versions_in_their_normal_forms():
    wheel = replace_in(plain(name="my_demo"), "my_demo-1.0.dist-info/METADATA", b"my_demo", b"My.Demo")
    passes(replace_in(wheel, "my_demo-1.0.dist-info/METADATA", b"Version: 1.0", b"Version: 1.0.0"))


def test_metadata_gives_the_name_that_the_file_should_have():
    wheel = plain()
    other = wheel.rename(f"other-1.0-py3-none-{MANYLINUX}.whl")
    assert wheel.name in fails("metadata", other)
    assert wheel.name in warns("metadata", other.rename("torch.whl"))


def test_metadata_rejects_a_data_directory_that_pip_rejects():
    wheel = plain({"demo-1.0.data/lib/x": b""})
    assert "`lib`" in fails("metadata", wheel)
    command = [sys.executable, "-m", "pip", "install", "--no-index", "--target=site", f"--platform={MANYLINUX}"]
    done = subprocess.run([*command, "--only-binary=:all:", wheel], capture_output=True, text=True)
    assert "Unknown scheme key" in done.stderr
    passes(plain({"demo-1.0.data/data/x": b""}))


@pytest.mark.parametrize("other", ["demo/a/b", "demo-1.0.data/platlib/demo/a"])
def test_metadata_rejects_two_files_with_conflicting_paths(other):
    wheel = plain({"demo/a": b"1", other: b"2"})
    assert "demo/a" in fails("metadata", wheel)
    command = [sys.executable, "-m", "installer", "--destdir=root", wheel]
    assert re.search(
        "FileExistsError|NotADirectoryError", subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_tag_names_the_symbol_that_is_too_new():
    files = {EXT: lib("ext.so", NEEDS_GLIBC_2_25, "-U_FORTIFY_SOURCE")}
    text = fails("tag", pack(files, "manylinux_2_24_x86_64"))
    assert text.startswith(EXT) and "explicit_bzero@GLIBC_2.25" in text
    assert "explicit_bzero@GLIBC_2.25" in fails("tag", pack(files, "manylinux2014_x86_64"))
    passes(pack(files, "manylinux_2_25_x86_64"))


def test_tag_checks_plat_too():
    wheel = tagged({EXT: lib("ext.so", NEEDS_GLIBC_2_25, "-U_FORTIFY_SOURCE")})
    assert "manylinux_2_17_x86_64" in fails("tag", "--plat", "manylinux_2_17_x86_64", wheel)
    assert "aarch64" in fails("tag", "--plat", "manylinux_2_28_aarch64", wheel)
    passes("--plat", "manylinux_2_28_x86_64", wheel)


@pytest.mark.parametrize(
    ("platform", "file", "name"),
    [
        ("linux_x86_64", "", "PyPI"),
        ("any", EXT, "wheelfix bundle"),
        ("manylinux_2_28_aarch64", EXT, "x86_64"),
        ("musllinux_1_2_x86_64", EXT, "glibc"),
    ],
)
def test_tag_must_name_the_platform(platform, file, name):
    text = fails("tag", plain(platform=platform))
    assert (text.files, text.subjects) == ([file], [platform]) and name in text


def test_tag_finds_one_file_of_another_architecture():
    needs("aarch64-linux-gnu-gcc")
    foreign = lib("arm.so", PLAIN, compiler="aarch64-linux-gnu-gcc")
    assert fails("tag", plain({"demo/arm.so": foreign})).startswith("demo/arm.so")
    passes(pack({EXT: foreign}, "manylinux_2_28_aarch64"))


def test_tag_checks_the_isa_level_unless_disabled():
    wheel = tagged({EXT: lib("ext.so", PLAIN, "-Wl,-z,x86-64-v3")})
    assert "x86-64-v3" in fails("tag", wheel)
    passes("--disable-isa-ext-check", wheel)


def test_tag_rejects_what_only_special_pythons_have():
    source = "extern int PyFPE_jbuf; int f(void) { return PyFPE_jbuf; }"
    assert "PyFPE_jbuf" in fails("tag", tagged({EXT: lib("ext.so", source)}))


def test_tag_checks_every_tag_of_the_wheel():
    both = "manylinux_2_17_x86_64.manylinux_2_28_x86_64"
    wheel = pack({EXT: lib("ext.so", NEEDS_GLIBC_2_25, "-U_FORTIFY_SOURCE")}, both)
    files = members(wheel)
    lines = files[f"{INFO}/WHEEL"].replace(b"x86_64.", b"x86_64\nTag: py3-none-")
    assert "manylinux_2_17_x86_64" in fails("tag", write_zip(wheel, recorded(files | {f"{INFO}/WHEEL": lines})))


def test_size_is_exact_and_names_the_largest_file_first():
    wheel = plain({"demo/weights": random.Random(1).randbytes(1 << 20)})
    size = wheel.stat().st_size
    passes("--max-size", size, wheel)
    text = fails("size", "--max-size", size - 1, wheel)
    assert text.index("demo/weights") < text.index(EXT)


def test_size_distinguishes_decimal_from_binary_units():
    wheel = plain({"demo/weights": random.Random(1).randbytes(1_010_000)})
    passes("--max-size", "1MiB", wheel)
    fails("size", "--max-size", "1MB", wheel)
    passes("--max-size", "1.1 MB", wheel)
