"""Makes and reads the wheels that recipes use."""

import email
import importlib.metadata
import re
import sys
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement

from tools.common import TORCH, WHEELFIX, Word, download, run
from tools.recipes.report import wheelfix


def bundle(wheel: Path, out: Path, *options: Word) -> Path:
    return Path(wheelfix("bundle", *options, "-w", out, wheel).stdout.strip())


def edit(wheel: Path, out: Path, *edits: Word) -> Path:
    wheelfix(*edits, "-w", out, wheel)
    return out / wheel.name


def repeated(option: str, values: Sequence[Word]) -> list[Word]:
    return [word for value in values for word in (option, value)]


def named(wheels: list[Path], *prefixes: str) -> list[Path]:
    return [wheel for wheel in wheels if wheel.name.startswith(prefixes)]


def members(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def requirements(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        return set(email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", []))


def added_requirements(before: Path, after: Path) -> list[str]:
    added = sorted(requirements(after) - requirements(before))
    print(*(f"    Requires-Dist: {line}" for line in added), sep="\n")
    return added


def megabytes(wheel: Path) -> str:
    return f"{wheel.stat().st_size / 1e6:.1f} MB"


def torch_wheels(scratch: Path) -> list[Path]:
    """Returns the wheels of PyTorch and its dependencies. Repacks them if that version is installed, to save time."""
    try:
        installed = f"torch=={importlib.metadata.version('torch').removesuffix('+cu130')}"
    except importlib.metadata.PackageNotFoundError:
        installed = None
    if installed != TORCH:
        return download(TORCH, requirements=True)
    print(f"  repacking {TORCH} and its requirements from {sys.prefix}")
    scratch.mkdir()
    with ThreadPoolExecutor() as pool:
        wheels = sorted(pool.map(lambda name: repack(name, scratch), installed_closure(Requirement("torch"))))
    run(WHEELFIX, "edit", "-q", "-z", "6", *named(wheels, "torch-"))
    return wheels


def installed_closure(requirement: Requirement) -> set[str]:
    """Returns the names of an installed distribution and of all its dependencies."""
    distribution = importlib.metadata.distribution(requirement.name)
    names = {distribution.name}
    for needed in map(Requirement, distribution.requires or []):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *requirement.extras)):
            names |= installed_closure(needed)
    return names


def repack(name: str, directory: Path) -> Path:
    """Stores an installed distribution's files in a wheel, except those that the installer generated."""
    distribution = importlib.metadata.distribution(name)
    tags = email.message_from_string(distribution.read_text("WHEEL") or "").get_all("Tag", [])
    tag = "-".join(".".join(sorted(set(part))) for part in zip(*(tag.split("-") for tag in tags), strict=True))
    wheel = directory / f"{re.sub(r'[-.]', '_', name).lower()}-{distribution.version}-{tag}.whl"
    generated = re.compile(r"^\.\./|\.pyc$|^[^/]+\.dist-info/(INSTALLER|REQUESTED|direct_url\.json)$")
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for file in distribution.files or []:
            if not generated.search(str(file)):
                archive.write(str(file.locate()), str(file))
    run(WHEELFIX, "edit", "-q", wheel)
    return wheel
