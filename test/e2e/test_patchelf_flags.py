"""Renaming symbols, the OS ABI, the debug tag, and erasing old RPATH strings."""

import json
import random
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    LONG_PATH,
    PLAIN,
    USES_G,
    bundle,
    call,
    cc,
    changes_nothing,
    dynamic,
    install,
    lib,
    pack,
    refusal,
    refusal_by,
    runpath,
    sh,
    tool,
)
from needs import needs

PRIVATE = "/build/private-0123456789/lib"
TARGETS = {
    "gcc": [],
    "i686-linux-gnu-gcc": ["qemu-i386", "-L", "/usr/i686-linux-gnu"],
    "s390x-linux-gnu-gcc": ["qemu-s390x", "-L", "/usr/s390x-linux-gnu"],
}


@pytest.mark.parametrize("style", ["gnu", "sysv", "both"])
@pytest.mark.parametrize("compiler", TARGETS)
def test_renamed_symbols_are_found_and_relocated(compiler, style):
    needs(compiler, *TARGETS[compiler][:1])
    numbers = range(300)
    flags = [f"-Wl,--hash-style={style}", "-Wl,--version-script=map"]
    Path("map").write_text("EVEN { global: *0; *2; *4; *6; *8; }; ODD { global: *1; *3; *5; *7; *9; };")
    source = "".join(
        f"int v{i} = {i}; int f{i}(void) {{ return v{i} + {f'f{i - 1}()' if i else 0}; }}" for i in numbers
    )
    library = lib("libmany.so", source, *flags, compiler=compiler)
    calls = "".join(f"int f{i}(void); " for i in numbers) + "int printf(const char*, ...);"
    calls += f'int main(void) {{ printf("%d", {" + ".join(f"f{i}() * {i}" for i in numbers)}); }}'
    program = cc("program", calls, library, runpath("$ORIGIN"), flags[0], compiler=compiler).resolve()
    before = sh(*TARGETS[compiler], program)
    chosen = random.Random(1).sample([f"{kind}{i}" for kind in "fv" for i in numbers], 250)
    Path("names").write_text("".join(f"{name} renamed_{name}\n" for name in chosen))
    tool("--rename-dynamic-symbols", "names", library, program)
    assert sh(*TARGETS[compiler], program) == before
    assert sh("readelf", "-W", "--dyn-syms", library).count(" renamed_") == 250


def test_renaming_in_a_wheel_must_not_lose_a_symbol():
    dep = lib("host/libdep.so", GIVES_G)
    wheel = pack({EXT: lib("ext.so", USES_G, dep, runpath("$ORIGIN")), "demo/libdep.so": dep})
    Path("names").write_text("g h\n")
    assert "`g`" in refusal_by("symbol", "--rename-dynamic-symbols", "names", "--only", "libdep.so", wheel)
    tool("--rename-dynamic-symbols", "names", wheel)
    clash = refusal("--rename-dynamic-symbols", "names", lib("two.so", GIVES_G + "int h;"))
    assert "`g`" in clash and "`h`" in clash
    for wrong in ("g\n", "g h\ng i\n", "g@V1 h\n"):
        Path("names").write_text(wrong)
        refusal("--rename-dynamic-symbols", "names", wheel, status=2)


@pytest.mark.parametrize("command", ["edit", "bundle"])
@pytest.mark.parametrize(
    ("old", "rule", "name"), [("PyInit_ext", "module", "`PyInit_ext`"), ("getpid", "symbol", "`libc.so.6`")]
)
def test_renaming_in_a_wheel_must_not_break_python_or_system_symbols(command, old, rule, name):
    wheel = pack({EXT: lib("ext.so", "int getpid(void); int PyInit_ext(void) { return getpid(); }")})
    Path("names").write_text(f"{old} other\n")
    assert name in refusal_by(rule, command, "--rename-dynamic-symbols", "names", wheel)
    tool(command, "--rename-dynamic-symbols", "names", "--force", wheel)


def test_renaming_is_checked_in_a_library_that_is_bundled():
    dep = lib("host/libdep.so", "int getpid(void); int g(void) { return getpid(); }")
    Path("names").write_text("getpid other\n")
    flags = ("--from", "host", "--only", "libdep.so", "--rename-dynamic-symbols", "names")
    assert "`libc.so.6`" in refusal_by("symbol", "bundle", *flags, pack({EXT: lib("ext.so", USES_G, dep)}))


def test_an_import_that_loses_its_version_may_be_renamed_to_a_shim():
    shim = lib("libshim.so", GIVES_G)
    ext = lib("ext.so", "int getpid(void); int f(void) { return getpid(); }", shim, runpath("$ORIGIN"))
    wheel = pack({EXT: ext, "demo/libshim.so": shim})
    Path("names").write_text("getpid g\n")
    tool("--clear-symbol-version", "getpid", "--rename-dynamic-symbols", "names", wheel)
    assert call(install(wheel) / EXT) == 42


def test_the_os_abi_and_the_debug_tag():
    ext = lib("ext.so", PLAIN)
    assert tool("--print-os-abi", ext).stdout == "System V\n"
    flags = ("--set-os-abi", "Linux", "--add-debug-tag", "--no-sort", "--no-clobber-old-sections")
    tool(*flags, ext)
    assert "GNU" in sh("readelf", "-h", ext) and sh("readelf", "-d", ext).count("(DEBUG)") == 1 and call(ext) == 42
    assert changes_nothing(*flags, ext)
    refusal("--set-os-abi", "plan9", ext, status=2)


@pytest.mark.parametrize(
    "edits",
    [
        [["--set-rpath", "$ORIGIN"]],
        [["--remove-rpath"]],
        [["--shrink-rpath"]],
        [["--set-rpath", LONG_PATH]],
        [["--add-needed", "libm.so.6"], ["--set-rpath", "$ORIGIN"]],
    ],
)
def test_the_old_path_leaves_the_file(edits):
    ext = lib("ext.so", PLAIN, runpath(PRIVATE))
    size = ext.stat().st_size
    for edit in edits:
        tool(*edit, ext)
    assert b"private" not in ext.read_bytes() and call(ext) == 42
    assert ext.stat().st_size == size or len(edits) > 1 or LONG_PATH in edits[0]


@pytest.mark.parametrize(("path", "symbol"), [("/build/private/answer", "answer"), ("lib", "my_lib"), ("twin", "twin")])
def test_bytes_that_a_symbol_shares_with_the_path_stay(path, symbol):
    ext = lib("ext.so", PLAIN, f"-Df={symbol}", runpath(path), "-s", "-Wl,-O2", soname="x")
    assert ext.read_bytes().count(max(path, symbol, key=len)[-3:].encode() + b"\0") == 1
    tool("--set-rpath", "/a", ext)
    assert dynamic(ext, "RUNPATH") == ["/a"] and call(ext, symbol) == 42 and b"private" not in ext.read_bytes()


def test_static_debug_and_vendor_files_in_a_shell_loop():
    static = cc("static", "int main(void) { return 0; }", "-static")
    refusal("--print-rpath", static)
    refusal("--print-needed", static)
    sh("objcopy", "--only-keep-debug", lib("ext.so", PLAIN, "-g"), "ext.so.debug")
    report = json.loads(tool("--format", "json", "--set-rpath", "$ORIGIN", "ext.so", "ext.so.debug").stdout)
    assert [result["written"] for result in report["wheels"]] == [True, False]
    vendor = lib("libcudart.so.13", PLAIN, "-s", runpath("$ORIGIN"))
    tool("--set-rpath", "$ORIGIN", "--strip", vendor)
    assert "--modify-vendor" in refusal("--set-rpath", "/other", vendor)
    assert tool("--print-rpath", "--output", "copy.so", vendor).stdout == "$ORIGIN\n" and call("copy.so") == 42


def test_one_call_swaps_a_dependency_and_its_path():
    ext = lib("ext.so", USES_G, lib("old/libold.so.1", GIVES_G), runpath("$ORIGIN/old"))
    lib("new/libnew.so.1", GIVES_G)
    tool("--remove-needed", "libold.so.1", "--add-needed", "libnew.so.1", "--set-rpath", "$ORIGIN/new", ext)
    assert call(ext) == 42


def test_without_a_patcher_a_wheel_is_accepted_only_if_it_loads_as_it_is():
    dep = lib("host/libdep.so", GIVES_G)
    valid = pack({EXT: lib("ext.so", USES_G, dep, runpath("/opt/lib:$ORIGIN")), "demo/libdep.so": dep})
    assert "manylinux" in bundle(valid, "--patcher", "none").name
    refusal_by(
        "unresolved", "bundle", "--patcher", "none", pack({EXT: lib("ext.so", USES_G, dep), "demo/libdep.so": dep})
    )


def test_show_counts_the_versions_that_external_libraries_need():
    dep = lib("host/libdep.so.1", "#include <unistd.h>\nint g(void) { char b[4]; return getentropy(b, 4); }")
    report = tool("show", "--json", pack({EXT: lib("ext.so", USES_G, dep)}), env={"LD_LIBRARY_PATH": "host"}).stdout
    assert "GLIBC_2.25" in json.loads(report)["versioned_symbols"]["libc.so.6"]


def test_a_wheel_for_armv6l():
    needs("i686-linux-gnu-gcc")

    def for_arm(path):
        data = bytearray(path.read_bytes())
        data[18:20], data[36:40] = (40).to_bytes(2, "little"), (0x05000400).to_bytes(4, "little")
        path.write_bytes(data)
        return path

    dep = lib("host/libdep.so", GIVES_G, "-nostdlib", compiler="i686-linux-gnu-gcc")
    ext = for_arm(lib("ext.so", USES_G, dep, "-nostdlib", compiler="i686-linux-gnu-gcc"))
    for_arm(dep)
    result = bundle(pack({EXT: ext}, "linux_armv6l"))
    assert result.name.endswith("-linux_armv6l.whl")
    tool("check", result)
