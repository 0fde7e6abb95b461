"""Compare the architectures that `show` lists with cuobjdump's."""

import json
import re
import shutil
import struct
import zipfile
from collections.abc import Iterator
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
FATBIN_MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)


def listed_by_cuobjdump(file: Path) -> set[str]:
    """Reads the entries' headers, because `--list-elf` omits the `f` suffix of family variants."""
    listing = common.run("cuobjdump", file, status=None).stdout
    found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", listing)
    return {f"{'sm' if kind == 'elf' else 'compute'}_{number}" for kind, number in found}


def fatbins_outside_sections(library: Path) -> Iterator[bytes]:
    """Yields the fatbins outside the usual sections, which cuobjdump does not search. cuBLASLt has some."""
    sections = re.findall(r"nv_(?:rel)?fatbin +\w+ +\w+ (\w+) (\w+)", common.run("readelf", "-SW", library).stdout)
    usual = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in sections]
    data = library.read_bytes()
    for start in (match.start() for match in re.finditer(re.escape(FATBIN_MAGIC), data)):
        end = start + 16 + int.from_bytes(data[start + 8 : start + 16], "little")
        if end <= len(data) and not any(start in section for section in usual):
            yield data[start:end]


def by_cuobjdump(library: Path) -> set[str]:
    found, carved = listed_by_cuobjdump(library), library.with_name("carved.fatbin")
    for fatbin in fatbins_outside_sections(library):
        carved.write_bytes(fatbin)
        found |= listed_by_cuobjdump(carved)
    return found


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
    expect(not differences, "cuobjdump lists the same architectures for each library", "\n".join(differences))
