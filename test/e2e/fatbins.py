"""Files with device code, and a reader that finds it as the CUDA runtime does: through each wrapper's pointer."""

import ctypes
import random
import re
import struct
from pathlib import Path

from kit import segments, sh

MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
LZ4, ZSTD = 0x2000, 0x8000

# Sums the bytes of each fatbin, through its wrapper as the runtime would. A wrong pointer changes the sum or crashes.
WALKER = """
struct wrapper { int magic, version; const unsigned char* data; void* unused; };
extern struct wrapper wrappers[] __attribute__((visibility("hidden")));
extern const int behind __attribute__((visibility("hidden")));
int f(void) {
  int sum = behind;
  for (int i = 0; i < COUNT; ++i)
    for (long at = 0; at < 16 + *(long*)(wrappers[i].data + 8); ++at) sum += wrappers[i].data[at];
  return sum;
}
int printf(const char*, ...);
int main(void) { printf("%d", f()); }
"""


def container(*archs, size=40_000, seed=0):
    """A fat binary whose code is random bytes, and depends only on the seed and the architecture."""
    body = b""
    for arch in archs:
        code = random.Random(seed * 1000 + arch).randbytes(size)
        body += struct.pack("<HHIQ12xI8xQ16x", 2, 0x101, 64, size, arch, 0x11) + code
    return MAGIC + struct.pack("<Q", len(body)) + body


def walked(containers, relocatable=(), extra=""):
    """C source for a file that is laid out as nvcc's are, and whose `f` walks its fatbins."""
    text = []
    for number, data in enumerate([*containers, *relocatable]):
        Path(f"container{number}").write_bytes(data)
        section = ".nv_fatbin" if number < len(containers) else "__nv_relfatbin"
        text.append(f'.section {section}, "a"; .balign 8; fatbin{number}: .incbin "container{number}"')
    text.append('.section .behind, "a"; .balign 4; .globl behind; .hidden behind; behind: .long 7')
    text.append('.section .nvFatBinSegment, "aw"; .balign 8; .globl wrappers; .hidden wrappers; wrappers:')
    count = len(containers) + len(relocatable)
    text += [f".long 0x466243b1, 1; .quad fatbin{number}, 0" for number in range(count)]
    assembly = "\\n".join([*text, extra, ".text"]).replace('"', '\\"')
    return f'__asm__("{assembly}");' + WALKER.replace("COUNT", str(count))


def unpacked(payload, flags, size):
    room = ctypes.create_string_buffer(size)
    if flags & ZSTD:
        sizes = ctypes.c_size_t(size), ctypes.c_size_t(len(payload))
        assert ctypes.CDLL("libzstd.so.1").ZSTD_decompress(room, sizes[0], payload, sizes[1]) == size
    elif flags & LZ4:
        assert ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe(payload, room, len(payload), size) == size
    else:
        return payload
    return room.raw


def registered(path):
    """For each wrapper, its fatbin's images as (kind, architecture, compression flags, unpacked code)."""
    data = Path(path).read_bytes()

    def offset(address):
        return next(s[2] + address - s[3] for s in segments(data) if s[0] == 1 and 0 <= address - s[3] < s[4])

    found = re.search(r"\.nvFatBinSegment +\S+ +(\S+) \S+ (\S+)", sh("readelf", "-SW", path))
    start, size = (int(it, 16) for it in found.groups())
    relocations = re.findall(r"^(\w+) .*_RELATIVE +(\w+)", sh("readelf", "-rW", path), re.M)
    pointers = {int(address, 16): int(target, 16) for address, target in relocations}
    containers = []
    for wrapper in range(start, start + size, 24):
        at = offset(pointers[wrapper + 8])
        assert data[at : at + 8] == MAGIC
        at, end = at + 16, at + 16 + struct.unpack_from("<Q", data, at + 8)[0]
        containers.append([])
        while at < end:
            kind, header, padded, packed, arch, flags, plain = struct.unpack_from("<H2xIQI8xI8xQ8xQ", data, at)
            code = unpacked(data[at + header : at + header + (packed or padded)], flags, plain)
            containers[-1].append((kind, arch, flags & (LZ4 | ZSTD), code))
            at += header + padded
    return containers
