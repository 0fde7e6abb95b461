"""Times wheelfix beside its peers on real wheels, in one run, and prints the medians as a table."""

import argparse
import os
import shutil
import statistics
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from tools.chart import chart
from tools.common import CUDA_LIBRARIES, ENV_BIN, TORCH, WHEELFIX, Word, download, make_probe, run
from tools.floor import floor
from tools.measure import Cost, measure

CHAIN = "unpack, patchelf, pack"
# Each job, with the peer that it is compared with and the ratio that it should reach.
JOBS = {
    "Drop cuRAND from torch": (CHAIN, 12),
    "Bundle the probe": ("auditwheel repair", 5),
    "Bundle it from a warm cache": ("auditwheel repair", 20),
    "Bundle it from NVIDIA's wheels": ("auditwheel repair", 20),
    "Check torch": ("auditwheel show", 6),
}
EDIT, COLD, WARM, WHEELS, CHECK = JOBS
PATCH = """wheel unpack -d tree "$1" && patchelf --remove-needed libcurand.so.10 tree/*/torch/lib/libtorch_cuda.so &&
    mkdir out && wheel pack -d out tree/*"""


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.work, self.cache = scratch / "work", scratch / "cache"
        everything = download(TORCH, requirements=True)
        self.torch = next(wheel for wheel in everything if wheel.name.startswith("torch-"))
        self.nvidia = [wheel for wheel in everything if wheel.name.startswith("nvidia_")]
        self.probe = make_probe(scratch)
        self.costs: defaultdict[str, list[Cost]] = defaultdict(list)
        self.floors: defaultdict[str, list[float]] = defaultdict(list)
        self.sizes: dict[str, int] = {}
        run(WHEELFIX, "bundle", "--from", CUDA_LIBRARIES, "--cache", self.cache, "-w", self.work, self.probe)
        with zipfile.ZipFile(next(self.work.iterdir())) as archive:
            names = [Path(name).name for name in archive.namelist() if ".libs/" in name]
        self.libraries = [CUDA_LIBRARIES / name for name in names if (CUDA_LIBRARIES / name).exists()]

    def time(self, name: str, *command: Word, least: Callable[[Path | None], float] | None = None) -> None:
        shutil.rmtree(self.work)
        self.work.mkdir()
        # wheelfix gets a TMPDIR that does not exist, so it would fail if it wanted temporary files.
        scratch = "/nonexistent" if command[0] == WHEELFIX else str(self.work)
        env = {"PATH": f"{ENV_BIN}:{os.environ['PATH']}", "TMPDIR": scratch, "LD_LIBRARY_PATH": str(CUDA_LIBRARIES)}
        cost = measure(*command, cwd=self.work, env=env)
        print(f"{name}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB", flush=True)
        self.costs[name].append(cost)
        output = next(self.work.glob("out/*.whl"), None)
        if output:
            self.sizes[name] = output.stat().st_size
        if least:
            self.floors[name].append(least(output))

    def ours(self) -> None:
        def from_torch(output: Path | None) -> float:
            return floor(output, wheels=[self.torch])

        def from_files(output: Path | None) -> float:
            return floor(output, files=self.libraries)

        def from_wheels(output: Path | None) -> float:
            return floor(output, wheels=self.nvidia, only={library.name for library in self.libraries})

        bundle: list[Word] = [WHEELFIX, "bundle", "-w", "out", self.probe]
        self.time(EDIT, WHEELFIX, "--remove-needed", "libcurand.so.10", "-w", "out", self.torch, least=from_torch)
        self.time(COLD, *bundle, "--from", CUDA_LIBRARIES, least=from_files)
        self.time(WARM, *bundle, "--from", CUDA_LIBRARIES, "--cache", self.cache, least=from_files)
        self.time(WHEELS, *bundle, *(f"--from={wheel}" for wheel in self.nvidia), least=from_wheels)
        self.time(CHECK, WHEELFIX, "check", self.torch, least=from_torch)

    def peers(self, *, all_of_them: bool) -> None:
        self.time(CHAIN, "sh", "-c", PATCH, "sh", self.torch)
        self.time("auditwheel repair", "auditwheel", "repair", "-w", "out", self.probe)
        self.time("auditwheel show", "auditwheel", "show", self.torch)
        if all_of_them:
            self.time("repairwheel", "repairwheel", "-l", CUDA_LIBRARIES, "-o", "out", self.probe)

    def seconds(self, name: str) -> float:
        return statistics.median(cost.seconds for cost in self.costs[name])

    def cell(self, name: str) -> str:
        return f"{self.seconds(name):.1f} s, {max(cost.megabytes for cost in self.costs[name]):.0f} MB"

    def report(self) -> None:
        print("\n| Work | wheelfix | Floor | Peer | Its cost | Ratio | Goal |\n|---|---|---|---|---|---|---|")
        for job, (peer, goal) in JOBS.items():
            ratio, least = self.seconds(peer) / self.seconds(job), statistics.median(self.floors[job])
            verdict = f"{goal}x" if ratio >= goal else f"{goal}x, missed"
            print(
                f"| {job} | {self.cell(job)} | {least:.1f} s | {peer} | {self.cell(peer)} | {ratio:.1f}x | {verdict} |"
            )
        print(f"\nrepairwheel, run once: {self.cell('repairwheel')}")
        for job in (EDIT, COLD, WHEELS):
            ours, theirs = self.sizes[job], self.sizes[JOBS[job][0]]
            print(f"{job}: {ours:,} bytes, {ours / theirs - 1:+.2%} beside the peer's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scratch", type=Path, help="where to write; it needs 6 GB")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        bench = Bench(Path(scratch))
        for index in range(arguments.runs):
            bench.ours()
            bench.peers(all_of_them=index == 0)
    bench.report()
    if arguments.chart:
        rows = [(job, peer, bench.seconds(peer), bench.seconds(job)) for job, (peer, _) in JOBS.items()]
        arguments.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
