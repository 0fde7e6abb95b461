"""Measures one run of a command: its time and its peak memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tools.common import Word


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float


def measure(*command: Word, cwd: Path, env: dict[str, str] | None = None) -> Cost:
    """Flushes pending writes from earlier commands, then measures the command. Exits if the command fails."""
    os.sync()
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=cwd, env={**os.environ, **(env or {})}, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"`{shlex.join(words)}` failed:\n{log.read().decode(errors='replace')[-3000:]}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)
