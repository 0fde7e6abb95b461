"""Builds real environments, healthy and broken, and holds `doctor` against the real import in each.

Where `doctor` gives an installer's command, that is run, and must mend the environment. Arguments choose environments
by the start of their names. The first run downloads about 10 GB.
"""

import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tools.common import DOWNLOADS, ENV_BIN, WHEELFIX, run
from tools.environment_cases import CASES, Case
from tools.survey.reality import site_of, uv

Finding = dict[str, Any]


def variables(case: Case, scratch: Path) -> dict[str, str]:
    """Those of the case, and what its shell commands need."""
    prefix = scratch / "env"
    ours = {
        "PATH": f"{prefix}/bin:{ENV_BIN}:/usr/local/bin:/usr/bin:/bin",
        "VIRTUAL_ENV": str(prefix),
        "SITE": str(site_of(prefix)),
        "UV_CACHE_DIR": str(DOWNLOADS / "uv"),
        "UV_NATIVE_TLS": "1",
        "LD_LIBRARY_PATH": "",
        "PYTHONPATH": "",
    }
    return ours | {name: value.format(scratch=scratch) for name, value in case.variables.items()}


def build(case: Case, scratch: Path) -> dict[str, str]:
    prefix = scratch / "env"
    uv("venv", "--quiet", "--python", case.python or sys.executable, prefix)
    if case.installed:
        uv("pip", "install", "--quiet", "--python", prefix, *case.installed.split())
    env = variables(case, scratch)
    for command in case.then:
        run("sh", "-c", command, env=env, cwd=scratch)
    return env


def failure_of(case: Case, scratch: Path, env: dict[str, str]) -> str:
    """The last line that Python says. Empty if the code runs."""
    done = run(
        "sh", "-c", 'exec "$VIRTUAL_ENV/bin/python" -c "$1"', "sh", case.code, env=env, cwd=Path("/"), status=None
    )
    return [f"exit {done.returncode}", *done.stderr.strip().splitlines()][-1] if done.returncode else ""


def mends(errors: list[Finding], case: Case, scratch: Path, env: dict[str, str]) -> bool:
    commands = dict.fromkeys(it for error in errors for it in re.findall(r"^`(uv pip install [^`]*)`", error["hint"]))
    if not commands:
        print("  the remedy is no installer's command, and was not tried")
        return True
    statuses = [run("sh", "-c", command, env=env, cwd=scratch, status=None).returncode for command in commands]
    failure = failure_of(case, scratch, env)
    print(f"  the remedy DOES NOT MEND IT (exit {max(statuses)}): {failure}" if failure else "  the remedy mends it")
    return not failure


def agrees(case: Case, scratch: Path) -> bool:
    env = build(case, scratch)
    failure_of(case, scratch, env)  # so that neither pays for byte code or a cold disk
    start = time.monotonic()
    failure = failure_of(case, scratch, env)
    middle = time.monotonic()
    judged = run(WHEELFIX, "doctor", "--format", "json", scratch / "env", env=env, status=None)
    end = time.monotonic()

    same = judged.returncode == (1 if failure else 0)
    findings = [it for distribution in json.loads(judged.stdout)["distributions"] for it in distribution["findings"]]
    errors = [it for it in findings if it["severity"] == "error"]
    print(
        f"{case.name:34}import {'fails' if failure else 'works'} in {middle - start:4.1f} s; "
        f"doctor {'agrees' if same else 'DISAGREES'} in {end - middle:4.1f} s, with {len(errors)} errors and "
        f"{sum(it['severity'] == 'warning' for it in findings)} warnings"
    )
    if failure:
        print(f"  Python: {failure[-200:]}")
    for it in errors[:1]:
        print(f"  doctor: {it['file']}: {it['message']}\n  hint:   {it['hint']}")
    return same and (not failure or mends(errors, case, scratch, env))


def main() -> int:
    chosen = [case for case in CASES if case.name.startswith(tuple(sys.argv[1:]) or "")]
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    agreeing = 0
    for case in chosen:
        scratch = Path(tempfile.mkdtemp(dir=DOWNLOADS))
        try:
            agreeing += agrees(case, scratch)
        finally:
            shutil.rmtree(scratch)
        sys.stdout.flush()
    print(
        f"doctor agrees with the import, and any command of its mends it, in {agreeing} of {len(chosen)} environments"
    )
    return 0 if agreeing == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
