"""Paths and helpers shared by the `./dev` commands."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WHEELFIX = Path(os.environ.get("WHEELFIX", ROOT / "build/wheelfix"))
ENV_BIN = Path(sys.executable).parent
DOWNLOADS = Path(os.environ.get("WHEELFIX_DOWNLOADS", ROOT / ".cache/downloads"))
CUDA_LIBRARIES = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"
TORCH = "torch==2.11.0"
EDITWHEEL = "editwheel==0.3.2"

Word = str | Path


def run(
    *command: Word, status: int | None = 0, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command with `env` added. Exits unless the command's exit code is `status` (None accepts any)."""
    words = [str(word) for word in command]
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(
        words, text=True, errors="replace", capture_output=True, env=environment, cwd=cwd, check=False
    )
    if status is not None and done.returncode != status:
        sys.exit(f"`{shlex.join(words)}` exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done


def download(requirement: str, platforms: Sequence[str] = (), *, requirements: bool = False) -> list[Path]:
    """Downloads a wheel, and optionally its dependencies. The files are cached, so never modify them."""
    key = re.sub(r"[^\w.]+", "-", " ".join([requirement, *platforms[:1], "all" if requirements else "alone"]))
    directory = DOWNLOADS / key
    if not (directory / "complete").exists():
        flags = [f"--platform={platform}" for platform in platforms] + ([] if requirements else ["--no-deps"])
        run(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "-d", directory, *flags, requirement)
        (directory / "complete").touch()
    return sorted(directory.glob("*.whl"))


def program(requirement: str) -> Path:
    """Installs a Python tool that CI does not need into an environment of its own, once. Returns its executable."""
    name = requirement.split("==")[0]
    prefix = DOWNLOADS / f"program-{requirement}"
    if not (prefix / "bin" / name).exists():
        run("uv", "venv", "--clear", "--python", sys.executable, prefix)
        run("uv", "pip", "install", "--python", prefix, requirement)
    return prefix / "bin" / name


def make_probe(directory: Path) -> Path:
    """Builds the unrepaired wheel of a real CUDA extension, whose libraries total 1.4 GB."""
    path = f"{ENV_BIN}{os.pathsep}{os.environ['PATH']}"
    return Path(run(ROOT / "testdata/probe/make-wheel", directory, env={"PATH": path}).stdout.strip())
