"""`wheelfix doctor`. Scenarios that involve real libraries use `--root`, so that this system's do not count."""

import shutil
from pathlib import Path

from fatbins import container, walked
from gate import plain, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, lib, runpath, versioned

from . import inputs
from .inputs import module, package
from .transcript import scenario

TO_NVIDIA = runpath("$ORIGIN/../nvidia/lib")


def pip():
    return tagged({"pip/__init__.py": b""}, name="pip")


def venv(*wheels):
    return inputs.venv(pip(), *wheels)


def image(*wheels):
    return inputs.image(pip(), *wheels)


def nvidia(name, library, source=GIVES_G, *flags):
    return tagged({f"nvidia/lib/{library}": lib(library, source, *flags)}, name=name)


@scenario("doctor")
def usage(wheelfix):
    """Help"""
    wheelfix("doctor", "--help")


@scenario("doctor")
def no_problems(wheelfix):
    """An environment with no problems"""
    venv(package(module()))
    wheelfix("doctor", VIRTUAL_ENV="venv")


@scenario("doctor")
def missing_library(wheelfix):
    """A library is missing"""
    venv(package(module(USES_G, lib("host/libabsent.so.1", GIVES_G))))
    wheelfix("doctor", "venv")


@scenario("doctor")
def optional_module(wheelfix):
    """An optional module cannot load"""
    backend = module(USES_G, lib("host/libabsent.so.1", GIVES_G), name="backend")
    venv(package(module(), {"demo/backend.so": backend}))
    wheelfix("doctor", "venv")
    wheelfix("doctor", "-v", "venv")


@scenario("doctor")
def another_torch(wheelfix):
    """An extension was built for another version of PyTorch"""
    symbol = "-Dg=_ZN2at5emptyEv"
    extension = module(USES_G, symbol, lib("old/libtorch_cpu.so", GIVES_G, symbol))
    demo = package(extension, {"demo/__init__.py": b"import torch\nfrom . import ext\n"}, requires=["torch==2.8.0"])
    init = b"import ctypes\nctypes.CDLL(__path__[0] + '/lib/libtorch_cpu.so')\n"
    files = {"torch/__init__.py": init, "torch/lib/libtorch_cpu.so": lib("libtorch_cpu.so", PLAIN)}
    venv(demo, tagged(files, name="torch", version="2.11.0"))
    wheelfix("doctor", "venv")


@scenario("doctor")
def another_cuda(wheelfix):
    """An extension was built for another version of CUDA"""
    extension = module(USES_G, lib("host/libcudart.so.11.0", GIVES_G), TO_NVIDIA)
    image(nvidia("nvidia_cuda_runtime", "libcudart.so.13"), package(extension))
    wheelfix("doctor", "--root", "image")


@scenario("doctor")
def library_path(wheelfix):
    """LD_LIBRARY_PATH has an older copy of a library, or an equivalent one"""
    provider = nvidia("nvidia_nvjitlink", "libnvJitLink.so.13", GIVES_G, versioned("JIT_13_1"))
    venv(provider, package(module(USES_G, "libnvJitLink.so.13", TO_NVIDIA)))
    for directory, version in ("old", "JIT_13_0"), ("same", "JIT_13_1"):
        lib(f"{directory}/libnvJitLink.so.13", GIVES_G + PLAIN, versioned(version))
        wheelfix("doctor", "venv", LD_LIBRARY_PATH=Path(directory).resolve())


@scenario("doctor")
def overwritten(wheelfix):
    """One package overwrote another's library"""
    new = nvidia("nvidia_nccl_cu13", "libnccl.so.2", GIVES_G, "-Dg=ncclNew")
    user = package(module(USES_G, "-Dg=ncclNew", "libnccl.so.2", TO_NVIDIA))
    venv(user, new, nvidia("nvidia_nccl_cu12", "libnccl.so.2", "char ncclOld[9999] = {1};"))
    wheelfix("doctor", "venv")


@scenario("doctor")
def deleted_module(wheelfix):
    """An installed module was deleted"""
    (venv(package(module())) / EXT).unlink()
    wheelfix("doctor", "venv")


@scenario("doctor")
def leftover_module(wheelfix):
    """A file from an earlier install shadows a module"""
    site = venv(package(module()))
    shutil.copy(site / EXT, site / "demo/ext.cpython-312-x86_64-linux-gnu.so")
    wheelfix("doctor", "venv")


@scenario("doctor")
def missing_requirement(wheelfix):
    """A requirement is not installed, and NumPy is too new"""
    extension = module('const char* name = "numpy.core._multiarray_umath";')
    numpy = tagged({"numpy/__init__.py": b""}, name="numpy", version="2.0")
    venv(package(extension), numpy, tagged({"app/__init__.py": b"import yaml\n"}, name="app", requires=["PyYAML"]))
    wheelfix("doctor", "venv")


@scenario("doctor")
def system_library(wheelfix):
    """An image is missing system libraries, and Triton has no compiler"""
    gui = package(module(USES_G, lib("host/libEGL.so.1", GIVES_G)))
    image(gui, tagged({"magic/__init__.py": b""}, name="python_magic"), package(module(), name="triton"))
    wheelfix("doctor", "--root", "image")


@scenario("doctor")
def gpu(wheelfix):
    """No code for the GPU, and a driver that is too old"""
    image(package(module(walked([container(100)]))))
    wheelfix("doctor", "--root", "image", "--gpu-arch", "sm_80")
    wheelfix("doctor", "--root", "image", "--driver", "535")


@scenario("doctor")
def missing_interpreter(wheelfix):
    """The environment's Python was deleted"""
    venv(package(module()))
    Path("usr/bin/python3.12").unlink()
    wheelfix("doctor", "venv")


@scenario("doctor")
def invalid_input(wheelfix):
    """No active environment, an empty directory, a wheel, and a package that is not installed"""
    wheelfix("doctor")
    Path("empty").mkdir()
    wheelfix("doctor", "empty")
    wheelfix("doctor", plain())
    venv(package(module()))
    wheelfix("doctor", "--package", "absent", "venv")
