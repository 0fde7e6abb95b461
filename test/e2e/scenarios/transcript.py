"""Runs a scenario, and returns a transcript without the details that vary between systems and runs."""

import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from running import command_line

SIZE = r"(?:\d+ B|\d+\.\d+ [KMG]iB)\b"  # a measured size, unlike a constant such as "64 KiB"


def aligned(match):
    """Replaces sizes in right-aligned columns, and keeps the width of each column."""
    return re.sub(rf" +([+-]?){SIZE}", lambda cell: f"{cell[1]}[SIZE]".rjust(len(cell[0])), match[0])


PLACEHOLDERS = [
    (rf"^(?: +[+-]?{SIZE})+", aligned),
    (rf"  +{SIZE}", "  [SIZE]"),
    (SIZE, "[SIZE]"),
    (r"\b\d[\d,]{2,} bytes", "[N] bytes"),
    (r"  +\d[\d.]*%", "  [N]%"),
    (r"\d[\d.]*%(?!0A)", "[N]%"),  # %0A is a line break in a GitHub annotation
    (r"[█░]+", "[BAR]"),
    (r" +\d+\.\d+ s\b", " [TIME]"),
    (r"-[0-9a-f]{8}(?=\.so)", "-[HASH]"),
    (r" +$", ""),
]


def normalize(text):
    for pattern, placeholder in PLACEHOLDERS:
        text = re.sub(pattern, placeholder, text, flags=re.M)
    return text


class Transcript:
    def __init__(self):
        self.lines = []

    def __call__(self, *arguments, **variables):
        """Runs wheelfix with these environment variables, and with none of the user's."""
        program, *rest = command_line(*arguments)
        variables = {name: str(value) for name, value in variables.items()}
        here = Path.cwd()
        environment = {"PATH": f"{here}/home/bin", "HOME": f"{here}/home", "TMPDIR": str(here)}
        done = subprocess.run(
            [shutil.which(program), *rest],
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode >= 0, f"wheelfix was killed by signal {-done.returncode}: {done.stderr}"
        assignments = [f"{name}={value}" for name, value in variables.items()]
        self.lines.append(" ".join(["$", *assignments, shlex.join(["wheelfix", *map(str, arguments)])]))
        for stream, text in ("stdout", done.stdout), ("stderr", done.stderr):
            if text:
                self.lines += [f"--- {stream}", *normalize(text).splitlines()]
        self.lines.append(f"--- exit {done.returncode}")


@dataclass(frozen=True)
class Scenario:
    command: str
    name: str
    title: str
    function: Callable

    def run(self):
        transcript = Transcript()
        self.function(transcript)
        return "\n".join(transcript.lines).replace(str(Path.cwd()), "[TMP]")


REGISTERED = defaultdict(list)  # by module


def scenario(command):
    def register(function):
        REGISTERED[function.__module__].append(Scenario(command, function.__name__, function.__doc__, function))
        return function

    return register
