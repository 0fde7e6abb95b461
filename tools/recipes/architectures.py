"""Compare the architectures that `show` lists with cuobjdump's."""

import json
import re
import shutil
import zipfile
from pathlib import Path

from tools import common
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.wheels import named
from tools.recipes.workspace import Workspace

LIBRARIES = {
    "torch-": "torch/lib/libtorch_cuda.so",
    "nvidia_cublas-": "nvidia/cu13/lib/libcublasLt.so.13",
    "nvidia_nccl_": "nvidia/nccl/lib/libnccl.so.2",
}


def by_cuobjdump(library: Path) -> set[str]:
    """Reads the entries' headers, because the names that `--list-elf` gives lack the `f` of family variants."""
    found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", common.run("cuobjdump", library).stdout)
    return {f"{'sm' if kind == 'elf' else 'compute'}_{number}" for kind, number in found}


def by_wheelfix(wheel: Path, member: str) -> set[str]:
    files = json.loads(wheelfix("show", "--format", "json", wheel).stdout)["members"]
    return set(next(file for file in files if file["name"] == member)["device_code"]["architectures"])


def run(workspace: Workspace) -> None:
    if not shutil.which("cuobjdump"):
        return skip("the comparison of architectures", "it needs cuobjdump")
    differences = []
    for prefix, member in LIBRARIES.items():
        (wheel,) = named(workspace.stock, prefix)
        with zipfile.ZipFile(wheel) as archive:
            theirs = by_cuobjdump(Path(archive.extract(member, workspace.work)))
        ours = by_wheelfix(wheel, member)
        print(f"    {Path(member).name}: {' '.join(sorted(ours))}")
        if ours != theirs:
            differences.append(f"{member}: only ours {sorted(ours - theirs)}, only cuobjdump's {sorted(theirs - ours)}")
    expect(not differences, "cuobjdump lists the same for each", "\n".join(differences))
