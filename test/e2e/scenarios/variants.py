"""`wheelfix variants`."""

from gate import plain, tagged
from kit import MANYLINUX, tool

from .inputs import gpu_library, gpu_wheel
from .transcript import scenario


@scenario("variants")
def usage(wheelfix):
    """Help"""
    wheelfix("variants", "--help")


@scenario("variants")
def two_gpus(wheelfix):
    """A wheel with code for two GPUs"""
    wheelfix("variants", "-w", "index", gpu_wheel(80, 90))


@scenario("variants")
def nothing_to_split(wheelfix):
    """A wheel with no GPU code, one with code for one GPU, and one with GPU code only in a vendor library"""
    wheelfix("variants", plain())
    wheelfix("variants", gpu_wheel(90))
    wheelfix("variants", tagged({"demo/libcublas.so.13": gpu_library(80, 90)}))


@scenario("variants")
def unsupported_gpu(wheelfix):
    """A GPU that the wheel has no code for, and an AMD GPU"""
    wheel = gpu_wheel(80, 90)
    wheelfix("variants", "--gpu-arch", "sm_75", wheel)
    wheelfix("variants", "--gpu-arch", "gfx942", wheel)


@scenario("variants")
def already_a_variant(wheelfix):
    """Split or edit a wheel that is already a variant"""
    tool("variants", "-w", "index", gpu_wheel(80, 90))
    variant = f"index/demo-1.0-py3-none-{MANYLINUX}-sm90.whl"
    wheelfix("variants", variant)
    wheelfix("--local-version", "small", variant)


@scenario("variants")
def rebuild(wheelfix):
    """A rebuild without one GPU, and then one with a build tag"""
    tool("variants", "-w", "index", gpu_wheel(75, 80, 90))
    wheelfix("variants", "-w", "index", gpu_wheel(80, 90))
    wheelfix("variants", "-w", "index", gpu_wheel(80, 90).rename(f"demo-1.0-2-py3-none-{MANYLINUX}.whl"))
