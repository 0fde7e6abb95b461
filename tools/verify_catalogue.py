#!/usr/bin/env python3
"""Compare vendor wheels with their [[distribution]] entries in the catalogue.

If a wheel contradicts its entry, that is reported as a difference and the exit status is 1. Anything extra in the wheel
is only a note, because an entry lists only what is true of every version in its range.
"""

import argparse
import email
import posixpath
import re
import shutil
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

Entry = dict[str, Any]
BUILT_IN = Path(__file__).resolve().parent.parent / "data" / "catalogue"


def normalised(requirement: str) -> str:
    """Return the normalised distribution name that a requirement starts with."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def release(version: str) -> tuple[int, ...]:
    """Return a version's leading numbers without trailing zeros, so that 12 and 12.0 are equal."""
    numbers = re.split(r"[^\d.]", version)[0].rstrip(".")
    return tuple(int(number) for number in re.sub(r"(\.0+)+$", "", numbers).split("."))


def in_range(version: str, entry: Entry) -> bool:
    if "versions" not in entry:
        return True
    bounds = re.fullmatch(r">=([\d.]+), *<([\d.]+)", entry["versions"])
    if not bounds:
        raise ValueError(f"`{entry['versions']}` of `{entry['name']}` is not of the form `>=A,<B`")
    return release(bounds[1]) <= release(version) < release(bounds[2])


def installed(member: str) -> str:
    """Return where a file in a wheel is installed, relative to <prefix>/lib/pythonX.Y/site-packages."""
    member = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", member)
    return re.sub(r"^[^/]+\.data/data/lib/", "../../", member)


def read_needs(wheel: zipfile.ZipFile, member: str) -> set[str]:
    # The reader seeks back and forth, and each backward seek in a zip member would inflate it again.
    with wheel.open(member) as source, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(source, copy, 1 << 20)
        segments: Any = ELFFile(copy).iter_segments("PT_DYNAMIC")
        return {tag.needed for segment in segments for tag in segment.iter_tags("DT_NEEDED")}


def compare_libraries(wheel: zipfile.ZipFile, entry: Entry, supplied: set[str]) -> Iterator[tuple[str, str]]:
    """Yield (severity, message) pairs. Libraries are matched by file name, because ld.so searches by file name."""
    paths = {member: posixpath.split(installed(member)) for member in wheel.namelist()}
    for pattern, claimed in entry["libraries"].items():
        named = [member for member, (_, name) in paths.items() if fnmatchcase(name, pattern)]
        placed = [member for member in named if paths[member][0] in entry["directories"]]
        if named and not placed:
            yield "difference", f"`{pattern}` is in `{paths[named[0]][0]}`, not in {entry['directories']}"
        elif not named:
            # An imported distribution lists the libraries of all its builds, so no single wheel has them all.
            yield "note" if entry.get("imported") else "difference", f"`{pattern}` not found in the wheel"
        if entry.get("imported"):
            continue
        for member in placed:
            needs = read_needs(wheel, member)
            for need in sorted(set(claimed) - needs):
                yield "difference", f"`{pattern}` has no DT_NEEDED entry for `{need}`"
            for need in sorted(needs - set(claimed)):
                if any(fnmatchcase(need, other) for other in supplied):
                    yield "note", f"`{pattern}` also depends on `{need}`"


def compare(path: Path, entries: list[Entry]) -> Iterator[tuple[str, str]]:
    with zipfile.ZipFile(path) as wheel:
        found = [member for member in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", member)]
        if len(found) != 1:
            raise ValueError("invalid wheel: expected exactly one METADATA file")
        metadata = email.message_from_bytes(wheel.read(found[0]))
        name, version = normalised(metadata.get("Name", "")), metadata.get("Version", "")
        named = [entry for entry in entries if entry["name"] == name]
        entry = next((entry for entry in named if in_range(version, entry)), None)
        if entry is None:
            ranges = [entry["versions"] for entry in named]
            yield (
                "difference",
                f"version {version} is outside {ranges}" if named else f"`{name}` is not in the catalogue",
            )
            return
        yield from compare_libraries(wheel, entry, {soname for other in entries for soname in other["libraries"]})

    requirements = [line for line in metadata.get_all("Requires-Dist", []) if "extra" not in line.partition(";")[2]]
    required = {normalised(line) for line in requirements}
    for line in requirements:
        if extras := re.match(r"cuda-toolkit\[(.*?)\]", line):
            wanted = re.split(r", *", extras[1])
            peers = [other for other in entries if other.get("cuda") == entry.get("cuda")]
            required |= {other["name"] for other in peers if other.get("toolkit-extra") in wanted}
    for missing in sorted(set(entry.get("requires", [])) - required):
        yield "difference", f"the wheel does not require `{missing}`"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL")
    parser.add_argument("--catalogue", type=Path, metavar="FILE", help="entries that replace built-in ones by name")
    parser.add_argument("-v", "--verbose", action="store_true", help="also print the notes")
    arguments = parser.parse_args()

    def distributions(file: Path) -> list[Entry]:
        return list(tomllib.loads(file.read_text(encoding="utf-8")).get("distribution", []))

    own = distributions(arguments.catalogue) if arguments.catalogue else []
    built_in = [entry for file in sorted(BUILT_IN.glob("*.toml")) for entry in distributions(file)]
    entries = own + [entry for entry in built_in if all(entry["name"] != other["name"] for other in own)]

    failed = 0
    for path in arguments.wheels:
        try:
            findings = list(compare(path, entries))
        except (OSError, ValueError, zipfile.BadZipFile, ELFError) as error:
            findings = [("error", str(error))]
        for severity, message in findings:
            if severity != "note" or arguments.verbose:
                print(f"{path.name}: {severity}: {message}")
        failed += any(severity != "note" for severity, _ in findings)
    print(f"{len(arguments.wheels) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
