"""Compares `check --together` with real imports, and its cost with that of checking each wheel alone."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from tools.common import WHEELFIX, Word, download, run
from tools.survey.reality import make_environment, stub_driver


def cost_of(*arguments: Word) -> str:
    start = time.perf_counter()
    words = [str(word) for word in (WHEELFIX, *arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def survey_set(name: str, with_requirements: str, alone: str, code: str, scratch: Path) -> list[str]:
    wheels = [it for requirement in with_requirements.split() for it in download(requirement, requirements=True)]
    wheels += [it for requirement in alone.split() for it in download(requirement)]
    prefix = scratch / "env"
    make_environment(prefix, "--no-deps", *wheels)
    driver = {"LD_LIBRARY_PATH": str(stub_driver(scratch / "driver"))}
    real = run(prefix / "bin/python", "-I", "-c", code, env=driver, cwd=prefix, status=None)
    shutil.rmtree(prefix)

    checked = run(WHEELFIX, "check", "--together", "--format", "json", *wheels, status=None)
    errors = [
        f"[{it['rule']}] {it['file']}: {it['message']}"
        for wheel in json.loads(checked.stdout)["wheels"]
        for it in wheel["findings"]
        if it["severity"] == "error"
    ]
    failure = real.stderr.strip().splitlines()[-1] if real.returncode else ""
    print(f"{name}: {failure or 'it imports'}\n  {checked.stderr.strip()}")
    print(f"  together {cost_of('check', '--together', *wheels)}; each alone {cost_of('check', *wheels)}")
    if bool(errors) == bool(failure):
        return []
    return [f"false: {it}" for it in errors] or [f"missed: {failure}"]
