"""`wheelfix record` and `slim`."""

import shutil
from pathlib import Path

from gate import plain, tagged
from kit import GIVES_G, cc, tool
from products import BLAS, FFT, large

from .inputs import SITE, gpu_library, module, noise, package, venv
from .transcript import scenario

PROFILE = ("--profile", "wheelfix-profile.json")
# Calls cuBLAS, and loads the other libraries without calling them.
APP = "int cublasCreate_v2(void); int main(int count, char** words) { return cublasCreate_v2() + count - 1; }"


def workload(version="1.0"):
    """Creates an environment with three large libraries, and ./app, which exits with its number of arguments."""
    libraries = {
        BLAS: large("libcublas.so.13", "int cublasCreate_v2(void) { return 0; }"),
        FFT: large("libcufft.so.12", "int cufftCreate(void) { return 7; }"),
    }
    codec = large("libcodec.so", GIVES_G)
    shutil.rmtree("venv", ignore_errors=True)
    site = venv(tagged(libraries, name="nvidia_math", version=version), tagged({"demo/libcodec.so": codec}))
    cc("app", APP, *libraries.values(), codec, f"-Wl,-rpath,{(site / BLAS).parent}:{site}/demo")


@scenario("record")
def record_usage(wheelfix):
    """Help"""
    wheelfix("record", "--help")


@scenario("record")
def recorded(wheelfix):
    """Record a run, and a run that fails"""
    workload()
    wheelfix("record", "--", "./app")
    wheelfix("record", "--", "./app", "--fail")


@scenario("record")
def upgraded(wheelfix):
    """A package was upgraded after the profile was created"""
    workload()
    tool("record", "--", "./app")
    workload("2.0")
    wheelfix("record", "--", "./app")


@scenario("record")
def nothing_to_record(wheelfix):
    """A static executable, and one that loads only system libraries"""
    source = 'void _start(void) { __asm__("mov $60, %eax; xor %edi, %edi; syscall"); }'
    wheelfix("record", "--", f"./{cc('static', source, '-static', '-nostdlib')}")
    wheelfix("record", "--", "/bin/true")


@scenario("record")
def record_invalid_input(wheelfix):
    """No `--`, a command that does not exist, and a file that is not a profile"""
    wheelfix("record", "python", "serve.py")
    wheelfix("record", "--", "no-such-command")
    Path("package.json").write_text('{"name": "demo"}')
    wheelfix("record", "--profile", "package.json", "--", "/bin/true")


@scenario("slim")
def slim_usage(wheelfix):
    """Help"""
    wheelfix("slim", "--help")


@scenario("slim")
def with_profile(wheelfix):
    """Stub the libraries that were never called, and then run again"""
    workload()
    tool("record", "--", "./app")
    wheelfix("slim", *PROFILE, "venv")
    wheelfix("slim", *PROFILE, "venv")


@scenario("slim")
def outdated_profile(wheelfix):
    """The profile is for another version of a package"""
    workload()
    tool("record", "--", "./app")
    workload("2.0")
    wheelfix("slim", *PROFILE, "venv")


@scenario("slim")
def drop(wheelfix):
    """Drop headers, static libraries, tests and the code for other GPUs"""
    files = {"torch/include/api.h": noise(400), "torch/lib/libapi.a": noise(200), "torch/tests/data.bin": noise(100)}
    files |= {"torch/__init__.py": b"", "torch/lib/libkernels.so": gpu_library(80, 90, flags=["-s"])}
    venv(tagged(files, name="torch"))
    wheelfix("slim", "--dry-run", "--drop", "headers,static,tests", "--keep-arch", "sm_90", "venv")


@scenario("slim")
def wheel(wheelfix):
    """Slim a wheel"""
    wheelfix("slim", "-w", "out", plain())


@scenario("slim")
def slim_invalid_input(wheelfix):
    """Part of site-packages, an ELF file, an unknown kind, a glob that matches nothing, and a missing profile"""
    venv(package(module()))
    wheelfix("slim", f"venv/{SITE}/demo")
    wheelfix("slim", "ext.so")
    wheelfix("slim", "--drop", "docs", "venv")
    wheelfix("slim", "--keep", "libabsent*", "venv")
    wheelfix("slim", *PROFILE, "venv")
