"""Builds real environments, healthy and broken, and compares `doctor`'s result with a real import in each.

In a broken environment, the command at the start of each hint is run. The import must then work, and `doctor` must
pass. Arguments select environments by name prefix. The first run downloads about 15 GB. Requires micromamba and a C
compiler. The image cases also require debootstrap and root.
"""

import json
import re
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tools.common import DOWNLOADS
from tools.environment_builders import Case, Environment, Kind, build
from tools.environment_cases import CASES

Finding = dict[str, Any]


def failure_of(environment: Environment, code: str) -> str:
    """Runs the code. Returns the last line of Python's error output, or an empty string on success."""
    done = environment.shell(f"cd / && {environment.python} -c {shlex.quote(code)}")
    return [f"exit {done.returncode}", *done.stderr.strip().splitlines()][-1] if done.returncode else ""


def judge(environment: Environment) -> tuple[int, list[Finding]]:
    done = environment.doctor(shlex.join(["--format", "json", *environment.case.flags]))
    if done.returncode not in (0, 1):
        sys.exit(f"doctor exited with {done.returncode}:\n{done.stderr}")
    distributions = json.loads(done.stdout)["distributions"]
    return done.returncode, [it for distribution in distributions for it in distribution["findings"]]


def agrees_with_import_flag(environment: Environment) -> bool:
    """Runs `doctor --import` too, if the case only imports one module and its Python can run here."""
    case = environment.case
    module = re.fullmatch(r"import ([\w.]+)", case.code)
    if not module or case.flags or case.kind not in (Kind.VENV, Kind.CONDA):
        return True
    return environment.doctor(f"--import {module[1]}").returncode == int(case.fails)


def failing(findings: list[Finding], case: Case) -> list[Finding]:
    severities = ("error", "warning") if "--strict" in case.flags else ("error",)
    return [it for it in findings if it["severity"] in severities]


def trouble_with_remedies(environment: Environment, faults: list[Finding]) -> str:
    """Follows each hint. Returns what went wrong, or an empty string if the environment is fixed."""
    code = environment.case.code
    for hint in dict.fromkeys(it["hint"] for it in faults):
        if order := re.match(r"(import \S+) before ", hint):
            code = f"{order[1]}\n{code}"
        elif not (command := re.match(r"`([^`]+)`", hint)):
            return f"the hint does not start with a command: {hint}"
        elif command[1].startswith(("export ", "unset ")):
            environment.exports.append(command[1])
        elif (done := environment.shell(command[1])).returncode:
            return f"`{command[1]}` exited with {done.returncode}: {done.stderr[-400:]}"
    if failure := failure_of(environment, code):
        return failure
    left = [it for it in failing(judge(environment)[1], environment.case) if it["rule"] != "import-order"]
    return f"doctor still reports: {left[0]['message']}" if left else ""


def try_case(case: Case, scratch: Path) -> tuple[bool, bool]:
    """Returns whether `doctor` agrees with the import, and whether its hints fixed a broken environment."""
    environment = build(case, scratch)
    failure = failure_of(environment, case.code)
    if bool(failure) != case.fails:
        print(f"{case.name:44}UNEXPECTED IMPORT RESULT: {failure[-300:] or 'the import works'}")
        return False, False
    start = time.monotonic()
    status, findings = judge(environment)
    seconds = time.monotonic() - start

    agrees = status == int(case.fails) and agrees_with_import_flag(environment)
    errors, warnings = (sum(it["severity"] == severity for it in findings) for severity in ("error", "warning"))
    print(
        f"{case.name:44}import {'fails' if failure else 'works'}; doctor {'agrees' if agrees else 'DISAGREES'} "
        f"in {seconds:4.1f} s, with {errors} errors and {warnings} warnings"
    )
    if failure:
        print(f"  Python: {failure[-200:]}")
    faults = failing(findings, case)
    for it in (faults or [it for it in findings if it["severity"] == "warning"])[:2]:
        print(f"  doctor: {it['file']}: {it['message']}\n  hint:   {it['hint']}")
    if not (agrees and case.fails):
        return agrees, False
    trouble = trouble_with_remedies(environment, faults)
    print(f"  the hints DID NOT FIX the environment: {trouble}" if trouble else "  the hints fixed the environment")
    return True, not trouble


def main() -> int:
    chosen = [case for case in CASES if case.name.startswith(tuple(sys.argv[1:]) or "")]
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    agreeing = mended = 0
    for case in chosen:
        scratch = Path(tempfile.mkdtemp(dir=DOWNLOADS))
        try:
            agrees, is_mended = try_case(case, scratch)
        finally:
            shutil.rmtree(scratch)
        agreeing += agrees
        mended += is_mended
        sys.stdout.flush()
    broken = sum(case.fails for case in chosen)
    print(f"doctor agrees with the import in {agreeing} of {len(chosen)}, and fixes {mended} of the {broken} broken")
    return 0 if (agreeing, mended) == (len(chosen), broken) else 1


if __name__ == "__main__":
    sys.exit(main())
