"""ELF files of every shape that an edit must cope with, and ways to run and to validate them."""

import functools
import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kit import GIVES_G, TESTDATA, caller, cc, lib, scratch, sh
from needs import needs

ELF = TESTDATA / "elf"
KINDS = {"library": ("-shared",), "pie": ("-DPROGRAM", "-pie"), "fixed": ("-DPROGRAM", "-no-pie")}
LINKERS = ["bfd", "gold", "lld", "mold"]
# What a packager may run on a file after wheelfix.
NEXT_TOOLS = {
    "strip": ["strip"],
    "llvm-strip": ["llvm-strip"],
    "eu-strip": ["eu-strip"],
    "patchelf": ["patchelf", "--add-needed", "libm.so.6"],
}


@dataclass(frozen=True)
class Target:
    triple: str = ""
    qemu: str = ""

    def program(self, name):
        return f"{self.triple}-{name}" if self.triple else name

    @property
    def compiler(self):
        needs(self.program("gcc"), *filter(None, [self.qemu]))
        return self.program("gcc")

    def run(self, path, kind="library"):
        """What `f` returns in a library, or what an executable prints."""
        emulator = (self.qemu, "-L", f"/usr/{self.triple}") if self.qemu else ()
        return int(sh(*emulator, *([caller(self.compiler), path, "f"] if kind == "library" else [path])))


NATIVE = Target()
FOREIGN = {
    "aarch64": Target("aarch64-linux-gnu", "qemu-aarch64"),  # 64 bits, little-endian
    "s390x": Target("s390x-linux-gnu", "qemu-s390x"),  # 64 bits, big-endian
    "i686": Target("i686-linux-gnu", "qemu-i386"),  # 32 bits, little-endian
    "powerpc": Target("powerpc-linux-gnu", "qemu-ppc"),  # 32 bits, big-endian
}


@functools.cache
def dependency(target):
    """A library that defines `g@DEP_1`, in a directory that the loader does not search."""
    directory = scratch() / f"dependency-{target.triple}"
    script = directory.with_suffix(".map")
    script.write_text("DEP_1 { global: g; };")
    return lib(directory / "libdep.so.1", GIVES_G, f"-Wl,--version-script={script}", compiler=target.compiler)


@functools.cache
def subject_bytes(kind, flags, target):
    source = (ELF / "subject.c").read_text()
    return cc(
        scratch() / "subject", source, *KINDS[kind], *flags, dependency(target), compiler=target.compiler
    ).read_bytes()


def subject(kind="library", *flags, target=NATIVE, name="subject"):
    """A fresh file that depends on libdep.so.1 and has no RPATH or RUNPATH."""
    path = Path(name).resolve()
    path.write_bytes(subject_bytes(kind, flags, target))
    path.chmod(0o755)
    return path


def code_first(kind, notes=True):
    """A file with code right after its program headers, made by changing the linker's own script."""
    mode = {"library": ["-shared"], "pie": ["-pie"], "fixed": []}[kind]
    script = sh("ld", "--verbose", "-z", "noseparate-code", *mode).split("=" * 50)[1]
    early = "SIZEOF_HEADERS; .early : { *(.early) }" + ("" if notes else " /DISCARD/ : { *(.note.*) }")
    path = scratch() / f"{kind}-{notes}.ld"
    path.write_text(script.replace("SIZEOF_HEADERS;", early))
    return subject(kind, f"-Wl,-z,noseparate-code,-T,{path}", *([] if notes else ["-Wl,--build-id=none"]))


def drop_section_headers(path):
    data = bytearray(path.read_bytes())
    wide = data[4] == 2
    struct.pack_into("8x" if wide else "4x", data, 40 if wide else 32)
    struct.pack_into("4x", data, 60 if wide else 48)
    path.write_bytes(data)


def complaints(path):
    """What readelf and eu-elflint find wrong, without the numbers that an edit may change."""
    needs("eu-elflint")
    readelf = subprocess.run(["readelf", "-aW", path], capture_output=True, text=True, errors="replace")
    lint = subprocess.run(["eu-elflint", "--gnu-ld", "-q", path], capture_output=True, text=True, errors="replace")
    return set(re.sub(r"\[ ?\d+\]|0x[0-9a-f]+|\d+", "N", readelf.stderr + lint.stdout + lint.stderr).splitlines())


def code_and_data(path):
    """Address and bytes of each section that no edit may touch."""
    data = path.read_bytes()
    pattern = r"\] (\.(?:early|init|plt|text|rodata|eh_frame|data|tdata)\S*) +PROGBITS +(\w+) (\w+) (\w+)"
    rows = re.findall(pattern, sh("readelf", "-SW", path))
    return {name: (address, data[int(at, 16) :][: int(size, 16)]) for name, address, at, size in rows}


def loads(path):
    """(offset, address, alignment) of each loadable segment, in a file of any class."""
    rows = [line.split() for line in sh("readelf", "-lW", path).splitlines() if line.startswith("  LOAD")]
    return [(int(row[1], 16), int(row[2], 16), int(row[-1], 16)) for row in rows]
