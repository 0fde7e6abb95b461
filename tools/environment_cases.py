"""The environments of `./dev environments`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tools.common import CUDA_LIBRARIES, TORCH

OLD_NCCL = "nvidia-nccl-cu12==2.18.1"
RAPIDS = "pylibcudf-cu12==26.10.2"
OLD_PANDAS = "pandas==2.1.4"
CUDNN = "import torch; torch.backends.cudnn.version()"
SYSTEM_SITE = "sed -i 's/site-packages = false/site-packages = true/' env/pyvenv.cfg"


@dataclass(frozen=True)
class Case:
    name: str
    installed: str
    code: str
    then: Sequence[str] = ()  # shell commands, in the directory above the environment, which is `env`
    variables: Mapping[str, str] = field(default_factory=dict)
    python: str = ""


def forced(requirement: str, flags: str = "") -> str:
    """Installs it whatever the requirements say."""
    return f"uv pip install --quiet --no-deps {flags} '{requirement}'"


def foreign(name: str, flags: str) -> Case:
    return Case(f"module for {name}", "", "import msgspec", [forced("msgspec", f'--target "$SITE" {flags}')])


def hiding(name: str, directory: str, variables: Mapping[str, str], *setup: str) -> list[Case]:
    """A NumPy that has lost its BLAS, and a whole one, where Python looks before or besides the environment."""
    whole = [*setup, forced("numpy", f"--target {directory}")]
    return [
        Case(f"NumPy in {name}", "", "import numpy", whole, variables),
        Case(f"NumPy in {name}, broken", "", "import numpy", [*whole, f"rm -r {directory}/numpy.libs"], variables),
    ]


CASES = [
    Case("torch", TORCH, CUDNN),
    Case("torch, old cuDNN", TORCH, CUDNN, [forced("nvidia-cudnn-cu13==9.13.0.50")]),
    Case(
        "torch, stub for a driver",
        TORCH,
        "import torch",
        [f"mkdir stubs && cp {CUDA_LIBRARIES}/stubs/libcuda.so stubs/libcuda.so.1"],
        {"LD_LIBRARY_PATH": "{scratch}/stubs"},
    ),
    Case("torch, vision, audio", f"{TORCH} torchvision==0.26.0 torchaudio==2.11.0", "import torchvision, torchaudio"),
    Case("torchaudio 2.8.0", TORCH, "import torchaudio", [forced("torchaudio==2.8.0")]),
    Case("torchaudio 2.11.1", f"{TORCH} torchaudio==2.11.1", "import torchaudio"),
    Case("vision on torch 2.8", "torch==2.8.0 numpy pillow", "import torchvision", [forced("torchvision==0.26.0")]),
    Case("NCCL overwritten", TORCH, "import torch", [forced(OLD_NCCL)]),
    Case("NCCL uninstalled", TORCH, "import torch", [forced(OLD_NCCL), "uv pip uninstall --quiet nvidia-nccl-cu12"]),
    Case(
        "NCCL, old, on the path",
        TORCH,
        "import torch",
        [forced(OLD_NCCL, "--target other")],
        {"LD_LIBRARY_PATH": "{scratch}/other/nvidia/nccl/lib"},
    ),
    Case("JAX", "jax[cuda13]==0.12.1", "import jax, jax_cuda13_plugin._versions"),
    Case("CuPy", "cupy-cuda13x[ctk]==14.2.0", "import cupy"),
    Case("ONNX Runtime", "onnxruntime-gpu[cuda,cudnn]==1.32.0", "import onnxruntime"),
    Case("RAPIDS", RAPIDS, "import pylibcudf"),
    Case("RAPIDS, old nvJitLink", RAPIDS, "import pylibcudf", [forced("nvidia-nvjitlink-cu12==12.1.105")]),
    Case("pandas on NumPy 1", OLD_PANDAS, "import pandas"),
    Case("pandas on NumPy 2", OLD_PANDAS, "import pandas", [forced("numpy>=2")]),
    Case("pandas 2.0.3 on NumPy 2", "pandas==2.0.3 numpy>=2", "import pandas", python="3.11"),
    Case("module for this Python", "msgspec", "import msgspec"),
    foreign("another Python", "--python-version 3.11"),
    foreign("aarch64", "--python-platform aarch64-manylinux_2_28"),
    foreign("musl", "--python-platform x86_64-unknown-linux-musl"),
    Case("Python gone", "msgspec", "import msgspec", ["ln -sf /nonexistent/python3 env/bin/python"]),
    *hiding("PYTHONPATH", "other", {"PYTHONPATH": "{scratch}/other"}),
    *hiding("the user's site", "user/lib/python3.12/site-packages", {"PYTHONUSERBASE": "{scratch}/user"}, SYSTEM_SITE),
    Case(
        "NumPy after GNU strip",
        "numpy==2.4.6",
        "import numpy",
        ['for it in "$SITE"/numpy.libs/*; do strip -o stripped "$it" && mv stripped "$it"; done'],
    ),
    Case("Pillow without its codec", "pillow", "import PIL.Image", ['rm "$SITE"/pillow.libs/libopenjp2*']),
]
