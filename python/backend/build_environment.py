"""build_environment.py GROUP...: installs those groups of environment.ini into .env, using only Python and pip."""

from __future__ import annotations

import asyncio
import configparser
import functools
import importlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = ROOT / ".env"
SETTINGS = ROOT / "environment.ini"
STAMPS = PREFIX / "wheelfix-groups"
SOLVER = "py-rattler>=0.30,<0.31"


def pip_variables() -> dict[str, str]:
    """Returns the environment variables, without the user's rules for where pip installs. Index settings are kept."""
    hidden = {"PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_BUILD_TRACKER"}
    # Setting a variable to 0, unlike removing it, also overrides pip.conf.
    disabled = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0"}
    return {name: value for name, value in {**os.environ, **disabled}.items() if name not in hidden}


def own_variables() -> dict[str, str]:
    """Returns the environment variables for .env's Python, which must see only its own packages."""
    hidden = {"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"}
    return {name: value for name, value in {**pip_variables(), "PYTHONNOUSERSITE": "1"}.items() if name not in hidden}


def fetch_solver() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036 - pip runs this with the user's Python, which may be older
        sys.exit("error: downloading the build dependencies requires Python 3.10 or later; see docs/development.md")
    directory = ROOT / ".cache" / f"solver-{sys.implementation.cache_tag}"
    sys.path.append(str(directory))
    if importlib.util.find_spec("rattler") is None:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(directory), SOLVER]
        subprocess.run(install, env=pip_variables(), check=True)
        importlib.invalidate_caches()


async def install_from_conda_forge(specs: list[str], headers: list[str], unwanted: list[str]) -> None:
    rattler = importlib.import_module("rattler")
    installed = [rattler.PrefixRecord.from_path(it) for it in PREFIX.glob("conda-meta/*.json")]
    solve = functools.partial(
        rattler.solve, ["conda-forge"], locked_packages=installed, virtual_packages=rattler.VirtualPackage.detect()
    )
    records = await solve(specs, constraints=[f"{name} <0a0" for name in unwanted])
    for_x86 = await solve(headers, platforms=["linux-64", "noarch"])
    records += [record for record in for_x86 if record.name.normalized in headers]
    await rattler.install(records, PREFIX, show_progress=sys.stderr.isatty())


def provide(*groups: str) -> None:
    text = SETTINGS.read_text()
    present = {it.name for it in STAMPS.glob("*") if it.read_text() == text}
    if present.issuperset(groups):
        return
    if not present:
        for directory in [PREFIX, ROOT / "build", *ROOT.glob("build-*")]:
            shutil.rmtree(directory, ignore_errors=True)
    print(f"installing packages from {SETTINGS.name} into {PREFIX}", file=sys.stderr)
    settings = configparser.ConfigParser()
    settings.read_string(text)
    wanted = sorted(present.union(groups))

    def listed(key: str) -> list[str]:
        return [word for group in wanted for word in settings[group].get(key, "").split()]

    machine = platform.machine().replace("x86_64", "64")
    sysroot = [f"sysroot_linux-{machine}={version}" for version in listed("sysroot")]
    fetch_solver()
    asyncio.run(install_from_conda_forge(listed("conda") + sysroot, listed("headers"), listed("without")))
    pip = [str(PREFIX / "bin/python"), "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
    subprocess.run([*pip, *listed("pip")], env=own_variables(), stdout=sys.stderr, check=True)
    # conda packages have no bytecode. If Python cannot write it, every run of pip would compile them again.
    (library,) = {path.resolve() for path in PREFIX.glob("lib/python3.*")}
    compile_all = [pip[0], "-m", "compileall", "-qq", "-j0", "-x", "/(tests?|idlelib)/", str(library)]
    subprocess.run(compile_all, env=own_variables(), check=False)
    STAMPS.mkdir(exist_ok=True)
    for group in wanted:
        (STAMPS / group).write_text(text)


if __name__ == "__main__":
    provide(*sys.argv[1:])
