"""Loads an installed distribution's files with the real loader, without using wheelfix."""

import csv
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from tools.common import CUDA_LIBRARIES, DOWNLOADS, ENV_BIN, Word, run

PROBE = Path(__file__).with_name("probe.py")
POLICIES = json.loads((resources.files("auditwheel.policy") / "manylinux-policy.json").read_text())
PLATFORM = {name for policy in POLICIES for name in policy["lib_whitelist"]} | {"libcuda.so.1"}


@dataclass(frozen=True)
class Root:
    name: str
    files: frozenset[str]  # the root, and the distribution's files that it depends on, directly or indirectly
    failure: str


def uv(*arguments: Word) -> None:
    run(ENV_BIN / "uv", *arguments, env={"UV_CACHE_DIR": str(DOWNLOADS / "uv"), "UV_NATIVE_TLS": "1"})


def make_environment(prefix: Path, *requirements: Word) -> None:
    uv("venv", "--quiet", "--python", sys.executable, prefix)
    uv("pip", "install", "--quiet", "--python", prefix, *requirements)


def site_of(prefix: Path) -> Path:
    return next(prefix.glob("lib/python3*/site-packages"))


def installed_name(member: str) -> str:
    """Converts a file's name in the wheel to its name in the installed RECORD."""
    top, _, rest = member.partition("/")
    scheme, _, name = rest.partition("/")
    if not top.endswith(".data"):
        return member
    site = "lib/python3/site-packages"
    directory = {"data": "", "scripts": "bin"}.get(scheme, site)
    return os.path.relpath(os.path.join(directory, name), site)


def stub_driver(directory: Path) -> Path:
    """Returns a directory that has the toolkit's driver stub as libcuda.so.1."""
    directory.mkdir(exist_ok=True)
    if not (directory / "libcuda.so.1").exists():
        (directory / "libcuda.so.1").symlink_to(CUDA_LIBRARIES / "stubs/libcuda.so")
    return directory


def is_library(path: Path) -> bool:
    if ".so" not in path.name or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(20)
    return header[:4] == b"\x7fELF" and header[16:] == b"\3\0\x3e\0"


def module_of(site: Path, name: str) -> str | None:
    stem = Path(name).name.split(".")[0]
    if not re.search(
        rf" PyInit_{re.escape(stem)}\b", run("nm", "-D", "--defined-only", site / name, status=None).stdout
    ):
        return None
    return ".".join([*Path(name).parent.parts, stem])


def load_roots(prefix: Path, dist_info: str, env: Mapping[str, str], *, clean: bool = True) -> list[Root]:
    """Imports the distribution's packages, and then loads each root in a process of its own.

    If `clean` is set, a system library that the manylinux policy does not allow counts as missing.
    """
    site = site_of(prefix)
    listed = [row[0] for row in csv.reader((site / dist_info / "RECORD").read_text().splitlines())]
    needs = {
        name: re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-dW", site / name, status=None).stdout)
        for name in listed
        if is_library(site / name)
    }
    needed = {it for names in needs.values() for it in names}
    modules = {name: module_of(site, name) for name in needs}
    roots = [name for name in needs if modules[name] or Path(name).name not in needed]
    packages = sorted({name.split("/")[0] for name in listed if re.fullmatch(r"\w+/__init__\.py", name)})
    arguments = json.dumps(packages), json.dumps([[str(site / name), modules[name]] for name in roots])
    output = run(prefix / "bin/python", "-I", PROBE, *arguments, env=env, cwd=prefix, status=None).stdout
    outcomes = {it["path"]: it for it in map(json.loads, output.splitlines())}

    results = []
    for root in roots:
        files = [root]
        for file in files:
            files += [it for it in needs if Path(it).name in needs[file] and it not in files]
        outcome = outcomes.get(str(site / root), {"error": "the process died", "mapped": []})
        failure = outcome["error"]
        inside = [Path(it).name for it in outcome["mapped"] if it.startswith(str(prefix.resolve()))]
        outside = [Path(it).name for it in outcome["mapped"] if not it.startswith(str(prefix.resolve()))]
        for name in {it for file in files for it in needs[file] if not it.startswith("ld-linux")} - PLATFORM:
            if clean and any(it.startswith(name) for it in outside) and not any(it.startswith(name) for it in inside):
                failure = failure or f"{name} was loaded from the system"
        results.append(Root(root, frozenset(files), failure))
    return results
