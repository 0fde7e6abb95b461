"""The test cases of `./dev environments`. Most broken environments are derived from a healthy one, their twin."""

from collections.abc import Mapping
from dataclasses import replace

from tools.common import CUDA_LIBRARIES, ROOT, TORCH
from tools.environment_builders import Case, Kind

OLD_NCCL = "nvidia-nccl-cu12==2.18.1"
SYSTEM_SITE = "sed -i 's/site-packages = false/site-packages = true/' {}/pyvenv.cfg"
APT = "apt-get update && apt-get install --yes --no-install-recommends"
FOR_A_GPU = ["--gpu-arch", "sm_90"]
SYSTEM_PIP = "pip install --no-compile --break-system-packages"

# CUDA_PROVIDER fails if the provider cannot load, but not if there is no GPU. The toolkit's stub replaces the driver.
STUB = CUDA_LIBRARIES / "stubs/libcuda.so"
CUDA_PROVIDER = f"""
import subprocess, sys
session = '''
import ctypes, onnxruntime, onnxruntime.datasets
ctypes.CDLL("{STUB}")
onnxruntime.preload_dlls()
onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"), providers=["CUDAExecutionProvider"])
'''
said = subprocess.run([sys.executable, "-c", session], capture_output=True, text=True, check=True).stderr
assert "Failed to load library" not in said, said[said.find("Failed to load library") :].splitlines()[0]
"""
# Compiles a C module, as Triton does before it runs its first kernel.
TRITON_BUILD = """
from triton.runtime.build import compile_module_from_src
compile_module_from_src('''#include <Python.h>
static struct PyModuleDef it = {PyModuleDef_HEAD_INIT, "m"};
PyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&it); }''', "m")
"""


def forced(requirement: str, flags: str = "") -> str:
    """Returns a command that installs a package, ignoring dependencies and conflicts."""
    return f"uv pip install --no-deps {flags} '{requirement}'"


def broken(twin: Case, how: str, *commands: str, **variables: str) -> Case:
    then = [*twin.then, *commands]
    return replace(twin, name=f"{twin.name}, {how}", then=then, variables={**twin.variables, **variables}, fails=True)


def twins(healthy: Case, how: str, *commands: str, **variables: str) -> list[Case]:
    return [healthy, broken(healthy, how, *commands, **variables)]


def hiding(name: str, directory: str, variables: Mapping[str, str], *setup: str) -> list[Case]:
    """Returns cases with an intact NumPy and one without its BLAS, on `sys.path` but outside the environment."""
    whole = Case(f"NumPy in {name}", "", "import numpy", [*setup, forced("numpy", f"--target {directory}")], variables)
    return twins(whole, "broken", f"rm -r {directory}/numpy.libs")


def conda(name: str, installed: str, code: str, *then: str) -> Case:
    return Case(f"conda, {name}", installed, code, then, kind=Kind.CONDA)


def image(name: str, installed: str, code: str, *then: str, python: str = "", fails: bool = False) -> Case:
    return Case(f"image, {name}", installed, code, then, python=python, kind=Kind.IMAGE_FROM_OUTSIDE, fails=fails)


def greeting(directory: str, major: int, function: str = "greeting") -> str:
    """Returns a command that builds the library that the project in testdata/editable needs."""
    name = f"libgreeting.so.{major}"
    return (
        f"mkdir -p {directory} && cd {directory} && echo 'int {function}(void) {{ return 1; }}' | "
        f"cc -shared -fPIC -xc - -Wl,-soname,{name} -o {name} && ln -sf {name} libgreeting.so"
    )


def editable(name: str, tools: str, install: str) -> Case:
    then = [f"cp -r {ROOT}/testdata/editable project", greeting("lib", 1), f"cd project && {install}"]
    return Case(name, tools, "import greeter", then)


PYTORCH = Case("torch", TORCH, "import torch; torch.backends.cudnn.version()")
AUDIO = Case("torchaudio", f"{TORCH} torchaudio==2.11.0", "import torchaudio")
VISION = Case("torchvision", f"{TORCH} torchvision==0.26.0", "import torchvision")
RAPIDS = Case("RAPIDS", "pylibcudf-cu12==26.10.2", "import pylibcudf")
ONNX = replace(image("ONNX Runtime", "onnxruntime-gpu==1.32.0", CUDA_PROVIDER), flags=FOR_A_GPU, copied=[STUB])
CPU_TORCH = "pytorch-cpu=2.10 numpy pillow"

GPU_PACKAGES = [
    PYTORCH,
    broken(PYTORCH, "old cuDNN", forced("nvidia-cudnn-cu13==9.13.0.50")),
    broken(PYTORCH, "NCCL overwritten", forced(OLD_NCCL)),
    broken(PYTORCH, "a library gone", 'rm "$SITE"/nvidia/cusparselt/lib/*'),
    replace(
        PYTORCH,
        name="torch, old NCCL on the path",
        then=[forced(OLD_NCCL, "--target other")],
        variables={"LD_LIBRARY_PATH": "{scratch}/other/nvidia/nccl/lib"},
    ),
    Case(
        "torch, stub for a driver",
        TORCH,
        "import torch",
        [f"mkdir stubs && cp {STUB} stubs/libcuda.so.1"],
        {"LD_LIBRARY_PATH": "{scratch}/stubs"},
    ),
    replace(PYTORCH, name="torch 2.16", installed="torch==2.16.0"),
    *twins(AUDIO, "2.8.0", forced("torchaudio==2.8.0")),
    Case("torchaudio, 2.11.1", f"{TORCH} torchaudio==2.11.1", "import torchaudio", fails=True),
    VISION,
    broken(replace(VISION, installed="torch==2.8.0 numpy pillow"), "torch 2.8", forced("torchvision==0.26.0")),
    conda("CPU torch and torchvision", f"{CPU_TORCH} torchvision", "import torchvision"),
    broken(conda("CPU torch", CPU_TORCH, "import torchvision"), "PyPI's torchvision", forced("torchvision==0.25.0")),
    Case("JAX", "jax[cuda13]==0.12.1", "import jax, jax_cuda13_plugin._versions"),
    Case("CuPy", "cupy-cuda13x[ctk]==14.2.0", "import cupy"),
    Case("ONNX Runtime", "onnxruntime-gpu[cuda,cudnn]==1.32.0", CUDA_PROVIDER, flags=FOR_A_GPU),
    broken(ONNX, "no CUDA"),
    RAPIDS,
    replace(RAPIDS, name="RAPIDS, old nvJitLink", then=[forced("nvidia-nvjitlink-cu12==12.1.105")]),
    Case("Triton", "triton==3.6.0", TRITON_BUILD, variables={"TRITON_HOME": "{scratch}"}, flags=["--strict"]),
    replace(image("Triton, no compiler", "triton==3.6.0", TRITON_BUILD, fails=True), flags=["--strict"]),
]

MSGSPEC = Case("msgspec", "msgspec", "import msgspec")
NUMPY = Case("NumPy", "numpy==2.4.6", "import numpy", python="3.11")
PYZMQ = Case("pyzmq", "pyzmq==27.0.0", "import zmq")
TILELANG = Case("TileLang", f"{TORCH} tilelang==0.1.11 apache-tvm-ffi==0.1.11", "import tilelang")
LINKED = {"UV_LINK_MODE": "symlink"}


def foreign(name: str, flags: str) -> Case:
    return broken(MSGSPEC, f"for {name}", "uv pip uninstall msgspec", forced("msgspec", f'--target "$SITE" {flags}'))


FILES = [
    *twins(Case("pandas", "pandas==2.1.4", "import pandas"), "NumPy 2", forced("numpy>=2")),
    Case("pandas 2.0.3, NumPy 2", "pandas==2.0.3 numpy>=2", "import pandas", python="3.11", fails=True),
    Case("pandas 1.5.3, NumPy 2", "pandas==1.5.3 numpy>=2", "import pandas", python="3.11", fails=True),
    MSGSPEC,
    foreign("another Python", "--python-version 3.11"),
    foreign("aarch64", "--python-platform aarch64-manylinux_2_28"),
    foreign("musl", "--python-platform x86_64-unknown-linux-musl"),
    broken(MSGSPEC, "Python gone", "ln -sf /nonexistent/python3 env/bin/python"),
    *hiding("PYTHONPATH", "other", {"PYTHONPATH": "{scratch}/other"}),
    *hiding(
        "the user's site",
        "user/lib/python3.12/site-packages",
        {"PYTHONUSERBASE": "{scratch}/user"},
        SYSTEM_SITE.format("env"),
    ),
    NUMPY,
    broken(NUMPY, "GNU strip", 'for it in "$SITE"/numpy.libs/*; do /usr/bin/strip -o x "$it" && mv x "$it"; done'),
    broken(NUMPY, "an empty library", "mkdir lib && touch lib/libstdc++.so.6", LD_LIBRARY_PATH="{scratch}/lib"),
    *twins(Case("Pillow", "pillow", "import PIL.Image"), "no codec", 'rm "$SITE"/pillow.libs/libopenjp2*'),
    *twins(conda("Pillow", "pillow", "import PIL.Image"), "no codec", "micromamba remove -yp ./env --force openjpeg"),
    *twins(
        PYZMQ,
        "a leftover",
        forced("pyzmq==26.2.0", "--target old"),
        'cp old/zmq/backend/cython/*.so "$SITE"/zmq/backend/cython',
    ),
    *twins(
        Case("MarkupSafe", "markupsafe", "import markupsafe"),
        "AddressSanitizer",
        "CFLAGS=-fsanitize=address " + forced("markupsafe", "--reinstall --no-cache --no-binary markupsafe"),
    ),
    *twins(
        Case("uv's links", "pillow", "import PIL.Image", variables=LINKED | {"UV_CACHE_DIR": "{scratch}/cache"}),
        "cache cleaned",
        "uv cache clean",
    ),
    replace(VISION, name="uv's links, torchvision", variables=LINKED),
    TILELANG,
    broken(TILELANG, "uv's links", **LINKED),
    *twins(
        editable("setup.py develop", "setuptools<80", "python setup.py develop"),
        "library upgraded",
        "rm -r lib",
        greeting("lib", 2),
    ),
    *twins(
        editable(
            "meson-python",
            "meson-python ninja",
            """printf '[build-system]\\nrequires = []\\nbuild-backend = "mesonpy"\\n' >pyproject.toml && """
            "uv pip install --no-build-isolation -Cbuild-dir=.build --editable .",
        ),
        "another on the path",
        greeting("other", 1, "farewell"),
        LD_LIBRARY_PATH="{scratch}/other",
    ),
]


def orders(case: Case, works: str, fails: str) -> list[Case]:
    """Returns a case for each import order. Each package loads on its own, so only `--strict` fails on the order."""
    return [
        replace(case, code=f"import {works}"),
        replace(case, name=f"{case.name}, other order", code=f"import {fails}", flags=["--strict"], fails=True),
    ]


ORDERS = [
    *orders(
        Case("TensorFlow and Triton", "tensorflow-cpu==2.21.0 triton==3.9.0 numpy<2.5", ""),
        "triton, tensorflow",
        "tensorflow, triton",
    ),
    *orders(
        conda("SciPy and ONNX Runtime", "scipy", "", "pip install onnxruntime"),
        "scipy.optimize, onnxruntime",
        "onnxruntime, scipy.optimize",
    ),
]

APTS_H5PY = image("apt's h5py", "", "import h5py", f"{APT} python3-h5py", python="python3")
OVER_APTS = image("/usr/local", "", "import numpy", f"{APT} python3-numpy", f"{SYSTEM_PIP} -I numpy", python="python3")
IMAGE_VENV = image("venv", "pillow", "import PIL.Image")
OPENCV = image("OpenCV", "opencv-python-headless", "import cv2")

IMAGES = [
    *twins(APTS_H5PY, "NumPy 2", f"{SYSTEM_PIP} --ignore-installed 'numpy>=2'"),
    *twins(OVER_APTS, "broken", "rm -r /usr/local/lib/python3.11/dist-packages/numpy.libs"),
    *twins(IMAGE_VENV, "no codec", "rm env/lib/*/site-packages/pillow.libs/libopenjp2*"),
    *twins(
        replace(IMAGE_VENV, name="image, from inside", kind=Kind.IMAGE_FROM_INSIDE),
        "no codec",
        "rm env/lib/*/site-packages/pillow.libs/libopenjp2*",
    ),
    OPENCV,
    replace(OPENCV, name="image, OpenCV, no libGL", installed="opencv-python", fails=True),
]

POPULAR = [
    Case("boosting", "scikit-learn lightgbm xgboost-cpu", "import sklearn.ensemble, lightgbm, xgboost"),
    Case("data frames", "pyarrow polars duckdb pandas", "import pyarrow.parquet, polars, duckdb, pandas"),
    Case("audio", "librosa", "import librosa.core.audio, numba, soundfile, soxr"),
    Case("Qt", "pyside6-essentials matplotlib", "import PySide6.QtWidgets, matplotlib.pyplot"),
    Case("maps", "geopandas rasterio netcdf4", "import geopandas, pyogrio, rasterio, netCDF4", variables=LINKED),
    Case("text", "spacy tokenizers faiss-cpu sentencepiece", "import spacy, tokenizers, faiss, sentencepiece"),
    Case("servers", "ray uvloop gevent confluent-kafka", "import ray, uvloop, gevent, confluent_kafka", python="3.11"),
    conda("maps", "gdal h5py matplotlib-base", "import osgeo.gdal, h5py, matplotlib.pyplot"),
    conda("mixed with pip", "numba scikit-learn", "import numba, sklearn.svm, polars", "pip install polars"),
    image("web", "psycopg[binary] cryptography lxml grpcio", "import psycopg, cryptography.x509, lxml.etree, grpc"),
    image("LightGBM, no OpenMP", "lightgbm", "import lightgbm", fails=True),
    image("pyodbc, no ODBC", "pyodbc", "import pyodbc", fails=True),
    image("python-magic, no libmagic", "python-magic", "import magic", fails=True),
    image("PyQt6, no EGL", "pyqt6", "import PyQt6.QtWidgets", fails=True),
    Case("PyQt6, newer Qt", "pyqt6==6.6.0 pyqt6-qt6==6.6.1", "import PyQt6.QtCore", fails=True),
    Case("OpenCV 4.8, NumPy 2", "opencv-python-headless==4.8.1.78 numpy>=2", "import cv2", fails=True),
    Case("pyarrow 14, NumPy 2", "pyarrow==14.0.2 numpy>=2", "import pyarrow", fails=True),
    Case(
        "OpenCV, one of two uninstalled",
        "opencv-python opencv-python-headless",
        "from cv2 import imread",
        ["uv pip uninstall opencv-python"],
        fails=True,
    ),
    Case("cryptography, no cffi", "cryptography", "import cryptography.x509", ["uv pip uninstall cffi"], fails=True),
    broken(
        conda("h5py", "h5py", "import h5py"),
        "older HDF5",
        "micromamba install -yp ./env -c conda-forge --no-deps hdf5=1.12",
    ),
]

CASES = [*GPU_PACKAGES, *FILES, *ORDERS, *IMAGES, *POPULAR]
