"""Inputs that the scenarios of several commands share."""

import random
from pathlib import Path

from fatbins import container, walked
from gate import tagged
from kit import EXT, GIVES_G, USES_G, cc, install, lib, rpath
from stock import holding

SITE = "lib/python3.12/site-packages"
MAIN = "int main(void) { return 0; }"


def module(source="", *flags, name="ext"):
    """An extension module that does not depend on the Python that runs the tests."""
    return lib(f"{name}.so", f"{source}\nvoid* PyInit_{name}(void) {{ return 0; }}", *flags)


def noise(kib):
    """Incompressible bytes, which outweigh any difference between compilers."""
    return random.Random(kib).randbytes(kib << 10)


def padded(name, kib, source=GIVES_G, *flags):
    return lib(name, source + holding(noise(kib)), *flags)


def gpu_library(*archs, name="ext.so", flags=()):
    return lib(name, walked([container(*archs)]), *flags)


def gpu_wheel(*archs, **options):
    return tagged({EXT: gpu_library(*archs)}, **options)


def package(extension, extra=None, name="demo", **options):
    """A wheel whose package always imports its extension module."""
    files = {f"{name}/__init__.py": b"from . import ext\n", f"{name}/ext.so": extension}
    return tagged(files | (extra or {}), name=name, **options)


def self_contained():
    """A wheel whose module uses a library in the wheel."""
    library = lib("libdep.so.1", GIVES_G)
    return package(module(USES_G, library, rpath("$ORIGIN")), {"demo/libdep.so.1": library})


def venv(*wheels):
    """A Python 3.12 environment in venv/, whose interpreter is a stand-in. Returns its site-packages."""
    base = cc("usr/bin/python3.12", MAIN)
    Path("venv/bin").mkdir(parents=True)
    for name in "python", "python3", "python3.12":
        Path("venv/bin", name).symlink_to("../../usr/bin/python3.12")
    settings = f"home = {base.parent.resolve()}\ninclude-system-site-packages = false\nversion = 3.12.0\n"
    Path("venv/pyvenv.cfg").write_text(settings)
    Path("venv", SITE).mkdir(parents=True)
    return install(*wheels, site=Path("venv", SITE))


def image(*wheels):
    """A root file system in image/ with Python in /usr/local and no library but libc. Returns its site-packages."""
    cc("image/usr/local/bin/python3.12", "void _start(void) {}", "-nostdlib")
    Path("image/usr/local/bin/python3").symlink_to("python3.12")
    Path("libc.map").write_text("GLIBC_2.2.5 { global: *; };")
    source = "void __cxa_finalize(void* unused) {} int printf(const char* format, ...) { return 0; }"
    lib("image/usr/lib/libc.so.6", source, "-nostdlib", "-Wl,--version-script=libc.map")
    lib("image/lib64/ld-linux-x86-64.so.2", "", "-nostdlib")
    return install(*wheels, site=f"image/usr/local/{SITE}")
