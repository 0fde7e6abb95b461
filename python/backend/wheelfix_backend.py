"""The build backend. It uses meson-python if the C++ libraries are installed, and otherwise `./dev package`."""

from __future__ import annotations

import functools
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_environment import ROOT, own_variables, provide

mesonpy = importlib.import_module("mesonpy")

get_requires_for_build_sdist = mesonpy.get_requires_for_build_sdist


def build_sdist(sdist_directory: str, config_settings: dict[str, object] | None = None) -> str:
    settings = {**(config_settings or {}), "setup-args": "-Dsource_archive=true"}
    return str(mesonpy.build_sdist(sdist_directory, settings))


@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8 has no `functools.cache`
def lacks_libraries() -> bool:
    if os.environ.get("WHEELFIX_PACKAGING"):
        return False
    with tempfile.TemporaryDirectory() as directory:
        setup = [sys.executable, "-m", "mesonbuild.mesonmain", "setup", directory, str(ROOT)]
        return subprocess.run(setup, capture_output=True, check=False).returncode != 0


def get_requires_for_build_wheel(config_settings: dict[str, object] | None = None) -> list[str]:
    return [] if lacks_libraries() else list(mesonpy.get_requires_for_build_wheel(config_settings))


def build_wheel(
    wheel_directory: str, config_settings: dict[str, object] | None = None, metadata_directory: str | None = None
) -> str:
    if not lacks_libraries():
        return str(mesonpy.build_wheel(wheel_directory, config_settings, metadata_directory))
    provide("build")
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["bash", str(ROOT / "dev"), "package", directory], env=own_variables(), check=True)
        (wheel,) = Path(directory).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    return wheel.name
