"""A large library on this system is compressed the fast way, hashed in advance, and recognised by its fingerprint."""

import hashlib
import os
import random
import zlib
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, USES_G, bundle, call, install, lib, pack, raw_members, sh, sound
from stock import holding, text

pytestmark = pytest.mark.pipeline
MIB = 1 << 20
VENDOR = "libcudart.so.12"
MEMBER = f"demo.libs/{VENDOR}"
CACHED = ("--cache", "cache")


def large():
    """A wheel that needs a library of random bytes and text, in alternating runs that end anywhere in a chunk."""
    chance, words = random.Random(1), text(MIB)
    data = b""
    while len(data) < 33 * MIB:
        data += chance.randbytes(chance.randrange(3 * MIB)) + words[: chance.randrange(MIB)]
    return pack({EXT: lib("ext.so", USES_G, lib(f"host/{VENDOR}", GIVES_G + holding(data[: 33 * MIB])))})


def test_the_bytes_depend_on_neither_the_cores_nor_the_cache():
    wheel = large()
    result = bundle(wheel, "-j1")
    for number, flags in enumerate([["-j8"], ["-j2", *CACHED], ["-j2", *CACHED], ["-j8", *CACHED]]):
        assert bundle(wheel, *flags, out=f"out{number}").read_bytes() == result.read_bytes()
    library = Path("host", VENDOR).read_bytes()
    assert sound(result)[MEMBER] == library and call(install(result) / EXT) == 42
    assert len(raw_members(result)[MEMBER]) < len(zlib.compress(library)) * 1.02


@pytest.mark.parametrize("name", [VENDOR, "libdep.so.1"], ids=["as it is", "renamed"])
@pytest.mark.parametrize("kind", [text, random.Random(2).randbytes], ids=["text", "noise"])
def test_a_library_may_end_in_either_kind_of_run(kind, name):
    library = lib(f"host/{name}", GIVES_G)
    wheel = pack({EXT: lib("ext.so", USES_G, library)})
    tail = random.Random(3).randbytes(32 * MIB) + kind(MIB)
    library.write_bytes(library.read_bytes().ljust(MIB, b"\0") + tail)
    result = bundle(wheel)
    (bundled,) = [data for member, data in sound(result).items() if member.startswith("demo.libs/")]
    assert tail in bundled and call(install(result) / EXT) == 42


def in_cache(pattern):
    (path,) = Path("cache/v1").glob(pattern)
    return path


def test_a_library_that_differs_in_one_bit_is_not_read_from_the_cache():
    wheel, library = large(), Path("host", VENDOR)
    bundle(wheel, *CACHED, out="first")
    data, status = bytearray(library.read_bytes()), library.stat()
    data[20 * MIB] ^= 1
    library.write_bytes(data)
    os.utime(library, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sound(bundle(wheel, *CACHED))[MEMBER] == data


def test_a_fingerprint_of_the_stored_format_counts_together_with_its_entry():
    wheel = large()
    expected = bundle(wheel, *CACHED, out="first").read_bytes()
    data = Path("host", VENDOR).read_bytes()
    sha256, seed = hashlib.sha256(data).digest(), bytes(range(32))
    Path("message").write_bytes(data + sha256)
    tag = sh("openssl", "mac", "-macopt", f"hexkey:{hashlib.sha256(seed).hexdigest()}", "-in", "message", "POLY1305")
    path, stored = Path(f"cache/v1/{sha256.hex()}-{len(data)}.fingerprint"), sha256 + seed + bytes.fromhex(tag)
    path.write_bytes(stored)
    # A new fingerprint has another seed.
    assert bundle(wheel, *CACHED, out="warm").read_bytes() == expected and path.read_bytes() == stored
    in_cache("*.deflate").unlink()
    assert bundle(wheel, *CACHED, out="cold").read_bytes() == expected and path.read_bytes() != stored


@pytest.mark.parametrize("damage", ["hash", "seed", "tag", "cut", "zeros"])
def test_a_corrupt_fingerprint_is_replaced(damage):
    wheel = large()
    expected = bundle(wheel, *CACHED, out="first").read_bytes()
    path = in_cache("*.fingerprint")
    bad = bytearray(path.read_bytes())
    if damage == "cut":
        del bad[70:]
    elif damage == "zeros":
        bad[32:] = bytes(48)
    else:
        bad[{"hash": 0, "seed": 32, "tag": 64}[damage]] ^= 1
    path.write_bytes(bad)
    assert bundle(wheel, *CACHED).read_bytes() == expected and path.read_bytes() != bad


def test_an_entry_of_another_recipe_changes_no_output_and_is_evicted_first():
    wheel = large()
    expected = bundle(wheel, *CACHED, out="first")
    entry = in_cache("*-r2-*.deflate")
    entry.rename(entry.with_name(entry.name.replace("-r2-", "-r1-")))
    result = bundle(wheel, *CACHED, "--cache-size", "40MiB")
    assert result.read_bytes() == expected.read_bytes() and in_cache("*.deflate") == entry
    bundle(wheel, *CACHED, "--cache-size", "1")
    assert not any(Path("cache/v1").iterdir())
