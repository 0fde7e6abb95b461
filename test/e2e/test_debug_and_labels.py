"""`--split-debug` and `--local-version`: separate debug files, and version labels for per-GPU wheels."""

import json
import re
import shutil
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    call,
    cc,
    changes_nothing,
    install,
    lib,
    outcome,
    pack,
    refusal,
    rules_of,
    sh,
    sound,
    tool,
)
from needs import needs
from pythons import environment, pip

COUNTER = "struct things { long count; } counter;"


def gdb(path, *commands, directory="symbols"):
    needs("gdb")
    setting = f"set debug-file-directory {Path(directory).resolve()}"
    return sh("gdb", "-batch", "-nx", "-iex", setting, *(word for it in commands for word in ("-ex", it)), path)


def build_id(path):
    return re.search(r"Build ID: (\w+)", sh("readelf", "-n", path))[1]


@pytest.mark.parametrize(("linker", "flags"), [("bfd", []), ("bfd", ["-gz"]), ("lld", [])])
def test_gdb_finds_the_debug_file_by_build_id(linker, flags):
    needs(f"ld.{linker}")
    library = lib("ext.so", COUNTER + PLAIN, "-g", "-Wl,--build-id", f"-fuse-ld={linker}", *flags)
    wheel = pack({EXT: library})
    tool("--split-debug", "symbols", "--dry-run", wheel)
    assert not Path("symbols").exists()
    tool("--split-debug", "symbols", wheel)
    ext, identity = install(wheel) / EXT, build_id(library)
    (debug,) = Path("symbols").rglob("*.debug")
    assert debug == Path(f"symbols/.build-id/{identity[:2]}/{identity[2:]}.debug") and build_id(debug) == identity
    assert ".debug_info" not in sh("readelf", "-SW", ext) and call(ext) == 42
    assert "long count" in gdb(ext, "ptype counter") and sh("nm", debug).count(" f\n") == 1
    assert changes_nothing("--split-debug", "symbols", wheel) and debug.exists()


def test_without_a_build_id_gdb_finds_the_debug_file_next_to_the_binary():
    program = cc("bin/program", COUNTER + "int main(void) { return 0; }", "-g", "-Wl,--build-id=none")
    assert rules_of(outcome("--split-debug", "symbols", program)) == [("warning", "debug-info")]
    shutil.copy(next(Path("symbols").iterdir()), "bin")
    assert "long count" in gdb(program, "ptype counter", directory="nowhere") and sh(program.resolve()) == ""


def test_a_fuller_debug_file_is_not_replaced():
    ext = lib("ext.so", COUNTER + PLAIN, "-g", "-Wl,--build-id")
    sh("strip", "--strip-debug", "-o", "half.so", ext)
    tool("--split-debug", "symbols", ext, "half.so")
    assert "long count" in gdb("half.so", "ptype counter")


def test_bundled_libraries_are_split_too():
    dep = lib("host/libdep.so", COUNTER + GIVES_G, "-g", "-Wl,--build-id")
    site = install(bundle(pack({EXT: lib("ext.so", USES_G, dep)}), "--split-debug", "symbols"))
    assert "long count" in gdb(next(site.glob("demo.libs/libdep-*")), "ptype counter") and call(site / EXT) == 42


def test_nothing_is_stripped_if_the_debug_file_cannot_be_written():
    Path("symbols").write_text("in the way")
    refusal("--split-debug", "symbols", pack({EXT: lib("ext.so", PLAIN, "-g")}), status=3)


def test_a_local_version_renames_the_wheel_and_pip_agrees():
    old = pack({EXT: lib("ext.so", PLAIN), "demo-1.0.data/scripts/run": b"#!/bin/sh\n"}, MANYLINUX)
    tool("--local-version", "CU130-sm90", old)
    (wheel,) = Path().glob("*.whl")
    assert wheel.name.startswith("demo-1.0+cu130.sm90-") and "demo-1.0+cu130.sm90.data/scripts/run" in sound(wheel)
    tool("check", "--strict", wheel)
    prefix = environment(wheel)
    assert "demo==1.0+cu130.sm90" in pip(prefix, "list", "-vv", "--format=freeze") and (prefix / "bin/run").exists()
    assert changes_nothing("--local-version", "cu130.sm90", wheel)
    assert rules_of(outcome("--local-version", "sm80", "-w", "out", wheel)) == [("warning", "metadata")]
    assert wheel.exists()
    assert next(Path("out").iterdir()).name.startswith("demo-1.0+sm80-")


def test_the_sbom_follows_a_local_version():
    wheel = bundle(pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G))}), "--local-version", "sm90")
    bill = json.loads(sound(wheel)["demo-1.0+sm90.dist-info/sboms/wheelfix.cdx.json"])
    assert bill["metadata"]["component"]["purl"] == "pkg:pypi/demo@1.0%2Bsm90" and len(bill["components"]) == 1
    assert wheel.name.startswith("demo-1.0+sm90-") and call(install(wheel) / EXT) == 42


def test_labels_that_cannot_be_set():
    wheels = [pack({EXT: lib("ext.so", PLAIN)}, version=it) for it in ("1.0+a", "1.0+b")]
    assert "`a/b`" in refusal("--local-version", "a/b", wheels[0], status=2)
    assert wheels[1].name in refusal("--local-version", "b", *wheels)
    assert wheels[1].name in refusal("--local-version", "b", wheels[0])
    refusal("--local-version", "a", "ext.so", status=2)
