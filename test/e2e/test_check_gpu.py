"""The rules of `check` for GPU libraries: driver, companion, cuda-version, gpu-arch and licence."""

from pathlib import Path

import pytest
from gate import fails, findings, holding, needing, passes, plain, tagged, warns
from kit import EXT, GIVES_G, USES_G, lib, rpath, runpath, sh
from needs import needs
from stock import GIVES_H

BUILTINS = "libnvrtc-builtins.so.12.1"


@pytest.mark.parametrize("name", ["libcuda.so.1", "libcuda-0123abcd.so.1", "libnvidia-ml.so.1", "libze_loader.so.1"])
def test_driver_must_not_be_inside(name):
    assert f"--remove-file demo/{name}" in fails("driver", holding(name))


def test_driver_outside_need_not_exist():
    passes(needing("libcuda.so.1", symbol="cuInit"))


def test_driver_finds_a_stub_by_its_directory_or_its_text():
    wheel = plain({"demo/stubs/libcurand.so": lib("libcurand.so", GIVES_G)})
    assert fails("driver", wheel).files == ["demo/stubs/libcurand.so"]
    stub = lib("libcurand.so.10", 'const char* text = "You are running with the stub version of curand";')
    assert fails("driver", plain({"demo/libcurand.so.10": stub})).files == ["demo/libcurand.so.10"]
    passes(holding("libcurand.so.10"))


def with_nvrtc(builtins_directory):
    nvrtc = lib("host/libnvrtc.so.12", GIVES_G, runpath("$ORIGIN"))
    files = {EXT: lib("ext.so", USES_G, nvrtc, rpath("$ORIGIN/lib")), "demo/lib/libnvrtc.so.12": nvrtc}
    return tagged(files | {f"{it}/{BUILTINS}": lib(BUILTINS, GIVES_H) for it in builtins_directory})


def test_companion_must_be_in_the_wheel_and_on_the_search_path():
    text = fails("companion", with_nvrtc([]))
    assert text.subjects == ["libnvrtc-builtins.so.12.*"] and "--from" in text and EXT in text
    text = fails("companion", with_nvrtc(["demo/elsewhere"]))
    assert text.subjects == [BUILTINS] and "--from" not in text
    passes(with_nvrtc(["demo/lib"]))


def test_companion_of_another_product_is_optional():
    passes(holding("libcufft.so.11"))


def using(*names):
    libraries = {f"demo/{name}": lib(f"host/{name}", f"int g{i};") for i, name in enumerate(names)}
    return tagged(
        libraries
        | {
            EXT: lib(
                "ext.so", "extern int g0, g1; int f(void) { return g0 + g1; }", *libraries.values(), rpath("$ORIGIN")
            )
        }
    )


def test_cuda_version_must_be_the_same_throughout_a_module():
    text = fails("cuda-version", using("libcudart.so.12", "libcublas.so.13"))
    assert text.startswith(EXT) and "libcudart.so.12" in text and "libcublas.so.13" in text
    passes(using("libcudart.so.13", "libcublas.so.13"))


def test_cuda_version_is_not_the_sonames_number():
    passes(using("libcudart.so.13", "libcurand.so.10"))


def test_cuda_version_may_differ_between_modules():
    files = {}
    for major in (12, 13):
        runtime = files[f"demo/libcudart.so.{major}"] = lib(f"libcudart.so.{major}", GIVES_G)
        files[f"demo/cuda{major}.so"] = lib(f"cuda{major}.so", USES_G, runtime, rpath("$ORIGIN"))
    passes(tagged(files))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """A library with a cubin for sm_80, and one with a cubin and PTX for sm_90."""
    needs("nvcc")
    directory = tmp_path_factory.mktemp("kernels")
    (directory / "k.cu").write_text("__global__ void k(float* x) { *x = 1; }")
    for number, code in ((80, "sm_80"), (90, "[sm_90,compute_90]")):
        flags = ["-shared", "-Xcompiler=-fPIC", "--no-device-link", f"-gencode=arch=compute_{number},code={code}"]
        sh("nvcc", *flags, "k.cu", "-o", f"{number}.so", cwd=directory)
    return directory / "80.so", directory / "90.so"


@pytest.mark.parametrize("gpus", ["sm_80", "sm_80,sm_86", "8.0;8.6", "8.0 8.9", "80-real;86-real"])
def test_gpu_arch_accepts_each_spelling(kernels, gpus):
    passes("--gpu-arch", gpus, tagged({EXT: kernels[0]}))


@pytest.mark.parametrize(("gpus", "missing"), [("7.5;8.0", "sm_75"), ("sm_90", "sm_90"), ("gfx942", "gfx942")])
def test_gpu_arch_names_the_unsupported_gpu(kernels, gpus, missing):
    text = fails("gpu-arch", "--gpu-arch", gpus, tagged({EXT: kernels[0]}))
    assert text.subjects == [missing] and "sm_80" in text


def test_gpu_arch_counts_ptx_for_later_gpus(kernels):
    passes("--gpu-arch", "9.0+PTX", tagged({EXT: kernels[1]}))
    (note,) = findings("--strict", "--gpu-arch", "9.0+PTX;12.0", tagged({EXT: kernels[1]}), status=0)
    assert (note["rule"], note["severity"], note["subjects"]) == ("gpu-arch", "note", ["sm_120"])


@pytest.mark.parametrize("compress", [[], ["-Xfatbin=-compress-all"]])
def test_gpu_arch_ignores_the_blank_fatbin_of_a_device_link_but_not_a_small_kernel(kernels, compress):
    source = kernels[0].parent / "k.cu"
    build = ["nvcc", "-shared", "-Xcompiler=-fPIC", *compress, "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
    sh(*build, source, "-o", "linked.so")
    passes("--strict", "--gpu-arch", "9.0+PTX", tagged({EXT: Path("linked.so")}))
    Path("small.cu").write_text("__global__ void small() {}")
    sh("nvcc", "-c", "-Xcompiler=-fPIC", *compress, "-gencode=arch=compute_90,code=sm_90", "small.cu")
    sh(*build, source, "small.o", "-o", "partial.so")
    assert " 1 of 3 " in warns("gpu-arch", "--gpu-arch", "9.0+PTX", tagged({EXT: Path("partial.so")}))


def test_gpu_arch_warns_of_one_file_without_code_for_the_gpu(kernels):
    wheel = tagged({EXT: kernels[0], "demo/hopper.so": kernels[1]})
    assert warns("gpu-arch", "--gpu-arch", "sm_80", wheel).startswith("demo/hopper.so")


def test_gpu_arch_fails_a_cpu_build_whatever_its_vendor_files_hold(kernels):
    wheel = plain({"demo/libcurand.so.10": kernels[0]})
    assert fails("gpu-arch", "--gpu-arch", "sm_80", wheel).subjects == ["sm_80"]


def test_licence_follows_the_catalogue():
    wheel = holding("libacme.so.1")
    entry = 'version = 1\n[[library]]\nnames = ["libacme.so*"]\nproduct = "Acme"\n'
    Path("acme.toml").write_text(entry)
    assert "Acme" in warns("licence", "--catalogue", "acme.toml", wheel)
    Path("acme.toml").write_text(entry + "redistributable = true\n")
    passes("--catalogue", "acme.toml", wheel)
