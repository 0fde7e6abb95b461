"""Replacing a file changes its bytes and nothing else, and never destroys another input."""

import os
import stat
from pathlib import Path

import pytest
from gate import plain
from kit import EXT, GIVES_G, PLAIN, USES_G, cc, dynamic, lib, outcome, pack, refusal, rules_of, sound, tool

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@needs_root
def test_owner_and_mode_stay():
    program = cc("program", "int main(void) { return 0; }")
    os.chown(program, 1234, 4321)
    program.chmod(0o6751)
    tool("--set-rpath", "$ORIGIN", program)
    now = program.stat()
    assert (now.st_uid, now.st_gid, stat.S_IMODE(now.st_mode)) == (1234, 4321, 0o6751)
    tool("--set-rpath", "/other", "--output", "copy", program)
    assert not Path("copy").stat().st_mode & (stat.S_ISUID | stat.S_ISGID)


@pytest.mark.parametrize("make", [lambda: lib("ext.so", PLAIN), plain])
def test_extended_attributes_stay(make):
    file = make()
    try:
        os.setxattr(file, "user.origin", b"build-7")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    tool("--set-rpath", "$ORIGIN", file)
    assert os.getxattr(file, "user.origin") == b"build-7"


def test_breaking_hard_links_is_a_warning():
    ext = lib("ext.so", PLAIN)
    os.link(ext, "other.so")
    assert rules_of(outcome("--set-rpath", "$ORIGIN", ext)) == [("warning", "hard-link")]
    assert dynamic(ext, "RUNPATH") == ["$ORIGIN"] and dynamic("other.so", "RUNPATH") == []


def test_a_special_file_is_not_replaced():
    os.mkfifo("pipe")
    os.symlink("pipe", "link")
    for output in ("pipe", "link"):
        assert "error" in tool("--strip", "--output", output, lib("ext.so", PLAIN), status=(1, 3)).stderr
    assert stat.S_ISFIFO(os.lstat("pipe").st_mode) and Path("link").is_symlink()


def wheels_with_one_name():
    for directory in "ab":
        os.mkdir(directory)
        wheel = plain({"demo/who": directory.encode()})
        yield wheel.rename(f"{directory}/{wheel}")


def test_outputs_are_checked_before_the_first_write():
    first, second = wheels_with_one_name()
    os.symlink("b", "alias")
    assert f"`{second}`" in refusal("--strip", "-w", "alias", first, second)
    assert f"`out/{first.name}`" in refusal("--strip", "-w", "out", first, second)


def test_a_bundle_replaces_no_other_input():
    first, second = wheels_with_one_name()
    done = tool("bundle", "--no-update-tags", "-w", "b", first, second, status=1)
    assert f"`{first}`" in done.stderr and f"`{second}`" in done.stderr and sound(second)["demo/who"] == b"b"


def test_a_bundle_replaces_no_wheel_that_it_copies_libraries_from():
    library = lib("libdep.so", GIVES_G)
    os.mkdir("out")
    source = pack({"demo/libdep.so": library})
    source = source.rename("out" / source)
    wheel = pack({EXT: lib("ext.so", USES_G, library)})
    assert f"`{source}`" in refusal("bundle", "--no-update-tags", "--from", source, "-w", "out", wheel)


def test_a_file_that_is_named_twice_is_edited_once():
    wheel = plain({"demo/a.txt": b""})
    tool("--remove-file", "a.txt", wheel, f"./{wheel}")
    assert "demo/a.txt" not in sound(wheel)
