"""`wheelfix check`: the rules about GPU libraries and GPU code."""

from pathlib import Path

from gate import holding, needing, plain, tagged
from kit import EXT, GIVES_G, MANYLINUX, lib, rpath, tool

from .inputs import gpu_library, gpu_wheel
from .transcript import scenario


@scenario("check")
def driver(wheelfix):
    """driver: the wheel contains the driver, or a link-time stub"""
    wheelfix("check", holding("libcuda.so.1"))
    wheelfix("check", plain({"demo/stubs/libcurand.so": lib("libcurand.so", GIVES_G)}))


@scenario("check")
def unresolved_cuda(wheelfix):
    """unresolved: a CUDA library, and a PyTorch library"""
    wheelfix("check", needing("libcublas.so.13", symbol="cublasCreate_v2"))
    wheelfix("check", needing("libc10.so", symbol="_ZN3c101gEv"))


@scenario("check")
def companion(wheelfix):
    """companion"""
    wheelfix("check", holding("libnvrtc.so.12"))


@scenario("check")
def cuda_version(wheelfix):
    """cuda-version"""
    runtime, blas = lib("libcudart.so.12", "int a;"), lib("libcublas.so.13", "int b;")
    extension = lib("ext.so", "extern int a, b; int f(void) { return a + b; }", runtime, blas, rpath("$ORIGIN"))
    wheelfix("check", tagged({EXT: extension, f"demo/{runtime}": runtime, f"demo/{blas}": blas}))


@scenario("check")
def gpu_arch(wheelfix):
    """gpu-arch: no file has code for a GPU; one of two files has none; the wheel has no GPU code"""
    wheelfix("check", "--gpu-arch", "sm_90", gpu_wheel(75, 80))
    files = {EXT: gpu_library(80, 90), "demo/hopper.so": gpu_library(90, name="hopper.so")}
    wheelfix("check", "--gpu-arch", "sm_80", tagged(files))
    wheelfix("check", "--gpu-arch", "sm_80", plain())


@scenario("check")
def driver_version(wheelfix):
    """driver-version"""
    wheelfix("check", "--driver", "470", gpu_wheel(100))


@scenario("check")
def dlopen(wheelfix):
    """dlopen: a GPU library that nothing installs, and the driver's unversioned name"""
    wheelfix("check", tagged({EXT: lib("ext.so", 'const char* name = "libcublas.so.12";')}))
    wheelfix("check", needing("libcuda.so", symbol="cuInit"))


@scenario("check")
def licence(wheelfix):
    """licence"""
    wheelfix("check", holding("libnvperf_host.so"))


@scenario("check")
def variant(wheelfix):
    """variant: the index file differs from the wheel, or is missing"""
    tool("variants", "-w", "index", gpu_wheel(80, 90))
    index, wheel = Path("index/demo-1.0-variants.json"), f"index/demo-1.0-py3-none-{MANYLINUX}-sm90.whl"
    index.write_text(index.read_text().replace("90_real", "120_real"))
    wheelfix("check", wheel)
    index.unlink()
    wheelfix("check", wheel)
