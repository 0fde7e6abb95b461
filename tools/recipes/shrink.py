"""Make five published wheels smaller, and use cuobjdump to compare their GPU code with the originals'."""

import hashlib
import shutil
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from tools import common
from tools.recipes.report import expect, skip
from tools.recipes.wheels import edit
from tools.recipes.workspace import Workspace

WHEELS = {
    common.TORCH: ["--keep-arch", "sm_90", "--strip"],
    "xformers==0.0.32.post2": ["--recompress", "--driver", "550"],
    "ctranslate2==4.9.4": ["--keep-arch", "sm_80", "--recompress", "--driver", "550"],
    "vllm==0.35.0": ["--keep-arch", "sm_90", "--strip"],
    "xgboost==3.4.1": ["--keep-arch", "sm_90", "--strip"],
}


def images(wheel: Path, member: str, scratch: Path) -> Counter[str]:
    """Returns the hashes of the cubins that cuobjdump extracts."""
    with tempfile.TemporaryDirectory(dir=scratch) as directory, zipfile.ZipFile(wheel) as archive:
        library = archive.extract(member, directory)
        common.run("cuobjdump", "--extract-elf", "all", library, cwd=Path(directory), status=None)
        return Counter(hashlib.sha256(it.read_bytes()).hexdigest() for it in Path(directory).glob("*.cubin"))


def sizes(wheel: Path) -> dict[str, int]:
    with zipfile.ZipFile(wheel) as archive:
        return {it.filename: it.file_size for it in archive.infolist()}


def run(workspace: Workspace) -> None:
    for requirement, flags in WHEELS.items():
        (old,) = common.download(requirement)
        new = edit(old, workspace.work / requirement, *flags)
        before, after = sizes(old), sizes(new)
        download = f"{old.stat().st_size / 1e6:.0f} to {new.stat().st_size / 1e6:.0f} MB"
        installed = f"{sum(before.values()) / 1e6:.0f} to {sum(after.values()) / 1e6:.0f} MB"
        expect(new.stat().st_size < old.stat().st_size, f"size: {download}; installed size: {installed}")
        if not shutil.which("cuobjdump"):
            skip(f"the images of {requirement}", "it needs cuobjdump")
            continue
        member = max(before, key=lambda name: before[name] - after[name])
        original, kept = images(old, member, workspace.work), images(new, member, workspace.work)
        same = kept <= original if "--keep-arch" in flags else kept == original
        expect(kept and same, f"the {kept.total()} cubins of {member} are among its {original.total()} original ones")
