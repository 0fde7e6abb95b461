"""An error means that a real import fails, and a failing import is an error. Python confirms each result."""

import json
import os
from pathlib import Path

import pytest
from gate import fails, findings, needing, passes, plain, tagged, warns
from kit import EXT, GIVES_G, PLAIN, USES_G, cc, install, lib, pack, requirements, rpath, sh, tool, versioned
from pythons import CP, SUFFIX, cxx, environment, extension, import_error
from stock import remarks

COMPLAIN = "#include <string>\nnamespace c10 { int complain(std::string text) %s }\n"
LOADS = "import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/lib/%s')\n"


def split_project(init, requires="libcore-cu13"):
    """A library in a wheel of its own, and a module that has no path to it."""
    core = lib("host/libcore.so", GIVES_G)
    files = {"libcore/__init__.py": (LOADS % "libcore.so").encode(), "libcore/lib/libcore.so": core}
    module = {"demo/__init__.py": init, EXT: extension("ext.so", USES_G, core)}
    return tagged(files, name="libcore_cu13"), tagged(module, requires=[requires])


@pytest.mark.parametrize("init", [b"import libcore\n", b"", b'"""import libcore, for libcore.so"""\n# libcore.so\n'])
def test_a_library_counts_as_loaded_only_with_evidence(init):
    provider, wheel = split_project(init)
    broken = bool(import_error(install(provider, wheel), "import demo.ext"))
    assert broken != init.startswith(b"import")
    tool("check", "--with", provider, wheel, status=int(broken))
    passes("--with", provider, "--preloaded", "libcore.so", wheel)


def test_a_requirement_that_is_not_given_excuses_only_what_it_probably_provides():
    assert "--with" in warns("unresolved", split_project(b"")[1])
    assert "note[unresolved]" in tool("check", "--strict", split_project(b"import libcore")[1]).stdout
    fails("unresolved", split_project(b"", requires="numpy")[1])


def test_an_rpath_into_the_directory_of_a_requirement_makes_it_the_likely_provider():
    solver = lib("host/libsolver.so.1", GIVES_G)
    module = {EXT: extension("ext.so", USES_G, solver, rpath("$ORIGIN/../suite/lib"))}
    suite = tagged({"suite/lib/libsolver.so.1": solver}, name="suite_cu12")
    wheel = tagged(module, requires=["suite-cu12"])
    assert not import_error(install(suite, wheel), "import demo.ext")
    assert "suite-cu12" in warns("unresolved", wheel)
    passes("--with", suite, wheel)
    fails("unresolved", "--with", tagged({"suite/__init__.py": b""}, name="suite_cu12", version="2.0"), wheel)
    fails("unresolved", tagged(module, requires=["suite-tools"]))
    fails("unresolved", tagged(module | {"suite/lib/README": b""}, requires=["suite-cu12"]))


def test_the_other_half_of_a_project_probably_provides_what_an_rpath_misses():
    engine = lib("host/libengine.so", GIVES_G)
    module = {EXT: extension("ext.so", USES_G, engine, rpath("$ORIGIN"))}
    core = tagged({"demo/libengine.so": engine}, name="demo_core")
    wheel = tagged(module, requires=["demo-core==1.0"])
    assert not import_error(install(core, wheel), "import demo.ext")
    assert "demo-core" in warns("unresolved", wheel)
    passes("--with", core, wheel)
    for requirement in ("demo-core", "demo-core==2.0", "other-core==1.0"):
        fails("unresolved", tagged(module, requires=[requirement]))
    fails("unresolved", tagged({EXT: extension("ext.so", USES_G, engine)}, requires=["demo-core==1.0"]))


def test_with_accepts_a_directory_of_wheels_and_an_environment():
    provider, wheel = split_project(b"import libcore\n")
    passes("--with", ".", wheel)
    passes("--with", environment(provider, wheel), wheel)


def test_requirements_must_be_compatible_with_the_given_wheels_and_each_other():
    assert "other>=2" in warns("requirement", "--with", pack({}, "any", "other"), plain(requires=["other>=2"]))
    assert "libnccl.so.2" in warns("requirement", plain(requires=["nvidia-nccl-cu12", "nvidia-nccl-cu13"]))


@pytest.mark.parametrize("symbol", ["ucnv_open_50", "PyString_FromString"])
def test_a_symbol_that_nothing_defines(symbol):
    wheel = tagged({EXT: extension("ext.so", USES_G, f"-Dg={symbol}")}, abi=f"{CP}-{CP}")
    assert "undefined symbol" in import_error(install(wheel), "import demo.ext")
    assert symbol in fails("symbol", wheel) and symbol in tool("bundle", wheel, status=1).stderr


def test_a_symbol_that_an_unavailable_library_may_define_is_a_warning():
    assert "libcuda.so.1" in warns("symbol", needing("libcuda.so.1"), allowing="unused")


def test_the_driver_does_not_account_for_the_symbols_of_the_runtime():
    def using(symbol):
        return tagged({EXT: extension("ext.so", USES_G, f"-Dg={symbol}", "-Wl,--no-as-needed", driver)})

    driver = lib("host/libcuda.so.1", GIVES_G, "-Dg=cuMemAlloc_v2")
    passes(using("cuMemAlloc_v2"))
    for symbol in ("cudaMalloc", "cublasCreate_v2"):
        assert fails("symbol", using(symbol)).subjects == [symbol]
    assert "curl_easy_init" in warns("symbol", using("curl_easy_init"), allowing="unused")


def test_the_other_string_abi_is_named_and_demangled():
    c10 = cxx("libc10.so", COMPLAIN % "{ return 1; }")
    torch = tagged({"torch/__init__.py": (LOADS % "libc10.so").encode(), "torch/lib/libc10.so": c10}, name="torch")
    body = COMPLAIN % ";" + 'int f() { return c10::complain("x"); }'
    ext = extension("ext.so", body, "-D_GLIBCXX_USE_CXX11_ABI=0", c10, compiler="g++")
    wheel = tagged({EXT: ext}, requires=["torch"])
    assert "undefined symbol" in import_error(install(torch, wheel), "import torch, demo.ext")
    text = tool("check", "--with", torch, wheel, status=1).stdout
    assert "c10::complain(std::string)" in text and "-D_GLIBCXX_USE_CXX11_ABI=1" in text
    assert warns("torch-abi", wheel).subjects == ["torch"]


@pytest.mark.parametrize("name", ["ext.cpython-37m-x86_64-linux-gnu.so", f"other{SUFFIX}"])
def test_a_module_that_python_would_not_import(name):
    wheel = tagged({f"demo/{name}": extension("ext.so")}, abi=f"{CP}-{CP}")
    assert import_error(install(wheel), f"import demo.{name.split('.')[0]}")
    fails("module", wheel)


@pytest.mark.parametrize("name", ["ext", "demo.ext", "other"])
def test_a_module_that_is_imported_by_its_path(name):
    init = (
        "import importlib.util as util\n"
        f"spec = util.spec_from_file_location('{name}', f'{{__path__[0]}}/ext_130{SUFFIX}')\n"
        "util.module_from_spec(spec)\n"
    )
    wheel = tagged({"demo/__init__.py": init.encode(), f"demo/ext_130{SUFFIX}": extension("ext.so")}, abi=f"{CP}-{CP}")
    broken = bool(import_error(install(wheel), "import demo"))
    assert broken == (name == "other")
    tool("check", wheel, status=int(broken))


def test_a_module_that_is_no_library():
    fails("module", plain({f"demo/_C{SUFFIX}": b"version https://git-lfs.github.com/spec/v1"}))


def test_abi3_distinguishes_an_undefined_symbol_from_an_unstable_one():
    def using(symbol):
        return tagged({"demo/ext.abi3.so": lib("ext.so", USES_G, f"-Dg={symbol}")}, abi="cp39-abi3")

    text = fails("abi3", using("PyDict_GetItemRef"))
    assert text.subjects == ["PyDict_GetItemRef"] and "3.9" in text
    warns("abi3", using("PyBuffer_Release"))
    passes(using("PyDict_New"))
    fails("abi3", using("PyDate_FromDate"))


def test_abi3_leaves_a_library_its_own_symbols():
    def using(symbol):
        ext = lib("ext.so", USES_G, f"-Dg={symbol}", "-Wl,--no-as-needed", helper, rpath("$ORIGIN/../helper"))
        return tagged({"demo/ext.abi3.so": ext}, abi="cp39-abi3", requires=["helper"])

    helper = lib("host/libhelper.so", GIVES_G, "-Dg=PyDate_FromDate")
    passes("--with", tagged({"helper/libhelper.so": helper}, name="helper"), using("PyDate_FromDate"))
    warns("unresolved", using("PyDate_FromDate"))
    fails("abi3", "--ignore", "unresolved", using("PyLong_AsNativeBytes"))


def test_static_tls_in_a_library_for_ld_preload():
    def with_python(code):
        return tagged({"demo/libpool.so": pool, "demo/__init__.py": code})

    pool = lib("libpool.so", "__thread char a[16384]; int f(void) { return a[7]; }", "-ftls-model=initial-exec")
    sh("/bin/true", env={"LD_PRELOAD": str(pool.resolve())})
    assert "LD_PRELOAD" in warns("static-tls", with_python(b"env = {'LD_PRELOAD': 'libpool.so'}"))
    fails("static-tls", with_python(b"import ctypes; ctypes.CDLL('libpool.so')"))
    fails("static-tls", with_python(b"env = {'LD_PRELOAD': 'libother.so'}"))


@pytest.mark.parametrize("shim", ["a_shim.so", "z_shim.so"])
def test_a_library_for_ld_preload_does_not_excuse_a_module_that_shares_its_tls(shim):
    pool = lib("libpool.so", "__thread char a[16384]; int g(void) { return a[7]; }", "-ftls-model=initial-exec")
    files = {
        "demo/__init__.py": f"env = {{'LD_PRELOAD': '{shim}'}}".encode(),
        "demo/libpool.so": pool,
        f"demo/{shim}": lib(shim, USES_G, pool, rpath("$ORIGIN")),
        EXT: extension("ext.so", USES_G, pool, rpath("$ORIGIN")),
    }
    wheel = tagged(dict(sorted(files.items())))
    assert "static TLS" in import_error(install(wheel), "import demo.ext")
    assert fails("static-tls", wheel).files == ["demo/libpool.so"]


@pytest.mark.parametrize(
    ("rule", "source", "flag"),
    [
        ("static-tls", "__thread char a[16384]; int f(void) { return a[7]; }", "-ftls-model=initial-exec"),
        ("elf", PLAIN, "-Wl,-z,nodlopen"),
        ("unresolved", PLAIN, "-Wl,--filter=libreal.so.1"),
    ],
)
def test_what_dlopen_rejects(rule, source, flag):
    wheel = tagged({EXT: extension("ext.so", source, flag)})
    assert "ImportError" in import_error(install(wheel), "import demo.ext")
    fails(rule, wheel)


def test_what_loads_but_causes_problems_later():
    runtime = lib("old/libstdc++.so.6", GIVES_G, versioned("GLIBCXX_3.4"))
    files = {EXT: lib("ext.so", USES_G, runtime, rpath("$ORIGIN")), "demo/libstdc++.so.6": runtime}
    warns("cxx-runtime", tagged(files))
    warns("executable", plain({"demo/helper": cc("helper", "int main(void) { return 0; }").read_bytes()}))


def test_a_note_fails_nothing():
    wheel = tagged({EXT: lib("ext.so", 'const char* name = "libcublas.so.12";')})
    assert [(it["rule"], it["severity"]) for it in findings("--strict", wheel, status=0)] == [("dlopen", "note")]


def test_the_oldest_driver():
    wheel = needing("libcudart.so.13", symbol="cudaFree")
    assert fails("driver-version", "--exclude", "libcudart*", "--driver", "535", wheel).subjects == ["580"]
    passes("--exclude", "libcudart*", "--driver", "580.65.06", wheel)


def test_only_findings_that_are_not_in_the_baseline_count():
    Path("known.json").write_text(tool("check", "--format", "json", needing("libdep.so"), status=1).stdout)
    done = tool("check", "--baseline", "known.json", "--format", "json", needing("libdep.so", version="2.0"))
    assert len(json.loads(done.stdout)["wheels"][0]["known"]) == 1
    assert "libnew.so" in fails("unresolved", "--baseline", "known.json", needing("libnew.so"))


def test_a_stored_baseline_without_subjects_still_matches():
    message = "it cannot find `libdep.so` (no search path leads into the installation)"
    finding = {"rule": "unresolved", "severity": "error", "file": EXT, "message": message, "hint": "bundle it"}
    stored = {"version": 1, "wheels": [{"wheel": "demo-1.0-py3-none-any.whl", "ok": False, "findings": [finding]}]}
    Path("known.json").write_text(json.dumps(stored))
    tool("check", "--baseline", "known.json", needing("libdep.so", version="2.0"))
    assert "libnew.so" in fails("unresolved", "--baseline", "known.json", needing("libnew.so"))


def test_link_gets_the_minimum_version_from_the_library_that_was_built_against():
    library = lib("host/libcudart.so.12.8.90", "", soname="libcudart.so.12")
    os.symlink(library.name, "host/libcudart.so.12")
    result, said = remarks(pack({EXT: lib("ext.so", PLAIN, library)}), "--link", "nvidia")
    assert ">=12.8," in requirements(result)[0] and "uv lock" in said


def test_bundle_warns_of_a_library_that_breaks_when_bundled():
    curl = lib("host/libcurl.so.4", GIVES_G + 'const char* path = "/etc/pki/tls/certs/ca-bundle.crt";')
    _, said = remarks(pack({EXT: lib("ext.so", USES_G, curl)}))
    assert any("warning[caution]" in line and "libcurl.so.4" in line for line in said.splitlines())
