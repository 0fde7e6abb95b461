"""Runs the recipes of docs/recipes.md on real GPU wheels. They download 4 GB and need 15 GB in TMPDIR."""

import argparse
import importlib
import sys
import tempfile
import time
from pathlib import Path

from tools.recipes import report
from tools.recipes.workspace import Workspace

NAMES = [
    "torch-edit",
    "no-driver",
    "torch-optional",
    "promote",
    "rename",
    "merge",
    "probe",
    "slim-torch",
    "shrink",
    "torch-release",
    "onnxruntime",
    "matrix",
    "extension",
    "architectures",
]


def run_recipe(name: str, workspace: Workspace) -> bool:
    recipe = importlib.import_module(f"tools.recipes.{name.replace('-', '_')}")
    print(f"{name}: {recipe.__doc__}")
    workspace.clear()
    start = time.monotonic()
    try:
        recipe.run(workspace)
    except SystemExit as failure:
        print(f"  FAILED   {failure}")
        return False
    finally:
        print(f"  ({time.monotonic() - start:.0f} s)\n")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev recipes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (default: all)")
    names = parser.parse_args().names or NAMES
    if unknown := sorted(set(names) - set(NAMES)):
        parser.error(f"unknown recipe: {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    with tempfile.TemporaryDirectory(prefix="wheelfix-recipes-") as directory:
        workspace = Workspace(Path(directory).resolve())
        failed = [name for name in names if not run_recipe(name, workspace)]
    for part in report.skipped:
        print(f"SKIPPED {part}")
    for name in failed:
        print(f"FAILED {name}")
    print(f"{len(names) - len(failed)} of {len(names)} recipes passed; parts skipped: {len(report.skipped)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
