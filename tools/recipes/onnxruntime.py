"""Link ONNX Runtime to NVIDIA's wheels."""

from pathlib import Path

from tools import common
from tools.recipes.report import expect, skip, wheelfix
from tools.recipes.site import python
from tools.recipes.wheels import added_requirements, bundle, named, repeated
from tools.recipes.workspace import Workspace

SESSION = common.ROOT / "testdata/recipes/onnx_session.py"
# The CUDA provider dlopens these for some operators. It dlopens cuDNN too, but that needs no `--include`, because
# the TensorRT provider has a DT_NEEDED entry for it.
OPTIONAL = ["libcufft.so.12", "libnvrtc.so.13"]
TENSORRT = ["--exclude", "libnvinfer.so.*", "--exclude", "libnvonnxparser.so.*"]
# ONNX Runtime's C++ code opens this with RTLD_GLOBAL before it opens a provider.
PRELOADED = ["--preloaded", "libonnxruntime_providers_shared.so"]


def load_provider(workspace: Workspace, site: Path, opened: list[str]) -> None:
    driver = Path("libcuda.so.1") if workspace.gpu else common.CUDA_LIBRARIES / "stubs/libcuda.so"
    if not workspace.gpu and not driver.exists():
        return skip("loading ONNX Runtime's CUDA provider", "it needs the GPU driver, or the toolkit's driver stub")
    outcome = python(site, SESSION.read_text(), driver, *opened, gpu=bool(workspace.gpu))
    outcome.expect_all_from(site, "libcublas.so", "libcublasLt.so", *opened)
    if workspace.gpu:
        expect(outcome.output.endswith("CUDAExecutionProvider"), "a model runs on the GPU", outcome.output)


def run(workspace: Workspace) -> None:
    downloads = common.download("onnxruntime-gpu==1.32.0", requirements=True)
    (original,) = named(downloads, "onnxruntime_gpu-")
    for way, included in {"plain": [], "complete": OPTIONAL}.items():
        wheel = bundle(original, workspace.work / way, "--link", "nvidia", *repeated("--include", included))
        added = added_requirements(original, wheel)
        expect(added and all(line.startswith("nvidia-") for line in added), "TensorRT adds no requirement", added)
        wheelfix("check", "--strict", *TENSORRT, *PRELOADED, wheel)
        site = workspace.install(wheel, [*downloads, *workspace.nvidia], "[cuda,cudnn]")
        load_provider(workspace, site, ["libcudnn.so.9", *included])
    if not workspace.gpu:
        skip("running an ONNX model on a GPU", "there is no GPU")
