"""Measures how wheelfix scales with a wheel's size, its number of files and libraries, and the number of cores."""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import zipfile
from pathlib import Path

from tools.common import CUDA_LIBRARIES, WHEELFIX, Word, make_probe, run
from tools.growth import growth
from tools.measure import Cost, measure

NAME = "big-1.0-py3-none-linux_x86_64.whl"
SOURCE = "int f(void) { return 42; }"


def make_wheel(directory: Path, large: list[int], small: int) -> Path:
    """Builds a wheel with a library of each size in `large`, padded with random bytes, and `small` tiny modules."""
    (directory / "ext.c").write_text(SOURCE)
    run("gcc", "-shared", "-fPIC", "ext.c", "-o", "ext.so", cwd=directory)
    noise = random.Random(1).randbytes(1 << 20)
    # Level 0 still writes deflate blocks, and makes a wheel as large as its contents in little time.
    with zipfile.ZipFile(directory / NAME, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        for index, size in enumerate(large):
            with archive.open(f"big/ext{index}.so", "w", force_zip64=True) as member:
                member.write((directory / "ext.so").read_bytes())
                for _ in range(size // len(noise)):
                    member.write(noise)
        for index in range(small):
            archive.writestr(f"big/part{index // 1000}/module{index}.py", f"VALUE = {index}\n" * 50)
        archive.writestr("big-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: big\nVersion: 1.0\n")
        archive.writestr(
            "big-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
        )
    return directory / NAME


def require_installs(wheel: Path) -> None:
    site = wheel.parent / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-compile"]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--no-cache", "--python", sys.executable]
    for installer in (pip, uv):
        run(*installer, "--no-index", "--target", site, wheel, env={"TMPDIR": str(wheel.parent)})
        run(sys.executable, "-c", f"import ctypes; assert ctypes.CDLL('{site}/big/ext0.so').f() == 42")
        shutil.rmtree(site)
    print("  pip and uv install the wheel, and its first library loads", flush=True)


def grow(scratch: Path, label: str, large: list[int], small: int, *, install: bool) -> None:
    wheel = make_wheel(scratch, large, small)
    cost = measure(WHEELFIX, "--set-rpath", "$ORIGIN/" + "deep/" * 40, wheel, cwd=scratch)
    print(f"{label}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB", flush=True)
    if install:
        require_installs(wheel)
    wheel.unlink()


def sizes(scratch: Path) -> None:
    for gigabytes in (1, 10):
        large = [gigabytes * share * 10**7 for share in (50, 30, 20)]
        grow(scratch, f"{gigabytes} GB", large, 0, install=gigabytes == 10)


def members(scratch: Path) -> None:
    for count in (10_000, 100_000):
        grow(scratch, f"{count:,} members", [0], count, install=count == 100_000)


def cores(scratch: Path) -> None:
    probe, available = make_probe(scratch), sorted(os.sched_getaffinity(0))
    command: list[Word] = [WHEELFIX, "bundle", "-v", "--from", CUDA_LIBRARIES, "-w", "out", probe]
    for count in (count for count in (1, 2, 4, 8, 16, 32) if count <= len(available)):
        os.sched_setaffinity(0, available[:count])
        costs: list[Cost] = []
        for _ in range(3):
            costs.append(measure(*command, cwd=scratch))
            shutil.rmtree(scratch / "out")
        seconds, megabytes = statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs)
        print(f"{count} cores: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)
    os.sched_setaffinity(0, available)
    print(*run(*command, cwd=scratch).stderr.splitlines()[-5:], sep="\n")


def main() -> None:
    trials = {trial.__name__: trial for trial in (sizes, members, growth, cores)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="|".join(trials), default=list(trials))
    parser.add_argument("--scratch", type=Path, help="directory for temporary files (`sizes` needs 30 GB)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        for name in arguments.trials:
            trials[name](Path(scratch))


if __name__ == "__main__":
    main()
