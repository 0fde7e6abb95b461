"""Executables that have an application appended to their ELF image, as those of Bun, Deno and Nuitka do."""

import struct
import zipfile
from pathlib import Path

import pytest
from kit import GIVES_G, LONG_PATH, cc, install, lib, pack, refusal, sh, tool
from needs import needs
from stock import shipped

PAYLOAD = b"an application, appended" * 100
READER = """#include <elf.h>
#include <stdio.h>
#include <string.h>
int main(void) {
  char word[9] = "";
  FILE* self = fopen("/proc/self/exe", "rb");
  %s;
  fread(word, 1, 8, self);
  return fputs(word, stdout) < 0;
}"""
WAYS = {
    "from the end": "fseek(self, -8, SEEK_END)",
    "from the section headers": "Elf64_Ehdr h; fread(&h, sizeof h, 1, self);"
    "fseek(self, h.e_shoff + h.e_shnum * h.e_shentsize, SEEK_SET)",
}


def carrier(way, *flags):
    program = cc("program", READER % WAYS[way], "-g", *flags)
    program.write_bytes(program.read_bytes() + b"LASTWORD" + PAYLOAD + b"LASTWORD")
    return program.resolve()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("edits", [["--strip"], ["--set-rpath", LONG_PATH], ["--strip", "--add-needed", "libm.so.6"]])
def test_the_payload_is_found_after_an_edit(way, edits):
    program = carrier(way)
    tool(*edits, program)
    tool("--add-rpath", "/once/more", program)
    assert sh(program) == "LASTWORD" and program.read_bytes().endswith(PAYLOAD + b"LASTWORD")


@pytest.mark.parametrize("way", WAYS)
def test_the_payload_is_found_after_bundling(way):
    wheel = pack({"demo/program": carrier(way, lib("host/libdep.so", GIVES_G))})
    assert sh(shipped(wheel, "--strip") / "demo/program") == "LASTWORD"


def test_a_payload_that_is_found_by_its_offset_is_not_moved():
    program = cc("program", READER % WAYS["from the end"], "-g")
    image = program.read_bytes()
    program.write_bytes(image + PAYLOAD + struct.pack("<Q", len(image)))
    assert "offset" in refusal("--strip", program)
    assert "offset" in refusal("--set-rpath", LONG_PATH, program)


def test_an_appended_zip_file_stays_readable_or_the_edit_is_refused():
    needs("zip")
    program = cc("program", READER % WAYS["from the end"], "-g")
    with zipfile.ZipFile("app.zip", "w") as archive:
        archive.writestr("main.py", PAYLOAD)
    program.write_bytes(program.read_bytes() + Path("app.zip").read_bytes())
    wheel = pack({"demo/program": program})
    tool("--strip", wheel)
    assert zipfile.ZipFile(install(wheel) / "demo/program").read("main.py") == PAYLOAD
    sh("zip", "--adjust-sfx", program.rename("program.zip"))
    assert "offset" in refusal("--strip", "program.zip")
