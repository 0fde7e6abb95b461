"""Benchmarks wheelfix against other tools on real wheels, in one run, and prints the medians as a table."""

import argparse
import hashlib
import os
import re
import shutil
import statistics
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from tools.chart import chart
from tools.common import CUDA_LIBRARIES, EDITWHEEL, ENV_BIN, TORCH, WHEELFIX, Word, download, make_probe, program, run
from tools.floor import floor
from tools.measure import Cost, measure

CHAIN = "unpack, patchelf, pack"
REPACK = "unpack, pack"
REPAIR = "auditwheel repair"
REPAIR_BY_LIEF = "auditwheel repair, LIEF"
SHOW = "auditwheel show"
SET_VERSION = "editwheel"
TAGS = "wheel tags"
# Maps each job to the other tools' equivalents (its peers). A job is compared with its fastest peer.
JOBS = {
    "Drop cuRAND from torch": [CHAIN],
    "Drop it, with --trust-record": [CHAIN],
    "Prune torch to sm_90": [REPACK],
    "Bundle the probe": [REPAIR, REPAIR_BY_LIEF],
    "Bundle it from a warm cache": [REPAIR, REPAIR_BY_LIEF],
    "Bundle it from NVIDIA's wheels": [REPAIR, REPAIR_BY_LIEF],
    "Check torch": [SHOW],
    "Make all of torch's variants": [REPACK],
    "Set torch's version, with --trust-record": [SET_VERSION],
    "Retag torch": [TAGS],
}
EDIT, TRUSTING, PRUNE, COLD, WARM, WHEELS, CHECK, VARIANTS, VERSION, RETAG = JOBS
NEWER_TAG = "manylinux_2_31_x86_64"
UNPACK = 'wheel unpack -d tree "$1"'
PATCH = "patchelf --remove-needed libcurand.so.10 tree/*/torch/lib/libtorch_cuda.so"
PACK = "mkdir out && wheel pack -d out tree/*"


def describe_machine() -> str:
    """Describes the CPU. The SHA-256 speed shows whether OpenSSL uses hardware acceleration."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    megabyte, digest, start = bytes(10**6), hashlib.sha256(), time.thread_time()
    for _ in range(500):
        digest.update(megabyte)
    speed = 500 / (time.thread_time() - start)
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else 'an unnamed processor'}; SHA-256 at {speed:.0f} MB/s"


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.work, self.cache = scratch / "work", scratch / "cache"
        everything = download(TORCH, requirements=True)
        self.torch = next(wheel for wheel in everything if wheel.name.startswith("torch-"))
        self.nvidia = [wheel for wheel in everything if wheel.name.startswith("nvidia_")]
        self.probe = make_probe(scratch)
        self.costs: defaultdict[str, list[Cost]] = defaultdict(list)
        self.floors: dict[str, float] = {}
        self.sizes: dict[str, int] = {}
        run(WHEELFIX, "bundle", "--from", CUDA_LIBRARIES, "--cache", self.cache, "-w", self.work, self.probe)
        with zipfile.ZipFile(next(self.work.iterdir())) as archive:
            names = [Path(name).name for name in archive.namelist() if ".libs/" in name]
        self.libraries = [CUDA_LIBRARIES / name for name in names if (CUDA_LIBRARIES / name).exists()]

    def time(self, name: str, *command: Word, least: Callable[[Path | None], float] | None = None) -> None:
        shutil.rmtree(self.work)
        self.work.mkdir()
        # Except for `variants`, wheelfix gets a nonexistent TMPDIR, so that it fails if it uses temporary files.
        scratch = "/nonexistent" if command[0] == WHEELFIX and name != VARIANTS else str(self.work)
        env = {"PATH": f"{ENV_BIN}:{os.environ['PATH']}", "TMPDIR": scratch, "LD_LIBRARY_PATH": str(CUDA_LIBRARIES)}
        cost = measure(*command, cwd=self.work, env=env)
        print(f"{name}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB", flush=True)
        self.costs[name].append(cost)
        output = next(self.work.glob("out/*.whl"), None)
        if output:
            self.sizes[name] = output.stat().st_size
        if least and name not in self.floors:
            self.floors[name] = least(output)

    def ours(self) -> None:
        def from_torch(output: Path | None) -> float:
            return floor(output, wheels=[self.torch])

        def from_files(output: Path | None) -> float:
            return floor(output, files=self.libraries)

        def from_wheels(output: Path | None) -> float:
            return floor(output, wheels=self.nvidia, inflated=[library.name for library in self.libraries])

        def from_torchs_libraries(output: Path | None) -> float:
            """Every library is inflated, since its DT_NEEDED entries are near its end. The edited one is hashed."""
            return floor(output, wheels=[self.torch], inflated=["*.so"], hashed=["libtorch_cuda.so"])

        bundle: list[Word] = [WHEELFIX, "bundle", "-w", "out", self.probe]
        edit: list[Word] = [WHEELFIX, "-w", "out", self.torch]
        self.time(EDIT, *edit, "--remove-needed", "libcurand.so.10", least=from_torch)
        self.time(TRUSTING, *edit, "--remove-needed", "libcurand.so.10", "--trust-record", least=from_torchs_libraries)
        self.time(PRUNE, *edit, "--keep-arch", "sm_90", least=from_torch)
        self.time(COLD, *bundle, "--from", CUDA_LIBRARIES, least=from_files)
        self.time(WARM, *bundle, "--from", CUDA_LIBRARIES, "--cache", self.cache, least=floor)
        self.time(WHEELS, *bundle, *(f"--from={wheel}" for wheel in self.nvidia), least=from_wheels)
        self.time(CHECK, WHEELFIX, "check", self.torch, least=from_torch)
        self.time(VARIANTS, WHEELFIX, "variants", "-w", "out", self.torch, least=lambda _: from_torch(None))
        self.time(VERSION, *edit, "--set-version", "2.11.1", "--trust-record", least=floor)
        self.time(RETAG, *edit, "--platform-tag", NEWER_TAG, least=from_torch)

    def peers(self) -> None:
        self.time(CHAIN, "sh", "-c", f"{UNPACK} && {PATCH} && {PACK}", "sh", self.torch)
        self.time(REPACK, "sh", "-c", f"{UNPACK} && {PACK}", "sh", self.torch)
        self.time(REPAIR, "auditwheel", "repair", "-w", "out", self.probe)
        if shutil.which("lief-patchelf"):
            self.time(REPAIR_BY_LIEF, "auditwheel", "repair", "--patcher", "lief-patchelf", "-w", "out", self.probe)
        self.time(SHOW, "auditwheel", "show", self.torch)
        self.time(SET_VERSION, program(EDITWHEEL), "edit", "--version", "2.11.1", "-o", "edited.whl", self.torch)
        # `wheel tags` writes next to its input.
        self.time(TAGS, "sh", "-c", f'ln -s "$1" . && wheel tags --platform-tag {NEWER_TAG} *.whl', "sh", self.torch)

    def repairwheel(self) -> None:
        self.time("repairwheel", "repairwheel", "-l", CUDA_LIBRARIES, "-o", "out", self.probe)

    def peer_of(self, job: str) -> str:
        return min((peer for peer in JOBS[job] if peer in self.costs), key=self.seconds)

    def seconds(self, name: str) -> float:
        return statistics.median(cost.seconds for cost in self.costs[name])

    def cell(self, name: str) -> str:
        return f"{self.seconds(name):.2f} s, {max(cost.megabytes for cost in self.costs[name]):.0f} MB"

    def report(self) -> None:
        print(f"\n{describe_machine()}\n")
        print("| Work | wheelfix | Floor | Peer | Its cost | Ratio |\n|---|---|---|---|---|---|")
        for job in JOBS:
            peer = self.peer_of(job)
            ratio = self.seconds(peer) / self.seconds(job)
            print(
                f"| {job} | {self.cell(job)} | {self.floors[job]:.1f} s | {peer} | {self.cell(peer)} | {ratio:.1f}x |"
            )
        print()
        for job in (EDIT, COLD, WHEELS):
            ours, theirs = self.sizes[job], self.sizes[self.peer_of(job)]
            print(f"{job}: {ours:,} bytes, {ours / theirs - 1:+.2%} compared with the peer's output")
        if REPAIR_BY_LIEF not in self.costs:
            print("SKIPPED: auditwheel repair --patcher lief-patchelf, because lief-patchelf was not found on PATH")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer-runs", type=int, default=3, help="runs of the other tools, about five minutes each")
    parser.add_argument("--repairwheel", action="store_true", help="also time one run of repairwheel")
    parser.add_argument("--scratch", type=Path, help="directory for temporary files (needs 6 GB)")
    parser.add_argument("--chart", type=Path, help="write an SVG chart to this file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        bench = Bench(Path(scratch))
        for index in range(max(arguments.runs, arguments.peer_runs)):
            if index < arguments.runs:
                bench.ours()
            if index < arguments.peer_runs:
                bench.peers()
        if arguments.repairwheel:
            bench.repairwheel()
    bench.report()
    if arguments.chart:
        rows = [(job, bench.peer_of(job), bench.seconds(bench.peer_of(job)), bench.seconds(job)) for job in JOBS]
        arguments.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
