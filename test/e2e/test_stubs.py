"""`--stub`: the real loader accepts a stub in place of its library, and a call to it prints an error and aborts."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    LONG_PATH,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    call,
    cc,
    install,
    lib,
    outcome,
    pack,
    refusal,
    rpath,
    runpath,
    sh,
    tool,
)
from needs import needs
from products import (
    FFT,
    LIBS,
    aborted_in_stub,
    large,
    products,
    require_true_records,
    run_in,
    stubs,
    transform_fails_in_stub,
    value_in,
    wheels,
)
from pythons import cxx, environment, extension, pip, site_of
from shapes import NEXT_TOOLS
from stock import named, refused_for, rules, warnings_of

CALLS_G = "int g(void); int main(int count, char** words) { (void)words; return count > 1 ? g() : 0; }"


def exports(path):
    rows = (line.split() for line in sh("readelf", "-W", "--dyn-syms", path).splitlines()[3:])
    return {row[7] for row in rows if len(row) > 7 and row[6] != "UND"} - {"__wheelfix_stub"}


def test_a_stub_loads_and_a_call_names_the_library_the_function_and_the_restore_command():
    files = wheels()
    prefix = environment(*files)
    site = site_of(prefix)
    tool("--stub", "libcufft*", prefix)
    assert (site / FFT).stat().st_size < 2000 and value_in(site, "it.multiply()") == "42"
    require_true_records(site)
    line = transform_fails_in_stub(site)
    assert outcome("--stub", "libcufft*", prefix)["changes"] == []
    pip(prefix, *re.search(r"\bpip (install .*)", line)[1].split(), "--no-index", "--find-links", ".")
    assert value_in(site, "it.transform()") == "70"


def test_a_call_with_no_known_error_code_ends_the_process_even_if_the_signal_is_ignored():
    site = products(fft="int other(void) { return 1; }", module="int other(void); int call(void) { return other(); }")
    tool("--stub", "libcufft*", site)
    assert run_in(site, "import signal; signal.signal(signal.SIGABRT, signal.SIG_IGN); it.call()").returncode == 134


@pytest.mark.parametrize(
    ("compiler", "runner"),
    [("gcc", []), ("musl-gcc", []), ("aarch64-linux-gnu-gcc", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"])],
)
def test_stubs_run_under_each_loader(compiler, runner):
    needs(compiler, *runner[:1])
    many = "".join(f"int other{i}(void) {{ return {i}; }}" for i in range(300))
    program = cc(
        "tree/run",
        CALLS_G,
        lib("tree/libg.so", GIVES_G + many, compiler=compiler),
        rpath("$ORIGIN"),
        "-Wl,-z,now",
        compiler=compiler,
    )
    tool("--stub", "libg.so", "tree")
    sh(*runner, program)
    done = subprocess.run([*runner, program, "call"], text=True, capture_output=True)
    assert aborted_in_stub(done, "libg.so", "g")


def test_other_processors_are_refused():
    needs("i686-linux-gnu-gcc")
    lib("tree/libg.so", GIVES_G, compiler="i686-linux-gnu-gcc")
    message = refusal("--stub", "libg.so", "tree")
    assert all(word in message for word in ("libg.so", "x86-64", "aarch64"))


def test_a_stub_has_every_function_in_every_version_and_no_data():
    Path("map").write_text("OLD { global: g; }; NEW { global: g; picked; bare; table; } OLD; UNUSED { } NEW;")
    source = """int old(void) { return 1; } int new(void) { return 2; } int table[4];
__asm__(".symver old,g@OLD; .symver new,g@@NEW; .text; .globl bare; bare: ret");
static void* pick(void) { return new; } int picked(void) __attribute__((ifunc("pick")));"""
    library = lib("tree/libg.so", source, "-Wl,--version-script=map")
    tool("--stub", "libg.so", "tree")
    assert exports(library) == {"g@OLD", "g@@NEW", "picked@@NEW", "bare@@NEW", "old", "new"}
    assert re.findall(r"Name: (\S+)", sh("readelf", "-V", library)) == ["libg.so", "OLD", "NEW", "UNUSED"]
    needs("eu-elflint")
    sh("eu-elflint", "--gnu-ld", library)


@pytest.mark.parametrize("next_tool", [*NEXT_TOOLS, "wheelfix"])
def test_a_stub_survives_the_next_tool(next_tool):
    needs(*NEXT_TOOLS)
    site = products()
    tool("--stub", "libcufft*", site)
    if next_tool == "wheelfix":
        tool("--set-rpath", LONG_PATH, "--only", "libcufft*", site)
    else:
        sh(*NEXT_TOOLS[next_tool], site / FFT)
    assert value_in(site, "it.multiply()") == "42"
    transform_fails_in_stub(site)


def test_what_the_library_loaded_for_others_is_still_loaded():
    below = lib("tree/deep/libbelow.so", GIVES_G)
    ext = lib(
        "tree/ext.so", USES_G, lib("tree/libmiddle.so", "int m;", below, runpath("$ORIGIN/deep")), runpath("$ORIGIN")
    )
    tool("--stub", "libmiddle.so", "tree")
    assert call(ext) == 42


def test_a_stubs_dependencies_can_be_removed():
    ext = lib(
        "tree/ext.so",
        PLAIN,
        lib(
            "tree/libm1.so", "int g(void); int m(void) { return g(); }", lib("tree/libg.so", GIVES_G), rpath("$ORIGIN")
        ),
        rpath("$ORIGIN"),
    )
    tool("--stub", "libm1.so", "--remove-needed", "libg.so", "--remove-file", "libg.so", "tree")
    assert call(ext) == 42


def test_what_another_library_defines_is_left_to_that():
    both = "int shared(void) { return 42; }"
    first = lib("tree/libfirst.so", both + "int own(void) { return 1; }")
    ext = lib(
        "tree/ext.so",
        "int shared(void); int f(void) { return shared(); }",
        first,
        lib("tree/libsecond.so", both),
        rpath("$ORIGIN"),
    )
    assert "shared" in named(warnings_of("--stub", "libfirst.so", "tree"), "warning", "stub")
    assert exports(first) == {"own"} and call(ext) == 42


def test_a_system_copy_of_the_library_does_not_count_as_another_provider():
    """CuPy's modules have no RPATH, and rely on Python to load NVIDIA's libraries first."""
    library = lib("tree/libs/libg.so", GIVES_G + "int table;")
    shutil.copytree("tree/libs", "toolkit")
    variables = {"LD_LIBRARY_PATH": str(Path("toolkit").resolve())}
    lib("tree/data.so", "extern int table; int f(void) { return table; }", library)
    assert "table" in refused_for("stub", "--stub", "libg.so", "tree", env=variables)
    Path("tree/data.so").unlink()
    lib("tree/ext.so", USES_G, library)
    tool("--stub", "libg.so", "tree", env=variables)
    assert exports(library) == {"g"}


def test_a_copy_of_the_cxx_runtime_does_not_capture_its_users():
    uses = '#include <string>\nextern "C" int {}() {{ std::string it(40, \'x\'); return it.append("yz").size(); }}'
    first = cxx("tree/libcufile.so.0", uses.format("cuFileRead"), "-static-libstdc++")
    assert any("basic_string" in it for it in exports(first))
    ext = cxx("tree/ext.so", uses.format("f"), "-Wl,-lstdc++", first, rpath("$ORIGIN"))
    root = lib("tree/root.so", "", first, ext, rpath("$ORIGIN"))
    tool("--stub", "libcufile*", "tree")
    assert call(root) == 42 and "cuFileRead" in exports(first)


def test_a_same_named_symbol_in_an_unrelated_library_does_not_affect_the_stub():
    ext = lib(
        "tree/ext.so",
        PLAIN + "int g(void); void* address = g;",
        lib("tree/libg.so", GIVES_G + "void init(void) {}"),
        rpath("$ORIGIN"),
    )
    lib("tree/libunrelated.so", GIVES_G + "void init(void) {}")
    tool("--stub", "libg.so", "tree")
    assert exports("tree/libg.so") == {"g", "init"} and call(ext) == 42


@pytest.mark.parametrize(
    ("defined", "used"),
    [
        ("int table = 5;", "extern int table;"),
        ("int table = 5;", "extern int table __attribute__((weak));"),
        ("__thread int table;", "extern __thread int table;"),
    ],
)
def test_the_use_of_its_data_is_refused(defined, used):
    site = products(fft=defined, module=used + "int peek(void) { return table; }")
    assert {EXT, "table"} <= refused_for("stub", "--stub", "libcufft*", site)


def test_an_executables_copy_of_its_data_is_refused():
    cc(
        "tree/run",
        "extern int table; int main(void) { return table; }",
        "-fno-PIC",
        "-no-pie",
        lib("tree/libg.so", "int table;"),
        rpath("$ORIGIN"),
    )
    assert "table" in refused_for("stub", "--stub", "libg.so", "tree")


def test_a_stub_that_would_be_called_at_load_time_is_refused():
    runtime = lib("libcudart.so.13", "void __cudaRegisterFatBinary(void) {}")
    registers = """void __cudaRegisterFatBinary(void);
__attribute__((constructor)) void start(void) { __cudaRegisterFatBinary(); }"""
    site = products(runtime, module=registers, vendor={f"{LIBS}/libcudart.so.13": runtime})
    assert {EXT, "__cudaRegisterFatBinary"} <= refused_for("stub", "--stub", "libcudart*", site)
    assert EXT in refused_for("stub", "--stub", "ext.so", site)
    tool("--stub", "libcudart*", "--force", site)
    assert run_in(site, "").returncode and "error[stub]" in tool("doctor", site, status=1).stdout


def test_a_dlopen_dependency_is_stubbed_only_with_the_library_that_opens_it():
    lib("tree/libnvrtc.so.13", "int nvrtcVersion(void) { return 0; }", runpath("$ORIGIN"))
    lib("tree/libnvrtc-builtins.so.13.0", "int builtins;")
    assert {"libnvrtc.so.13", "libnvrtc-builtins.so.13.0"} <= refused_for("stub", "--stub", "*builtins*", "tree")
    tool("--stub", "libnvrtc.so*", "--remove-file", "*builtins*", "tree")


def test_constructors_that_no_longer_run_are_reported():
    lib("tree/libplugin.so", "__attribute__((constructor)) void start(void) {}")
    lib("tree/libplain.so", GIVES_G)
    assert ("warning", "stub") not in rules(warnings_of("--stub", "libplain.so", "tree"))
    assert "libplugin.so" in named(warnings_of("--stub", "libplugin.so", "tree"), "warning", "stub")


def test_a_glob_that_matches_no_library_and_a_bare_file_are_refused():
    site = products()
    assert "--stub libcuft.so.12" in refusal("--stub", "libcuft.so.12", site)
    refusal("--stub", "libcufft*", site / FFT, status=2)
    assert f"`{site}`" in refusal("--stub", "libcufft*", site / "nvidia")


def test_control_characters_in_symbol_names_are_escaped():
    library = lib("tree/libg.so", 'int odd(void) __asm__("odd_XXXX"); int odd(void) { return 0; }')
    library.write_bytes(library.read_bytes().replace(b"odd_XXXX", b"odd\x1b[2Jx"))
    tool("--stub", "libg.so", "tree")
    assert b"odd\\x1b[2Jx" in library.read_bytes()


def test_a_wheel_with_a_stub_is_known_by_check_and_show():
    dep = large("libdep.so", GIVES_G)
    wheel = pack(
        {EXT: lib("ext.so", USES_G + "int h(void) { return 1; }", dep, rpath("$ORIGIN")), "demo/libdep.so": dep},
        MANYLINUX,
    )
    tool("--stub", "libdep.so", wheel)
    assert call(install(wheel) / EXT, "h") == 1
    assert "warning[stub]" in tool("check", "--strict", wheel, status=1).stdout
    tool("check", "--strict", "--ignore", "stub", wheel)
    assert json.loads(tool("show", "--format", "json", wheel).stdout)["stubs"] == ["demo/libdep.so"]


def test_an_environment_with_a_stub_passes_doctor_which_reports_the_stub():
    site = products()
    tool("--stub", "libcufft*", site)
    assert "--stub" in tool("doctor", "--strict", site).stderr
    assert re.search(rf"note\[stub\].*{FFT}", tool("doctor", "-v", site).stdout)
    assert json.loads(tool("show", "--format", "json", site).stdout)["stubs"] == [FFT]
    assert re.search(r"stubs +libcufft.so.12", tool("show", site).stdout)


def test_bundle_stubs_a_library_by_its_name_without_the_hash():
    wheel = pack({EXT: extension("ext.so", USES_G + "int h(void) { return 1; }", large("host/libdep.so", GIVES_G))})
    site = install(bundle(wheel, "--stub", "libdep.so"))
    shutil.rmtree("host")
    assert len(stubs(site)) == 1 and value_in(site, "it.h()") == "1"
    assert aborted_in_stub(run_in(site, "it.f()"), "libdep", "g")


def test_show_counts_hard_links_once():
    library = large("tree/liba.so", GIVES_G)
    os.link(library, "tree/libb.so")
    assert json.loads(tool("show", "--format", "json", "tree").stdout)["size"] == library.stat().st_size
