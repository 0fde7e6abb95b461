"""Runs `wheelfix check` on published wheels, and compares each result with what happens when the wheel is loaded.

Each wheel is installed with its requirements, and each of its roots (extension modules, and libraries that no other
file depends on) is loaded, with the toolkit's stub as the driver. The wheel is checked twice: alone, and `--with` that
environment. Tags are compared with auditwheel's.

Arguments select wheels by name prefix; `set` selects the sets for `check --together`.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from importlib import metadata
from pathlib import Path
from typing import Any

from tools.common import DOWNLOADS, ENV_BIN, WHEELFIX, Word, download, run
from tools.survey.reality import Root, installed_name, load_roots, make_environment, stub_driver
from tools.survey.sets import survey_set
from tools.survey.subjects import FOREIGN, FURTHER_GPU, GPU, LATEST, PLAIN, SETS, UNUSUAL

Finding = dict[str, str]
# The rules whose errors can be confirmed by loading a root on this system.
LOADING = {"unresolved", "symbol", "elf", "module", "static-tls", "symlink"}


def findings(wheel: Path, *flags: Word) -> list[Finding]:
    (report,) = json.loads(run(WHEELFIX, "check", "--format", "json", *flags, wheel, status=None).stdout)["wheels"]
    if "error" in report:
        sys.exit(f"{wheel.name}: {report['error']}")
    return list(report["findings"])


def compare(found: list[Finding], roots: list[Root], *, warnings_count: bool) -> tuple[list[str], list[str]]:
    """Returns the false errors, and the failures that were missed."""
    found = [it | {"file": installed_name(it["file"])} for it in found]
    reported = {it["file"] for it in found if it["rule"] in LOADING and it["severity"] == "error"}
    false = []
    for it in found:
        users = [root for root in roots if it["file"] in root.files]
        if it["severity"] == "error" and it["rule"] in LOADING and users and not any(root.failure for root in users):
            false.append(f"false: [{it['rule']}] {it['file']}: {it['message']}")
    if warnings_count:
        reported |= {it["file"] for it in found if it["rule"] in LOADING | {"host"}}
    return false, [
        f"missed: {root.name}: {root.failure}" for root in roots if root.failure and not root.files & reported
    ]


def auditwheel_tag(wheel: Path) -> str:
    """Returns auditwheel's tag for the wheel. auditwheel is slow, so the result is cached for each version."""
    cached = DOWNLOADS / f"auditwheel-{metadata.version('auditwheel')}" / f"{wheel.name}.json"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(run(ENV_BIN / "auditwheel", "show", "--json", wheel, status=None).stdout)
    result: Any = json.loads(cached.read_text())
    return str(result.get("overall_tag") or result["error"])


def tag_mismatches(wheel: Path) -> list[str]:
    ours, theirs = json.loads(run(WHEELFIX, "show", "--json", wheel).stdout)["overall_tag"], auditwheel_tag(wheel)
    return [] if ours == theirs else [f"tag: ours is {ours}, auditwheel's {theirs}"]


def survey_installed(requirement: str, scratch: Path, totals: Counter[str]) -> list[str]:
    (wheel,) = download(requirement)
    prefix = scratch / "env"
    make_environment(prefix, wheel)
    with zipfile.ZipFile(wheel) as archive:
        dist_info = next(name.split("/")[0] for name in archive.namelist() if name.split("/")[0].endswith(".dist-info"))
    roots = load_roots(prefix, dist_info, {"LD_LIBRARY_PATH": str(stub_driver(scratch / "driver"))})
    counts = Counter({"wheels": 1, "roots": len(roots), "failing roots": sum(bool(root.failure) for root in roots)})
    mismatches, summaries = [], []
    for way, flags in (("alone", []), ("with", ["--with", str(prefix)])):
        found = findings(wheel, *flags)
        false, missed = compare(found, roots, warnings_count=True)
        only_warned = len(compare(found, roots, warnings_count=False)[1]) - len(missed)
        mismatches += [f"{way}: {it}" for it in false + missed]
        severities = Counter(it["severity"] for it in found)
        counts.update({f"{way}: errors": severities["error"], f"{way}: warnings": severities["warning"]})
        counts.update(
            {f"{way}: false errors": len(false), f"{way}: missed": len(missed), f"{way}: only warned of": only_warned}
        )
        rules = sorted({it["rule"] for it in found if it["severity"] == "error"})
        summaries.append(
            f"{way} {severities['error']:3} errors {severities['warning']:3} warnings {','.join(rules):20}"
        )
        if way == "alone" and not severities["error"]:
            lines = len(run(WHEELFIX, "check", wheel).stdout.splitlines())
            totals["longest passing report"] = max(totals["longest passing report"], lines)
    shutil.rmtree(prefix)
    totals.update(counts)
    print(f"{requirement:34}{counts['failing roots']:3} of {len(roots):3} roots fail; {' '.join(summaries)}".rstrip())
    return mismatches + (tag_mismatches(wheel) if requirement in PLAIN.split() else [])


def survey_foreign(requirement: str, platform: str, rule: str) -> list[str]:
    (wheel,) = download(requirement, [platform])
    rules = {it["rule"] for it in findings(wheel) if it["severity"] == "error"}
    print(f"{requirement:34}{platform} {','.join(sorted(rules))}".rstrip())
    return tag_mismatches(wheel) + ([] if rules == {rule} - {""} else [f"expected errors: {rule or 'none'}"])


def main() -> None:
    chosen = tuple(sys.argv[1:]) or ""
    mismatch_count = 0

    def report(mismatches: list[str]) -> None:
        nonlocal mismatch_count
        mismatch_count += len(mismatches)
        print("".join(f"  {it[:300]}\n" for it in mismatches[:8]), end="", flush=True)

    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    groups = {
        "Further GPU wheels": FURTHER_GPU,
        "GPU wheels": GPU,
        "Unusual wheels": UNUSUAL,
        "Other wheels": PLAIN,
        "Latest wheels": LATEST,
    }
    for title, group in groups.items():
        totals: Counter[str] = Counter()
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            for requirement in (it for it in group.split() if it.startswith(chosen)):
                report(survey_installed(requirement, Path(scratch), totals))
        if totals:
            print(f"{title}: " + "; ".join(f"{name} {count}" for name, count in totals.items()), end="\n\n")
    for subject in (it for it in FOREIGN if it[0].startswith(chosen)):
        report(survey_foreign(*subject))
    for name in (it for it in SETS if it.startswith(chosen)):
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            report(survey_set(name, *SETS[name], Path(scratch)))
    sys.exit(f"{mismatch_count} mismatches" if mismatch_count else 0)


if __name__ == "__main__":
    main()
