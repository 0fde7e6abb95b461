"""State that the recipes share: the real wheels, each unpacked once, and a scratch directory."""

import json
import os
import shutil
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from tools.common import Word, run
from tools.recipes.wheels import named, repeated, torch_wheels

PIP_INSTALL: list[Word] = [
    sys.executable,
    "-m",
    "pip",
    "--isolated",
    "install",
    "-q",
    "--no-index",
    "--ignore-installed",
]


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.work = root / "work"  # emptied before each recipe
        self.unpacked: dict[Path, Path] = {}

    def clear(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        self.unpacked = {wheel: prefix for wheel, prefix in self.unpacked.items() if prefix.exists()}

    @cached_property
    def gpu(self) -> str | None:
        """The first GPU's architecture, such as `sm_90`."""
        if not shutil.which("nvidia-smi"):
            return None
        done = run("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", status=None)
        return None if done.returncode else "sm_" + done.stdout.split()[0].replace(".", "")

    @cached_property
    def stock(self) -> list[Path]:
        """The wheels of PyTorch and its dependencies."""
        return torch_wheels(self.root / "repacked")

    @property
    def torch(self) -> Path:
        return named(self.stock, "torch-")[0]

    @property
    def nvidia(self) -> list[Path]:
        return named(self.stock, "nvidia_")

    def install(self, wheel: Path, others: list[Path], extras: str = "") -> Path:
        """Installs a wheel and its dependencies, which pip picks from `others`. Returns the new site-packages."""
        links = repeated("--find-links", [other for other in others if other.name != wheel.name])
        report = json.loads(run(*PIP_INSTALL, "--dry-run", "--report", "-", *links, f"{wheel}{extras}").stdout)
        by_url = {path.as_uri(): path for path in (wheel, *others)}
        prefix = Path(tempfile.mkdtemp(prefix="prefix-", dir=self.work))
        for item in report["install"]:
            unpacked = self.unpack(by_url[item["download_info"]["url"]])
            shutil.copytree(unpacked, prefix, copy_function=link, dirs_exist_ok=True)
        return next(prefix.glob("**/*.dist-info")).parent

    def unpack(self, wheel: Path) -> Path:
        """Returns a prefix with only this wheel. Installations are hard links to it, so never modify their files."""
        if wheel not in self.unpacked:
            prefix = Path(tempfile.mkdtemp(dir=self.work if wheel.is_relative_to(self.work) else self.root))
            uv = ["uv", "pip", "install", "--no-cache", "--no-index", "--python", sys.executable]
            run(*(uv if shutil.which("uv") else [*PIP_INSTALL, "--no-compile"]), "--no-deps", "--prefix", prefix, wheel)
            self.unpacked[wheel] = prefix
        return self.unpacked[wheel]


def link(source: str, target: str) -> None:
    """Creates a hard link. If several of NVIDIA's wheels contain the same file, the first one is kept."""
    if not os.path.exists(target):
        os.link(source, target)
