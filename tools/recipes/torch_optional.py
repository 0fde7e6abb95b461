"""Turn nine of PyTorch's CUDA libraries into extras."""

import sys
from pathlib import Path

from tools import common
from tools.recipes.report import expect
from tools.recipes.site import import_torch
from tools.recipes.wheels import edit, repeated
from tools.recipes.workspace import Workspace

LIBRARIES = ["cufft", "cusolver", "cusparse", "cusparseLt", "curand", "nccl", "nvshmem_host", "cupti", "cufile"]


def download_size(wheel: Path, others: list[Path], scratch: Path) -> int:
    """Returns the total size of the wheels that uv chooses when it installs `wheel`."""
    options = ["--dry-run", "--no-cache", "--no-index", "--python", sys.executable, "--target", str(scratch)]
    links = repeated("--find-links", sorted({other.parent for other in others}))
    plan = common.run("uv", "pip", "install", *options, *links, wheel).stderr
    names = {line.split()[1].split("==")[0].replace("-", "_") for line in plan.splitlines() if line.startswith(" + ")}
    chosen = [other for other in others if other.name.split("-")[0].lower() in names - {"torch"}]
    return sum(path.stat().st_size for path in [wheel, *chosen])


def run(workspace: Workspace) -> None:
    flags = repeated("--optional", [f"lib{name}.so*" for name in LIBRARIES])
    wheel = edit(workspace.torch, workspace.work, *flags)
    before, after = (download_size(it, workspace.stock, workspace.work / "empty") for it in (workspace.torch, wheel))
    claim = f"uv downloads {after / 1e6:.0f} MB instead of {before / 1e6:.0f} MB, {1 - after / before:.1%} less"
    expect(after < before, claim)

    site = workspace.install(wheel, workspace.stock)
    expect(not list(site.glob("nvidia/**/libcufft.so*")), "cuFFT is not installed by default")
    import_torch(site).expect_all_from(site, "libtorch_cuda", "libcublas")
    site = workspace.install(wheel, workspace.stock, "[cufft]")
    import_torch(site).expect_all_from(site, "libtorch_cuda", "libcufft.so")
