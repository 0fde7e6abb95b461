"""`wheelfix bundle`. `--ldpaths` keeps it from finding the GPU libraries of the system that runs the tests."""

from pathlib import Path

from gate import NEEDS_GLIBC_2_25, tagged
from kit import EXT, GIVES_G, USES_G, lib, pack
from stock import IDLE, chain, needing, opens

from .inputs import module
from .transcript import scenario

FROM_HOST = ("--from", "host", "--ldpaths", "")


@scenario("bundle")
def usage(wheelfix):
    """Help"""
    wheelfix("bundle", "--help")


@scenario("bundle")
def two_libraries(wheelfix):
    """Bundle a library and its dependency: a dry run, and the real one"""
    wheel = pack({EXT: chain()})
    wheelfix("bundle", "--from", "host", "--dry-run", wheel)
    wheelfix("bundle", "--from", "host", wheel)


@scenario("bundle")
def not_found(wheelfix):
    """An ordinary library and a CUDA library are not found"""
    wheelfix("bundle", needing("libdep.so.1"))
    wheelfix("bundle", "--ldpaths", "", needing("libcublas.so.12"))


@scenario("bundle")
def vendor_library(wheelfix):
    """Bundle a CUDA library for a wheel that requires torch"""
    wheelfix("bundle", *FROM_HOST, needing("libcufft.so.11", requires=["torch"]))


@scenario("bundle")
def missing_companion(wheelfix):
    """A library that NVRTC opens with dlopen is not found"""
    wheelfix("bundle", *FROM_HOST, needing("libnvrtc.so.12"))


@scenario("bundle")
def link(wheelfix):
    """Depend on NVIDIA's wheels, without and with a conflicting requirement"""
    library = lib("host/libcudart.so.12.8.90", GIVES_G, "-Dg=cudaFree", soname="libcudart.so.12")
    Path("host/libcudart.so.12").symlink_to(library.name)
    files = {"demo/__init__.py": b"", EXT: module(USES_G, "-Dg=cudaFree", library)}
    wheelfix("bundle", *FROM_HOST, "--link", "nvidia", pack(files))
    wheelfix("bundle", *FROM_HOST, "--link", "nvidia", pack(files, requires=["nvidia-cuda-runtime-cu12<12"]))


@scenario("bundle")
def link_top_level_module(wheelfix):
    """Depend on another wheel from a module that is not in a package"""
    library = lib("host/libcore.so.1", GIVES_G)
    core = tagged({"core/libcore.so.1": library}, name="core")
    wheelfix("bundle", "--link", core, pack({"ext.so": module(USES_G, library)}))


@scenario("bundle")
def left_outside(wheelfix):
    """The driver, MPI and libpython are not bundled"""
    wheelfix("bundle", *FROM_HOST, needing("libdep.so.1", "libcuda.so.1", "libmpi.so.40", "libpython3.12.so.1.0"))


@scenario("bundle")
def known_issue(wheelfix):
    """A library with a known issue"""
    curl = lib("host/libcurl.so.4", GIVES_G + 'const char* path = "/etc/pki/tls/certs/ca-bundle.crt";')
    wheelfix("bundle", *FROM_HOST, pack({EXT: lib("ext.so", USES_G, curl)}))


@scenario("bundle")
def sanitizer(wheelfix):
    """A sanitizer's runtime"""
    wheelfix("bundle", *FROM_HOST, needing("libasan.so.8"))


@scenario("bundle")
def link_time_stub(wheelfix):
    """Only a link-time stub is available"""
    stub = lib("host/stubs/libcublas.so.13", GIVES_G)
    wheelfix("bundle", "--from", "host/stubs", "--ldpaths", "", pack({EXT: lib("ext.so", USES_G, stub)}))


@scenario("bundle")
def too_new(wheelfix):
    """The wheel does not comply with --plat, or with the tag that it has"""
    files = {EXT: lib("ext.so", NEEDS_GLIBC_2_25, "-U_FORTIFY_SOURCE")}
    wheelfix("bundle", "--plat", "manylinux_2_17_x86_64", pack(files))
    wheelfix("bundle", "--plat", "manylinux_2_28_aarch64", pack(files))
    wheelfix("bundle", pack(files, "manylinux_2_17_x86_64"))


@scenario("bundle")
def undefined_symbol(wheelfix):
    """The result would not load"""
    wheelfix("bundle", *FROM_HOST, pack({EXT: module(USES_G, lib("host/libdep.so.1", IDLE))}))


@scenario("bundle")
def unmatched(wheelfix):
    """Options that name a library that does not exist"""
    wheelfix("bundle", *FROM_HOST, "--include", "libplugin.so", needing("libdep.so.1"))
    wheelfix("bundle", *FROM_HOST, "--keep-name", "libother*", needing("libdep.so.1"))


@scenario("bundle")
def unusable_cache(wheelfix):
    """The cache directory cannot be used"""
    Path("cache").touch()
    wheelfix("bundle", *FROM_HOST, "--cache", "cache", needing("libdep.so.1"))


@scenario("bundle")
def invalid_input(wheelfix):
    """No wheel, a pure Python wheel, and a missing --from directory"""
    wheelfix("bundle")
    wheelfix("bundle", pack({"demo/__init__.py": b""}, "any"))
    wheelfix("bundle", "--from", "absent", needing("libdep.so.1"))


@scenario("bundle")
def plugin_directory(wheelfix):
    """A library loads plugins from a directory that is compiled into it"""
    library = lib("host/libasound.so.2", opens("g", "/usr/lib64/alsa-lib/%s", "h"))
    wheelfix("bundle", *FROM_HOST, pack({EXT: lib("ext.so", USES_G, library)}))


@scenario("bundle")
def link_versions(wheelfix):
    """Depend on ROCm 10, and on a TensorRT that is not the latest"""
    wheelfix("bundle", "--ldpaths", "", "--link", "rocm", needing("librocblas.so.5", requires=["rocm==10.0.0"]))
    wheelfix(
        "bundle", "--ldpaths", "", "--link", "tensorrt", needing("libnvinfer.so.10", requires=["tensorrt-cu13-libs"])
    )
