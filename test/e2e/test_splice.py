"""A patched file keeps most of its compressed bytes, and zlib inflates it to the same result as a plain edit."""

import functools
import random
import shutil
import zipfile
import zlib
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    LONG_PATH,
    PLAIN,
    USES_G,
    bundle,
    call,
    install,
    lib,
    pack,
    raw_members,
    scratch,
    sh,
    sound,
    tool,
)
from needs import needs
from stock import IDLE, holding, text

EDITS = {
    "in place": ("--force", "--remove-needed", "libidle.so"),
    "grows": ("--set-rpath", LONG_PATH, "--replace-needed", "libidle.so", "libm.so.6"),
    "shrinks": ("--force", "--remove-needed", "libidle.so", "--strip"),
}


@functools.cache
def large():
    """Long enough for several checkpoints, with ranges that compress not at all, moderately and almost entirely."""
    data = text(3 << 20) + random.Random(1).randbytes(300_000) + bytes(1 << 20) + text(1 << 20, 2)
    return lib(scratch() / "large.so", PLAIN + GIVES_G + holding(data), "-g", lib("libidle.so", IDLE))


class Compressor:
    """Stands in for zipfile's, to write other kinds of block."""

    def __init__(self, strategy, flush):
        self.inner, self.mode = REAL(1, zlib.DEFLATED, -15, 8, strategy), flush
        self.flush = self.inner.flush

    def compress(self, data):
        pieces = (data[at : at + 70_001] for at in range(0, len(data), 70_001))
        return b"".join(self.inner.compress(piece) + self.inner.flush(self.mode) for piece in pieces)


REAL = zlib.compressobj


def require_spliced(wheel, *edits):
    expected = Path(shutil.copy(install(wheel, site="before") / EXT, "expected.so"))
    before = zipfile.ZipFile(wheel).getinfo(EXT).compress_size, wheel.read_bytes()
    tool(*edits, expected)
    tool("-j", "4", *edits, wheel)
    assert sound(wheel)[EXT] == expected.read_bytes() and call(install(wheel) / EXT) == 42
    after = raw_members(wheel)[EXT]
    assert after[len(after) // 4 : len(after) * 3 // 4] in before[1] and len(after) < before[0] * 1.02


@pytest.mark.pipeline
@pytest.mark.parametrize("edit", EDITS)
def test_each_kind_of_edit(edit):
    require_spliced(pack({EXT: large()}), *EDITS[edit])


@pytest.mark.parametrize(
    ("strategy", "flush"),
    [
        (zlib.Z_FIXED, zlib.Z_NO_FLUSH),
        (zlib.Z_DEFAULT_STRATEGY, zlib.Z_SYNC_FLUSH),
        (zlib.Z_FILTERED, zlib.Z_PARTIAL_FLUSH),
    ],
    ids=["fixed", "sync-flush", "partial-flush"],
)
def test_each_kind_of_block(strategy, flush, monkeypatch):
    monkeypatch.setattr(zlib, "compressobj", lambda *_: Compressor(strategy, flush))
    require_spliced(pack({EXT: large()}), *EDITS["grows"])


def test_stored_blocks():
    require_spliced(pack({EXT: large()}, level=0), *EDITS["grows"])


@pytest.mark.parametrize("command", [("zip", "-r"), ("7z", "a", "-tzip", "-mx=1")], ids=["zip", "7z"])
def test_other_compressors(command):
    needs(command[0])
    wheel = pack({EXT: large()}, level=0)
    site = install(wheel, site="unpacked")
    wheel.unlink()
    sh(*command, wheel.resolve(), *sorted(it.name for it in site.iterdir()), cwd=site)
    require_spliced(wheel, *EDITS["grows"])


def test_our_own_output_again_and_again():
    wheel = pack({EXT: large()}, level=0)
    tool("edit", "-z", "6", wheel)
    require_spliced(wheel, *EDITS["in place"])
    for i in range(3):
        require_spliced(wheel, "--add-rpath", f"/round-{i}" * 30)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2], ids=["stored", "bzip2"])
def test_a_file_that_is_not_deflated_is_edited_too(method):
    wheel = pack({EXT: lib("ext.so", PLAIN + holding(text(300_000)))})
    files = sound(wheel)
    with zipfile.ZipFile(wheel, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    tool("--set-rpath", LONG_PATH, wheel)
    assert LONG_PATH.encode() in sound(wheel)[EXT] and call(install(wheel) / EXT) == 42


@pytest.mark.pipeline
def test_several_files_at_once_whatever_the_threads():
    wheel = pack({f"demo/{i}.so": large() for i in range(3)}, level=1)
    for jobs in (1, 4):
        tool("-j", jobs, *EDITS["grows"], "-w", jobs, wheel)
    assert Path("1", wheel).read_bytes() == Path("4", wheel).read_bytes()
    assert call(install(Path("4", wheel)) / "demo/2.so") == 42


@pytest.mark.pipeline
def test_a_library_that_is_renamed_on_its_way_from_another_wheel():
    source = pack({"lib/large.so": large(), "lib/libidle.so": lib("libidle.so", IDLE)}, name="source", level=1)
    result = bundle(pack({EXT: lib("ext.so", USES_G, large())}), "-j", "4", source=source)
    (after,) = [data for name, data in raw_members(result).items() if name.startswith("demo.libs/large-")]
    assert after[len(after) // 4 : len(after) * 3 // 4] in source.read_bytes() and call(install(result) / EXT) == 42
