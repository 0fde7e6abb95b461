"""`wheelfix show`, `tree` and `diff`."""

import shutil
from pathlib import Path

from gate import chained, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, lib, pack, rpath, runpath, tool
from stock import needing

from .inputs import gpu_wheel, module, noise, package, padded, self_contained, venv
from .transcript import scenario


@scenario("show")
def show_usage(wheelfix):
    """Help"""
    wheelfix("show", "--help")


@scenario("show")
def external_libraries(wheelfix):
    """A wheel that has not been repaired"""
    wheel = needing("libdep.so.1", "libcuda.so.1", "libmpi.so.40")
    wheelfix("show", "--ldpaths", "host", wheel)
    wheelfix("show", "--ldpaths", "", wheel)


@scenario("show")
def gpu_code(wheelfix):
    """A wheel with GPU code"""
    wheelfix("show", gpu_wheel(80, 90))


@scenario("show")
def elf_file(wheelfix):
    """An ELF file"""
    wheelfix("show", lib("ext.so", USES_G, lib("libdep.so.1", GIVES_G), runpath("$ORIGIN")))


@scenario("show")
def environment(wheelfix):
    """An environment in which two packages contain the same library"""
    library = padded("libdep.so.1", 1100)
    first = tagged({"demo/libdep.so.1": library, "demo/weights.bin": noise(500)})
    venv(first, tagged({"other/libdep.so.1": library}, name="other"))
    wheelfix("show", "venv")


@scenario("show")
def show_invalid_input(wheelfix):
    """A pure Python wheel, and a missing file"""
    wheelfix("show", pack({"demo/__init__.py": b""}, "any"))
    wheelfix("show", "absent.whl")


@scenario("tree")
def tree_usage(wheelfix):
    """Help"""
    wheelfix("tree", "--help")


@scenario("tree")
def found(wheelfix):
    """Every library is found"""
    wheel = tagged(chained(rpath("$ORIGIN/lib")))
    wheelfix("tree", wheel)
    wheelfix("tree", "--dot", wheel)


@scenario("tree")
def not_found(wheelfix):
    """A library is in the wheel but is not found"""
    wheelfix("tree", tagged(chained(runpath("$ORIGIN/lib"))))


@scenario("tree")
def outside(wheelfix):
    """Libraries outside the wheel"""
    wheel = needing("libdep.so.1", "libcuda.so.1", "libmpi.so.40", "libtbb.so.12", "libc10.so", requires=["torch"])
    wheelfix("tree", "--ldpaths", "host", "--exclude", "libtbb*", wheel)


@scenario("tree")
def why(wheelfix):
    """--why for a library, for a module, and for a name that nothing refers to"""
    for name in "libdep*", "ext.so", "libother*":
        wheelfix("tree", "--why", name, self_contained())


def move(wheel, directory):
    Path(directory).mkdir(exist_ok=True)
    return shutil.move(wheel, directory)


@scenario("diff")
def diff_usage(wheelfix):
    """Help"""
    wheelfix("diff", "--help")


@scenario("diff")
def growth(wheelfix):
    """A wheel gained a GPU architecture and a requirement"""
    # Without compression, the size of RECORD does not depend on the hashes in it.
    old, new = gpu_wheel(80, level=0), gpu_wheel(80, 90, version="2.0", requires=["numpy"], level=0)
    wheelfix("diff", "--max-growth", "10KiB", old, new)
    wheelfix("diff", "--format", "markdown", old, new)


@scenario("diff")
def identical(wheelfix):
    """Identical wheels"""
    wheel = package(module())
    wheelfix("diff", "--fail-on-loss", wheel, shutil.copy(wheel, "copy.whl"))


@scenario("diff")
def losses(wheelfix):
    """A release drops a Python version, old glibc, a module and a symbol"""
    files = {"demo/legacy.py": b"", "demo/libcore.so": lib("old/libcore.so", PLAIN + GIVES_G)}
    move(pack(files, "manylinux_2_17_x86_64", abi="cp39-abi3"), "old")
    files = {"demo/libcore.so": padded("new/libcore.so", 50, PLAIN)}
    move(pack(files, "manylinux_2_28_x86_64", abi="cp310-abi3", version="2.0"), "new")
    wheelfix("diff", "--fail-on-loss", "old", "new")
    allowed = ["--allow-loss=python:3.9", "--allow-loss=libc", "--allow-loss=module", "--allow-loss=symbol"]
    wheelfix("diff", "--fail-on-loss", *allowed, "old", "new")


@scenario("diff")
def variants_and_stubs(wheelfix):
    """A release has only variants, and a bundled library has become a stub"""
    wheel = gpu_wheel(80, 90)
    tool("variants", "--gpu-arch", "sm_90", "-w", "index", wheel)
    Path("index", wheel).unlink()
    wheelfix("diff", "--fail-on-loss", wheel, "index")
    wheel = tagged({"demo.libs/libdep.so.1": lib("libdep.so.1", GIVES_G)})
    tool("--stub", "libdep.so.1", "--force", "-w", "stubbed", wheel)
    wheelfix("diff", "--fail-on-loss", wheel, "stubbed")


@scenario("diff")
def diff_invalid_input(wheelfix):
    """One argument, an empty directory, and an unknown kind of loss"""
    wheel = tagged({EXT: lib("ext.so", PLAIN)})
    Path("empty").mkdir()
    wheelfix("diff", wheel)
    wheelfix("diff", "empty", wheel)
    wheelfix("diff", "--allow-loss", "gpus", wheel, wheel)
