"""`--keep-arch` and `--recompress` make the file shorter. The loader, binutils and the images verify it."""

import re
import shutil
import struct
from pathlib import Path

import pytest
from fatbins import MAGIC, ZSTD, container, registered, walked
from kit import (
    EXT,
    LONG_PATH,
    MANYLINUX,
    PLAIN,
    TESTDATA,
    call,
    cc,
    changes_nothing,
    install,
    lib,
    outcome,
    pack,
    refusal,
    refusal_by,
    rules_of,
    segments,
    sh,
    sound,
    sound_elf,
    tool,
)
from needs import needs
from stock import holding

FULL = [container(80, 90, seed=1), container(75, 80, seed=2), container(80, 90, 100, seed=3)]
PRUNED = [container(90, seed=1), container(), container(90, seed=3)]
SUM = 7 + sum(b"".join(PRUNED))
ARM = ("aarch64-linux-gnu-gcc", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"])


def size(path):
    return Path(path).stat().st_size


@pytest.mark.parametrize(
    ("linker", "flags"),
    [
        ("bfd", []),
        ("bfd", ["-Wl,-z,pack-relative-relocs"]),
        ("bfd", ["-Wl,-z,noseparate-code"]),
        ("gold", []),
        ("lld", []),
        ("lld", ["-Wl,-z,pack-relative-relocs"]),
        ("mold", []),
    ],
)
def test_a_library_gets_shorter_and_survives_strip_and_later_edits(linker, flags):
    needs(f"ld.{linker}")
    ext = lib("ext.so", walked(FULL), f"-fuse-ld={linker}", *flags)
    before, symbols = size(ext), sh("nm", "-D", ext)
    assert not outcome("--keep-arch", "sm_90", ext)["warnings"]
    assert before - size(ext) > 190_000 and call(ext) == SUM and sh("nm", "-D", ext) == symbols
    sound_elf(ext.read_bytes())
    assert changes_nothing("--keep-arch", "sm_90", ext)
    tool("--set-rpath", LONG_PATH, ext)
    assert call(ext) == SUM
    sh("strip", ext)
    assert call(ext) == SUM and size(ext) < before - 190_000


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"], ["-static"], ["-static-pie"]])
@pytest.mark.parametrize(("compiler", "emulator"), [("gcc", []), ARM])
def test_an_executable_gets_shorter(compiler, emulator, flags):
    needs(compiler, *emulator[:1])
    program = cc("program", walked(FULL), *flags, compiler=compiler).resolve()
    before = size(program)
    tool("--keep-arch", "sm_90", program)
    assert before - size(program) > 120_000 and int(sh(*emulator, program)) == SUM
    sh(compiler.replace("gcc", "strip"), program)
    assert int(sh(*emulator, program)) == SUM


def test_relocatable_fatbins_are_compacted_too_and_symbols_follow():
    ext = lib("ext.so", walked(FULL, FULL))
    before = size(ext)
    tool("--keep-arch", "sm_90", "--output", "short.so", ext)
    assert before - size("short.so") > 380_000 and call("short.so") == 2 * SUM - 7
    addresses = {
        line.split()[2]: int(line.split()[0], 16) for line in sh("nm", "--defined-only", "short.so").splitlines()
    }
    assert addresses["fatbin2"] - addresses["fatbin0"] == len(PRUNED[0] + PRUNED[1])


def test_fatbins_that_no_relocation_points_to_stay_in_place():
    ext = lib("ext.so", walked(FULL, extra='.section .nv_fatbin, "a"; .incbin "container0"'))
    before = size(ext)
    result = outcome("--keep-arch", "sm_90", ext)
    assert rules_of(result) == [("warning", "device-code")] and "relocation" in str(result["warnings"])
    assert size(ext) == before and call(ext) == SUM


def first_segment_end(path):
    return next(address + memory for kind, _, _, address, _, memory, _ in segments(path.read_bytes()) if kind == 1)


def in_first_segment():
    return lib("ext.so", walked(FULL), "-g", "-Wl,-z,noseparate-code,--build-id")


def test_a_debug_file_matches_the_shorter_file():
    needs("eu-addr2line")
    ext = in_first_segment()
    before, address = size(ext), next(it.split()[0] for it in sh("nm", ext).splitlines() if it.endswith(" T f"))
    line = sh("eu-addr2line", "-e", ext.resolve(), f"0x{address}")
    assert "<stdin>:" in line
    assert not outcome("--keep-arch", "sm_90", "--split-debug", "symbols", ext)["warnings"]
    (debug,) = Path("symbols").rglob("*.debug")
    assert first_segment_end(ext) == first_segment_end(debug) and size(ext) < before - 190_000 and call(ext) == SUM
    shutil.copy(debug, ".")
    assert sh("eu-addr2line", "-e", ext.resolve(), f"0x{address}") == line


def test_a_first_segment_that_an_earlier_debug_file_describes_keeps_its_length():
    ext = in_first_segment()
    tool("--split-debug", "symbols", ext)
    result = outcome("--keep-arch", "sm_90", ext)
    assert rules_of(result) == [("warning", "device-code")] and "debug" in str(result["warnings"])
    (debug,) = Path("symbols").rglob("*.debug")
    assert first_segment_end(ext) == first_segment_end(debug) and call(ext) == SUM


def test_zeros_that_make_pypi_reject_the_wheel_are_reported():
    code = bytes(70 << 20)
    heavy = struct.pack("<HHIQ12xI8xQ16x", 2, 0x101, 64, len(code), 80, 0x11) + code
    data = container(90) + MAGIC + struct.pack("<Q", len(heavy)) + heavy
    wheel = pack({EXT: lib("ext.so", PLAIN + holding(data, ".nv_fatbin"))}, level=1)
    assert ("warning", "archive") in rules_of(outcome("--keep-arch", "sm_90", wheel))


def test_the_summary_reports_sizes_and_architectures():
    wheel = pack({EXT: lib("ext.so", walked(FULL))})

    def sizes():
        return size(wheel), sum(map(len, sound(wheel).values()))

    before = sizes()
    summary = tool("--keep-arch", "sm_90", wheel).stderr
    (packed, installed), shown = zip(sizes(), before, strict=True), re.findall(r"([\d.]+) KiB", summary)
    assert [float(number) * 1024 for number in shown] == pytest.approx([*packed, *installed], abs=512)
    assert re.findall(r"sm_\d+", summary) == ["sm_75", "sm_80", "sm_100"]
    assert call(install(wheel) / EXT) == SUM


def test_nothing_to_prune_says_why():
    code = lib("code.so", walked(FULL))
    assert "--missing-ok" in refusal("--keep-arch", "sm_90", pack({EXT: lib("ext.so", PLAIN)}))
    assert "--modify-vendor" in refusal("--keep-arch", "sm_90", pack({"demo/libcublas.so.13": code}))
    assert "sm_75, sm_80" in refusal("--keep-arch", "sm_120", pack({EXT: code}))


def test_fatbins_among_other_data_count_if_the_usual_section_has_no_code_for_the_gpu():
    source = PLAIN + holding(container(75), ".nv_fatbin") + holding(container(80, 90), ".ldata", "more")
    wheel = pack({"demo/libcufft.so.12": lib("libcufft.so.12", source)})
    assert "--modify-vendor" in refusal("--keep-arch", "sm_90", wheel)
    result = outcome("--keep-arch", "sm_90", "--modify-vendor", wheel)
    # The only warning is for the code that cannot be pruned. None says that code for the GPU is missing.
    assert rules_of(result) == [("warning", "device-code")] and "sm_90" not in str(result["warnings"])


def compiled(mode):
    needs("nvcc")
    kernels = "".join(f"__global__ void k{i}(float* x) {{ *x = powf(sinf(*x), {i}.5f); }}\n" for i in range(60))
    Path("more.cu").write_text(kernels)
    targets = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
    options = ["-shared", "-Xcompiler=-fPIC", "-Xfatbin=-compress-all", f"--compress-mode={mode}", *targets]
    sh("nvcc", *options, TESTDATA / "gpu/kernel.cu", "more.cu", "-o", "ext.so")
    return Path("ext.so")


def code_of(path):
    return [[(kind, arch, code) for kind, arch, _, code in images] for images in registered(path)]


@pytest.mark.parametrize("mode", ["none", "speed"])
def test_recompression_keeps_every_image_for_any_number_of_jobs(mode):
    ext = compiled(mode)
    for jobs in ("1", "5"):
        assert not outcome("--recompress", "-j", jobs, "--output", f"{jobs}.so", ext)["warnings"]
    assert Path("1.so").read_bytes() == Path("5.so").read_bytes()
    assert code_of("1.so") == code_of(ext) and call("1.so") == 42 and size("1.so") < size(ext) - 20_000
    assert {flags for images in registered("1.so") for _, _, flags, _ in images} == {ZSTD}
    assert changes_nothing("--recompress", "1.so")


def test_recompression_says_when_it_raises_the_driver():
    text = b".version 8.0\n".ljust(50_000, b" ")
    ptx = struct.pack("<HHIQ8xHHI8xQ16x", 1, 0x101, 64, len(text), 0, 8, 80, 0x11) + text
    wheel = pack({EXT: lib("ext.so", walked([MAGIC + struct.pack("<Q", len(ptx)) + ptx]))}, MANYLINUX)
    tool("check", "--driver", "535", wheel)
    message = refusal_by("driver-version", "--recompress", wheel)
    assert "525.60.13" in message and "550.54.14" in message
    refusal_by("driver-version", "--recompress", "--driver", "535", wheel)
    tool("--recompress", "--driver", "550", wheel)
    tool("check", "--driver", "535", wheel, status=1)


def test_a_cubin_with_an_invalid_version_is_not_mistaken_for_one_from_a_new_toolkit():
    code = b"\x7fELF" + bytes(range(256)) * 64 + bytes(4)
    cubin = struct.pack("<HHIQ12xI8xQ16x", 2, 0x101, 64, len(code), 80, 0x11) + code
    wheel = pack({EXT: lib("ext.so", walked([MAGIC + struct.pack("<Q", len(cubin)) + cubin]))}, MANYLINUX)
    assert "550.54.14" in refusal_by("driver-version", "--recompress", wheel)


def test_code_that_does_not_compress_stays_as_it_is():
    assert changes_nothing("--recompress", "--driver", "550", lib("ext.so", walked(FULL)))


def test_a_corrupt_image_is_an_error():
    image = struct.pack("<HHIQI8xI8xQ8xQ", 2, 0x101, 64, 64, 60, 80, 0x2011, 5000) + b"\xff" * 64
    ext = lib("ext.so", walked([MAGIC + struct.pack("<Q", len(image)) + image]))
    assert "decompress" in refusal("--recompress", "--driver", "550", ext, status=3)


def test_the_cache_provides_frames_and_a_corrupt_one_is_a_miss():
    ext = compiled("none")

    def recompressed(*flags):
        tool("--recompress", "--cache", "cache", "--output", "out.so", *flags, ext)
        return Path("out.so").read_bytes()

    tool("--recompress", "--cache", "cache", "--dry-run", ext)
    assert not Path("cache").exists()
    quick = recompressed("--zstd-level", "1")
    quick_frames = sorted(Path("cache/v1").iterdir())
    cold = recompressed()
    assert cold == recompressed() != quick
    # A frame of another level is equally valid, and shows that the cache was used.
    frames = [it.with_name(it.name.replace("-1.zst", "-19.zst")) for it in quick_frames]
    for source, frame in zip(quick_frames, frames, strict=True):
        shutil.copy(source, frame)
    assert recompressed() != cold
    for frame in frames:
        frame.write_bytes(frame.read_bytes()[:-9])
    assert recompressed() == cold
    recompressed("--cache-size", "1")
    assert not list(Path("cache/v1").iterdir())


def test_a_level_without_recompress_is_wrong_usage():
    assert "--recompress" in refusal("--strip", "--zstd-level", "3", lib("ext.so", PLAIN), status=2)
