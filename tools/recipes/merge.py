"""Merge cuda.core's builds for CUDA 12 and CUDA 13 into one wheel."""

import shutil
import sys
import zipfile
from pathlib import Path

from tools import common
from tools.recipes.publishing import expect_accepted, expect_same_as_published
from tools.recipes.report import wheelfix
from tools.recipes.workspace import Workspace


def build_for(cuda: str, published: Path, directory: Path) -> Path:
    """Recreates one of the script's inputs: a wheel with that build's files directly in `cuda/core`."""
    tree = directory / "tree"
    with zipfile.ZipFile(published) as archive:
        archive.extractall(tree)
    core = tree / "cuda/core"
    (core / cuda).rename(directory / "core")
    shutil.rmtree(core)
    (directory / "core").rename(core)
    common.run(sys.executable, "-m", "wheel", "pack", "-d", directory, tree)
    return next(directory.glob("*.whl"))


def run(workspace: Workspace) -> None:
    (published,) = common.download("cuda-core==0.5.1")
    cu12, cu13 = (build_for(cuda, published, workspace.work / cuda) for cuda in ("cu12", "cu13"))
    # The files that both builds share, which choose one of the two at import time, come from the source tree.
    with zipfile.ZipFile(published) as archive:
        names = [name for name in archive.namelist() if name.startswith("cuda/core/")]
        archive.extractall(workspace.work, [name for name in names if name.split("/")[2] not in ("cu12", "cu13")])

    wheelfix("--move-file", "cuda/core", "cuda/core/cu12", "--force", cu12)
    wheelfix("--move-file", "cuda/core", "cuda/core/cu13", "--force", cu13)
    wheelfix("--merge", cu12, "--add-file", workspace.work / "cuda/core", "cuda/core", cu13)
    expect_same_as_published(cu13, published)
    expect_accepted(cu13, workspace.work)
