"""Writes each fuzz target's first inputs to DIRECTORY/TARGET, with the kit that builds the end-to-end tests' files.

usage: seeds.py DIRECTORY
"""

import io
import os
import random
import shutil
import struct
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import fatbins
import kit

SMALL = ["-Os", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"]
CALLS_LIBC = "int puts(const char*); int f(void) { return puts(0); } void _start(void) { f(); }"
COMPILERS = ["gcc", "i686-linux-gnu-gcc", "s390x-linux-gnu-gcc", "powerpc-linux-gnu-gcc"]

CONFIGURATION = """
[tool.wheelfix]
exclude = ["libcuda.so*"]
jobs = 2
format = "github"
keep-arch = "8.0;9.0+PTX"
replace-needed = { "liba.so" = "libb.so" }
zip-compression-level = 9
page-size = 65536
strip = true
bundle = { from = ["lib"], link = "nvidia", plat = "manylinux_2_28_x86_64", cuda = 12, cache-size = "1GiB" }
check = { max-size = "300MiB", ignore = ["unused:*.so"], strict = false }
[[tool.wheelfix.edits]]
only = "*.so"
set-rpath = '$ORIGIN'
"""
CATALOGUE = """
version = 1
drivers = ["libdriver.so*"]
host = "libhost.so"
[[library]]
names = ["libdemo.so*"]
redistributable = true
companions = ["libfriend.so"]
[[distribution]]
name = "demo"
cuda = 12
directories = ["demo/lib"]
libraries."libdemo.so.1" = ["libfriend.so"]
"""
REQUIREMENTS = ["a[b,c] (>=12.1,<13) ; sys_platform == 'linux' and (extra != \"x\" or 'arm' not in platform_machine)"]
TEXTS = [
    "demo-1.0rc1-1-cp312.cp313-abi3-manylinux_2_28_x86_64-cu12.whl",
    "demo-1.0.data/scripts/tool",
    "sm_90a,8.6+PTX;75-real gfx90a:xnack-",
    "musllinux_1_2_aarch64",
    "1.5 GiB",
    "\0libdemo.so.1\0",
    '# a comment\nr"""A docstring."""\nfrom __future__ import (\n    annotations,\n)\nimport os\n',
]


def elf_files():
    for compiler in filter(shutil.which, COMPILERS):
        yield kit.lib(
            "a.so", CALLS_LIBC, *SMALL, kit.versioned("V1"), kit.rpath("$ORIGIN"), compiler=compiler
        ).read_bytes()
        yield kit.cc("a", CALLS_LIBC, *SMALL, "-no-pie", "-Wl,--hash-style=sysv", compiler=compiler).read_bytes()
    yield kit.cc("a", CALLS_LIBC, *SMALL, "-pie", "-g", "-Wl,-z,x86-64-v3", kit.runpath("/lib")).read_bytes()
    bare = kit.lib("a.so", CALLS_LIBC, *SMALL, "-fvisibility=hidden", "-s").read_bytes()
    yield bare[:40] + bytes(8) + bare[48:]  # no exports and no section headers


def with_edits(files):
    for data in files:
        for steps in (b"\x01\x00\x1a", b"\x7f\xa3\x00"):
            yield data[:9] + steps + data[12:]


def device_code():
    def image(kind, number, flags=0):
        return struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64, 8, number, flags) + b"%8d" % number

    images = image(2, 80) + image(2, 90, 0x100000) + image(1, 90) + image(8, 75)
    fatbin = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(images)) + images
    yield fatbin + bytes(8) + fatbin
    for section in (".nv_fatbin", ".rodata"):
        Path("fatbin").write_bytes(fatbin)
        source = f'asm(".section {section},\\"a\\"; .incbin \\"fatbin\\"; .previous");'
        yield kit.lib("a.so", source, *SMALL, "-s").read_bytes()
    wrapped = fatbins.walked([fatbins.container(75, size=4400), fatbin, fatbins.container(90, 100, size=400)])
    for flags in ([], ["-Wl,-z,pack-relative-relocs"]):
        yield kit.lib("a.so", wrapped, *SMALL, *flags).read_bytes()
    targets = ["host-x86_64-unknown-linux-gnu", *(f"hipv4-amdgcn-amd-amdhsa--{gpu}" for gpu in ("gfx90a", "gfx1100"))]
    for number in range(len(targets)):
        Path(f"code{number}").write_text(f"image {number}")
    inputs = [f"--input=code{number}" for number in range(len(targets))]
    for flags in ([], ["--compress"]):
        kit.sh("clang-offload-bundler", "--type=bc", f"--targets={','.join(targets)}", *inputs, "--output=b", *flags)
        yield Path("b").read_bytes()


def streams():
    chance = random.Random(1)
    for level, strategy in ((6, zlib.Z_DEFAULT_STRATEGY), (6, zlib.Z_FIXED), (1, zlib.Z_RLE)):
        deflater = zlib.compressobj(level, zlib.DEFLATED, -15, 8, strategy)
        parts = [chance.randbytes(1 if strategy == zlib.Z_RLE else 8) for _ in range(6)]
        stream = b""
        for flush in [zlib.Z_BLOCK] * 11 + [zlib.Z_SYNC_FLUSH, zlib.Z_BLOCK, zlib.Z_FINISH]:
            stream += deflater.compress(b"".join(chance.choice(parts) * 200 for _ in range(5))) + deflater.flush(flush)
            stream += deflater.compress(chance.randbytes(20)) if flush == zlib.Z_SYNC_FLUSH else b""
        for header in (bytes(8), b"\0\0\0\0\xff\xff\0\x40", b"\0\x20\0\x21\0\x22\xf0\0"):
            yield header + stream


def archives(wheel):
    class Unseekable(io.BytesIO):
        def seek(self, *_):
            raise OSError

    yield wheel.read_bytes()
    yield b"#!/bin/sh\n" + wheel.read_bytes()
    methods = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
    usual_limit = zipfile.ZIP64_LIMIT
    for out, zipfile.ZIP64_LIMIT in ((Unseekable(), usual_limit), (io.BytesIO(), 0), (io.BytesIO(), usual_limit)):
        with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(out, "w") as archive:
            for name, method in zip(source.namelist(), methods, strict=True):
                archive.writestr(name, source.read(name), method)
        yield out.getvalue()


def all_seeds():
    files = list(elf_files())
    wheel = kit.pack({"demo/__init__.py": b"pass\n"}, requires=REQUIREMENTS)
    texts = [*kit.sound(wheel).values(), *(text.encode() for text in TEXTS)]
    return {
        "archive": archives(wheel),
        "config": [*(bytes([command]) + CONFIGURATION.encode() for command in range(5)), b"c" + CATALOGUE.encode()],
        "device": device_code(),
        "edit": with_edits(files),
        "facts": files,
        "metadata": texts,
        "python": [*texts, *(it.read_bytes() for it in Path(__file__).parents[1].glob("e2e/[a-s]*.py"))],
        "splice": streams(),
    }


if __name__ == "__main__":
    directory = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for target, seeds in all_seeds().items():
            (directory / target).mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(seeds):
                (directory / target / f"seed-{number}").write_bytes(seed)
