"""Runs the gate over popular wheels, to show that it does not cry wolf.

An error must be listed here with its reason, the real loader must miss the same libraries, and the tag verdict
must be auditwheel's. Arguments choose wheels by the start of their names.
"""

import json
import re
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from tools.common import DOWNLOADS, ENV_BIN, WHEELFIX, download, run

LOADER = Path("/lib64/ld-linux-x86-64.so.2")


@dataclass(frozen=True)
class Subject:
    requirement: str
    platforms: Sequence[str] = ()
    missing: Mapping[str, str] = field(default_factory=dict)  # library that a clean machine lacks: why that is so
    imported: Sequence[str] = ()  # prefixes of the libraries that importing a declared requirement loads


PLAIN = """
    av==19.1.0 cffi==2.1.1 cryptography==51.0.1 grpcio==1.86.1 h5py==3.16.0 llvmlite==0.50.0 lxml==6.2.1
    matplotlib==3.11.2 numpy==2.5.5 onnxruntime==1.32.0 opencv-python-headless==5.1.0.95 pandas==3.1.2 pillow==13.0.0
    psutil==7.2.2 psycopg2-binary==2.9.13 pyarrow==27.0.0 pydantic-core==2.50.5 pyproj==3.8.0 pyyaml==6.0.5
    pyzmq==27.3.0 ruff==0.17.8 scikit-learn==1.10.0 scipy==1.18.1 shapely==2.2.0 soundfile==0.14.0
"""
SUBJECTS = [
    *map(Subject, PLAIN.split()),
    Subject("lightgbm==4.7.0", missing={"libgomp.so.1": "it leaves OpenMP for the user to install"}),
    Subject(
        "numba==0.68.1",
        missing={
            "libgomp.so.1.0.0": "an optional threading layer, whose failure to load numba catches",
            "libtbb.so.12": "an optional threading layer, for which Python code first opens the user's TBB",
        },
    ),
    Subject(
        "torchvision==0.26.0",
        missing={"libcudart.so.13": "Python code first imports torch, whose CUDA build loads it"},
        imported=("libc10", "libtorch"),
    ),
    Subject("cffi==2.1.1", ["manylinux2014_i686"]),
    Subject("cryptography==51.0.1", ["manylinux_2_28_ppc64le"]),
    Subject("numpy==2.5.5", ["manylinux_2_28_aarch64"]),
    Subject("pillow==13.0.0", ["musllinux_1_2_x86_64"]),
    Subject("pyyaml==6.0.5", ["manylinux2014_s390x"]),
    Subject("pyzmq==27.3.0", ["musllinux_1_2_aarch64"]),
]


def findings(wheel: Path, *flags: str) -> list[dict[str, str]]:
    (report,) = json.loads(run(WHEELFIX, "check", "--format", "json", *flags, wheel, status=None).stdout)["wheels"]
    if "error" in report:
        sys.exit(f"{wheel.name}: {report['error']}")
    return list(report["findings"])


def auditwheel_verdict(wheel: Path) -> Any:  # noqa: ANN401
    """`auditwheel show --json`, which is slow, so each version's answer is kept."""
    kept = DOWNLOADS / f"auditwheel-{metadata.version('auditwheel')}" / f"{wheel.name}.json"
    if not kept.exists():
        answer = json.loads(run(ENV_BIN / "auditwheel", "show", "--json", wheel, status=None).stdout)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(answer))
    return json.loads(kept.read_text())


def is_elf(archive: zipfile.ZipFile, name: str) -> bool:
    with archive.open(name) as member:
        return member.read(4) == b"\x7fELF"


def missed_by_loader(wheel: Path) -> set[str]:
    """What the real loader does not find inside the unpacked wheel, and no manylinux policy promises."""
    policies = json.loads((resources.files("auditwheel.policy") / "manylinux-policy.json").read_text())
    promised = {name for policy in policies for name in policy["lib_whitelist"]}
    with tempfile.TemporaryDirectory() as site, zipfile.ZipFile(wheel) as archive:
        files = [Path(archive.extract(name, site)) for name in archive.namelist() if is_elf(archive, name)]
        needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-dW", *files).stdout))
        trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_LIBRARY_PATH": ""}
        listings = [run(LOADER, file, env=trace, status=None).stdout for file in files if file.name not in needed]
        outside = {name for name, path in re.findall(r"(\S+) => (\S+)", "".join(listings)) if not path.startswith(site)}
    return (outside & needed) - promised


def judge_errors(subject: Subject, wheel: Path, errors: list[dict[str, str]]) -> list[str]:
    faults = []
    named = set()
    for error in errors:
        library = re.match(r"it cannot find `(.*?)`", error["message"]) if error["rule"] == "unresolved" else None
        if library and library[1] in subject.missing and f"--exclude {library[1]}" in error["hint"]:
            named.add(library[1])
        else:
            faults.append(f"unexplained: [{error['rule']}] {error['file']}: {error['message']}")
    faults += [f"the gate no longer reports {name}" for name in set(subject.missing) - named]
    if named and any(it["severity"] == "error" for it in findings(wheel, *(f"--exclude={name}" for name in named))):
        faults.append("it still fails once its libraries are declared")
    if not subject.platforms and wheel.stem.endswith("x86_64"):
        missed = {name for name in missed_by_loader(wheel) if not name.startswith(tuple(subject.imported))}
        if missed != named:
            faults.append(f"the real loader misses {sorted(missed)}, the gate {sorted(named)}")
    return faults


def survey(subject: Subject) -> bool:
    (wheel,) = download(subject.requirement, subject.platforms)
    found = findings(wheel)
    errors = [it for it in found if it["severity"] == "error"]
    faults = judge_errors(subject, wheel, errors)
    ours = json.loads(run(WHEELFIX, "show", "--json", wheel).stdout)["overall_tag"]
    verdict = auditwheel_verdict(wheel)
    theirs = verdict.get("overall_tag") or verdict["error"]
    if ours != theirs:
        faults.append(f"auditwheel says {theirs}")
    warnings = Counter(it["rule"] for it in found if it["severity"] == "warning")
    counts = ", ".join(f"{count} {rule}" for rule, count in warnings.items())
    print(f"{subject.requirement:34}{ours:25}{len(errors)} errors  {counts}".rstrip())
    notes = [f"lacks {name}: {why}" for name, why in subject.missing.items()]
    for line in notes + [f"FAILED: {fault}" for fault in faults]:
        print(f"  {line}")
    sys.stdout.flush()
    return not faults


def main() -> None:
    chosen = [it for it in SUBJECTS if it.requirement.startswith(tuple(sys.argv[1:]) or "")]
    if not chosen:
        sys.exit(f"no surveyed wheel is called {' or '.join(sys.argv[1:])}")
    passed = sum(map(survey, chosen))
    print(f"{passed} of {len(chosen)} wheels are as expected")
    sys.exit(passed != len(chosen))


if __name__ == "__main__":
    main()
