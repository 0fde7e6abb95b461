"""`wheelfix edit`, on wheels, ELF files and directories."""

import os
import shutil
from pathlib import Path

from gate import holding, members, plain, tagged, write_zip
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, USES_G, cc, lib, pack, rpath, versioned
from shapes import code_first

from .inputs import gpu_library, gpu_wheel, module, package, self_contained, venv
from .transcript import scenario


@scenario("edit")
def usage(wheelfix):
    """Help"""
    wheelfix("edit", "--help")


@scenario("edit")
def optional(wheelfix):
    """Make a library optional, after two refusals"""
    fft = lib("host/libcufft.so.12", "int cufftCreate(void) { return 0; } int size;", versioned("libcufft.so.12"))
    user = lib("ext.so", "int cufftCreate(void); int f(void) { return cufftCreate(); }", fft)
    reader = lib("reader.so", "extern int size; int f(void) { return size; }", fft)
    wheel = pack({EXT: user, "demo/reader.so": reader}, MANYLINUX, requires=["nvidia-cufft"])
    wheelfix("--optional", "libcuft.so.12", wheel)
    wheelfix("--optional", "libcufft.so.12", wheel)
    wheelfix("--remove-file", "reader.so", "--optional", "libcufft.so.12", wheel)


@scenario("edit")
def remove_unused(wheelfix):
    """Remove an unused dependency: a dry run, the edit, and the same edit again"""
    wheel = tagged({EXT: lib("ext.so", PLAIN, lib("libidle.so.1", GIVES_G))})
    wheelfix("--remove-needed", "libidle.so.1", "--dry-run", wheel)
    wheelfix("--remove-needed", "libidle.so.1", wheel)
    wheelfix("--remove-needed", "libidle.so.1", wheel)
    wheelfix("--remove-needed", "libidle.so.1", "--missing-ok", wheel)


@scenario("edit")
def regenerate_record(wheelfix):
    """With no edit: a wheel whose RECORD is out of date, and then a valid one"""
    wheel = plain()
    write_zip(wheel, members(wheel) | {"demo/added.py": b""})
    wheelfix("edit", wheel)
    wheelfix("edit", wheel)


@scenario("edit")
def printing(wheelfix):
    """Print from a wheel and from an ELF file"""
    wheelfix("--print-rpath", "--print-soname", self_contained())
    wheelfix("--print-interpreter", "ext.so")


@scenario("edit")
def remove_used(wheelfix):
    """Remove a dependency whose symbols are used, without and with --force"""
    wheelfix("--remove-needed", "libdep.so.1", self_contained())
    wheelfix("--remove-needed", "libdep.so.1", "--force", self_contained())


@scenario("edit")
def break_loading(wheelfix):
    """Edits after which a library would not be found"""
    wheelfix("--remove-rpath", self_contained())
    wheelfix("--remove-file", "libdep.so.1", self_contained())
    wheelfix("--add-needed", "libabsent.so.1", self_contained())


@scenario("edit")
def remove_referenced(wheelfix):
    """Remove files that Python code always uses, and one that it may use"""
    init = b"import ctypes\nfrom . import util\nctypes.CDLL(__path__[0] + '/libcore.so')\n"
    init += b"def plot():\n    from . import plotting\n"
    files = {"demo/__init__.py": init, "demo/util.py": b"", "demo/plotting.py": b""}
    wheel = tagged(files | {"demo/libcore.so": lib("libcore.so", PLAIN)})
    for name in "libcore.so", "util.py", "plotting.py":
        wheelfix("--remove-file", name, wheel)


@scenario("edit")
def unmatched_glob(wheelfix):
    """A glob that matches no file"""
    wheelfix("--only", "_C*.so", "--strip", plain())
    wheelfix("--remove-file", "*.a", plain())


@scenario("edit")
def vendor_library(wheelfix):
    """Edit a vendor library"""
    wheelfix("--set-rpath", "$ORIGIN", "--only", "libcurand*", holding("libcurand.so.10"))
    wheelfix("--strip", holding("libcurand.so.10"))


@scenario("edit")
def keep_arch(wheelfix):
    """Keep the code for one GPU, and for a GPU that the wheel does not support"""
    wheelfix("--keep-arch", "sm_90", "--local-version", "sm90", "-w", "out", gpu_wheel(80, 90))
    wheelfix("--keep-arch", "sm_75", gpu_wheel(80, 90))


@scenario("edit")
def keep_arch_partly(wheelfix):
    """Keep the code for a GPU that one file has no code for"""
    files = {EXT: gpu_library(80, 90), "demo/ampere.so": gpu_library(80, name="ampere.so")}
    wheelfix("--keep-arch", "sm_90", tagged(files))


@scenario("edit")
def requirements(wheelfix):
    """Change requirements"""
    wheel = plain({"demo/a.py": b"import numpy\n"}, requires=["numpy"])
    wheelfix("--remove-requires", "numpy", "--add-requires", "scipy>=1.11", wheel)
    wheelfix("--add-requires", "torch; linux", wheel)


@scenario("edit")
def stub(wheelfix):
    """Replace a library with a stub, and try the same for an extension module"""
    wheelfix("--stub", "libdep.so.1", self_contained())
    wheelfix("--stub", "ext.so", self_contained())


@scenario("edit")
def elf_file(wheelfix):
    """Edit an ELF file that has DT_RPATH and a second hard link"""
    os.link(lib("ext.so", PLAIN, rpath("/build")), "cached.so")
    wheelfix("--set-rpath", "$ORIGIN", "ext.so")


@scenario("edit")
def verbose(wheelfix):
    """-v shows the notes that need no action"""
    shutil.move(code_first("library"), "ext.so")
    wheelfix("--set-rpath", "$ORIGIN/lib", "-v", "ext.so")


@scenario("edit")
def unsuitable_elf_file(wheelfix):
    """Edits that do not apply to an ELF file"""
    wheelfix("--set-rpath", "$ORIGIN", cc("static", "void _start(void) {}", "-static", "-nostdlib"))
    wheelfix("--set-interpreter", "/lib/ld.so", lib("ext.so", PLAIN))
    wheelfix("--remove-needed", "libdep.so.1", lib("ext.so", USES_G, lib("libdep.so.1", GIVES_G)))


@scenario("edit")
def subdirectory(wheelfix):
    """Edit a subdirectory of site-packages"""
    site = venv(package(module()))
    wheelfix("--set-rpath", "$ORIGIN", (site / "demo").relative_to(Path.cwd()))


@scenario("edit")
def conflicting_options(wheelfix):
    """Options that conflict"""
    wheelfix("--set-rpath", "$ORIGIN", "--remove-rpath", plain())
    wheelfix("--strip", "--output", "out.whl", plain(), plain(name="other"))


@scenario("edit")
def invalid_input(wheelfix):
    """A missing file, a text file, a truncated wheel and a zip that is not a wheel"""
    Path("notes.txt").write_text("This is neither a wheel nor an ELF file.\n")
    Path("truncated.whl").write_bytes(plain().read_bytes()[:500])
    write_zip("plain.whl", {"demo/__init__.py": b""})
    for name in "absent.whl", "notes.txt", "truncated.whl", "plain.whl":
        wheelfix("--strip", name)


@scenario("edit")
def repack(wheelfix):
    """Rename and retag a wheel, after the mistakes that a release script might make"""
    init = b"from importlib.metadata import version\n__version__ = version('demo')\n"
    ext = lib(
        "ext.so",
        "#include <sys/random.h>\nint f(char* it) { return getrandom(it, 1, 0); }",
        lib("libdep.so.1", GIVES_G),
    )
    wheel = pack({"demo/__init__.py": init, EXT: ext}, requires=["demo-core==1.0"])
    wheelfix("--version", "2.0", wheel)
    wheelfix("--set-version", "2.0-nightly", wheel)
    wheelfix("--set-name", "demo-cu13", wheel)
    wheelfix("--platform-tag", "manylinux2014_x86_64", wheel)
    wheelfix("--abi-tag", "abi3", wheel)
    wheelfix("--set-metadata", "Requires-Python=3.10+", wheel)
    wheelfix("--set-version", "2.0", "--platform-tag", "auto", wheel)


@scenario("edit")
def files(wheelfix):
    """Add, move and merge files"""
    core = lib("libcore.so", GIVES_G)
    files = {EXT: lib("ext.so", USES_G, core, rpath("$ORIGIN")), "demo/libcore.so": core, "demo/util.py": b""}
    other = pack(files | {"demo/__init__.py": b""}, MANYLINUX).rename("other.whl")
    wheel = pack(files | {"demo/__init__.py": b"import demo.util\n"}, MANYLINUX)
    Path("docs").mkdir()
    Path("docs/link").symlink_to("../libcore.so")
    wheelfix("--add-file", "docs", "../docs", wheel)
    wheelfix("--add-file", "docs", "demo/docs", wheel)
    wheelfix("--move-file", "demo/libcore.so", "demo/lib/", wheel)
    wheelfix("--move-file", "demo/util.py", "demo/tools.py", wheel)
    wheelfix("--merge", other, wheel)
    forbidden = ["--forbid-file", "util.py", "--forbid-needed", "libcore*", "--forbid-export", "g"]
    wheelfix("check", "--require-file", "libgomp*", *forbidden, wheel)
