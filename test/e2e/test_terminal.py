"""Diagnostics are wrapped on a terminal, and stay on one line in a pipe so that they can be searched."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest
from gate import needing
from kit import tool
from running import command_line

COLUMNS = 60


def on_terminal(*arguments):
    """Returns what wheelfix prints to a terminal, without the progress bar."""
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, COLUMNS))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    output = b""
    with subprocess.Popen(command_line(*arguments), stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of the output as EIO
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    return re.sub(r".*\r\x1b\[K", "", output.decode().replace("\r\n", "\n"))


# `check` prints its findings to standard output, and `bundle` its errors to standard error.
@pytest.mark.parametrize("command", ["check", "bundle"])
def test_diagnostics_are_wrapped_on_a_terminal_and_not_in_a_pipe(command):
    wheel = needing("libabsent.so.1").rename("demo.whl")
    done = tool(command, wheel, status=1)
    piped, wrapped = done.stdout + done.stderr, on_terminal(command, wheel)
    assert max(map(len, piped.splitlines())) > COLUMNS
    assert max(map(len, wrapped.splitlines())) <= COLUMNS
    assert re.sub(r"\n {8}", " ", wrapped) == piped
    assert all(line.count("`") % 2 == 0 for line in wrapped.splitlines()), "a command must stay on one line"
