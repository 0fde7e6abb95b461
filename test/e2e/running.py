"""Starts wheelfix without waiting for it, and catches it at a chosen point of its work."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path


def command_line(*arguments):
    return [*shlex.split(os.environ["WHEELFIX"]), *map(str, arguments)]


@contextmanager
def started(*arguments, prefix=(), **options):
    """Ctrl-C works in the process even if the tests run in the background, where it is ignored."""
    options = {"stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(
        [*prefix, *command_line(*arguments)], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def bytes_written(process):
    """The size of the largest regular file that the process holds open for writing, or -1."""
    sizes = [-1]
    with suppress(OSError):
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            if int(link.name) > 2 and link.lstat().st_mode & 0o200 and link.is_file():
                sizes.append(link.stat().st_size)
    return max(sizes)


def stop_once_written(process, size):
    """Lets the process run in short steps, and leaves it stopped with at least this much of its output written."""
    while True:
        os.kill(process.pid, signal.SIGSTOP)
        state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert state.si_code == os.CLD_STOPPED, "the run ended before it could be caught"
        if bytes_written(process) >= size:
            return
        os.kill(process.pid, signal.SIGCONT)
        signal.sigtimedwait([], 0.001)
