"""DRIVER NAME...: has ONNX Runtime load its CUDA provider, then opens each NAME where that provider would find it.

Without a GPU the provider stops before it opens them itself. Prints the provider that ran the model.
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy
import onnxruntime
from onnxruntime.datasets import get_example

RTLD_DI_SERINFO, RTLD_DI_SERINFOSIZE = 4, 5


class Directory(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("flags", ctypes.c_uint))


class SearchInfo(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("count", ctypes.c_uint), ("directories", Directory * 4096))


def search_path(library: ctypes.CDLL) -> list[Path]:
    """The directories that the loader tries for a dlopen by this library, in its own words."""
    info = SearchInfo()
    for request in (RTLD_DI_SERINFOSIZE, RTLD_DI_SERINFO):
        assert ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(library._handle), request, ctypes.byref(info)) == 0
    return [Path(os.fsdecode(directory.name)) for directory in info.directories[: info.count]]


driver, *names = sys.argv[1:]
ctypes.CDLL(driver)
session = onnxruntime.InferenceSession(get_example("sigmoid.onnx"), providers=["CUDAExecutionProvider"])
assert (session.run(None, {"x": numpy.zeros((3, 4, 5), numpy.float32)})[0] == 0.5).all()

path = Path(onnxruntime.__file__).with_name("capi") / "libonnxruntime_providers_cuda.so"
provider = ctypes.CDLL(str(path), os.RTLD_NOLOAD)
for name in names:
    ctypes.CDLL(str(next(directory / name for directory in search_path(provider) if (directory / name).exists())))
print(session.get_providers()[0])
