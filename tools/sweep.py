"""Edits copies of this system's ELF files, and fails if an edit makes any of them worse.

Each copy gets a longer RPATH or RUNPATH and one more DT_NEEDED entry. It is then compared with the original using
readelf, eu-elflint and ld.so, before and after running `strip` on both. ld.so only traces and relocates: no code runs.
"""

import argparse
import mmap
import os
import random
import re
import shutil
import struct
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.common import WHEELFIX, run

ADDED = "libsweep.so.1"
PADDING = "/a-directory-that-does-not-exist" * 8
SMALL = 2 << 20
LARGE = 40 << 20
LARGE_OF_A_KIND = 10
ET_EXEC, ET_DYN = 2, 3
# The sections that an edit may move or rewrite. Every other section must keep its address and its bytes.
TABLES = re.compile(r"\.(interp|note|dyn|hash|gnu\.hash|gnu\.version|rela?\.|relr\.|symtab|strtab|shstrtab)")
SECTION = re.compile(r"^ *\[ *\d+\] (\S+) +(?!NOBITS)[A-Z]\w+ +([0-9a-f]+) ([0-9a-f]+) ([0-9a-f]+) ", re.M)
SYMBOL = re.compile(r"^ *\d+: ([0-9a-f]+) +(\S+) (\w+) .*", re.M)


@dataclass(frozen=True)
class Sample:
    path: Path
    kind: str


@dataclass(frozen=True)
class Opinion:
    """What readelf, eu-elflint and ld.so report for a file. An edit must add no complaints and lose no facts."""

    complaints: set[str]
    facts: set[str]
    needed: list[str]
    search_path: str
    loaded: str


def machine_of(header: bytes) -> bytes:
    return header[4:6] + header[18:20]


def kind_of(path: Path, native: bytes) -> str | None:
    """Classifies a file. Returns None unless it is an ELF executable or shared library."""
    with path.open("rb") as file:
        header = file.read(64)
        if len(header) < 64 or not header.startswith(b"\x7fELF"):
            return None
        (elf_type,) = struct.unpack_from("<H" if header[5] == 1 else ">H", header, 16)
        if elf_type not in (ET_EXEC, ET_DYN):
            return None
        if machine_of(header) != native:
            return "foreign"
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.find(b".note.go.buildid", 0, 1 << 16) >= 0 or data.find(b"Go\0\0", 0, 1 << 13) >= 0:
                return "Go"
            if data.find(b"rust_begin_unwind") >= 0 or data.find(b"/rustc/") >= 0:
                return "Rust"
            return "non-PIE" if elf_type == ET_EXEC else "PIE" if data.find(b"/ld-", 0, 2048) >= 0 else "library"


def files_under(roots: Sequence[Path]) -> Iterator[Path]:
    seen = set()
    for root in roots:
        for directory, _, names in sorted(os.walk(root)):
            for path in (Path(directory, name) for name in sorted(names)):
                plausible = path.is_file() and (".so" in path.name or os.access(path, os.X_OK))
                if plausible and os.access(path, os.R_OK) and path.resolve() not in seen:
                    seen.add(path.resolve())
                    yield path.resolve()


def choose(roots: Sequence[Path], count: int, native: bytes) -> list[Sample]:
    """Returns a reproducible sample of small files, plus the smallest few of each rare kind, even if larger."""
    sizes = {path: size for path in files_under(roots) if (size := path.stat().st_size) <= LARGE}
    found = [Sample(path, kind) for path in sorted(sizes, key=sizes.__getitem__) if (kind := kind_of(path, native))]
    rare = [it for kind in ("Go", "Rust", "non-PIE") for it in [s for s in found if s.kind == kind][:LARGE_OF_A_KIND]]
    small = [it for it in found if sizes[it.path] <= SMALL and it not in rare]
    random.Random(0).shuffle(small)
    return (rare + small)[:count]


def without_numbers(text: str, path: Path) -> set[str]:
    return {re.sub(r"\[ ?\d+\]|0x[0-9a-f]+|\d+", "N", line) for line in text.replace(str(path), "FILE").splitlines()}


def inspect(path: Path, sample: Sample, loader: str) -> Opinion:
    readelf = run("readelf", "-WlSdVnr", "--dyn-syms", path, status=None)
    listing, data = readelf.stdout, path.read_bytes()
    lint = run("eu-elflint", "--gnu-ld", "--quiet", path, status=None)
    complaints = without_numbers(readelf.stderr + lint.stdout + lint.stderr, path)
    facts = {
        f"section {name} at {address} holds {hash(data[int(offset, 16) : int(offset, 16) + int(size, 16)])}"
        for name, address, offset, size in SECTION.findall(listing)
        if not TABLES.match(name) and int(address, 16)
    }
    facts |= {it[0] for it in SYMBOL.finditer(listing) if it[3] != "SECTION" and not it[0].endswith(" _DYNAMIC")}
    facts |= set(
        re.findall(r"^[0-9a-f]+ +[0-9a-f]+ R_.*|Build ID: \w+|File: \S+|Name: \S+|\(SONAME\).*", listing, re.M)
    )
    loaded = ""
    if sample.kind != "foreign":
        # Equivalent to `ldd -r`. The copy has a different $ORIGIN, so search the original's directory too.
        trace = ("env", "LD_TRACE_LOADED_OBJECTS=1", "LD_WARN=1", "LD_BIND_NOW=1")
        done = run(*trace, loader, "--library-path", sample.path.parent, path, status=None)
        loaded = done.stdout
        complaints |= without_numbers(done.stderr, path) | {f"the loader exits with {done.returncode}"}
        facts |= {f"loads {it}" for it in re.findall(r"=> (/\S+)", loaded)}
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", listing)
    return Opinion(complaints, facts, re.findall(r"\(NEEDED\).*\[(.*)\]", listing), "".join(paths[-1:]), loaded)


def regressions(before: Opinion, after: Opinion, directory: Path) -> list[str]:
    found = [f"new complaint: {it}" for it in sorted(after.complaints - before.complaints)]
    found += [f"lost: {it}" for it in sorted(before.facts - after.facts)]
    if after.needed != [ADDED, *before.needed]:
        found.append(f"wrong DT_NEEDED entries: {after.needed}")
    if after.search_path != f"{before.search_path}:{PADDING}:{directory}".removeprefix(":"):
        found.append(f"wrong RPATH or RUNPATH: {after.search_path}")
    if before.loaded and f"{ADDED} => {directory}/{ADDED}" not in after.loaded:
        found.append("the loader does not load the added library")
    return found


def try_one(sample: Sample, scratch: Path, loader: str) -> tuple[str, str]:
    """Edits and compares one file. Returns the outcome, and any details to print."""
    original, edited = scratch / "original", scratch / "edited"
    shutil.copyfile(sample.path, original)
    keep_kind = ["--force-rpath"] if "(RPATH)" in run("readelf", "-d", original, status=None).stdout else []
    edits = ("--add-rpath", f"{PADDING}:{scratch}", "--add-needed", ADDED, *keep_kind)
    # Without `-v`, wheelfix does not report that it reused a program header.
    done = run(WHEELFIX, "edit", "-v", *edits, "--output", edited, original, status=None)
    if done.returncode != 0:
        cause = re.search(r"^error(?:\[\S+\])?: (?:\S*original\S* )*(\S+ .+)", done.stderr, re.M)
        return ("refused", cause[1]) if cause and done.returncode == 1 else ("worse", done.stderr.strip())
    found = regressions(inspect(original, sample, loader), inspect(edited, sample, loader), scratch)
    first = run("strip", original, status=None)
    if first.returncode == 0:  # `strip` supports only the native architecture
        second = run("strip", edited, status=None)
        new = without_numbers(second.stderr, edited) - without_numbers(first.stderr, original)
        after = regressions(inspect(original, sample, loader), inspect(edited, sample, loader), scratch)
        found += [f"after strip, {it}" for it in [*sorted(new), *after]]
    if found:
        return "worse", "\n    ".join(found[:6])
    return "as good", "".join(re.findall(r"^note\[layout\]: \S+ (.*)", done.stderr, re.M))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev sweep", description=__doc__)
    parser.add_argument("--count", type=int, default=1100, help="how many files to try (default: %(default)s)")
    parser.add_argument("roots", nargs="*", type=Path, help="where to look (default: /usr, /opt and PATH)")
    options = parser.parse_args()
    if missing := [it for it in ("cc", "readelf", "strip", "eu-elflint") if not shutil.which(it)]:
        sys.exit(f"error: required tools not found: {', '.join(missing)}")
    roots = options.roots or [Path(it) for it in ("/usr", "/opt", *os.get_exec_path())]
    (loader,) = re.findall(r"interpreter: (.*)\]", run("readelf", "-l", "/bin/sh").stdout)
    samples = choose(roots, options.count, machine_of(Path("/bin/sh").read_bytes()))

    outcomes: Counter[str] = Counter()
    remarks: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run("cc", "-shared", "-nostdlib", "-xc", os.devnull, f"-Wl,-soname,{ADDED}", "-o", scratch / ADDED)
        for sample in samples:
            outcome, remark = try_one(sample, scratch, loader)
            outcomes[outcome] += 1
            if outcome == "worse":
                print(f"{sample.path} ({sample.kind}):\n    {remark}", flush=True)
            elif remark:
                remarks[f"{outcome}: {remark}"] += 1
    print(f"{len(samples)} files:", ", ".join(f"{n} {it}" for it, n in Counter(s.kind for s in samples).most_common()))
    print(", ".join(f"{outcomes[it]} {it}" for it in ("as good", "refused", "worse")))
    for remark, count in remarks.most_common():
        print(f"{count:6} {remark}")
    return 1 if outcomes["worse"] or not outcomes["as good"] else 0


if __name__ == "__main__":
    sys.exit(main())
