"""Large files in a wheel are copied in blocks, on a thread of their own."""

import os
import random
import resource
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, LONG_PATH, PLAIN, USES_G, call, install, lib, pack, raw_members, refusal, sound, tool
from stock import holding

pytestmark = pytest.mark.pipeline
MIB = 1 << 20
DROP = ["--remove-needed", "libm.so.6"]


def noise(seed, size=9 * MIB):
    return random.Random(seed).randbytes(size)


def large_wheel():
    ext = lib("ext.so", PLAIN + holding(noise(0)), "-lm")
    return pack({"demo/first": noise(1), "demo/empty": b"", EXT: ext, "demo/last": noise(2)}, level=1)


@pytest.mark.parametrize("trust", [[], ["--trust-record"]], ids=["verified", "trusted"])
@pytest.mark.parametrize(
    "edit",
    [
        ["--add-requires", "numpy"],
        DROP,
        ["--set-rpath", LONG_PATH, "--only", EXT],
        ["--remove-file", "demo/first"],
    ],
    ids=lambda it: it[0],
)
def test_the_result_does_not_depend_on_threads_or_destination(edit, trust):
    wheel = large_wheel()
    before = sound(wheel)
    tool(*edit, *trust, "-w", "direct", wheel)
    Path("linked").mkdir()
    Path("linked", wheel.name).symlink_to("../elsewhere.whl")
    tool(*edit, "-j1", "-w", "linked", wheel)
    result = Path("direct", wheel.name)
    assert result.read_bytes() == Path("elsewhere.whl").read_bytes()
    assert sound(result)["demo/last"] == before["demo/last"] and call(install(result) / EXT) == 42


def test_a_refusal_leaves_no_trace():
    wheel = large_wheel()
    before = sorted(os.listdir())
    refusal("--remove-needed", "libabsent.so", "-w", "new/directory", wheel)
    assert sorted(os.listdir()) == before


def test_only_the_result_needs_space():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12 * MIB, 12 * MIB))

    wheel = large_wheel()
    tool("--remove-file", "demo/first", "--remove-file", "demo/last", wheel, preexec_fn=limit)
    assert "demo/last" not in sound(wheel) and call(install(wheel) / EXT) == 42


def test_large_libraries_from_other_wheels_are_not_compressed_again():
    vendor = lib("host/libcudart.so.13", GIVES_G + holding(noise(3)))
    source = pack({"source/lib/libcudart.so.13": vendor}, name="source", level=1)
    wheel = pack({"demo/__init__.py": b"", EXT: lib("ext.so", USES_G, vendor)})
    vendor.unlink()
    result = Path(tool("bundle", "--from", source, wheel).stdout.strip())
    assert raw_members(result)["demo.libs/libcudart.so.13"] == raw_members(source)["source/lib/libcudart.so.13"]
    assert sound(result) and call(install(result) / EXT) == 42
