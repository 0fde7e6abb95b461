"""Make published wheels that link the GPU driver import without it."""

import json
import sys
from pathlib import Path

from tools import common
from tools.fixtures import without_loader_cache
from tools.recipes.report import expect, wheelfix
from tools.recipes.wheels import edit
from tools.recipes.workspace import Workspace

# Each requirement, with the module that links the driver.
PROJECTS = {"mooncake-transfer-engine==0.3.14": "mooncake.engine"}


def import_error(wheel: Path, target: Path, module: str) -> str:
    """Installs the wheel with the CUDA runtime, and imports the module without ld.so.cache. Returns Python's errors."""
    common.run(
        "uv", "pip", "install", "--python", sys.executable, "--target", target, wheel, "nvidia-cuda-runtime-cu12"
    )
    runtime = target / "nvidia/cuda_runtime/lib/libcudart.so.12"
    code = f"import ctypes; ctypes.CDLL({str(runtime)!r}); import {module}"
    program = without_loader_cache(sys.executable)
    done = common.run(*program, "-SP", "-c", code, env={"PYTHONPATH": str(target)}, status=None)
    return done.stderr if done.returncode else ""


def needs_driver(wheel: Path) -> bool:
    """The wheel fails `check` in any case, because it leaves other libraries to the user."""
    report = json.loads(wheelfix("check", "--driver", "none", "--format", "json", wheel, status=1).stdout)
    return any(it["rule"] == "driver" and it["severity"] != "note" for it in report["wheels"][0]["findings"])


def run(workspace: Workspace) -> None:
    for requirement, module in PROJECTS.items():
        (original,) = common.download(requirement)
        before = import_error(original, workspace.work / "before", module)
        expect("libcuda.so.1" in before, f"`import {module}` fails without the driver", before)
        wheel = edit(original, workspace.work, "--optional", "libcuda.so.1")
        expect(needs_driver(original) and not needs_driver(wheel), "`check --driver none` agrees")
        after = import_error(wheel, workspace.work / "after", module)
        expect(not after, f"`import {module}` succeeds after the edit", after)
