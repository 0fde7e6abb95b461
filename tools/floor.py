"""Computes the floor: a lower bound on the time needed to inflate and hash the input, and write and sync the output.

The floor is the largest of three times:
- the CPU time of all inflating, hashing and copying, divided among the cores;
- the time to inflate or to hash the largest file, neither of which can be parallelised;
- the time to copy the output.

It is measured with zlib-ng and OpenSSL, which wheelfix also uses.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import mmap
import os
import struct
import time
import zipfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from tools.common import ENV_BIN

PIECE = 1 << 18


class Stream(ctypes.Structure):
    """zlib-ng's zng_stream."""

    _fields_ = (
        ("next_in", ctypes.c_char_p),
        ("avail_in", ctypes.c_uint32),
        ("total_in", ctypes.c_size_t),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint32),
        ("rest", ctypes.c_uint64 * 8),
    )


def pieces(path: Path, offset: int, size: int) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        for at in range(offset, offset + size, PIECE):
            yield os.pread(file.fileno(), min(PIECE, offset + size - at), at)


def hash_file(path: Path) -> float:
    start, digest = time.thread_time(), hashlib.sha256()
    for piece in pieces(path, 0, path.stat().st_size):
        digest.update(piece)
    return time.thread_time() - start


def read_member(zlib_ng: ctypes.CDLL, wheel: Path, member: zipfile.ZipInfo) -> tuple[float, float]:
    """Returns the CPU seconds spent inflating a file in a wheel, and those spent hashing it."""
    header = next(pieces(wheel, member.header_offset, 30))
    start = member.header_offset + 30 + sum(struct.unpack_from("<HH", header, 26))
    digest, stream, out = hashlib.sha256(), Stream(), ctypes.create_string_buffer(PIECE)
    zlib_ng.zng_inflateInit2(ctypes.byref(stream), -15)
    total, inflating, hashing = 0, 0.0, 0.0
    for piece in pieces(wheel, start, member.compress_size):
        stream.next_in, stream.avail_in, stream.avail_out = piece, len(piece), 0
        while stream.avail_out == 0:
            stream.next_out, stream.avail_out = ctypes.addressof(out), PIECE
            began = time.thread_time()
            zlib_ng.zng_inflate(ctypes.byref(stream), 0)
            inflated = time.thread_time()
            digest.update(memoryview(out)[: PIECE - stream.avail_out])
            inflating += inflated - began
            hashing += time.thread_time() - inflated
            total += PIECE - stream.avail_out
    zlib_ng.zng_inflateEnd(ctypes.byref(stream))
    if total != member.file_size:
        raise RuntimeError(f"{member.filename} inflated to {total} bytes")
    return inflating, hashing


def core_time() -> float:
    """Returns this thread's CPU time plus steal time, which includes a hypervisor's work on disk I/O."""
    stolen = int(Path("/proc/stat").read_text().split()[8])
    return time.thread_time() + stolen / os.sysconf("SC_CLK_TCK")


def copy(source: Path) -> tuple[float, float]:
    """Returns the wall and CPU seconds to copy a file. Like wheelfix, this bypasses the page cache if it can."""
    target, block = source.with_suffix(".copy"), mmap.mmap(-1, 4 << 20)
    os.sync()
    start, core_start = time.perf_counter(), core_time()
    with source.open("rb", buffering=0) as original, target.open("wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_DIRECT)
        while original.readinto(block):
            file.write(block)
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start, core_time() - core_start
    target.unlink()
    return seconds


def floor(
    output: Path | None,
    *,
    files: Sequence[Path] = (),
    wheels: Sequence[Path] = (),
    inflated: Sequence[str] = ("*",),
    hashed: Sequence[str] = ("*",),
) -> float:
    """Returns the floor in seconds to hash `files`, read the files in `wheels` that match, and copy `output`."""

    def fits(member: zipfile.ZipInfo, globs: Sequence[str]) -> bool:
        return any(fnmatch(Path(member.filename).name, glob) for glob in globs)

    zlib_ng = ctypes.CDLL(str(ENV_BIN.parent / "lib/libz-ng.so.2"))
    times = [hash_file(file) for file in files]
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            members = [m for m in archive.infolist() if m.compress_type == zipfile.ZIP_DEFLATED and fits(m, inflated)]
        for member in members:
            inflating, hashing = read_member(zlib_ng, wheel, member)
            times += [inflating, hashing if fits(member, hashed) else 0]
    copying, copying_cores = copy(output) if output else (0, 0)
    return max((sum(times) + copying_cores) / len(os.sched_getaffinity(0)), *times, copying)
