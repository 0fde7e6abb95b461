"""`wheelfix doctor`. Scenarios that involve real libraries use `--root`, so that this system's do not count."""

import shutil
from pathlib import Path

from fatbins import container, walked
from gate import plain, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, install, lib, pack, runpath, versioned
from pythons import environment, site_of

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


def pure(source="", name="demo", extra=None, **options):
    return pack({f"{name}/__init__.py": source.encode()} | (extra or {}), "any", name, **options)


def real_venv(*wheels):
    """An environment with a Python that runs. Returns its site-packages."""
    return install(pip(), *wheels, site=site_of(environment()))


@scenario("doctor")
def imports(wheelfix):
    """Imports that work, and names that match nothing"""
    real_venv(pack({"PIL/__init__.py": b""}, "any", "pillow"))
    wheelfix("doctor", "--import", "*", "venv")
    wheelfix("doctor", "--import", "pillow", "--import", "torch*", "venv")
    wheelfix("doctor", "--import", "PIL,torch", "venv")
    wheelfix("doctor", "--import", "PIL", "--root", ".")


@scenario("doctor")
def import_endings(wheelfix):
    """Imports that crash, exit, hang and raise"""
    real_venv(
        pure("import os, sys; print('bad state', file=sys.stderr); os.abort()", "crashes"),
        pure("import os; os._exit(3)", "exits"),
        pure("import time; time.sleep(100)", "hangs"),
        pure(
            "try:\n 1 / 0\nexcept Exception as error:\n raise OSError('no backend\\nsee the manual') from error",
            "raises",
        ),
    )
    wheelfix("doctor", "--import", "*", "--import-timeout", "3", "venv")


@scenario("doctor")
def import_causes(wheelfix):
    """Failed imports, and what the files show"""
    site = real_venv(
        pure("from core import removed", "older"),
        pure("import core; assert core.version == 2", "pinned", requires=["core==2.0"]),
        pure("version = 1", "core"),
        pure("import stranger", "undeclared"),
        pure("import yaml", "incomplete", requires=["pyyaml>=6"]),
        pure("import pkg_resources", "legacy"),
        pure("f = 1", "changed"),
        pure("from . import util", "jwt", {"jwt/util.py": b""}),
        pack({"jwt/util.py": b"raise OSError('other')"}, "any", "rival"),
    )
    (site / "changed/__init__.py").write_text("f = g")
    wheelfix("doctor", "--import", "*", "venv")


@scenario("doctor")
def import_overrules(wheelfix):
    """An import works although the files say that it cannot"""
    extension = module(USES_G, lib("host/libabsent.so.1", GIVES_G))
    real_venv(package(extension, {"demo/__init__.py": b"try:\n from . import ext\nexcept ImportError:\n pass"}))
    wheelfix("doctor", "--import", "demo", "venv")


@scenario("doctor")
def python_itself(wheelfix):
    """PYTHONHOME stops Python, and a module of the standard library cannot load"""
    venv(pure("import ctypes"))
    wheelfix("doctor", "venv", PYTHONHOME="venv")
    Path("usr/lib/python3.12/lib-dynload").mkdir(parents=True)
    module(USES_G, lib("host/libffi.so.4", GIVES_G), name="_ctypes").rename("usr/lib/python3.12/lib-dynload/_ctypes.so")
    wheelfix("doctor", "venv")


@scenario("doctor")
def wrong_wheels(wheelfix):
    """A wheel for Windows, a wheel without its module, and a plugin of another version"""
    windows = pack({"other/__init__.py": b"from . import ext", "other/ext.pyd": b"MZ"}, "win_amd64", "other")
    demo = pure("from ._core import f", requires=['demo-plugin==2.0; extra == "gpu"'])
    venv(windows, demo, package(module(), name="demo_plugin"))
    wheelfix("doctor", "venv")


@scenario("doctor")
def no_packages(wheelfix):
    """An environment with no packages, and one with no metadata"""
    site = inputs.venv()
    wheelfix("doctor", "venv")
    (site / "demo.py").touch()
    wheelfix("doctor", "venv")
