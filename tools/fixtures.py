"""Builds small unrepaired wheels, and runs installed code as if the system had no CUDA toolkit."""

import re
import shutil
import sys
from pathlib import Path

from tools.common import ENV_BIN, Word, run


def pack(tree: Path, name: str, tag: str) -> Path:
    """Packs a directory as version 1.0 of a wheel, and writes the wheel next to that directory."""
    info = tree / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: fixtures\nRoot-Is-Purelib: false\nTag: {tag}\n")
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", tree.parent)
    return tree.parent / f"{name}-1.0-{tag}.whl"


def host_compiler() -> str:
    """Returns the system's C compiler, or else the build environment's."""
    return shutil.which("cc") or str(next(ENV_BIN.glob("*-conda-linux-gnu-gcc")))


def without_loader_cache(program: Word) -> list[Word]:
    """Returns a command that runs `program` without ld.so.cache and LD_LIBRARY_PATH, which hide missing libraries."""
    with open(program, "rb") as file:
        loader = re.search(rb"/lib[\w/.-]*/ld[\w.-]*\.so[.\d]*", file.read(1 << 16))
    if not loader:
        sys.exit(f"no dynamic loader (PT_INTERP) found in `{program}`")
    return ["env", "-u", "LD_LIBRARY_PATH", loader[0].decode(), "--inhibit-cache", program]
