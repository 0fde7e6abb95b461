from pathlib import Path

from setuptools import Extension, setup

LIBRARIES = [str(Path(__file__).resolve().parent.parent / "lib")]
MODULE = Extension(
    "greeter", ["greeter.c"], libraries=["greeting"], library_dirs=LIBRARIES, runtime_library_dirs=LIBRARIES
)

setup(name="greeter", version="1.0", ext_modules=[MODULE])
