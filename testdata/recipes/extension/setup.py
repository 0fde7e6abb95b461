from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="squares",
    version="1.0",
    install_requires=["torch"],
    ext_modules=[CUDAExtension("squares", ["squares.cpp", "kernel.cu"], libraries=["cublas"])],
    cmdclass={"build_ext": BuildExtension},
)
