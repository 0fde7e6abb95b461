"""Builds small unrepaired wheels, and runs what is installed as a machine with no toolkit would."""

import re
import shutil
import sys
from pathlib import Path

from tools.common import ENV_BIN, Word, run


def pack(tree: Path, name: str, tag: str) -> Path:
    """Makes version 1.0 of a wheel out of a directory, and puts it beside that directory."""
    info = tree / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: fixtures\nRoot-Is-Purelib: false\nTag: {tag}\n")
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", tree.parent)
    return tree.parent / f"{name}-1.0-{tag}.whl"


def host_compiler() -> str:
    """The machine's own C compiler, or else the build environment's."""
    return shutil.which("cc") or str(next(ENV_BIN.glob("*-conda-linux-gnu-gcc")))


def without_loader_cache(program: Word) -> list[Word]:
    """The command that runs a program without ld.so.cache and LD_LIBRARY_PATH, which supply what a wheel forgot."""
    with open(program, "rb") as file:
        loader = re.search(rb"/lib[\w/.-]*/ld[\w.-]*\.so[.\d]*", file.read(1 << 16))
    if not loader:
        sys.exit(f"`{program}` names no dynamic loader")
    return ["env", "-u", "LD_LIBRARY_PATH", loader[0].decode(), "--inhibit-cache", program]
