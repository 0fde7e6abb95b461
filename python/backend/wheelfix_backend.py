"""The build back end: meson-python where the libraries are installed, and otherwise `./dev`'s conda environment."""

from __future__ import annotations

import functools
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
mesonpy = importlib.import_module("mesonpy")

build_sdist = mesonpy.build_sdist
get_requires_for_build_sdist = mesonpy.get_requires_for_build_sdist


@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8 has no `functools.cache`
def needs_conda() -> bool:
    if os.environ.get("WHEELFIX_PACKAGING") or not any(map(shutil.which, ["micromamba", "mamba", "conda"])):
        return False
    with tempfile.TemporaryDirectory() as directory:
        setup = [sys.executable, "-m", "mesonbuild.mesonmain", "setup", "--wrap-mode=nofallback", directory, str(ROOT)]
        return subprocess.run(setup, capture_output=True, check=False).returncode != 0


def get_requires_for_build_wheel(config_settings: dict[str, object] | None = None) -> list[str]:
    return [] if needs_conda() else list(mesonpy.get_requires_for_build_wheel(config_settings))


def build_wheel(
    wheel_directory: str, config_settings: dict[str, object] | None = None, metadata_directory: str | None = None
) -> str:
    if not needs_conda():
        return str(mesonpy.build_wheel(wheel_directory, config_settings, metadata_directory))
    # These isolate the installer's build environment, and would hide conda's own packages from conda's Python.
    hidden = {"PYTHONPATH", "PYTHONHOME", "PIP_BUILD_TRACKER", "VIRTUAL_ENV"}
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["bash", str(ROOT / "dev"), "package", directory], env=environment, check=True)
        (wheel,) = Path(directory).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    return wheel.name
