"""The rules of `check` for loading: unresolved, symbol, elf and execstack. The real loader confirms each result."""

import os
import struct
import subprocess
from pathlib import Path

import pytest
from gate import (
    chained,
    fails,
    findings,
    holding,
    loader_accepts,
    loader_refuses,
    needing,
    passes,
    plain,
    tagged,
    unpack,
    warns,
)
from kit import EXT, GIVES_G, PLAIN, USES_G, bundle, cc, hide, lib, pack, rpath, runpath, segments, sh, tool, versioned
from needs import needs
from stock import G_USES_H, GIVES_H

MAIN = "int g(void); int main(void) { return g() - 42; }"


def test_unresolved_ignores_what_only_the_build_host_has():
    wheel = needing("libdep.so.1", rpath(os.path.abspath("host")))
    text = fails("unresolved", wheel, env={"LD_LIBRARY_PATH": os.path.abspath("host")})
    assert text.startswith(EXT) and "`libdep.so.1`" in text and "wheelfix bundle" in text
    repaired = bundle(wheel)
    hide("host")
    loader_refuses(wheel, "libdep.so.1")
    passes(repaired)
    loader_accepts(repaired)


def test_unresolved_knows_that_runpath_is_not_inherited():
    wheel = tagged(chained(runpath("$ORIGIN/lib")))
    text = fails("unresolved", wheel)
    assert (text.files, text.subjects) == (["demo/lib/liba.so.1"], ["libb.so.1"])
    assert EXT in text and "demo/lib/libb.so.1" in text
    loader_refuses(wheel, "libb.so.1")
    wheel = tagged(chained(rpath("$ORIGIN/lib")))
    passes(wheel)
    loader_accepts(wheel)


def test_unresolved_says_how_to_declare_what_python_loads():
    wheel = needing("libdep.so.1")
    assert "`--exclude libdep.so.1`" in fails("unresolved", wheel)
    passes("--exclude", "libdep.so.1", wheel)
    passes("--exclude", "libd*", wheel)
    fails("unresolved", "--exclude", "libother*", wheel)


def test_unresolved_checks_a_plugin_that_nothing_depends_on():
    plugin = lib("plugin.so", USES_G, lib("host/libdep.so.1", GIVES_G))
    assert fails("unresolved", plain({"demo/plugins/plugin.so": plugin})).startswith("demo/plugins/plugin.so")


def test_unresolved_checks_an_extension_alone_though_another_depends_on_it():
    dep = lib("host/libdep.so.1", GIVES_H)
    inner = lib("inner.so", "int h(void); int g(void) { return h(); } void PyInit_inner(void) {}", dep)
    files = {EXT: lib("ext.so", USES_G, inner, rpath("$ORIGIN")), "demo/inner.so": inner, "demo/libdep.so.1": dep}
    assert fails("unresolved", tagged(files)).startswith("demo/inner.so")


def test_unresolved_checks_scripts_where_they_are_installed():
    dep = lib("host/libdep.so.1", GIVES_G)
    program = cc("hello", MAIN, dep, rpath("$ORIGIN/../../demo"))
    text = fails("unresolved", tagged({"demo-1.0.data/scripts/hello": program, "demo/libdep.so.1": dep}))
    assert text.startswith("demo-1.0.data/scripts/hello")
    passes(tagged({"demo/bin/hello": program, "demo/libdep.so.1": dep}))


def test_unresolved_follows_platlib_to_site_packages():
    files = chained(rpath("$ORIGIN/lib"))
    passes(tagged({f"demo-1.0.data/platlib/{n}" if n == EXT else n: d for n, d in files.items()}))


def test_unresolved_finds_an_interpreter_that_other_systems_do_not_have():
    program = cc("hello", "int main(void) {}", "-Wl,--dynamic-linker=/opt/conda/lib/ld.so")
    assert "/opt/conda/lib/ld.so" in fails("unresolved", tagged({"demo/hello": program}))


def test_unresolved_counts_another_wheel_only_if_an_rpath_points_into_it():
    wheel = needing("libdep.so.1", rpath("$ORIGIN/../other/lib"))
    other = tagged({"other/lib/libdep.so.1": Path("host/libdep.so.1")}, name="acme")
    fails("unresolved", wheel)
    passes("--with", other, wheel)
    loader_accepts(wheel, other)
    text = fails("unresolved", "--with", other, needing("libdep.so.1"))
    assert "acme" in text and "--link" in text


def test_unresolved_counts_a_declared_requirement():
    path = rpath("$ORIGIN/../nvidia/curand/lib")
    passes(
        "--ignore", "unused", needing("libcurand.so.10", path, symbol="curandGenerate", requires=["nvidia-curand-cu12"])
    )
    assert "--link nvidia" in fails("unresolved", needing("libcurand.so.10", path))
    fails("unresolved", needing("libcurand.so.10", requires=["nvidia-curand-cu12"]))
    fails("unresolved", needing("libcurand.so.10", path, requires=['nvidia-curand-cu12; sys_platform == "win32"']))


def test_unresolved_lets_torch_load_its_own_libraries():
    passes(needing("libc10.so", symbol="_ZN3c101gEv", requires=["torch==2.4.*"]))
    assert "--add-requires torch" in fails("unresolved", needing("libc10.so"))


def test_unresolved_counts_what_importing_the_given_torch_loads():
    runtime = lib("host/libcudart.so.13", GIVES_G)
    names = ("libtorch_global_deps.so", "libtorch_python.so")
    files = {f"torch/lib/{it}": lib(it, USES_G, runtime, rpath("$ORIGIN")) for it in names}
    torch = tagged(files | {"torch/lib/libcudart.so.13": runtime}, name="torch")
    wheel = needing("libcudart.so.13", Path("libtorch_python.so"), requires=["torch"])
    (finding,) = findings("--strict", "--ignore", "symbol", wheel, status=0)
    assert (finding["rule"], finding["severity"], finding["subjects"]) == ("unresolved", "note", ["libcudart.so.13"])
    assert "torch" in finding["message"]
    passes("--with", torch, wheel)


def test_unresolved_doubts_that_the_latest_torch_provides_an_older_cuda():
    assert "torch" in warns("unresolved", needing("libcudart.so.12", symbol="cudaFree", requires=["torch"]))
    bounded = needing("libcudart.so.12", symbol="cudaFree", requires=["torch==2.8.*"])
    assert [it["severity"] for it in findings(bounded, status=0)] == ["note"]


def test_unresolved_stops_at_a_link_that_zip_turned_into_text():
    ext = lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G), rpath("$ORIGIN"))
    wheel = tagged({EXT: ext, "demo/libdep.so.1": b"libdep.so.1.2", "demo/libdep.so.1.2": Path("host/libdep.so.1")})
    assert "`demo/libdep.so.1`" in fails("unresolved", wheel)
    loader_refuses(wheel, "too short")


def test_unresolved_follows_musl_in_inheriting_runpath():
    needs("musl-gcc")
    b = lib("host/libb.so.1", GIVES_H, compiler="musl-gcc")
    a = lib("host/liba.so.1", G_USES_H, b, compiler="musl-gcc")
    program = cc("hello", MAIN, a, runpath("$ORIGIN/lib"), "-Wl,-rpath-link,host", compiler="musl-gcc")
    wheel = pack({"demo/hello": program, "demo/lib/liba.so.1": a, "demo/lib/libb.so.1": b}, "musllinux_1_2_x86_64")
    passes("--ignore", "debug-info", wheel)
    installed = unpack(wheel) / "demo/hello"
    installed.chmod(0o755)
    sh(installed)


def with_copy(source, node, user=USES_G):
    """A wheel whose extension was linked against `g@DEP_2`, and which contains this build of the library."""
    ext = lib("ext.so", user, lib("new/libdep.so.1", GIVES_G + GIVES_H, versioned("DEP_2")), rpath("$ORIGIN"))
    return tagged({EXT: ext, "demo/libdep.so.1": lib("old/libdep.so.1", source, versioned(node))})


@pytest.mark.parametrize(("source", "node"), [(GIVES_G, "DEP_1"), (GIVES_H, "DEP_2")], ids=["version", "symbol"])
def test_symbol_finds_what_the_bundled_copy_does_not_define(source, node):
    wheel = with_copy(source, node)
    text = fails("symbol", wheel)
    assert "g@DEP_2" in text and "demo/libdep.so.1" in text
    loader_refuses(wheel, "DEP_2")


def test_symbol_lets_a_weak_reference_go_unmet():
    user = "int g(void); __attribute__((weak)) int h(void); int f(void) { return h ? 0 : g(); }"
    wheel = with_copy(GIVES_G, "DEP_2", user)
    passes(wheel)
    loader_accepts(wheel)


def test_symbol_looks_into_another_wheel():
    ext = lib("ext.so", USES_G, lib("new/libdep.so.1", GIVES_G, versioned("DEP_2")), rpath("$ORIGIN/../other"))
    other = tagged({"other/libdep.so.1": lib("old/libdep.so.1", GIVES_G, versioned("DEP_1"))}, name="other")
    assert "g@DEP_2" in fails("symbol", "--with", other, tagged({EXT: ext}))


def test_elf_finds_a_misaligned_segment():
    data = bytearray(lib("ext.so", PLAIN).read_bytes())
    index, code = next((i, s) for i, s in enumerate(segments(data)) if s[0] == 1 and s[1] & 1)
    struct.pack_into("<Q", data, struct.unpack_from("<Q", data, 32)[0] + 56 * index + 8, code[2] + 8)
    wheel = tagged({EXT: bytes(data)})
    assert fails("elf", wheel).subjects == ["segment-layout"]
    loader_refuses(wheel, "aligned")


def test_elf_finds_a_truncated_file():
    wheel = tagged({EXT: lib("ext.so", PLAIN).read_bytes()[:5000]})
    assert fails("elf", wheel).startswith(EXT)
    loader_refuses(wheel, "exited")


def test_elf_finds_the_version_requirement_that_patchelf_orphans():
    needs("patchelf")
    dep = lib("host/libdep.so.1", GIVES_G, versioned("DEP_1"))
    ext = lib("ext.so", "int g(void); int rarely(void) { return g(); }" + PLAIN, dep)
    subprocess.run(["patchelf", "--remove-needed", "libdep.so.1", ext], check=True)
    if "DEP_1" not in sh("readelf", "-V", ext):
        pytest.skip("this patchelf removes the version requirement too")
    wheel = tagged({EXT: ext})
    assert fails("elf", wheel).subjects == ["libdep.so.1", "DEP_1"]
    loader_refuses(wheel, "Inconsistency")


def test_elf_treats_objects_and_samples_as_data():
    passes(plain({"demo/startup.o": cc("startup.o", PLAIN, "-c"), "demo/tests/sample.bin": b"\x7fELF\2\1\1 cut"}))


def test_elf_passes_what_loads():
    wheel = holding("libdep.so.1", versioned("DEP_1"))
    passes(wheel)
    loader_accepts(wheel)


def test_execstack_fails_until_the_hinted_edit_is_made():
    wheel = tagged({EXT: lib("ext.so", PLAIN, "-Wl,-z,execstack")})
    assert f"`wheelfix --clear-execstack {wheel}`" in fails("execstack", wheel)
    tool("--clear-execstack", wheel)
    passes(wheel)


def test_execstack_is_allowed_in_an_executable():
    passes(tagged({"demo/hello": cc("hello", "int main(void) {}", "-Wl,-z,execstack")}))
