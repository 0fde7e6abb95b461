"""Give PyTorch its release layout, and check its GPU architectures."""

import json
from pathlib import Path

from tools import common
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.site import import_torch, python
from tools.recipes.slim_torch import DROP_NVIDIA, WORKLOAD
from tools.recipes.wheels import added_requirements, bundle, edit
from tools.recipes.workspace import Workspace

ARCHITECTURES = "7.5;8.0;8.6;9.0;10.0;12.0"
# This release's aarch64 wheel is built without CUDA.
CPU_ONLY = ("torch==2.10.0", ["manylinux_2_28_aarch64"])


def failing_rules(wheel: Path, *options: str) -> set[str]:
    (report,) = json.loads(wheelfix("check", "--format", "json", *options, wheel, status=1).stdout)["wheels"]
    return {finding["rule"] for finding in report["findings"] if finding["severity"] == "error"}


def load_without_import(site: Path) -> None:
    """`import torch` searches for NVIDIA's wheels if an RPATH is wrong, so this loads the libraries directly."""
    for name in ("libtorch_cuda.so", "libtorch_cuda_linalg.so"):
        code = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
        python(site, code, site / "torch/lib" / name).expect_all_from(site, name, "libcublasLt")


def run(workspace: Workspace) -> None:
    wheelfix("check", "--gpu-arch", ARCHITECTURES, workspace.torch)
    edits = ["--only", "torch/lib/*", "--only", "torch/_C.*", "--set-rpath", "$ORIGIN:$ORIGIN/lib", *DROP_NVIDIA]
    # This breaks the wheel on purpose, which wheelfix refuses to do unless forced.
    bare = edit(workspace.torch, workspace.work / "bare", *edits, "--force")
    expect(failing_rules(bare) == {"unresolved"}, "`check` passes the official wheel, and fails it without RPATHs")

    wheel = bundle(bare, workspace.work / "linked", "--link", "nvidia")
    expect(added_requirements(bare, wheel), "it requires NVIDIA's wheels again")
    wheelfix("check", "--gpu-arch", ARCHITECTURES, wheel)
    site = workspace.install(wheel, workspace.stock)
    load_without_import(site)
    import_torch(site).expect_all_from(site, "libtorch_cuda", "libcudnn", "libnccl")
    if workspace.gpu:
        python(site, WORKLOAD.read_text(), gpu=True).expect_all_from(site, "libcudnn_graph", "libnvrtc-builtins")
    else:
        skip("relinked PyTorch on a GPU", "there is no GPU")

    try:
        (cpu_only,) = common.download(*CPU_ONLY)
    except SystemExit:
        return skip("`check` on a CPU-only PyTorch", f"pip could not download {CPU_ONLY[0]}")
    expect("gpu-arch" in failing_rules(cpu_only, "--gpu-arch", "9.0"), "`check` fails a CPU-only build for sm_90")
