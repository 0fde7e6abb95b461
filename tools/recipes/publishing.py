"""Judges a wheel that is ready to upload, with tools other than wheelfix."""

import email
import shutil
import sys
import zipfile
from pathlib import Path

from packaging.utils import parse_wheel_filename

from tools.common import Word, program, run
from tools.recipes.report import expect, passed
from tools.recipes.workspace import PIP_INSTALL


def contents(wheel: Path) -> dict[str, object]:
    """Returns each file's CRC, or for METADATA and WHEEL their fields. RECORD is left to the installer to verify."""
    found: dict[str, object] = {}
    with zipfile.ZipFile(wheel) as archive:
        for info in archive.infolist():
            if info.filename.endswith((".dist-info/METADATA", ".dist-info/WHEEL")):
                message = email.message_from_bytes(archive.read(info))
                found[info.filename] = sorted((key.lower(), " ".join(value.split())) for key, value in message.items())
            elif not info.is_dir() and not info.filename.endswith(".dist-info/RECORD"):
                found[info.filename] = info.CRC
    return found


def expect_same_as_published(wheel: Path, published: Path, apart_from: str = "/RECORD") -> None:
    expect(wheel.name == published.name, f"the result is named {published.name}", wheel.name)
    ours, theirs = contents(wheel), contents(published)
    names = [name for name in ours | theirs if not name.endswith(apart_from)]
    differing = {name: (ours.get(name), theirs.get(name)) for name in names if ours.get(name) != theirs.get(name)}
    expect(not differing, f"its metadata and {len(names)} files equal the published wheel's", differing)


def expect_accepted(wheel: Path, scratch: Path) -> None:
    run(program("twine"), "check", wheel)
    passed("`twine check` accepts the wheel")
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/WHEEL"))
        tags = set(email.message_from_bytes(archive.read(name)).get_all("Tag", []))
    expect(tags == set(map(str, parse_wheel_filename(wheel.name)[3])), "WHEEL has the file name's tags", tags)
    installers: dict[str, list[Word]] = {
        "pip": [*PIP_INSTALL, "--no-compile", "--no-deps", "--target"],
        "uv": ["uv", "pip", "install", "--no-cache", "--no-index", "--no-deps", "--python", sys.executable, "--target"],
        "installer": [sys.executable, "-m", "installer", "--validate-record=all", "--no-compile-bytecode", "--destdir"],
    }
    for name, command in installers.items():
        run(*command, scratch / name, wheel)
        shutil.rmtree(scratch / name)
        passed(f"{name} installs it")
