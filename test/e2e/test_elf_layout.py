"""An edit that needs more space, on every shape of file. The real loader checks each, before and after `strip`."""

import shutil
from pathlib import Path

import pytest
from kit import (
    EXT,
    LONG_PATH,
    PLAIN,
    call,
    changes_nothing,
    dynamic,
    edited,
    install,
    lib,
    outcome,
    pack,
    rules_of,
    runpath,
    sh,
    tool,
)
from needs import needs
from shapes import (
    FOREIGN,
    KINDS,
    NATIVE,
    code_and_data,
    code_first,
    complaints,
    dependency,
    drop_section_headers,
    loads,
    subject,
)

every_kind = pytest.mark.parametrize("kind", KINDS)
RENAMED = "libdep-with-a-much-longer-name.so.1"


def grow(path, target=NATIVE):
    """Makes the file loadable, with more strings and dynamic entries than any linker leaves space for.

    Returns the severity and rule of each finding.
    """
    Path("deps").mkdir(exist_ok=True)
    extras = [f"libextra{i}.so" for i in range(8)]
    for name in [RENAMED, *extras]:
        shutil.copy(dependency(target), f"deps/{name}")
    additions = [word for name in extras for word in ("--add-needed", name)]
    renaming = ("--replace-needed", "libdep.so.1", RENAMED)
    result = outcome("--set-rpath", f"{LONG_PATH}:$ORIGIN/deps", *renaming, *additions, path)
    assert dynamic(path, "NEEDED")[:9] == [*extras, RENAMED]
    assert all((address - offset) % align == 0 for offset, address, align in loads(path))
    return rules_of(result)


def require_valid_growth(path, kind, target=NATIVE):
    known, fixed = complaints(path), code_and_data(path)
    original = Path(shutil.copy(path, "original"))
    findings = grow(path, target)
    assert target.run(path, kind) == 42
    assert ".text" in fixed and code_and_data(path) == fixed
    assert complaints(path) <= known
    sh(target.program("strip"), path, original)
    assert target.run(path, kind) == 42
    assert complaints(path) <= known | {line.replace("original", str(path)) for line in complaints(original)}
    return findings


@every_kind
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker(linker, kind):
    needs(f"ld.{linker}")
    assert not require_valid_growth(subject(kind, f"-fuse-ld={linker}"), kind)


@every_kind
@pytest.mark.parametrize("arch", FOREIGN)
def test_every_word_size_and_byte_order(arch, kind):
    require_valid_growth(subject(kind, target=FOREIGN[arch]), kind, FOREIGN[arch])


@pytest.mark.parametrize(
    "flags",
    [
        "-Wl,--hash-style=sysv,--build-id=none",
        "-Wl,-z,now,-z,pack-relative-relocs",
        "-Wl,-z,noseparate-code,-z,norelro",
        "-Wl,-z,max-page-size=0x200000,-z,noseparate-code",
        "-Wl,-z,ibt,-z,shstk",
        "-Wl,--emit-relocs",
        "-Wl,-Ttext-segment=0x10000000",
        "-fuse-ld=lld -Wl,-z,rodynamic",
        "-fuse-ld=lld -Wl,--no-rosegment,--build-id=none",
    ],
)
def test_unusual_linker_options(flags):
    needs("ld.lld")
    require_valid_growth(subject("library", *flags.split()), "library")


@every_kind
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_no_section_headers(linker, kind):
    needs(f"ld.{linker}")
    path = subject(kind, f"-fuse-ld={linker}")
    drop_section_headers(path)
    grow(path)
    assert NATIVE.run(path, kind) == 42


@every_kind
def test_code_after_the_headers_reuses_a_note_header(kind):
    path = code_first(kind)
    identity = sh("readelf", "-n", path)
    assert require_valid_growth(path, kind) == [("note", "layout")]
    assert sh("readelf", "-n", path) == identity


@every_kind
@pytest.mark.parametrize("sections", [True, False])
def test_code_after_the_headers_and_no_note_still_grows(kind, sections):
    path = code_first(kind, notes=False)
    if not sections:
        drop_section_headers(path)
    fixed = code_and_data(path)
    assert not grow(path)
    assert NATIVE.run(path, kind) == 42 and code_and_data(path) == fixed
    tool("--strip", "--add-rpath", "/another" * 40, path)
    assert NATIVE.run(path, kind) == 42


@every_kind
def test_after_patchelf(kind):
    needs("patchelf")
    path = subject(kind)
    sh("patchelf", "--set-rpath", "/patchelf" * 40, path)
    sh("patchelf", "--add-needed", "libm.so.6", path)
    tool("--remove-needed", "libm.so.6", path)
    require_valid_growth(path, kind)


@every_kind
def test_before_patchelf(kind):
    needs("patchelf")
    path = subject(kind)
    grow(path)
    sh("patchelf", "--add-rpath", "/patchelf" * 40, path)
    assert NATIVE.run(path, kind) == 42


@every_kind
def test_repeated_edits_share_one_segment(kind):
    path = subject(kind)
    count = len(loads(path))
    for i in range(4):
        tool("--set-rpath", f"/round-{i}" * 30, path)
    require_valid_growth(path, kind)
    assert len(loads(path)) == count + 1


@pytest.mark.parametrize("shape", [*KINDS, "code first", "lld", "mold"])
def test_edits_and_strips_in_turn(shape):
    needs("ld.lld", "ld.mold")
    kind = shape if shape in KINDS else "library"
    path = code_first(kind) if shape == "code first" else subject(kind, "-g" if shape in KINDS else f"-fuse-ld={shape}")
    for i, strip in enumerate(["strip", "eu-strip", "strip"]):
        needs(strip)
        tool("--set-rpath", f"/round-{i}" * 30, path)
        sh(strip, path)
    require_valid_growth(path, kind)


@pytest.mark.parametrize("kind", ["pie", "fixed"])
def test_longer_interpreter(kind):
    path, loader = subject(kind), Path("a-long-name-" * 8).resolve()
    loader.symlink_to("/lib64/ld-linux-x86-64.so.2")
    tool("--set-interpreter", loader, path)
    require_valid_growth(path, kind)
    assert f"interpreter: {loader}]" in sh("readelf", "-lW", path)


def test_alignment_is_the_files_own():
    ext = edited(lib("ext.so", PLAIN, "-Wl,-z,max-page-size=0x200000,-z,noseparate-code"), "--set-rpath", LONG_PATH)
    assert {align for *_, align in loads(ext)} == {0x200000} and call(ext) == 42


def test_alignment_is_at_least_64_kib_on_aarch64():
    path = subject("library", "-Wl,-z,max-page-size=4096", target=FOREIGN["aarch64"])
    grow(path, FOREIGN["aarch64"])
    assert loads(path)[-1][2] == 0x10000


def test_page_size():
    ext = edited(lib("ext.so", PLAIN), "--page-size", "65536", "--set-rpath", LONG_PATH)
    offset, address, align = loads(ext)[-1]
    assert align == 65536 and (address - offset) % align == 0 and call(ext) == 42


def test_bss_is_not_written_out():
    source = "char big[100 << 20]; int f(void) { return 42 + big[9999999]; }"
    ext = edited(lib("ext.so", source), "--set-rpath", LONG_PATH)
    assert ext.stat().st_size < 1 << 20 and call(ext) == 42


def test_a_symbol_that_shares_the_paths_tail_is_kept():
    ext = lib("ext.so", "int lib(void) { return 42; }", runpath("/opt/build/lib"))
    assert call(edited(ext, "--set-rpath", "$ORIGIN"), "lib") == 42


def test_bytes_appended_to_a_file_stay():
    path = subject()
    path.write_bytes(path.read_bytes() + b"a payload")
    grow(path)
    assert path.read_bytes().endswith(b"a payload") and NATIVE.run(path) == 42


def test_a_linker_accepts_an_edited_library():
    needs("ld.lld", "ld.mold")
    library = lib("libold.so", PLAIN)
    tool("--set-soname", "libnew-and-longer.so.2", library)
    for linker in ("bfd", "gold", "lld", "mold"):
        user = lib("user.so", "int f(void); int u(void) { return f(); }", library, f"-fuse-ld={linker}", "-Wl,-z,defs")
        assert dynamic(user, "NEEDED")[0] == "libnew-and-longer.so.2"


def test_exceptions_cross_an_edited_library():
    needs("g++")
    Path("throws.cpp").write_text('extern "C" int f() { try { throw 42; } catch (int n) { return n; } }')
    sh("g++", "-shared", "-fPIC", "throws.cpp", "-o", "ext.so")
    wheel = pack({EXT: Path("ext.so")})
    tool("--strip", "--set-rpath", LONG_PATH, wheel)
    assert call(install(wheel) / EXT) == 42


@pytest.mark.parametrize("order", ["strip first", "edit first"])
@pytest.mark.parametrize(
    ("kind", "variant"),
    [*((kind, "bfd") for kind in KINDS), *(("library", it) for it in ["gold", "lld", "mold", *FOREIGN])],
)
def test_our_strip(kind, variant, order):
    target = FOREIGN.get(variant, NATIVE)
    needs(f"ld.{variant}" if target is NATIVE else target.compiler)
    path = subject(kind, "-g3", *([f"-fuse-ld={variant}"] if target is NATIVE else []), target=target)
    known, fixed, size = complaints(path), code_and_data(path), path.stat().st_size
    if order == "edit first":
        grow(path, target)
    tool("--strip", path)
    if order == "strip first":
        assert path.stat().st_size < size - 10_000
        grow(path, target)
    sections = sh("readelf", "-SW", path)
    assert ".debug" not in sections and ".symtab" not in sections
    assert target.run(path, kind) == 42 and code_and_data(path) == fixed and complaints(path) <= known
    assert changes_nothing("--strip", path)
