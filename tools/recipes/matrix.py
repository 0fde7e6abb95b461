"""Build the GPU wheels of the manylinux_2_28 matrix on one x86-64 host."""

import os
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tools import common
from tools.common import Word
from tools.fixtures import pack, without_loader_cache
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.wheels import bundle, members, named, repeated
from tools.recipes.workspace import Workspace

SOURCES = common.ROOT / "testdata/recipes/matrix"
CUDA = {
    11: ["nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvrtc-cu11==11.8.89"],
    12: ["nvidia-cuda-runtime-cu12==12.9.79", "nvidia-cuda-nvrtc-cu12==12.9.86"],
    13: ["nvidia-cuda-runtime==13.0.96", "nvidia-cuda-nvrtc==13.0.88"],
}
SYCL = "intel-sycl-rt==2025.3.3"
HIP = "hip-runtime-amd=6.3.3"


@dataclass
class Cell:
    """One wheel of the matrix, whose one library has a probe() that returns a known number."""

    workspace: Workspace
    title: str
    arch: str = "x86_64"

    def __post_init__(self) -> None:
        self.work = Path(tempfile.mkdtemp(dir=self.workspace.work))
        self.compiler = f"{self.arch}-linux-gnu-gcc" if self.arch != "x86_64" else "gcc"

    def possible(self) -> bool:
        tools = [self.compiler] if self.arch == "x86_64" else [self.compiler, f"qemu-{self.arch}"]
        if missing := [tool for tool in tools if not shutil.which(tool)]:
            skip(self.title, f"it needs {' and '.join(missing)}")
        return not missing

    def compile(self, source: str, output: str, *flags: Word) -> Path:
        (self.work / output).parent.mkdir(parents=True, exist_ok=True)
        common.run(self.compiler, "-fPIC", SOURCES / source, *flags, "-o", self.work / output)
        return self.work / output

    def build(self, source: str, *flags: Word) -> Path:
        self.compile(source, "tree/cell/probe.so", "-shared", *flags)
        return pack(self.work / "tree", "cell", f"py3-none-linux_{self.arch}")

    def extract(self, wheels: list[Path], *names: str) -> list[Path]:
        """Extracts the libraries with these names, to link against."""
        found = []
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as archive:
                wanted = [member for member in archive.namelist() if any(Path(member).match(name) for name in names)]
                found += [Path(archive.extract(member, self.work / "sdk")) for member in wanted]
        return found

    def repair(self, wheel: Path, way: str, *options: Word, glibc: str = "2_28") -> Path:
        plat = f"manylinux_{glibc}_{self.arch}"
        repaired = bundle(wheel, self.work / way, "--plat", plat, "--only-plat", *options)
        wheelfix("check", "--plat", plat, repaired)
        return repaired

    def load(self, wheel: Path, result: int, library: str, others: list[Path] | None = None) -> None:
        """Checks that probe() returns `result`, using the installed library whose name starts with `library`."""
        loader = self.compile("load.c", "load", "-ldl")
        if self.arch == "x86_64":
            site = self.workspace.install(wheel, others or [])
            command = without_loader_cache(loader)
        else:
            # No installer accepts a wheel for another architecture.
            site = self.work / wheel.parent.name / "site"
            for each in (wheel, *(others or [])):
                shutil.unpack_archive(each, site, "zip")
            command = [f"qemu-{self.arch}", "-L", f"/usr/{self.arch}-linux-gnu", loader]
        returned, *loaded = common.run(*command, site / "cell/probe.so").stdout.split()
        copies = [Path(os.path.normpath(path)) for path in loaded if Path(path).name.startswith(library)]
        installed = copies and all(
            path.is_relative_to(self.workspace.work) and "sdk" not in path.parts for path in copies
        )
        claim = f"{self.title}, {wheel.parent.name}: {wheel.name} works, with the installed {library}"
        expect(int(returned) == result and installed, claim, [returned, *loaded])


def cuda(cell: Cell, major: int) -> None:
    platforms = [] if cell.arch == "x86_64" else [f"manylinux2014_{cell.arch}"]
    wheels = [wheel for requirement in CUDA[major] for wheel in common.download(requirement, platforms)]
    wheel = cell.build("cuda.c", *cell.extract(wheels, "libcudart.so.*", "libnvrtc.so.*"))
    cell.load(cell.repair(wheel, "bundled", *repeated("--from", wheels)), major, "libnvrtc-builtins")
    cell.load(cell.repair(wheel, "linked", "--link", "nvidia"), major, "libnvrtc-builtins", wheels)


def xpu(cell: Cell) -> None:
    wheels = common.download(SYCL, requirements=True)
    wheel = cell.build("sycl.c", *cell.extract(named(wheels, "intel_sycl_rt-"), "libsycl.so.8"))
    cell.load(cell.repair(wheel, "linked", "--link", "xpu"), 0, "libsycl", wheels)
    cell.load(cell.repair(wheel, "bundled", *repeated("--from", wheels)), 0, "libsycl")


def rocblas(cell: Cell) -> None:
    library = cell.compile("rocblas.c", "sdk/librocblas.so.4", "-shared", "-DSTAND_IN", "-Wl,-soname,librocblas.so.4")
    (library.parent / "rocblas/library").mkdir(parents=True)
    for target in ("gfx90a", "gfx942", "gfx1100"):
        (library.parent / f"rocblas/library/Kernels.so-000-{target}.hsaco").write_text(target)
    wheel = cell.repair(cell.build("rocblas.c", library), "bundled", "--from", library.parent, "--keep-arch", "gfx942")
    kernels = [Path(name).stem for name in members(wheel) if name.endswith(".hsaco")]
    expect(kernels == ["Kernels.so-000-gfx942"], "only the kernels for gfx942 were bundled", kernels)
    cell.load(wheel, 1, "librocblas")


def hiprtc(cell: Cell) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not conda:
        return skip(cell.title, "it needs micromamba, mamba or conda")
    prefix = cell.work / "sdk"
    common.run(conda, "create", "--yes", "--no-deps", "--prefix", prefix, "--channel", "conda-forge", HIP, "libnuma")
    wheel = cell.build("hiprtc.c", prefix / "lib/libhiprtc.so")
    refusal = wheelfix(
        "bundle", "--plat", "manylinux_2_28_x86_64", "--from", prefix / "lib", "--dry-run", wheel, status=1
    )
    expect("GLIBCXX_3.4." in refusal.stderr, "conda-forge's build is too new for manylinux_2_28", refusal.stderr)
    cell.load(cell.repair(wheel, "bundled", "--from", prefix / "lib", glibc="2_34"), 0, "libhiprtc")


def run(workspace: Workspace) -> None:
    for major, arch in ((11, "x86_64"), (12, "x86_64"), (13, "x86_64"), (13, "aarch64")):
        if (cell := Cell(workspace, f"CUDA {major} on {arch}", arch)).possible():
            cuda(cell, major)
    for title, make in (("XPU", xpu), ("ROCm with a stand-in for rocBLAS", rocblas), ("ROCm's hipRTC", hiprtc)):
        if (cell := Cell(workspace, title)).possible():
            make(cell)
