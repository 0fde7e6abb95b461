"""Says what a recipe ran, what held, and what was left out."""

import shlex
import subprocess
import sys
from pathlib import Path

from tools.common import WHEELFIX, Word, run

skipped: list[str] = []


def wheelfix(*arguments: Word, status: int = 0) -> subprocess.CompletedProcess[str]:
    """Runs wheelfix, after printing the command with each path cut to its last part."""
    words = [word.name if isinstance(word, Path) else word for word in arguments]
    print(f"  $ wheelfix {shlex.join(words)}", flush=True)
    return run(WHEELFIX, *arguments, status=status)


def expect(holds: object, claim: str, evidence: object = "") -> None:
    """Stops the recipe unless the claim holds. The evidence is printed only then."""
    if not holds:
        sys.exit(f"it is not true that {claim}\n{evidence}")
    passed(claim)


def passed(claim: str) -> None:
    """For a claim that the command before it proved by succeeding."""
    print(f"  ok       {claim}", flush=True)


def skip(part: str, reason: str) -> None:
    skipped.append(f"{part}: {reason}")
    print(f"  SKIPPED  {skipped[-1]}")
