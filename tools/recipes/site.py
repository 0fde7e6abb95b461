"""Runs Python with only one site-packages on its path, and lists the libraries that the process loaded."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.common import Word, run
from tools.fixtures import without_loader_cache
from tools.recipes.report import expect

# The toolkit, cuDNN, NCCL, NVSHMEM and PyTorch. The driver's libcuda and libnvidia-* do not match.
GPU_LIBRARY = re.compile(
    r"lib(cudart|cublas|cudnn|cufft|cufile|cupti|curand|cusolver|cusparse|nccl|nvJitLink|nvperf|nvrtc|nvshmem|torch|c10)"
)
MARK = "-- mapped --"


@dataclass(frozen=True)
class Outcome:
    output: str
    libraries: list[Path]  # the mapped files that match GPU_LIBRARY

    def expect_all_from(self, directory: Path, *wanted: str) -> None:
        """Checks that a library with each prefix in `wanted` was loaded, and none from outside `directory`."""
        missing = [name for name in wanted if not any(path.name.startswith(name) for path in self.libraries)]
        outside = [path for path in self.libraries if not path.is_relative_to(directory)]
        claim = f"all {len(self.libraries)} mapped GPU libraries are under {directory.name}/"
        expect(not missing and not outside, claim, f"not mapped: {missing}\noutside: {outside}")


def python(site: Path, code: str, *arguments: Word, gpu: bool = False) -> Outcome:
    """Runs code that can import only from `site`. `gpu` enables ld.so.cache, which is needed to find the driver."""
    program = [sys.executable] if gpu else without_loader_cache(sys.executable)
    code += f"\nprint({MARK!r}, open('/proc/self/maps').read())"
    done = run(*program, "-SP", "-c", code, *arguments, env={"PYTHONPATH": str(site)})
    output, _, maps = done.stdout.partition(MARK)
    mapped = {Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", maps, re.MULTILINE)}
    return Outcome(output.strip(), sorted(path for path in mapped if GPU_LIBRARY.match(path.name)))


def import_torch(site: Path) -> Outcome:
    code = "import torch; m = torch.tensor([[1.0, 2.0], [3.0, 4.0]]); print((m @ m).tolist())"
    outcome = python(site, code)
    claim = "torch imports and multiplies matrices, without ld.so.cache"
    expect(outcome.output == "[[7.0, 10.0], [15.0, 22.0]]", claim, outcome.output)
    return outcome
