"""Asks wheelfix to remove files from a PyTorch environment one at a time, and compares each result with a real import.

The real import loads torch and the file's own package, with the file removed and the system's CUDA toolkit hidden.
wheelfix itself can see the toolkit. Requires permission to run `unshare -rm`.
"""

import argparse
import json
import os
import queue
import random
import re
import shlex
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.common import CUDA_LIBRARIES, DOWNLOADS, TORCH, WHEELFIX, run

ANSWERS = ["refused", "warned", "silent"]


def site_of(prefix: Path) -> Path:
    return next(prefix.glob("lib/python3*/site-packages"))


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def candidates(site: Path, *, only_elf: bool) -> list[str]:
    files = sorted(path for path in site.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
    return [str(it.relative_to(site)) for it in files if is_elf(it) or (it.suffix == ".py" and not only_elf)]


def answer_for(prefix: Path, name: str) -> str:
    # Escape glob characters, and include the directory so that no other file of the same name matches.
    glob = re.sub(r"[*?[]", r"[\g<0>]", str((site_of(prefix) / name).relative_to(prefix)))
    flags = ["--dry-run", "--format", "json", "--remove-file", glob]
    done = run(WHEELFIX, *flags, prefix, status=None, env={"LD_LIBRARY_PATH": str(CUDA_LIBRARIES)})
    (report,) = json.loads(done.stdout)["wheels"]
    if not report["ok"] and not report["findings"]:
        sys.exit(f"{name}: {report['error']}")
    if not report["ok"]:
        return "refused"
    return "warned" if any(it["severity"] == "warning" for it in report["warnings"]) else "silent"


def imports(prefix: Path, modules: list[str]) -> bool:
    hide = f"mount -t tmpfs none {shlex.quote(str(CUDA_LIBRARIES.resolve().parent))}"
    python = [str(prefix / "bin/python"), "-I", "-c", f"import {', '.join(modules)}"]
    command = ["unshare", "-rm", "sh", "-c", f'{hide} && exec "$@"', "sh"]
    return run(*command, *python, status=None, env={"LD_LIBRARY_PATH": ""}).returncode == 0


def package_of(name: str) -> str:
    return name.split("/")[0].split(".")[0]


def breaks(prefix: Path, name: str, importable: set[str]) -> bool:
    file, aside = site_of(prefix) / name, prefix / "aside"
    file.rename(aside)
    try:
        return not imports(prefix, ["torch", *({package_of(name)} & importable)])
    finally:
        aside.rename(file)


def try_all(prefix: Path, names: list[str], scratch: Path) -> list[tuple[str, bool]]:
    """Returns wheelfix's answer for each file, and whether the import breaks. Each core uses a hard-linked copy."""
    packages = {package_of(name) for name in names} | {"torch"}
    importable = {it for it in sorted(packages) if it.isidentifier() and imports(prefix, [it])}
    if "torch" not in importable:
        sys.exit("`import torch` fails before anything is removed")
    copies: queue.Queue[Path] = queue.Queue()
    cores = len(os.sched_getaffinity(0))
    for index in range(cores):
        run("cp", "-al", prefix, scratch / str(index))
        copies.put(scratch / str(index))

    def trial(name: str) -> bool:
        copy = copies.get()
        try:
            return breaks(copy, name, importable)
        finally:
            copies.put(copy)

    with ThreadPoolExecutor(cores) as pool:
        # Renaming a hard link marks the file as changed, so run wheelfix before the imports.
        answers = list(pool.map(lambda name: answer_for(prefix, name), names))
        return list(zip(answers, pool.map(trial, names), strict=True))


def report(names: list[str], results: list[tuple[str, bool]]) -> bool:
    for name, (answer, is_broken) in zip(names, results, strict=True):
        if answer == ("silent" if is_broken else "refused"):
            print(f"{'MISSED' if is_broken else 'refused, but the import works'}: {name}")
    counts = Counter(results)
    print(f"{'':18}" + "".join(f"{it:>9}" for it in ANSWERS))
    for title, is_broken in (("breaks the import", True), ("does not", False)):
        print(f"{title:18}" + "".join(f"{counts[it, is_broken]:9}" for it in ANSWERS))
    harmless = sum(counts[it, False] for it in ANSWERS)
    return counts["silent", True] == 0 and counts["refused", False] * 10 <= harmless


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev removals", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--only-elf", action="store_true", help="remove only shared libraries and executables")
    parser.add_argument("--environment", type=Path, help="an existing virtual environment with torch (not modified)")
    options = parser.parse_args()
    parent = options.environment.resolve().parent if options.environment else DOWNLOADS
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        prefix = options.environment.resolve() if options.environment else Path(scratch, "env")
        if not options.environment:
            run(sys.executable, "-m", "venv", "--without-pip", prefix)
            run(sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", "--quiet", TORCH, "numpy")
        files = candidates(site_of(prefix), only_elf=options.only_elf)
        names = random.Random(options.seed).sample(files, min(options.count, len(files)))
        sys.exit(not report(names, try_all(prefix, names, Path(scratch))))


if __name__ == "__main__":
    main()
