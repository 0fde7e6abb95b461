"""`./dev lint [FILE...]` runs every linter, or clang-tidy on some files. `./dev format` formats the sources."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.common import ENV_BIN, ROOT, Word, run

# The module table of docs/architecture.md.
BASE = {"io", "machine", "python", "zip", "elf", "wheel", "gpu", "policy"}
MAY_USE = {
    "io": set(),
    "machine": {"io"},
    "python": {"io"},
    "zip": {"io"},
    "elf": {"io"},
    "wheel": {"io", "zip"},
    "gpu": {"io", "elf"},
    "policy": {"io", "elf"},
    "tree": BASE,
    "resolve": BASE | {"tree"},
    "provenance": BASE | {"tree", "resolve"},
    "check": BASE | {"tree", "resolve"},
    "doctor": BASE | {"tree", "resolve", "check"},
    "plan": BASE | {"tree", "resolve", "provenance", "check"},
    "bundle": BASE | {"tree", "resolve", "provenance", "check", "plan"},
    "record": BASE | {"tree"},
    "slim": BASE | {"tree", "resolve", "plan", "record"},
    "variants": BASE | {"tree", "resolve", "check", "plan"},
    "write": BASE | {"tree", "resolve", "plan"},
    "cli": BASE | {"tree", "resolve", "check", "doctor", "plan", "bundle", "record", "slim", "variants", "write"},
}
TIDY_FLAGS = ["-std=c++20", "-Iinclude", "-Ibuild", "-DSPDLOG_COMPILED_LIB", "-DSPDLOG_FMT_EXTERNAL"]
TIDY_FLAGS_FOR_C = ["-std=gnu11", "-Iinclude", "-D_GNU_SOURCE"]


def sources(*suffixes: str) -> list[Path]:
    files = (file for top in ("include", "src", "test") for file in Path(top).rglob("*"))
    return sorted(file for file in files if file.suffix in suffixes)


def passes(*command: Word) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def includes_follow_the_modules() -> bool:
    faults = [
        f"{file}: the module {file.parent.name} may not use {used}"
        for file in sources(".cpp", ".hpp")
        if file.parts[0] != "test"
        for used in re.findall(r'#include ["<]wheelfix/(\w+)/', file.read_text())
        if used not in MAY_USE.get(file.parent.name, set()) | {file.parent.name}
    ]
    print(*faults, sep="\n", end="\n" if faults else "")
    return not faults


def is_tidy(file: Path) -> bool:
    flags = TIDY_FLAGS_FOR_C if file.suffix == ".c" else TIDY_FLAGS
    done = run("clang-tidy", "--quiet", file, "--", *flags, "-isystem", ENV_BIN.parent / "include", status=None)
    print(done.stdout or (done.stderr if done.returncode else ""), end="", flush=True)
    return done.returncode == 0


def all_tidy(files: list[Path]) -> bool:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(is_tidy, files)))


def main(command: str, *files: str) -> bool:
    os.chdir(ROOT)
    cpp = sources(".cpp", ".hpp", ".c", ".h")
    if command == "format":
        return passes("clang-format", "-i", *cpp) and passes("ruff", "format")
    if files:
        return all_tidy([Path(file) for file in files])
    results = {
        "clang-format": passes("clang-format", "--dry-run", "--Werror", *cpp),
        "modules": includes_follow_the_modules(),
        "ruff": passes("ruff", "check") and passes("ruff", "format", "--check"),
        "mypy": passes("mypy", "--strict", "tools", "python/wheelfix", "python/backend"),
        "shellcheck": passes("shellcheck", "dev", ".ci/run", "testdata/probe/make-wheel"),
        "actionlint": passes("actionlint", ".github/workflows/release.yml"),
        "clang-tidy": all_tidy(sources(".cpp", ".c")),
    }
    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return all(results.values())


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
