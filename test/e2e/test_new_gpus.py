"""Device code of this year's toolkits, what is newer still, and GPUs that are only partly supported."""

import struct

from fatbins import MAGIC, container, registered, walked
from gate import fails, findings, passes, tagged, warns
from kit import EXT, GIVES_G, PLAIN, USES_G, install, lib, rpath, tool
from stock import holding

PTX, CUBIN, TILE, CONCATENATED = 1, 2, 0x80, 0x100


def header(kind, arch, size, version=(0, 0), length=64):
    return struct.pack("<HHIQ8xHHI8xQ16x", kind, 0x101, length, size, version[1], version[0], arch, 0x11)


def fatbin(*entries):
    return MAGIC + struct.pack("<Q", sum(map(len, entries))) + b"".join(entries)


def entry(kind, arch, version=(0, 0), size=64):
    return header(kind, arch, size, version) + b"x" * size


def concatenated(*archs, count=None):
    listing = struct.pack("<II", count or len(archs), 8 + 64 * len(archs))
    listing += b"".join(header(CUBIN, it, 64) for it in archs)
    return header(CONCATENATED, 0, 64, length=64 + len(listing)) + listing + b"x" * 64


def bundle_for(*targets):
    ids = [f"hipv4-amdgcn-amd-amdhsa--{it}".encode() for it in targets]
    listing = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids))
    listing += b"".join(struct.pack("<QQQ", 4096 * (i + 1), 4096, len(it)) + it for i, it in enumerate(ids))
    return listing.ljust(4096, b"\0") + b"code" * 1024 * len(ids)


def with_code(data, section=".nv_fatbin", name="ext.so"):
    return lib(name, PLAIN + holding(data, section))


def test_concatenated_images_count_and_are_never_pruned():
    wheel = tagged({EXT: lib("ext.so", walked([fatbin(concatenated(80, 90))]))})
    passes("--gpu-arch", "sm_80,sm_90", wheel)
    fails("gpu-arch", "--gpu-arch", "sm_75", wheel)
    assert warns("driver-version", "--driver", "620", wheel).subjects == ["concatenated device code"]
    before = wheel.read_bytes()
    assert "warning[device-code]" in tool("--keep-arch", "sm_90", wheel).stderr and wheel.read_bytes() == before


def test_a_concatenated_entry_with_a_wrong_count_is_not_checked():
    wheel = tagged({EXT: with_code(fatbin(concatenated(90, count=1 << 30)))})
    assert "cuobjdump" in warns("gpu-arch", "--gpu-arch", "sm_90", wheel)


def test_tile_code_is_not_checked_and_does_not_hide_a_missing_gpu():
    wheel = tagged({EXT: with_code(container(90) + fatbin(entry(TILE, 100)))})
    assert "cuobjdump" in warns("gpu-arch", "--gpu-arch", "sm_90", wheel)
    fails("gpu-arch", "--gpu-arch", "sm_80", wheel)


def test_ptx_beyond_the_tables():
    wheel = tagged({EXT: with_code(fatbin(entry(PTX, 90, (9, 5))))})
    assert fails("driver-version", "--driver", "610.43.02", wheel).subjects == ["615"]
    assert "PTX 9.5" in warns("driver-version", "--driver", "700", wheel)
    passes("--driver", "615", tagged({EXT: with_code(fatbin(entry(PTX, 90, (9, 4))))}))


def test_sm_107_needs_its_driver():
    wheel = tagged({EXT: with_code(container(107))})
    fails("driver-version", "--gpu-arch", "sm_107", "--driver", "610", wheel)
    passes("--gpu-arch", "sm_107", "--driver", "615", wheel)


def test_code_for_a_gpu_beyond_the_tables_is_never_pruned():
    wheel = tagged({EXT: lib("ext.so", walked([container(80, 90, 150)]))})
    assert "warning[device-code]" in tool("--keep-arch", "sm_90", wheel).stderr
    assert [image[1] for image in registered(install(wheel) / EXT)[0]] == [90, 150]


def test_generic_targets_of_amd():
    wheel = tagged({EXT: with_code(bundle_for("gfx13-generic"), ".hip_fatbin")})
    passes("--gpu-arch", "gfx1310", wheel)
    fails("gpu-arch", "--gpu-arch", "gfx1200", wheel)
    wheel = tagged({EXT: with_code(bundle_for("gfx942", "gfx19-generic"), ".hip_fatbin")})
    assert "cuobjdump" in warns("gpu-arch", "--gpu-arch", "gfx1900", wheel)
    tool("--keep-arch", "gfx942", wheel)
    assert b"gfx19-generic" in (install(wheel) / EXT).read_bytes()


def test_rocblas_needs_kernel_files_for_each_gpu():
    rocblas = lib("librocblas.so.4", GIVES_G)
    code = holding(bundle_for("gfx900", "gfx942"), ".hip_fatbin")
    files = {EXT: lib("ext.so", USES_G + code, rocblas, rpath("$ORIGIN")), "demo/librocblas.so.4": rocblas}
    kernels = ("TensileLibrary_lazy_gfx942.dat", "TensileLibrary_fallback.dat")
    wheel = tagged(files | {f"demo/rocblas/library/{it}": b"" for it in kernels})
    passes("--gpu-arch", "gfx942", wheel)
    text = warns("gpu-arch", "--gpu-arch", "gfx900", wheel)
    assert (text.files, text.subjects) == (["demo/librocblas.so.4"], ["gfx900"])


def test_a_helpers_ptx_does_not_count_for_a_gpu_that_the_main_file_does_not_support():
    small, large = container(90, size=64), container(90)
    ptx = {size: fatbin(entry(PTX, 80, (8, 0), size)) for size in (64, 40_000)}
    wheel = tagged({EXT: with_code(large), "demo/helper.so": with_code(ptx[64], name="helper.so")})
    text = fails("gpu-arch", "--gpu-arch", "sm_80", wheel)
    assert text.subjects == ["sm_80"] and "PTX" in text
    wheel = tagged({EXT: with_code(ptx[40_000]), "demo/helper.so": with_code(small, name="helper.so")})
    assert {it["severity"] for it in findings("--gpu-arch", "sm_80", wheel, status=0)} == {"warning", "note"}
