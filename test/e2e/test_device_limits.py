"""Device code that would unpack to far more than its stored size is rejected before it is unpacked."""

import re
import struct
import zlib

import pytest
from fatbins import LZ4, MAGIC, ZSTD, walked
from kit import EXT, MANYLINUX, PLAIN, lib, pack, refusal, tool
from stock import holding

LIMIT = re.compile(r"\b4096\b")  # unpacked bytes for each stored byte


def zstd_frame(front, zeros):
    def block(size, kind):
        return struct.pack("<I", size << 3 | kind)[:3]

    runs = (block(1 << 17, 2) + b"\0") * (zeros >> 17)
    return b"\x28\xb5\x2f\xfd\x00\x58" + block(len(front), 0) + front + runs + block(0, 1)


def bundle_of_zeros(version, method, size):
    """A compressed HIP bundle with two images of `size` zeros."""
    listing = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2)
    for i, name in enumerate([b"hipv4-amdgcn-amd-amdhsa--gfx90a", b"hipv4-amdgcn-amd-amdhsa--gfx942"]):
        listing += struct.pack("<3Q", 4096 + i * size, size, len(name)) + name
    listing = listing.ljust(4096, b"\0")
    stream = zstd_frame(listing, 2 * size) if method == "zstd" else zlib.compress(listing + bytes(2 * size))
    unpacked = 4096 + 2 * size
    sizes = struct.pack("<I", unpacked) if version == 1 else struct.pack("<QQ", 32 + len(stream), unpacked)
    return b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes + bytes(8) + stream


def wheel_with(bundles):
    return pack({EXT: lib("ext.so", PLAIN + holding(bundles, ".hip_fatbin"))}, MANYLINUX)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize(("version", "command"), [(1, ["check", "--gpu-arch"]), (3, ["--keep-arch"])])
def test_bundles_count_together(method, version, command):
    one = bundle_of_zeros(version, method, 2 << 20)
    tool(*command, "gfx942", wheel_with(one))
    assert LIMIT.search(refusal(*command, "gfx942", wheel_with(one * 40), status=3))


def test_padding_that_the_wheel_compresses_away_allows_no_more():
    wheel = wheel_with(bundle_of_zeros(1, "zstd", 1 << 30) + bytes(4 << 20))
    assert LIMIT.search(refusal("check", "--gpu-arch", "gfx942", wheel, status=3))


def test_a_bundle_that_records_its_length_is_listed_without_being_unpacked():
    tool("check", "--gpu-arch", "gfx942", wheel_with(bundle_of_zeros(3, "zstd", 1 << 30) * 20))


def test_each_listing_counts():
    wheel = wheel_with(bundle_of_zeros(3, "zstd", 1 << 17) * 5000)
    assert LIMIT.search(refusal("check", "--gpu-arch", "gfx942", wheel, status=3))


def fatbin_of(payload, flag, unpacked):
    padded = payload + bytes(-len(payload) % 8)
    image = struct.pack("<HHIQI8xI8xQ8xQ", 2, 0x101, 64, len(padded), len(payload), 90, flag | 0x11, unpacked) + padded
    return MAGIC + struct.pack("<Q", len(image)) + image


def test_cuda_images_count_before_they_are_recompressed():
    runs = 1 << 18  # one literal, a match that repeats it, and the five literals that end a block
    block = b"\x1f\0\1\0" + b"\xff" * runs + b"\0\x50" + bytes(5)
    wheel = pack({EXT: lib("ext.so", walked([fatbin_of(block, LZ4, 25 + 255 * runs)]))})
    assert LIMIT.search(refusal("--recompress", "--driver", "550", "--dry-run", wheel, status=3))


@pytest.mark.parametrize(("zeros", "known"), [(1 << 17, True), (1 << 29, False)])
def test_a_cubin_past_the_limit_is_not_unpacked_to_learn_its_toolkit(zeros, known):
    front = b"\x7fELF".ljust(20, b"\0") + struct.pack("<I", 130)
    image = fatbin_of(zstd_frame(front, zeros), ZSTD, len(front) + zeros)
    assert ("CUDA 13" in tool("show", pack({EXT: lib("ext.so", walked([image]))})).stdout) == known
