"""Make PyTorch slim and self-contained."""

import json
from pathlib import Path

from tools.common import ROOT
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.site import import_torch, python
from tools.recipes.wheels import bundle, edit, megabytes, repeated
from tools.recipes.workspace import Workspace

WORKLOAD = ROOT / "testdata/recipes/torch_workload.py"
DROP_NVIDIA = ["--remove-requires", "nvidia-*", "--remove-requires", "cuda-toolkit"]


def compare_on_gpu(workspace: Workspace, site: Path) -> None:
    original = python(workspace.install(workspace.torch, workspace.stock), WORKLOAD.read_text(), gpu=True)
    slim = python(site, WORKLOAD.read_text(), gpu=True)
    digests = json.loads(slim.output)
    for name, digest in json.loads(original.output).items():
        expect(digests[name] == digest, f"the result on the GPU is bit-identical to the original's: {name}")
    slim.expect_all_from(
        site / "torch", "libcublasLt", "libcufft", "libcudnn_graph", "libcusolver", "libnvrtc-builtins"
    )


def run(workspace: Workspace) -> None:
    pruned = edit(workspace.torch, workspace.work / "pruned", "--keep-arch", "sm_90")
    saved = 1 - pruned.stat().st_size / workspace.torch.stat().st_size
    expect(saved >= 0.4, f"pruning alone saves 40%: {megabytes(workspace.torch)} to {megabytes(pruned)}, {saved:.1%}")

    arch = workspace.gpu or "sm_90"
    edits = ["--remove-needed", "libcurand.so.10", "--keep-arch", arch, *DROP_NVIDIA]
    sources = repeated("--from", workspace.nvidia)
    wheel = bundle(workspace.torch, workspace.work / "slim", *edits, "--lib-dir", "torch/lib", *sources)
    wheelfix("check", "--gpu-arch", arch, wheel)
    site = workspace.install(wheel, workspace.stock)
    unwanted = [*site.glob("nvidia*"), *site.glob("torch/lib/libcurand*")]
    expect(not unwanted, f"the wheel ({megabytes(wheel)}) installs no NVIDIA package and no cuRAND", unwanted)
    import_torch(site).expect_all_from(site / "torch", "libtorch_cuda", "libcublas")
    if workspace.gpu:
        compare_on_gpu(workspace, site)
    else:
        skip("slim PyTorch's results and process map on a GPU", "there is no GPU")
