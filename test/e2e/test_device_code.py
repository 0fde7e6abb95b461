"""`--keep-arch` on nvcc's fat binaries, HIP's offload bundles and ROCm's data files."""

import functools
import hashlib
import random
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from fatbins import registered
from kit import (
    EXT,
    GIVES_G,
    PLAIN,
    TESTDATA,
    USES_G,
    bundle,
    call,
    changes_nothing,
    edited,
    install,
    lib,
    outcome,
    pack,
    refusal,
    scratch,
    sh,
    sound,
    tool,
)
from needs import needs
from stock import bundled, holding, needing

FATBIN_MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
HIP = "hipv4-amdgcn-amd-amdhsa--"
TARGETS = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx1100"]


@functools.cache
def cuda_library():
    """Code for sm_80, sm_90, sm_90a and sm_100f, and PTX for 80."""
    needs("nvcc")
    codes = ["compute_80,code=[sm_80,compute_80]", *(f"compute_{n},code=sm_{n}" for n in ("90", "90a", "100f"))]
    out = scratch() / "cuda/libkernel.so"
    out.parent.mkdir()
    options = ("-shared", "-Xcompiler=-fPIC", *(f"-gencode=arch={code}" for code in codes))
    sh("nvcc", *options, TESTDATA / "gpu/kernel.cu", "-o", out)
    return out


def images(path):
    """The payloads of each fat binary, by name."""
    sh("objcopy", "-O", "binary", "--only-section=.nv_fatbin", path, "fatbin")
    data, containers = Path("fatbin").read_bytes(), []
    for match in re.finditer(re.escape(FATBIN_MAGIC), data):
        at, found = match.start() + 16, {}
        end = at + struct.unpack_from("<Q", data, at - 8)[0]
        while at < end:
            kind, header, size, number, flags = struct.unpack_from("<H2xIQ12xI8xQ", data, at)
            suffix = {0: "", 1: "a", 2: "f"}[flags >> 20 & 3]
            found[f"{'ptx' if kind == 1 else 'sm'}_{number}{suffix}"] = data[at + header : at + header + size]
            at += header + size
        containers.append(found)
    return containers


@pytest.mark.parametrize(
    ("gpus", "kept"),
    [
        ("sm_86", {"sm_80"}),
        ("9.0", {"sm_90", "sm_90a"}),
        ("sm_103", {"sm_100f"}),
        ("120-real", {"ptx_80"}),
        ("8.0;9.0", {"sm_80", "sm_90", "sm_90a"}),
        ("8.0+PTX", {"sm_80", "ptx_80"}),
    ],
)
def test_code_for_the_named_gpus_stays_intact(gpus, kept):
    before = max(images(cuda_library()), key=len)
    ext = edited(cuda_library(), "--keep-arch", gpus)
    assert {name: before[name] for name in kept} in images(ext) and len(before) == 5
    assert all(set(it) <= kept for it in images(ext) if "ptx_80" in it or "ptx_80" not in kept)
    assert ext.stat().st_size <= cuda_library().stat().st_size and call(ext) == 42


def test_a_cubin_runs_on_the_gpus_that_nvlink_accepts_it_for():
    needs("nvcc", "nvlink")
    gpus = sh("nvcc", "--list-gpu-code").split()
    codes = gpus + [it + suffix for it in gpus for suffix in "af" if int(it[3:]) >= {"a": 90, "f": 100}[suffix]]
    Path("k.cu").write_text("__global__ void k(float* x) { *x = 1; }")
    for code in codes:
        sh("nvcc", "-cubin", "-rdc=true", f"-arch={code}", "k.cu", "-o", "k.cubin")
        sh("fatbinary", "--create=k.fatbin", f"--image3=kind=elf,sm={code[3:]},file=k.cubin")
        ext = lib("ext.so", PLAIN + holding(Path("k.fatbin").read_bytes(), ".nv_fatbin"))
        for gpu in gpus:
            # A GPU runs the code for its own `a` and `f` targets too.
            targets = [it for it in codes if it.rstrip("af") == gpu]
            runs = (
                subprocess.run(["nvlink", f"-arch={it}", "k.cubin", "-o", "linked"], capture_output=True)
                for it in targets
            )
            tool("--dry-run", "--keep-arch", gpu, ext, status=0 if any(it.returncode == 0 for it in runs) else 1)


def built_for(*targets):
    needs("nvcc")
    gencode = [f"-gencode=arch=compute_{it.split('_')[1]},code={it}" for it in targets]
    sh("nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=none", *gencode, TESTDATA / "gpu/kernel.cu", "-o", "built.so")
    return Path("built.so")


@pytest.mark.parametrize(
    ("built", "gpus", "kept"),
    [
        ("sm_80 sm_86 sm_87 sm_90", "sm_89", {"sm_86"}),
        ("sm_80 compute_80 sm_90a compute_90a", "9.0+PTX", {"sm_90a", "ptx_80"}),
        ("sm_75 sm_80 sm_90 compute_90", "80-real;90", {"sm_80", "sm_90", "ptx_90"}),
    ],
)
def test_pruning_keeps_what_the_gpus_can_run(built, gpus, kept):
    assert set(max(images(edited(built_for(*built.split()), "--keep-arch", gpus)), key=len)) == kept


def test_ptx_that_is_asked_for_and_cannot_be_kept_is_a_refusal():
    assert "compute_90" in refusal("--keep-arch", "9.0+PTX", built_for("sm_90", "sm_120", "compute_120"))


def test_the_wheel_shrinks_and_a_repeat_changes_nothing():
    # Each cubin holds a table that does not compress, and is longer than deflate's window, so that the saving
    # is much larger than any effect that moving bytes has on compression.
    needs("nvcc")
    table = random.Random(0).randbytes(40_000)
    Path("table.cu").write_text(f"__device__ unsigned char table[] = {{{', '.join(map(str, table))}}};")
    codes = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in (80, 90, 100)]
    sh("nvcc", "-shared", "-Xcompiler=-fPIC", *codes, "table.cu", "-o", "table.so")
    wheel = pack({EXT: Path("table.so")})
    tool("edit", "-z", "6", wheel)
    size = wheel.stat().st_size
    tool("--keep-arch", "sm_80", "-z", "6", wheel)
    assert wheel.stat().st_size < size - 1.5 * len(table)
    assert changes_nothing("--keep-arch", "sm_80", wheel)


def test_a_gpu_that_has_no_code():
    wheel = pack({EXT: cuda_library()})
    assert "sm_75" in refusal("--keep-arch", "sm_75", wheel)
    assert "gfx942" in refusal("--keep-arch", "gfx942", wheel)
    assert "hopper" in refusal("--keep-arch", "hopper!", wheel, status=2)
    assert re.search(r"warning\[unmatched\].*sm_75", tool("--keep-arch", "sm_75,sm_80", wheel).stderr)


def test_pruning_stripping_and_bundling_in_one_pass():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G), "-L", cuda_library().parent, "-lkernel")})
    site = install(bundle(wheel, "--from", cuda_library().parent, "--keep-arch", "sm_80", "--strip"))
    (pruned,) = site.glob("demo.libs/libkernel-*")
    assert {name for it in images(pruned) for name in it} == {"sm_80"} and call(site / EXT) == call(pruned) == 42


def test_a_vendor_file_is_pruned_only_on_request():
    wheel = pack({EXT: cuda_library(), "demo/libcublas.so.13": cuda_library()})
    tool("--keep-arch", "sm_80", wheel)
    assert sound(wheel)["demo/libcublas.so.13"] == cuda_library().read_bytes() != sound(wheel)[EXT]
    tool("--keep-arch", "sm_80", "--modify-vendor", wheel)
    assert sound(wheel)["demo/libcublas.so.13"] == sound(wheel)[EXT]


def test_a_layout_that_is_not_recognised_is_left_alone():
    odd = lib("odd.so", PLAIN + holding(FATBIN_MAGIC + random.Random(1).randbytes(999), ".nv_fatbin"))
    wheel = pack({EXT: cuda_library(), "demo/odd.so": odd})
    assert "demo/odd.so" in tool("--keep-arch", "sm_80", wheel).stderr
    assert sound(wheel)["demo/odd.so"] == odd.read_bytes()


def code_for(target):
    return random.Random(target).randbytes(5000)


def offload_bundle(*flags):
    needs("clang-offload-bundler", "llvm-objcopy")
    for target in TARGETS:
        Path(target).write_bytes(code_for(target))
    targets = ",".join(["host-x86_64-unknown-linux-gnu", *(HIP + it for it in TARGETS)])
    inputs = [f"--input={it}" for it in ["/dev/null", *TARGETS]]
    sh(
        "clang-offload-bundler",
        "--type=o",
        "--bundle-align=4096",
        f"--targets={targets}",
        *inputs,
        "--output=b",
        *flags,
    )
    return Path("b").read_bytes()


@pytest.mark.parametrize(("gpus", "kept"), [("gfx90a", TARGETS[:2]), ("gfx942,gfx1100", TARGETS[2:])])
def test_hip_bundles(gpus, kept):
    one = offload_bundle()
    stride = len(one) + -len(one) % 4096
    ext = edited(lib("ext.so", PLAIN + holding(one.ljust(stride, b"\0") + one, ".hip_fatbin")), "--keep-arch", gpus)
    sh("objcopy", "-O", "binary", "--only-section=.hip_fatbin", ext, "section")
    for at in (0, stride):
        Path("pruned").write_bytes(Path("section").read_bytes()[at : at + len(one)])
        bundler = ("clang-offload-bundler", "--type=o", "--input=pruned")
        assert set(re.findall(r"gfx\S+", sh(*bundler, "--list"))) == set(kept)
        sh(*bundler, "--unbundle", f"--targets={HIP}{kept[-1]}", "--output=code")
        assert Path("code").read_bytes() == code_for(kept[-1])
    assert [it for it in TARGETS if code_for(it) in ext.read_bytes()] == kept and call(ext) == 42


def packed_with_zlib(plain, version):
    stream, digest = zlib.compress(plain), hashlib.md5(plain).digest()[:8]
    sizes = struct.pack("<I", len(plain)) if version == 1 else struct.pack("<II", 24 + len(stream), len(plain))
    return b"CCOB" + struct.pack("<HH", version, 0) + sizes + digest + stream


@pytest.mark.parametrize("form", ["zstd 2", "zstd 3", "zlib 1", "zlib 2"])
def test_compressed_hip_bundles(form, monkeypatch):
    method, version = form.split()
    if method == "zstd":
        monkeypatch.setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", version)
    one = offload_bundle("--compress") if method == "zstd" else packed_with_zlib(offload_bundle(), int(version))
    stride = len(one) + -len(one) % 4096
    library = lib("ext.so", PLAIN + holding(one.ljust(stride, b"\0") + one, ".hip_fatbin"))
    assert "gfx1030" in refusal("--keep-arch", "gfx1030", library)
    ext = edited(library, "--keep-arch", "gfx942")
    sh("objcopy", "-O", "binary", "--only-section=.hip_fatbin", ext, "section")
    for at in (0, stride):
        pruned = Path("section").read_bytes()[at : at + len(one)]
        total = len(pruned) if version == "1" else struct.unpack_from("<I", pruned, 8)[0]
        Path("pruned").write_bytes(pruned[:total])
        assert pruned[:8] == one[:8] and len(pruned.rstrip(b"\0")) < len(one) / 3
        bundler = ("clang-offload-bundler", "--type=o", "--input=pruned")
        assert re.findall(r"gfx\S+", sh(*bundler, "--list")) == ["gfx942"]
        unbundle = [*bundler, "--unbundle", f"--targets={HIP}gfx942", "--output=code", "--verbose"]
        assert "Hashes match: Yes" in subprocess.run(unbundle, text=True, capture_output=True).stderr
        assert Path("code").read_bytes() == code_for("gfx942")
    assert call(ext) == 42


KERNELS = ["Kernels.so-000-gfx90a-xnack+.hsaco", "Kernels_gfx942.hsaco", "Lazy_gfx1100.dat", "TensileManifest.txt"]


def rocblas():
    wheel = needing("librocblas.so.4")
    Path("host/rocblas/library").mkdir(parents=True)
    for name in KERNELS:
        Path("host/rocblas/library", name).write_text(name)
    return wheel


def test_rocblas_is_bundled_with_its_kernels_for_the_chosen_targets():
    assert bundled(bundle(rocblas(), "--keep-arch", "gfx942"), "demo.libs/rocblas/library/") == KERNELS[1::2]


def test_an_edit_filters_the_kernels_that_a_wheel_holds():
    wheel = bundle(rocblas())
    assert bundled(wheel, "demo.libs/rocblas/library/") == KERNELS
    assert "gfx908" in refusal("--keep-arch", "gfx908", wheel)
    tool("--keep-arch", "gfx90a", wheel)
    assert bundled(wheel, "demo.libs/rocblas/library/") == KERNELS[::3]


def test_missing_data_is_a_warning():
    warnings = outcome("bundle", "--from", "host", needing("librocblas.so.4"))["warnings"]
    (missing,) = [finding for finding in warnings if finding["rule"] == "companion"]
    assert missing["severity"] == "warning" and "`rocblas`" in missing["message"]


@pytest.mark.parametrize(("gpu", "linked", "relocatable"), [("sm_90", 90, (2, 90)), ("sm_120", None, (1, 80))])
def test_relocatable_ptx_stays_only_for_a_gpu_that_needs_it(gpu, linked, relocatable):
    needs("nvcc")
    targets = ["-gencode=arch=compute_80,code=[sm_80,compute_80]", "-gencode=arch=compute_90,code=sm_90"]
    sh("nvcc", "-shared", "-Xcompiler=-fPIC", "-rdc=true", *targets, TESTDATA / "gpu/kernel.cu", "-o", "rdc.so")
    tool("--keep-arch", gpu, "rdc.so")
    containers = [[image[:2] for image in it] for it in registered("rdc.so")]
    assert [relocatable] in containers and all(len(it) == 1 for it in containers) and call("rdc.so") == 42
    assert not linked or {it[0] for it in containers} == {(2, linked)}
