"""Builds the extension module `saxpy._gpu` with nvcc, for Python's stable ABI."""

import subprocess
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithNvcc(build_ext):
    def build_extension(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        command = ["nvcc", "-shared", "-Xcompiler=-fPIC", f"-I{sysconfig.get_path('include')}", *extension.sources]
        command += ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
        subprocess.run([*command, "--cudart=shared", "-lcuda", "-o", output], check=True)


setup(
    packages=["saxpy"],
    package_dir={"": "src"},
    ext_modules=[Extension("saxpy._gpu", ["src/gpu.cu"], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithNvcc},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
