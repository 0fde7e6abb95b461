"""Repair a CUDA extension built with torch.utils.cpp_extension."""

import shutil
import sys
from pathlib import Path

from tools import common
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.site import python
from tools.recipes.wheels import bundle, members
from tools.recipes.workspace import Workspace

# The extension is imported first, so that its own RPATH must find PyTorch and CUDA.
USE = "import sys, squares, torch; print(torch.ops.squares.total(torch.arange(5.0, device=sys.argv[1])))"


def build(workspace: Workspace) -> Path:
    project = Path(shutil.copytree(common.ROOT / "testdata/recipes/extension", workspace.work / "project"))
    environment = {
        "PYTHONPATH": str(workspace.install(workspace.torch, workspace.stock)),
        "CUDA_HOME": str(common.CUDA_LIBRARIES.parent),
        "TORCH_CUDA_ARCH_LIST": "8.0;9.0+PTX",
    }
    common.run(
        sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", ".", env=environment, cwd=project
    )
    return next(project.glob("*.whl"))


def run(workspace: Workspace) -> None:
    if not shutil.which("nvcc"):
        return skip("the PyTorch extension", "it needs nvcc")
    wheel = bundle(build(workspace), workspace.work / "linked", "--link", "nvidia")
    libraries = [name for name in members(wheel) if ".so" in name]
    expect(len(libraries) == 1, "the wheel contains only its own library", libraries)
    wheelfix("check", "--gpu-arch", "8.0;9.0+PTX", wheel)
    site = workspace.install(wheel, workspace.stock)
    for device in ("cpu", "cuda"):
        if device == "cuda" and not workspace.gpu:
            return skip("the PyTorch extension's kernel", "there is no GPU")
        outcome = python(site, USE, device, gpu=device == "cuda")
        expect(outcome.output == "30.0", f"its operator works on `{device}`", outcome.output)
        outcome.expect_all_from(site, "libtorch_cpu", "libc10_cuda", "libcudart", "libcublas")
        names = [path.name for path in outcome.libraries]
        expect(len(names) == len(set(names)), "no library is loaded twice", names)
