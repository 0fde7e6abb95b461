"""Whatever worked before `bundle` still works after it, or `bundle` fails and reports the cause."""

import os
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    PLAIN,
    USES_G,
    bundle,
    call,
    cc,
    dynamic,
    hide,
    install,
    lib,
    pack,
    python,
    refusal,
    rpath,
    runpath,
    sh,
    sound,
    tool,
    versioned,
)
from pythons import environment
from stock import (
    G_USES_H,
    GIVES_H,
    bundle_warnings,
    bundled,
    holding,
    named,
    needing,
    opens,
    refused_for,
    shipped,
)

SCRIPTS = "demo-1.0.data/scripts/"
RUNS_SIBLING = """#include <string.h>
#include <unistd.h>
int g(void);
int main(void) {
  char path[4096] = "";
  readlink("/proc/self/exe", path, 4000);
  strcpy(strrchr(path, '/'), "/worker");
  return g() + execl(path, path, NULL);
}"""


def test_a_library_that_starts_python_keeps_libpython():
    interpreter = lib("host/libpython3.11.so.1.0", "void Py_Initialize(void) {}")
    plugin = lib("embed.so", "void Py_Initialize(void); int f(void) { Py_Initialize(); return 42; }", interpreter)
    result, found = bundle_warnings(pack({EXT: plugin}))
    assert interpreter.name in named(found, "warning", "host")
    assert call(install(result) / EXT, env={"LD_LIBRARY_PATH": os.path.abspath("host")}) == 42


@pytest.mark.parametrize("name", ["libpython3_bridge.so", "libpythonic.so.1", "libpython3.11_helpers.so"])
def test_a_name_like_libpythons_is_an_ordinary_library(name):
    assert call(shipped(needing(name)) / EXT) == 42


@pytest.mark.parametrize("same", [True, False])
def test_a_same_named_file_in_the_wheel_is_used_only_if_it_is_the_library_that_loads(same):
    built = lib("host/libdep.so", GIVES_G, "-g")
    packed = lib("libdep.so", "int g(void) { return 1; }")
    if same:
        sh("strip", "-o", packed, built)
    site = shipped(
        pack({EXT: lib("ext.so", USES_G, built, runpath(built.parent.resolve())), "demo/other/libdep.so": packed})
    )
    assert call(site / EXT) == 42 and (site / "demo.libs").exists() != same


def test_no_rpath_points_from_purelib_to_platlib():
    ext = lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G))
    result = bundle(pack({f"demo-1.0.data/purelib/{EXT}": ext, "demo-1.0.data/purelib/demo/__init__.py": b""}))
    hide("host")
    assert not [name for name in sound(result) if ".data/" in name] and call(install(result) / EXT) == 42


def test_an_executable_is_moved_with_its_sibling():
    front = cc("front", RUNS_SIBLING, lib("host/libdep.so", GIVES_G))
    worker = cc("worker", '#include <stdio.h>\nint main(void) { printf("42"); }')
    programs = environment(bundle(pack({SCRIPTS + "front": front, SCRIPTS + "worker": worker}))) / "bin"
    hide("host")
    assert sh(programs / "front") == sh(programs / "worker") == "42"


def test_an_executable_is_not_moved_if_its_sibling_cannot_be():
    front = cc("front", RUNS_SIBLING, lib("host/libdep.so", GIVES_G))
    wheel = pack({SCRIPTS + "front": front, SCRIPTS + "worker": b"#!python\nprint(42)\n"})
    message = refusal("bundle", "--from", "host", wheel)
    assert SCRIPTS + "front" in message and SCRIPTS + "worker" in message


def test_the_preloader_stays_out_of_a_shared_namespace():
    shared = b"__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"
    lib("host/libplugin.so.1", GIVES_G)
    init = b"import ctypes\nplugin = ctypes.CDLL('libplugin.so.1')\n"
    files = {"space/__init__.py": shared, "space/one/__init__.py": init, "space/one/ext.so": lib("ext.so", PLAIN)}
    result = bundle(pack(files), "--include", "libplugin.so.1", "--preload")
    hide("host")
    assert sound(result)["space/__init__.py"] == shared
    site = install(result, pack({"space/__init__.py": shared, "space/two/__init__.py": b""}, "any", "two"))
    assert python(site, "import space.one; print(space.one.plugin.g())") == "42"


@pytest.mark.parametrize(
    "source",
    [
        b'"""Demo."""\n\x0c\nfrom __future__ import annotations\n',
        b'\xef\xbb\xbf"""Demo."""; from __future__ import annotations\r\n',
        b'("Demo.")\nfrom __future__ import (\n  annotations,\n)',
        b'#!/bin/python\n# coding: latin-1\nr"Demo." \\\n  ""\nfrom __future__ import annotations # \xe9\n',
    ],
)
def test_the_preloader_is_inserted_after_any_preamble(source):
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G)), "demo/__init__.py": source})
    code = "import demo; print(demo.__doc__, 'libdep' in open('/proc/self/maps').read())"
    assert python(shipped(wheel, "--preload"), code) == "Demo. True"


@pytest.mark.parametrize("soname", [["-Wl,-soname,libplug.so.1"], []])
def test_a_preloaded_library_can_be_opened_by_the_name_that_was_included(soname):
    cc("host/libplug.so.1", PLAIN, "-shared", *soname)
    os.symlink("libplug.so.1", "host/libplug.so")
    site = shipped(pack({"demo/__init__.py": b"", EXT: lib("ext.so", PLAIN)}), "--include", "libplug.so", "--preload")
    assert python(site, "import ctypes, demo; print(ctypes.CDLL('libplug.so').f())") == "42"


def test_shrinking_keeps_a_needed_directory_called_stubs():
    needed = Path("stubs/lib").resolve()
    ext = lib("ext.so", USES_G, lib(needed / "libdep.so", GIVES_G), runpath(f"/nowhere:{needed}"))
    tool("--shrink-rpath", ext)
    assert dynamic(ext, "RUNPATH") == [str(needed)] and call(ext) == 42


def test_the_library_directory_cannot_be_an_existing_file():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G)), "demo/lib": b"text"})
    message = refusal("bundle", "--from", "host", "--lib-dir", "demo/lib", wheel)
    assert "`demo/lib`" in message and "demo/lib/libdep-" in message


@pytest.mark.parametrize(("name", "flags"), [("librccl.so.1", ["--exclude", "librccl*"]), ("libmpi.so.40", [])])
@pytest.mark.parametrize("tag", [rpath, runpath])
def test_the_rpath_to_an_unbundled_library_is_kept(name, flags, tag):
    outside, build = Path("opt/lib").resolve(), Path("host").resolve()
    dep = lib(build / "libdep.so", "int d;")
    wheel = pack({EXT: lib("ext.so", USES_G, lib(outside / name, GIVES_G), dep, tag(f"{build}:{outside}"))})
    ext = shipped(wheel, *flags) / EXT
    assert dynamic(ext, "RPATH") == [f"$ORIGIN/../demo.libs:{outside}"] and call(ext) == 42


@pytest.mark.parametrize("holder", ["extension", "library"])
def test_the_rpath_from_a_bundled_library_to_an_unbundled_one_is_kept(holder):
    outside = Path("opt/lib").resolve()
    path = {holder: [rpath(outside)]}
    dep = lib("host/libdep.so", G_USES_H, lib(outside / "libout.so", GIVES_H), *path.get("library", []))
    wheel = pack({EXT: lib("ext.so", USES_G, dep, *path.get("extension", []))})
    assert call(shipped(wheel, "--exclude", "libout.so") / EXT) == 42


@pytest.mark.parametrize("flag", ["--add-rpath", "--set-rpath"])
def test_a_path_that_an_edit_adds_stays(flag):
    plugins = lib("plugins/libplug.so", GIVES_G).parent.resolve()
    ext = lib("ext.so", opens("f", "libplug.so", "g"), lib("host/libdep.so", "int d;"), rpath("/build"))
    ext = shipped(pack({EXT: ext}), flag, plugins) / EXT
    assert dynamic(ext, "RPATH") == [f"$ORIGIN/../demo.libs:{plugins}"] and call(ext) == 42


@pytest.mark.parametrize("name", ["libdep.so", "libdep.so.1"])
def test_a_renamed_library_can_still_be_opened_by_its_old_name(name):
    dep = lib("host/libdep.so.1", "static int n = 40; int g(void) { return ++n; }")
    source = opens("again", name, "g") + "\nint g(void); int f(void) { g(); return again(); }"
    assert call(shipped(pack({EXT: lib("ext.so", source, dep)})) / EXT) == 42


def test_a_sanitizers_runtime_is_not_bundled():
    wheel = pack({EXT: lib("ext.so", "int f(int* p) { return *p; }", "-fsanitize=address")})
    runtime = Path(sh("gcc", "-print-file-name=libasan.so").strip()).resolve()
    assert any(
        name.startswith("libasan.so") for name in refused_for("caution", "bundle", "--from", runtime.parent, wheel)
    )
    assert bundled(bundle(wheel, "--exclude", "libasan*", source=".")) == []


def test_a_library_is_not_bundled_without_the_data_that_it_needs():
    blas = lib("host/librocblas.so.4", GIVES_G + holding(b"TensileLibrary\0"))
    wheel = pack({EXT: lib("ext.so", USES_G, blas)})
    assert {"rocblas", blas.name} <= refused_for("companion", "bundle", "--from", "host", wheel)
    assert {"rocblas", blas.name} <= named(bundle_warnings(wheel, "--force")[1], "warning", "companion")


@pytest.mark.parametrize(("command", "directory"), [("bundle", "."), ("check", "."), ("check", "wheelhouse")])
def test_a_leftover_wheel_is_not_used_instead_of_dist(command, directory):
    files = {EXT: lib("ext.so", PLAIN)}
    fresh, stale = pack(files, version="2.0"), pack(files)
    os.renames(fresh, Path("dist", fresh))
    os.renames(stale, Path(directory, stale))
    assert f"dist/{fresh}" in refusal(command, status=2)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_a_library_of_empty_functions_is_never_bundled(optimisation):
    empty = lib("build/libdep.so", "void g(void) {} void h(void) {} void i(void) {}", optimisation)
    wheel = pack({EXT: lib("ext.so", USES_G, empty)})
    assert "libdep.so" in refusal("bundle", "--from", "build", wheel)
    lib("host/libdep.so", GIVES_G)
    assert call(install(bundle(wheel, "--from", "host", source="build")) / EXT) == 42


def test_an_absolute_dependency_leaves_no_path_behind():
    library = lib(
        "private-place/libdep.so", GIVES_G, versioned("DEP_1"), soname=Path("private-place/libdep.so").resolve()
    )
    result = bundle(pack({EXT: lib("ext.so", USES_G, library)}), source="private-place")
    hide("private-place")
    assert call(install(result) / EXT) == 42
    assert not [name for name, data in sound(result).items() if b"private-place" in data]


def test_only_kernels_come_from_a_data_directory():
    library = lib("host/librocblas.so.4", GIVES_G)
    for name in "library/TensileLibrary_gfx942.dat", ".git/config", ".git/a.co", "license.key", "notes.txt":
        Path("host/rocblas", name).parent.mkdir(parents=True, exist_ok=True)
        Path("host/rocblas", name).write_text(name)
    members = sound(bundle(pack({EXT: lib("ext.so", USES_G, library)})))
    assert [name for name in members if "/rocblas/" in name] == ["demo.libs/rocblas/library/TensileLibrary_gfx942.dat"]


@pytest.mark.parametrize("private", ["wheel", "library"])
def test_copies_of_a_private_file_are_private(private):
    library = lib("host/libdep.so", GIVES_G + "const char bulk[1 << 23] = {1};")
    wheel = pack({EXT: lib("ext.so", USES_G, library)})
    {"wheel": wheel, "library": library}[private].chmod(0o600)
    copies = [bundle(wheel, "--cache", "cache"), *Path("cache").rglob("*")]
    holding_it = [path for path in copies if path.is_file() and path.stat().st_size > 1000]
    assert len(holding_it) > 1 and {path.stat().st_mode & 0o077 for path in holding_it} == {0}


def test_an_edit_of_a_bundled_library_may_not_leave_a_symbol_undefined():
    leaf = lib("host/libleaf.so.1", "int k(void) { return 42; }")
    dep = lib("host/libdep.so.1", "int k(void); int g(void) { return k(); }", leaf)
    wheel = pack({"demo/libcore.so": lib("libcore.so", USES_G, dep)})
    assert "k" in refused_for(
        "symbol", "bundle", "--from", "host", "--only", "libdep.so.1", "--remove-needed", "libleaf.so.1", wheel
    )


def test_two_major_versions_of_one_distribution_cannot_be_linked():
    files = {}
    for major in 10, 11:
        vendor = lib(f"vendor/libnvinfer.so.{major}", GIVES_G)
        files[f"demo/trt{major}.so"] = lib(f"trt{major}.so", USES_G, vendor)
    names = refused_for("requirement", "bundle", "--link", "tensorrt", "--cuda", "13", pack(files))
    assert {"libnvinfer.so.10", "libnvinfer.so.11"} <= names


@pytest.mark.parametrize(
    ("path", "directory"),
    [
        ("/usr/lib64/alsa-lib", "/usr/lib64/alsa-lib"),
        ("/usr/lib/x86_64-linux-gnu/gio/modules/%s.so", "/usr/lib/x86_64-linux-gnu/gio/modules"),
        ("/usr/lib:/opt/acme/plugins/", "/opt/acme/plugins"),
        ("{here}/codecs", "{here}/codecs"),
        ("/usr/lib/x86_64-linux-gnu/libother.so.1", None),
        ("/usr/lib/locale", None),
        ("/lib/modules/%s/vmlinux", None),
        ("/build/lib/src/open.c", None),
    ],
)
def test_a_library_that_loads_plugins_from_a_compiled_in_directory(path, directory):
    lib("codecs/one.so", GIVES_G)
    library = lib("host/libsound.so.2", opens("g", path.format(here=Path.cwd()), "h"))
    _, found = bundle_warnings(pack({EXT: lib("ext.so", USES_G, library)}))
    assert named(found, "warning", "caution") == (
        {"libsound.so.2", directory.format(here=Path.cwd())} if directory else set()
    )
