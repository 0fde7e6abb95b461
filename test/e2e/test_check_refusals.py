"""Rarer loader errors, libraries that break when bundled, and device code in files of its own."""

import stat
import struct
import zipfile
from pathlib import Path

import pytest
from gate import fails, passes, plain, tagged, warns
from kit import EXT, GIVES_G, PLAIN, TESTDATA, USES_G, call, install, lib, pack, rpath, sh, tool
from needs import needs
from pythons import extension, import_error
from stock import holding, remarks


def test_small_pages_on_aarch64():
    needs("aarch64-linux-gnu-gcc")

    def built(page):
        ext = lib("ext.so", PLAIN, f"-Wl,-z,max-page-size={page}", compiler="aarch64-linux-gnu-gcc")
        return tagged({EXT: ext}, platform="manylinux_2_36_aarch64")

    assert "max-page-size=65536" in warns("page-size", built(4096))
    passes(built(65536))


def test_fast_math_start_up_code():
    source = "volatile double tiny = 1e-310; int f(void) { return tiny / 2 == 0; }"
    ext = lib("ext.so", source, sh("gcc", "-print-file-name=crtfastmath.o").strip())
    assert call(ext) == 1 and warns("fast-math", tagged({EXT: ext})).files == [EXT]
    assert call(lib("ext.so", source)) == 0
    passes(tagged({EXT: ext}))


def test_a_library_that_is_a_symbolic_link():
    wheel = plain({"demo/libalias.so": b"ext.so"})
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile("linked.zip", "w") as target:
        for entry in source.infolist():
            if entry.filename == "demo/libalias.so":
                entry.external_attr = (stat.S_IFLNK | 0o777) << 16
            target.writestr(entry, source.read(entry))
    assert "demo/libalias.so" in fails("symlink", Path("linked.zip").replace(wheel))


def test_packed_relocations_need_their_version():
    needs("ld.lld")
    source = "int puts(const char*); static int x; int* p = &x; int f(void) { return puts(0); }"
    data = lib("ext.so", source, "-Wl,-z,pack-relative-relocs").read_bytes()
    passes(tagged({EXT: data}))
    unmarked = lib("ext.so", source, "-fuse-ld=lld", "-Wl,--pack-dyn-relocs=relr")
    assert "DT_RELR" in import_error(".", "import ctypes; ctypes.CDLL('./ext.so')")
    assert "DT_RELR" in fails("elf", tagged({EXT: unmarked}))


def test_a_copy_for_newer_processors_is_checked_as_the_library_that_it_replaces():
    base = lib("host/libbase.so", "int h(void) { return 42; }")
    dep = lib("host/libdep.so", "int h(void); int g(void) { return h(); }", base)
    files = {EXT: lib("ext.so", USES_G, dep, base, rpath("$ORIGIN")), "demo/libbase.so": base, "demo/libdep.so": dep}
    wheel = tagged(files | {"demo/glibc-hwcaps/x86-64-v2/libdep.so": dep})
    assert call(install(wheel) / EXT) == 42
    tool("check", wheel)


def test_musl_does_not_expand_origin_in_a_needed_name():
    needs("musl-gcc")
    dep = lib("host/libdep.so", GIVES_G, soname="$ORIGIN/libdep.so", compiler="musl-gcc")
    files = {EXT: lib("ext.so", USES_G, dep, compiler="musl-gcc"), "demo/libdep.so": dep}
    with pytest.raises(AssertionError, match="libdep"):
        sh("/lib/ld-musl-x86_64.so.1", "--list", install(pack(files)) / EXT)
    text = fails("unresolved", tagged(files, platform="musllinux_1_2_x86_64"))
    assert text.subjects == ["$ORIGIN/libdep.so"] and "glibc" in text


def test_a_plugin_finds_what_the_packages_modules_have_loaded():
    core = lib("host/libcore.so", GIVES_G)
    files = {"demo/lib/libcore.so": core, "demo/plugins/libplug.so": lib("libplug.so", USES_G, core)}
    fails("unresolved", tagged(files | {EXT: extension("ext.so")}))
    wheel = tagged(files | {EXT: extension("ext.so", USES_G, core, rpath("$ORIGIN/lib"))})
    assert not import_error(install(wheel), "import ctypes, demo.ext; ctypes.CDLL('site/demo/plugins/libplug.so')")
    passes(wheel)


def test_identical_modules_are_no_duplicates_since_each_is_imported_by_its_path():
    module = extension("ext.so")
    passes(tagged({"demo/cu12/ext.so": module, "demo/cu13/ext.so": module}))


def test_standalone_cubins_count_for_a_gpu():
    needs("nvcc")
    for arch in ("sm_80", "sm_100"):
        sh("nvcc", "-cubin", f"-arch={arch}", TESTDATA / "gpu/kernel.cu", "-o", f"{arch}.cubin")
    wheel = plain({f"demo/kernels/{it.name}": it for it in Path().glob("*.cubin")})
    passes("--gpu-arch", "sm_86,sm_100", wheel)
    assert "sm_90" in fails("gpu-arch", "--gpu-arch", "sm_90", wheel)


@pytest.mark.parametrize(
    ("name", "section", "data", "word"),
    [
        ("libdrm_amdgpu.so.1", ".rodata", b"/usr/share/libdrm/amdgpu.ids\0", "amdgpu.ids"),
        ("libkernels.so.1", ".rocm_kpack_ref", struct.pack("<I", 0x80), "kpack"),
        ("libcurl.so.4", ".rodata", b"/etc/pki/tls/cert.pem\0", "certificate"),
        ("libgcrypt.so.20", ".rodata", b".hmac\0", "FIPS"),
    ],
)
def test_bundle_warns_of_libraries_that_break_when_bundled(name, section, data, word):
    def said(source):
        return remarks(pack({EXT: lib("ext.so", USES_G, lib(f"host/{name}", source))}), "--include", name, "--force")[1]

    text = said(GIVES_G + holding(data, section))
    assert "[caution]" in text and word in text and "[caution]" not in said(GIVES_G)
