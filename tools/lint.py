"""`./dev lint` runs the linters, and `./dev format` formats the sources."""

import argparse
import bisect
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.common import ENV_BIN, ROOT, Word, run

# The allowed dependencies between modules, as in the table in docs/architecture.md.
BASE = {"io", "system", "python", "zip", "elf", "wheel", "gpu", "policy"}
MAY_USE = {
    "io": set(),
    "system": {"io"},
    "python": {"io"},
    "zip": {"io"},
    "elf": {"io"},
    "wheel": {"io", "zip"},
    "gpu": {"io", "elf"},
    "policy": {"io", "elf"},
    "tree": BASE,
    "resolve": BASE | {"tree"},
    "provenance": BASE | {"tree", "resolve"},
    "size": BASE | {"tree", "resolve"},
    "check": BASE | {"tree", "resolve", "size"},
    "release": BASE | {"tree", "resolve", "size", "check"},
    "doctor": BASE | {"tree", "resolve", "check"},
    "plan": BASE | {"tree", "resolve", "provenance", "check"},
    "bundle": BASE | {"tree", "resolve", "provenance", "check", "plan"},
    "record": BASE | {"tree"},
    "slim": BASE | {"tree", "resolve", "size", "plan", "record"},
    "variants": BASE | {"tree", "resolve", "check", "plan"},
    "write": BASE | {"tree", "resolve", "plan"},
}
MAY_USE["cli"] = set(MAY_USE) - {"provenance"}
TIDY_FLAGS = ["-std=c++20", "-Iinclude", "-Isrc", "-Itest/unit", "-Itest/unit/support", "-Ibuild"]
TIDY_FLAGS += ["-DSPDLOG_COMPILED_LIB", "-DSPDLOG_FMT_EXTERNAL"]
TIDY_FLAGS_FOR_C = ["-std=gnu11", "-Iinclude", "-D_GNU_SOURCE"]
TIDY_UNITS = Path("build/tidy")


def sources(*suffixes: str) -> list[Path]:
    files = (file for top in ("include", "src", "test") for file in Path(top).rglob("*"))
    return sorted(file for file in files if file.suffix in suffixes)


def passes(*command: Word) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def module_of(file: Path) -> str:
    return file.parts[2] if file.parts[0] == "include" else file.parts[1]


def layout_violations(file: Path) -> Iterator[str]:
    """A file may include its own module's headers, and the public headers of the modules that it may use."""
    module = module_of(file)
    for header in re.findall(r'#include "(.*/.*)"', file.read_text()):
        is_public = header.startswith("wheelfix/")
        used = header.split("/")[1 if is_public else 0]
        if not is_public and (used != module or file.parts[0] == "include"):
            yield f"{file}: {header} is a private header"
        elif used != module and used not in MAY_USE.get(module, set()):
            yield f"{file}: the module {module} may not use {used}"


def includes_follow_the_modules() -> bool:
    files = [file for file in sources(".cpp", ".hpp") if file.parts[0] != "test"]
    violations = [violation for file in files for violation in layout_violations(file)]
    for violation in violations:
        print(violation)
    return not violations


def concatenate(files: list[Path], unit: Path) -> list[int]:
    """Writes the files as one translation unit, and returns the number of lines that precede each.

    clang-tidy spends most of its time on the headers, so one unit for a module is far faster than one for each file.
    The files are pasted rather than included, because some checks look only at the main file.
    """
    lines: list[str] = []
    starts = []
    included: set[str] = set()
    for file in files:
        starts.append(len(lines))
        earlier = set(included)
        for line in file.read_text().splitlines():
            if line.startswith("#define"):  # a header may declare more once a macro is set
                earlier, included = set(), set()
            lines.append("" if line in earlier else line)
            if line.startswith("#include"):
                included.add(line)
    unit.parent.mkdir(exist_ok=True)
    unit.write_text("\n".join(lines) + "\n")
    return starts


def is_tidy(files: list[Path]) -> bool:
    unit, starts = files[0], [0]
    if len(files) > 1:
        unit = TIDY_UNITS / f"{module_of(files[0])}.cpp"
        starts = concatenate(files, unit)

    def original_location(match: re.Match[str]) -> str:
        index = bisect.bisect_left(starts, int(match[1])) - 1
        return f"{files[index]}:{int(match[1]) - starts[index]}"

    flags = TIDY_FLAGS_FOR_C if unit.suffix == ".c" else TIDY_FLAGS
    done = run("clang-tidy", "--quiet", unit, "--", *flags, "-isystem", ENV_BIN.parent / "include", status=None)
    report = done.stdout or (done.stderr if done.returncode else "")
    print(re.sub(rf"\S*{re.escape(str(unit))}:(\d+)", original_location, report), end="", flush=True)
    return done.returncode == 0


def all_tidy(files: list[Path]) -> bool:
    units: dict[str, list[Path]] = {}
    for file in files:
        # Every fuzzer defines the same function.
        stands_alone = file.suffix != ".cpp" or module_of(file) == "fuzz"
        units.setdefault(str(file) if stands_alone else module_of(file), []).append(file)
    largest_first = sorted(units.values(), key=lambda unit: -sum(file.stat().st_size for file in unit))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(is_tidy, largest_first)))


def main() -> bool:
    parser = argparse.ArgumentParser(prog="./dev")
    parser.add_argument("command", choices=["lint", "format"])
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--quick", action="store_true", help="skip clang-tidy")
    only.add_argument("--tidy", nargs="*", type=Path, metavar="FILE", help="run only clang-tidy")
    arguments = parser.parse_args()
    os.chdir(ROOT)
    cpp = sources(".cpp", ".hpp", ".c", ".h")
    if arguments.command == "format":
        return passes("clang-format", "-i", *cpp) and passes("ruff", "format")
    results = {}
    if arguments.tidy is None:
        results = {
            "clang-format": passes("clang-format", "--dry-run", "--Werror", *cpp),
            "modules": includes_follow_the_modules(),
            "ruff": passes("ruff", "check") and passes("ruff", "format", "--check"),
            "mypy": passes("mypy", "--strict", "tools", "python/wheelfix", "python/backend"),
            "shellcheck": passes("shellcheck", "dev", ".ci/run", "testdata/probe/make-wheel"),
            "actionlint": passes("actionlint", ".github/workflows/release.yml"),
        }
    if not arguments.quick:
        results["clang-tidy"] = all_tidy(arguments.tidy or sources(".cpp", ".c"))
    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return all(results.values())


if __name__ == "__main__":
    sys.exit(not main())
