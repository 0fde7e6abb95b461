"""Prints a recipe's commands, the checks that passed, and the parts that were skipped."""

import shlex
import subprocess
import sys
from pathlib import Path

from tools.common import WHEELFIX, Word, run

skipped: list[str] = []


def wheelfix(*arguments: Word, status: int = 0) -> subprocess.CompletedProcess[str]:
    """Runs wheelfix, after printing the command with each path shortened to its file name."""
    words = [word.name if isinstance(word, Path) else word for word in arguments]
    print(f"  $ wheelfix {shlex.join(words)}", flush=True)
    return run(WHEELFIX, *arguments, status=status)


def expect(condition: object, claim: str, evidence: object = "") -> None:
    """Stops the recipe and prints the evidence if the condition is false."""
    if not condition:
        sys.exit(f"expected that {claim}\n{evidence}")
    passed(claim)


def passed(claim: str) -> None:
    """Reports a check that passed, such as a command that succeeded."""
    print(f"  ok       {claim}", flush=True)


def skip(part: str, reason: str) -> None:
    skipped.append(f"{part}: {reason}")
    print(f"  SKIPPED  {skipped[-1]}")
