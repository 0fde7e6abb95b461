"""A fatbin that CPU code references other than through its wrapper is left unchanged. Each test runs that code."""

import struct
from pathlib import Path

import pytest
from fatbins import MAGIC, container, walked
from kit import PLAIN, call, cc, lib, outcome, rules_of, sh, tool
from needs import needs
from shapes import FOREIGN, KINDS, LINKERS, NATIVE
from stock import holding

FULL = [container(80, 90, seed=seed) for seed in range(4)]
# Only the third is referenced, so the second must move, and the fourth must not run into it.
KEPT = [container(90, seed=0), container(90, seed=1), FULL[2], container(90, seed=3)]
LEFT_UNCHANGED = ("note", "device-code")
LENGTH = len(FULL[2])
DECLARED = f'extern const unsigned char fatbin2[{LENGTH}] __attribute__((visibility("hidden")));'
SUMMED = f"int sum = 0; for (long i = 0; i < {LENGTH}; ++i) sum += start[i]; return sum;"
USES = {
    "address": (f"const unsigned char* volatile start = fatbin2; {SUMMED}", sum(FULL[2])),
    "pointer": (f"static const unsigned char* volatile start = fatbin2; {SUMMED}", sum(FULL[2])),
    "inner address": ("const unsigned char* volatile at = fatbin2 + 50000; return *at;", FULL[2][50000]),
    "inner pointer": ("static const unsigned char* volatile at = fatbin2 + 50000; return *at;", FULL[2][50000]),
    "load": ("return fatbin2[50000];", FULL[2][50000]),
    "comparison": (f"return fatbin2[50000] == {FULL[2][50000]};", 1),
}


def with_use(body, before=""):
    """Source whose `f` returns the sum of the fatbins that the wrappers point to, plus what `body` returns."""
    source = walked(FULL).replace("int sum = behind;", "int own(void); int sum = behind + own();")
    return f"{source} {DECLARED} {before} __attribute__((noinline)) int own(void) {{ {body} }}"


def require_third_stays(path, kind, own, target=NATIVE):
    path = path.resolve()
    assert target.run(path, kind) == 7 + sum(b"".join(FULL)) + own
    assert LEFT_UNCHANGED in rules_of(outcome("--keep-arch", "sm_90", "--recompress", "--driver", "550", path))
    # Arm's code references a whole page, in which the second fatbin may end.
    seconds = [KEPT[1]] if target is NATIVE else [KEPT[1], FULL[1]]
    assert target.run(path, kind) in [7 + sum(KEPT[0] + second + KEPT[2] + KEPT[3]) + own for second in seconds]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target", [NATIVE, FOREIGN["aarch64"]], ids=["x86_64", "aarch64"])
def test_each_use(target, kind, use):
    body, own = USES[use]
    flags = [*KINDS[kind], *(["-fno-pic"] if kind == "fixed" else [])]
    require_third_stays(cc("subject", with_use(body), "-O2", *flags, compiler=target.compiler), kind, own, target)


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("flags", ["-O0", "-mcmodel=medium", "-mcmodel=large", "-Wl,--no-relax,-z,now"])
def test_each_code_model(linker, flags):
    needs(f"ld.{linker}")
    body, own = USES["address"]
    require_third_stays(lib("subject", with_use(body), flags, f"-fuse-ld={linker}"), "library", own)


@pytest.mark.parametrize(("arch", "model"), [("x86_64", "large"), ("aarch64", "large"), ("aarch64", "tiny")])
def test_code_models_of_non_pie_executables(arch, model):
    target, (body, own) = FOREIGN.get(arch, NATIVE), USES["address"]
    path = cc("subject", with_use(body), "-fno-pic", "-no-pie", f"-mcmodel={model}", compiler=target.compiler)
    require_third_stays(path, "fixed", own, target)


@pytest.mark.parametrize(
    "instruction",
    [
        "cmpl $0x12345678, fatbin2+400(%rip)",
        "movdqa fatbin2+400(%rip), %xmm9",
        "pshufb fatbin2+400(%rip), %xmm1",
        "vpalignr $1, fatbin2+400(%rip), %ymm1, %ymm2",
        "vmovdqu64 fatbin2+400(%rip), %zmm17",
        "flds fatbin2+400(%rip)",
        ".byte 0x48, 0xb8; lea fatbin2(%rip), %rax",  # after data that looks like the start of an instruction
    ],
)
def test_each_kind_of_instruction(instruction):
    require_third_stays(lib("subject", with_use("return 0;", f'__asm__("{instruction}");')), "library", 0)


@pytest.mark.parametrize("offset", [4091, 4094, (1 << 18) - 5, (1 << 18) + 508])
def test_an_instruction_is_found_at_any_offset(offset):
    code = f'.pushsection .far, \\"ax\\"; .fill {offset}, 1, 0x90; mov fatbin2+400(%rip), %eax; .popsection'
    require_third_stays(lib("subject", with_use("return 0;", f'__asm__("{code}");')), "library", 0)


def test_a_number_that_only_looks_like_a_displacement_references_nothing():
    ext = lib("ext.so", walked(FULL, extra=".text; .fill 600, 1, 0x90; .byte 0x05; .long fatbin2 + 400 - ."))  # `add`
    assert not outcome("--keep-arch", "sm_90", ext)["warnings"]
    assert call(ext) == 7 + sum(sum(container(90, seed=seed)) for seed in range(4))


def test_an_exported_fatbin_stays_and_the_file_still_gets_shorter():
    ext = lib("ext.so", walked(FULL).replace("fatbin0:", ".globl exported; exported: fatbin0:"))
    before = ext.stat().st_size
    tool("--keep-arch", "sm_90", ext)
    user = "extern unsigned char exported[]; int f(void) { unsigned char* start = exported; " + SUMMED + "}"
    assert call(lib("user.so", user, ext, "-Wl,-rpath,$ORIGIN")) == sum(FULL[0])
    assert ext.stat().st_size < before - 110_000


def test_fatbins_without_wrappers_that_follow_a_referenced_one_stay():
    source = holding(b"".join(FULL), ".nv_fatbin").replace(".incbin", "first: .incbin")
    source += 'extern const unsigned char first[] __attribute__((visibility("hidden"))); int f(void) { return *first; }'
    ext = lib("ext.so", source)
    before = ext.read_bytes()
    assert LEFT_UNCHANGED in rules_of(outcome("--keep-arch", "sm_90", ext)) and ext.read_bytes() == before


def test_a_referenced_fatbin_is_not_recompressed():
    image = struct.pack("<HHIQ12xI8xQ16x", 2, 0x101, 64, 50_000, 90, 0x11) + b"code" * 12_500
    plain = MAGIC + struct.pack("<Q", len(image)) + image
    ext = lib("ext.so", walked([plain, plain], extra=".text; lea fatbin0(%rip), %rax"))
    tool("--recompress", "--driver", "550", ext)
    assert ext.read_bytes().count(plain) == 1


def test_nothing_changes_where_instructions_cannot_be_read():
    target = FOREIGN["s390x"]
    ext = lib("ext.so", PLAIN + holding(FULL[0], ".nv_fatbin"), compiler=target.compiler)
    assert LEFT_UNCHANGED in rules_of(outcome("--keep-arch", "sm_90", ext)) and FULL[0] in ext.read_bytes()


def test_nvidias_own_header_for_an_embedded_fat_binary():
    needs("nvcc", "fatbinary")
    Path("k.cu").write_text("__device__ char table[40000] = {1}; __global__ void k(char* x) { *x = table[*x]; }")
    for sm in (80, 90):
        sh("nvcc", "-cubin", f"-arch=sm_{sm}", "k.cu", "-o", f"{sm}.cubin")
    images = [f"--image3=kind=elf,sm={sm},file={sm}.cubin" for sm in (80, 90)]
    sh("fatbinary", "--64", "--compress=false", *images, "--embedded-fatbin=k.h")
    for name in ("first", "f"):
        Path(f"{name}.c").write_text(f'#include "k.h"\nint {name}(void) {{ return fatbinData[1]; }}')
    sh("nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "first.c", "f.c", "-o", "ext.so")
    length = call("ext.so")
    tool("--keep-arch", "sm_90", "ext.so")
    assert call("ext.so") == length > 80_000


def with_resources(extra=""):
    """Like cuBLASLt: alternating fatbins and tables, which are referenced only through pointers."""
    for number in range(2):
        Path(f"resource{number}").write_bytes(container(100, seed=number))
    items = "".join(f'r{i}: .incbin \\"resource{i}\\"; t{i}: .quad {20 + i};' for i in range(2))
    section = f'.pushsection .cask_resource, \\"a\\"; .balign 8; {items} .popsection;'
    section += '.pushsection .spare, \\"a\\"; .quad 0; .popsection;'  # so that no pointer targets the address after it
    table = ".pushsection .data; .balign 8; items: .quad r0, t0, r1, t1; .popsection"
    return lib(
        "libresources.so",
        f"""__asm__("{section} {table}");
extern long* items[] __attribute__((visibility("hidden")));
int g(void) {{ return *items[1] + *items[3] + items[0][1] + items[2][1]; }} {extra}
{walked([container(90)])}""",
    )


def test_resources_for_other_gpus_are_emptied_and_the_data_between_them_is_still_found():
    library = with_resources()
    size, total = library.stat().st_size, call(library)
    tool("--keep-arch", "sm_90", library)
    assert library.stat().st_size < size - 70_000 and (call(library), call(library, "g")) == (total, 41)
    sh("strip", library)
    assert call(library, "g") == 41


@pytest.mark.parametrize(
    ("gpus", "extra"),
    [
        ("sm_90,sm_100", ""),
        ("sm_90", 'extern char t1 __attribute__((visibility("hidden"))); char* h(void) { return &t1; }'),
    ],
)
def test_resources_that_are_wanted_or_that_code_references_stay(gpus, extra):
    library = with_resources(extra)
    before = library.read_bytes()
    tool("--keep-arch", gpus, library)
    assert library.read_bytes() == before
