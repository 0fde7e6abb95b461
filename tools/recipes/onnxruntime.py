"""Link ONNX Runtime to NVIDIA's wheels."""

from pathlib import Path

from tools import common
from tools.recipes.kitchen import Kitchen
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.site import python
from tools.recipes.wheels import bundle, named, requirements

SESSION = common.ROOT / "testdata/recipes/onnx_session.py"
# The CUDA provider opens these by name, so no DT_NEEDED entry shows them.
OPENED = ["libcudnn.so.9", "libcufft.so.12", "libnvrtc.so.13"]
TENSORRT = ["--exclude", "libnvinfer.so.*", "--exclude", "libnvonnxparser.so.*"]


def run(kitchen: Kitchen) -> None:
    downloads = common.download("onnxruntime-gpu==1.32.0", requirements=True)
    (original,) = named(downloads, "onnxruntime_gpu-")
    includes = [word for name in OPENED for word in ("--include", name)]
    wheel = bundle(original, kitchen.work / "linked", "--link", "nvidia", *includes)
    added = sorted(requirements(wheel) - requirements(original))
    print(*(f"    Requires-Dist: {line}" for line in added), sep="\n")
    expect(added and all(line.startswith("nvidia-") for line in added), "TensorRT adds no requirement", added)
    wheelfix("check", *TENSORRT, wheel)

    site = kitchen.install(wheel, [*downloads, *kitchen.nvidia])
    driver: Path | str = "libcuda.so.1" if kitchen.gpu else common.CUDA_LIBRARIES / "stubs/libcuda.so"
    if not kitchen.gpu and not Path(driver).exists():
        return skip("loading ONNX Runtime's CUDA provider", "it needs a GPU's driver, or the toolkit's stub of it")
    outcome = python(site, SESSION.read_text(), driver, *OPENED, gpu=bool(kitchen.gpu))
    outcome.expect_all_from(site, "libcublas.so", "libcublasLt.so", *OPENED)
    if kitchen.gpu:
        expect(outcome.output.endswith("CUDAExecutionProvider"), "a model runs on the GPU", outcome.output)
    else:
        skip("running an ONNX model on a GPU", "there is no GPU, and the toolkit's stub stood in for the driver")
