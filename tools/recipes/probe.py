"""Bundle, and link, a CUDA extension that uses cuBLAS, cuFFT, cuSPARSE and NVRTC."""

import shutil
import sys

from tools import common
from tools.recipes.report import passed, skip, wheelfix
from tools.recipes.wheels import bundle, megabytes
from tools.recipes.workspace import Workspace

RUN_INSTALLED = common.ROOT / "testdata/probe/run-installed"


def run(workspace: Workspace) -> None:
    if not shutil.which("nvcc"):
        return skip("the probe", "it needs nvcc")
    probe = common.make_probe(workspace.work / "dist")
    ways = {"bundled": ["--from", str(common.CUDA_LIBRARIES)], "linked": ["--link", "nvidia"]}
    for way, options in ways.items():
        wheel = bundle(probe, workspace.work / way, *options)
        wheelfix("check", "--gpu-arch", "8.0;9.0+PTX", wheel)
        site = workspace.install(wheel, workspace.nvidia)
        passed(f"{way}, {megabytes(wheel)}: {common.run(sys.executable, RUN_INSTALLED, site).stdout.strip()}")
        if workspace.gpu:
            passed(f"{way}, on the GPU: {common.run(sys.executable, RUN_INSTALLED, site, '--gpu').stdout.strip()}")
        else:
            skip(f"the {way} probe's kernels", "there is no GPU")
