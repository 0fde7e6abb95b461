"""patchelf's flags on bare files: the same meaning, and safer where the design says so."""

import json
import re
import shutil
from pathlib import Path

import pytest
from kit import (
    GIVES_G,
    LONG_PATH,
    PLAIN,
    call,
    cc,
    dynamic,
    lib,
    refusal,
    refusal_by,
    rpath,
    runpath,
    sh,
    tool,
    versioned,
)
from needs import needs
from shapes import NATIVE, complaints, dependency, subject

LOADER = "/lib64/ld-linux-x86-64.so.2"
PATHS = "/nowhere:$ORIGIN/lib:/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu"
STARTS = {
    "bare": ("library", "-lm"),
    "rpath": ("library", "-Wl,-soname,libold.so", rpath(PATHS)),
    "runpath": ("library", "-Wl,-z,execstack,-z,now", runpath(PATHS)),
    "program": ("pie", runpath("/old")),
}


def meaning(path):
    """What readelf reports for everything that an edit may change."""
    listing = sh("readelf", "-dlVW", "--dyn-syms", path)
    return {
        "needed": re.findall(r"\(NEEDED\).*\[(.*)\]", listing),
        "tags": sorted(re.findall(r"\((SONAME|RPATH|RUNPATH|FLAGS_1)\) +(.*)", listing)),
        "interpreter": re.findall(r"interpreter: (.*)\]", listing),
        "stack": re.findall(r"GNU_STACK.* (RW.) ", listing),
        "version needs": re.findall(r"File: (\S+)", listing),
        "imports": re.findall(r" UND (\S+)", listing),
    }


@pytest.mark.parametrize(
    ("start", "flags"),
    [
        ("bare", "--set-rpath $ORIGIN/a:/b"),
        ("bare", "--add-rpath /b"),
        ("bare", "--force-rpath --set-rpath /b"),
        ("bare", "--remove-rpath"),
        ("bare", "--shrink-rpath"),
        ("bare", "--set-soname libnew.so.3"),
        ("bare", "--add-needed libz.so --add-needed liba.so"),
        ("bare", "--remove-needed libm.so.6"),
        ("bare", "--remove-needed libabsent.so"),
        ("bare", "--replace-needed libdep.so.1 libother.so.2"),
        ("bare", "--replace-needed libdep.so.1 libm.so.7 --replace-needed libm.so.6 libdep.so.1"),
        ("bare", "--replace-needed libabsent.so libother.so"),
        ("bare", "--no-default-lib"),
        ("bare", "--set-execstack"),
        ("bare", "--clear-symbol-version g --clear-symbol-version strlen"),
        ("rpath", "--set-rpath /b"),
        ("rpath", "--set-rpath "),
        ("rpath", "--force-rpath --add-rpath /b"),
        ("rpath", "--add-rpath /b"),
        ("rpath", "--remove-rpath"),
        ("rpath", "--set-soname libnew.so.3"),
        ("rpath", "--force-rpath --shrink-rpath"),
        ("runpath", "--force-rpath --set-rpath /b"),
        ("runpath", "--shrink-rpath"),
        ("runpath", "--shrink-rpath --allowed-rpath-prefixes /lib:/opt"),
        ("runpath", "--remove-rpath"),
        ("runpath", "--clear-execstack"),
        ("runpath", "--no-default-lib"),
        ("program", "--set-interpreter /short"),
        ("program", "--interpreter /a/much/longer/path/to/the/loader/than/before.so"),
        ("program", "--no-default-lib"),
        ("program", "--add-needed libz.so --set-rpath /new"),
    ],
)
def test_means_what_patchelf_means(start, flags):
    needs("patchelf")
    ours, theirs = subject(*STARTS[start]), subject(*STARTS[start], name="theirs")
    tool(*flags.split(" "), ours)
    sh("patchelf", *flags.split(" "), theirs)
    assert meaning(ours) == meaning(theirs)


@pytest.mark.parametrize("start", STARTS)
def test_prints_what_patchelf_prints(start):
    needs("patchelf")
    path = subject(*STARTS[start])
    before = path.read_bytes()
    for what in ["needed", "rpath", "execstack", "interpreter" if start == "program" else "soname"]:
        assert tool(f"--print-{what}", path).stdout == sh("patchelf", f"--print-{what}", path)
    assert path.read_bytes() == before


def test_printing_as_json():
    path = subject(*STARTS["rpath"])
    (result,) = json.loads(tool("--print-soname", "--format", "json", path).stdout)["wheels"]
    assert result["printed"] == {str(path): {"soname": ["libold.so"]}}


def test_values_come_from_files():
    path = subject()
    Path("value").write_text(LONG_PATH)
    tool("--set-rpath", "@value", path)
    assert dynamic(path, "RUNPATH") == [LONG_PATH]
    assert "absent" in refusal("--set-rpath", "@absent", path, status=3)


def test_output_leaves_the_input_and_keeps_the_mode():
    path = subject()
    path.chmod(0o750)
    before = path.read_bytes()
    tool("--set-rpath", "/new", "--output", "copy", path)
    tool("--remove-rpath", "--output", "same", path)
    assert path.read_bytes() == Path("same").read_bytes() == before
    assert dynamic("copy", "RUNPATH") == ["/new"] and Path("copy").stat().st_mode & 0o777 == 0o750


def test_several_files_and_a_symbolic_link():
    first, second = subject(name="first"), subject(name="second")
    Path("link").symlink_to(second)
    tool("--set-rpath", "/new", first, "link")
    assert Path("link").is_symlink() and dynamic(first, "RUNPATH") == dynamic(second, "RUNPATH") == ["/new"]


def test_rpath_becomes_runpath_with_a_warning():
    assert "--force-rpath" in tool("--add-rpath", "/b", subject(*STARTS["rpath"])).stderr


@pytest.mark.parametrize(
    "flags",
    [
        ("--add-needed", "libz.so"),
        ("--add-rpath", "/b"),
        ("--set-soname", "libnew.so"),
        ("--replace-needed", "libdep.so.1", "libother.so"),
        ("--clear-symbol-version", "g"),
        ("--no-default-lib",),
        ("--set-execstack",),
    ],
    ids=lambda flags: flags[0],
)
def test_a_repeated_edit_does_not_touch_the_file(flags):
    path = subject()
    original = path.read_bytes()
    tool(*flags, path)
    once, inode = path.read_bytes(), path.stat().st_ino
    tool(*flags, path)
    assert path.read_bytes() == once != original and path.stat().st_ino == inode


@pytest.mark.parametrize(
    "flags",
    [
        ("--set-execstack", "--clear-execstack"),
        ("--set-rpath", "/a", "--remove-rpath"),
        ("--page-size", "5000", "--set-rpath", "/a"),
        ("--add-needed", ""),
        ("--replace-needed", "libdep.so.1", ""),
        ("--add-requires", "numpy"),
        ("--set-rpath", "/a", "--output", "out", "subject"),
    ],
    ids=" ".join,
)
def test_wrong_usage(flags):
    refusal(*flags, subject(), status=2)


def test_what_cannot_be_edited_is_refused_with_its_cause():
    for flag in ("-static", "-static-pie"):
        program = cc("static", "int main(void) { return 0; }", flag)
        assert "dynamic" in refusal("--set-rpath", "/a", program)
    assert "PT_INTERP" in refusal("--set-interpreter", LOADER, subject())
    assert "ld.so" in refusal("--set-rpath", "/a", shutil.copy(LOADER, "copy.so"))
    assert "--modify-vendor" in refusal("--set-rpath", "/a", subject(name="libcublas.so.12"))


@pytest.mark.parametrize("version", [False, True])
def test_a_variable_that_an_executable_copies_counts_as_used(version):
    dep = lib("host/libdep.so", "int value = 42;", *([versioned("V_1")] if version else []))
    program = cc("program", "extern int value; int main(void) { return value; }", "-fno-pic", "-no-pie", dep)
    assert "_COPY" in sh("readelf", "-rW", program)
    assert "`value" in refusal_by("symbol", "--remove-needed", "libdep.so", program, env={"LD_LIBRARY_PATH": "host"})


def test_a_cleared_version_lets_another_version_match():
    ext = subject("library", rpath("$ORIGIN"))
    Path("dep.map").write_text("DEP_1 { local: *; }; DEP_2 { global: g; };")
    lib("libdep.so.1", GIVES_G, "-Wl,--version-script=dep.map")
    with pytest.raises(AssertionError, match="DEP_1"):
        call(ext)
    tool("--clear-symbol-version", "g", ext)
    assert call(ext) == 42


def test_two_versioned_dependencies_become_one():
    one = lib("libone.so", GIVES_G, versioned("ONE"))
    two = lib("libtwo.so", "int h(void) { return 0; }", versioned("TWO"))
    ext = lib("ext.so", "int g(void), h(void); int f(void) { return g() + h(); }", one, two, rpath("$ORIGIN"))
    Path("both.map").write_text("ONE { global: g; }; TWO { global: h; };")
    lib("libone.so", GIVES_G + "int h(void) { return 0; }", "-Wl,--version-script=both.map")
    two.unlink()
    tool("--replace-needed", "libtwo.so", "libone.so", ext)
    assert dynamic(ext, "NEEDED").count("libone.so") == 1 and call(ext) == 42


@pytest.mark.parametrize(
    "removed", [["liba.so"], ["libb.so"], ["libc2.so"], ["liba.so", "libb.so", "libc2.so"]], ids=str
)
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_forced_removal_drops_the_version_requirement_from_any_place_in_the_chain(linker, removed):
    needs(f"ld.{linker}")
    libraries = [
        lib(f"lib{it}.so", f"int {it}(void) {{ return 0; }}", versioned(it.upper())) for it in ("a", "b", "c2")
    ]
    source = "int a(void), b(void), c2(void); int rarely(void) { return a() + b() + c2(); }" + PLAIN
    ext = lib("ext.so", source, *libraries, "-nostdlib", f"-fuse-ld={linker}", "-Wl,-z,lazy", rpath("$ORIGIN"))
    known = complaints(ext)
    tool("--force", *(word for name in removed for word in ("--remove-needed", name)), ext)
    for name in removed:
        Path(name).unlink()
    assert set(meaning(ext)["version needs"]) == {it.name for it in libraries} - set(removed)
    assert call(ext) == 42 and complaints(ext) <= known
    sh("strip", ext)
    assert call(ext) == 42


def test_a_stack_header_is_added_where_there_is_none():
    needs("ld.lld")
    path = subject("library", "-fuse-ld=lld", "-Wl,-z,nognustack", rpath(dependency(NATIVE).parent))
    assert meaning(path)["stack"] == []
    tool("--clear-execstack", path)
    assert meaning(path)["stack"] == ["RW "] and call(path) == 42
