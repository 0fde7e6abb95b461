"""Builds real environments, healthy and broken, and holds `doctor` against the real import in each.

Arguments choose environments by the start of their names. The first run downloads about 10 GB.
"""

import json
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tools.common import DOWNLOADS, TORCH, WHEELFIX, run
from tools.survey.reality import make_environment, uv

OLD_NCCL = "nvidia-nccl-cu12==2.18.1"
RAPIDS = "pylibcudf-cu12==26.10.2"


@dataclass(frozen=True)
class Case:
    name: str
    installed: str
    imports: str
    forced: str = ""  # installed afterwards, whatever the requirements say
    removed: str = ""
    on_path: str = ""  # a wheel whose libraries are put on LD_LIBRARY_PATH


CASES = [
    Case("torch", TORCH, "torch"),
    Case("torch, vision, audio", f"{TORCH} torchvision==0.26.0 torchaudio==2.11.0", "torchvision, torchaudio"),
    Case("torchaudio 2.8.0", TORCH, "torchaudio", forced="torchaudio==2.8.0"),
    Case("torchaudio 2.11.1", f"{TORCH} torchaudio==2.11.1", "torchaudio"),
    Case("torchvision on torch 2.8", "torch==2.8.0 numpy pillow", "torchvision", forced="torchvision==0.26.0"),
    Case("NCCL overwritten", TORCH, "torch", forced=OLD_NCCL),
    Case("NCCL uninstalled", TORCH, "torch", forced=OLD_NCCL, removed="nvidia-nccl-cu12"),
    Case("old NCCL on the path", TORCH, "torch", on_path=OLD_NCCL),
    Case("JAX", "jax[cuda13]==0.12.1", "jax, jax_cuda13_plugin._versions"),
    Case("CuPy", "cupy-cuda13x[ctk]==14.2.0", "cupy"),
    Case("ONNX Runtime", "onnxruntime-gpu[cuda,cudnn]==1.32.0", "onnxruntime"),
    Case("RAPIDS", RAPIDS, "pylibcudf"),
    Case("RAPIDS, old nvJitLink", RAPIDS, "pylibcudf", forced="nvidia-nvjitlink-cu12==12.1.105"),
]


def build(case: Case, scratch: Path) -> tuple[Path, dict[str, str]]:
    prefix = scratch / "env"
    make_environment(prefix, *case.installed.split())
    if case.forced:
        uv("pip", "install", "--quiet", "--python", prefix, "--no-deps", case.forced)
    if case.removed:
        uv("pip", "uninstall", "--quiet", "--python", prefix, case.removed)
    if case.on_path:
        uv("pip", "install", "--quiet", "--python", prefix, "--no-deps", "--target", scratch / "other", case.on_path)
    return prefix, {"LD_LIBRARY_PATH": ":".join(str(it) for it in scratch.glob("other/nvidia/*/lib"))}


def agrees(case: Case, scratch: Path) -> bool:
    prefix, env = build(case, scratch)
    command = [str(prefix / "bin/python"), "-I", "-c", f"import {case.imports}"]
    run(*command, env=env, status=None)  # so that neither pays for byte code or a cold disk
    start = time.monotonic()
    imported = run(*command, env=env, status=None)
    middle = time.monotonic()
    judged = run(WHEELFIX, "doctor", "--format", "json", prefix, env=env, status=None)
    end = time.monotonic()

    same = judged.returncode == (1 if imported.returncode else 0)
    findings = [it for distribution in json.loads(judged.stdout)["distributions"] for it in distribution["findings"]]
    errors = [it for it in findings if it["severity"] == "error"]
    print(
        f"{case.name:26}import {'fails' if imported.returncode else 'works'} in {middle - start:4.1f} s; "
        f"doctor {'agrees' if same else 'DISAGREES'} in {end - middle:4.1f} s, with {len(errors)} errors and "
        f"{sum(it['severity'] == 'warning' for it in findings)} warnings"
    )
    if imported.returncode:
        print(f"  Python: {imported.stderr.strip().splitlines()[-1][-200:]}")
    for it in errors[:1]:
        print(f"  doctor: {it['file']}: {it['message']}\n  hint:   {it['hint']}", flush=True)
    return same


def main() -> int:
    chosen = [case for case in CASES if case.name.startswith(tuple(sys.argv[1:]) or "")]
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    agreeing = 0
    for case in chosen:
        scratch = Path(tempfile.mkdtemp(dir=DOWNLOADS))
        try:
            agreeing += agrees(case, scratch)
        finally:
            shutil.rmtree(scratch)
    print(f"doctor agrees with the import in {agreeing} of {len(chosen)} environments")
    return 0 if agreeing == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
