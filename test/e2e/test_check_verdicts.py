"""Wheels whose libraries are all found, but that fail on import, and plugins that only seem to fail."""

import subprocess
import sys
from pathlib import Path

import pytest
from gate import fails, findings, passes, replace_in, tagged, unpack, warns
from kit import EXT, GIVES_G, INFO, MANYLINUX, PLAIN, USES_G, lib, pack, rpath, runpath, versioned
from pythons import CP, SUFFIX, extension, import_error

IMPORTS_EXT = {"demo/__init__.py": b"from . import ext\n"}
OLD_SUFFIX = ".cpython-39-x86_64-linux-gnu.so"
OPENS = "import ctypes, os\nhere = os.path.dirname(__file__)\n"


def calling(symbol, *libraries, init=b"from . import ext\n", requires=("nvidia-cublas",)):
    """A wheel whose module links cuBLAS and `libraries`, and calls `symbol`. Also returns cuBLAS's wheel."""
    cublas = lib("host/libcublas.so.13", "int cublasCreate_v2;")
    source = f"int {symbol}(void); extern int cublasCreate_v2; int f(void) {{ return {symbol}() + cublasCreate_v2; }}"
    module = extension("ext.so", source, cublas, *libraries, rpath("$ORIGIN/../nvidia/cu13/lib"))
    vendor = tagged({"nvidia/cu13/lib/libcublas.so.13": cublas}, name="vendor")
    return tagged({"demo/__init__.py": init, EXT: module}, requires=requires), vendor


@pytest.mark.parametrize(
    ("symbol", "library"),
    [("cuInit", "libcuda.so.1"), ("nvmlInit_v2", "libnvidia-ml.so.1"), ("cufftPlan1d", "libcufft.so.12")],
)
def test_a_call_into_a_library_that_was_not_linked(symbol, library):
    lib(f"system/{library}", GIVES_G, f"-Dg={symbol}")
    wheel, vendor = calling(symbol)
    assert f"undefined symbol: {symbol}" in import_error(
        unpack(wheel, vendor), "import demo", {"LD_LIBRARY_PATH": "system"}
    )
    report = fails("symbol", wheel)
    assert report.subjects == [symbol] and library.split(".")[0] in report


def test_the_driver_counts_if_it_is_linked_or_loaded_globally():
    driver = lib("system/libcuda.so.1", GIVES_G, "-Dg=cuInit")
    passes(calling("cuInit", driver)[0])
    init = b"import ctypes\nctypes.CDLL('libcuda.so.1', ctypes.RTLD_GLOBAL)\nfrom . import ext\n"
    wheel, vendor = calling("cuInit", init=init)
    assert not import_error(unpack(wheel, vendor), "import demo", {"LD_LIBRARY_PATH": "system"})
    passes(wheel)


def test_a_library_that_was_not_inspected_may_load_the_driver():
    decoder = lib("system/libnvcuvid.so.1", PLAIN, lib("system/libcuda.so.1", GIVES_G, "-Dg=cuInit"))
    wheel, vendor = calling("cuInit", decoder)
    assert not import_error(unpack(wheel, vendor), "import demo", {"LD_LIBRARY_PATH": "system"})
    findings(wheel, status=0)


def test_a_plugin_for_torch_may_rely_on_its_cuda_runtime():
    driver = lib("system/libcuda.so.1", PLAIN)
    findings(tagged({"demo/allocator.so": lib("allocator.so", USES_G, "-Dg=cudaFree", driver)}), status=0)


def test_torch_loads_vendor_libraries_but_not_the_driver():
    torch = lib("host/libtorch_cuda.so", PLAIN)
    fails("symbol", calling("cuInit", torch, requires=["nvidia-cublas", "torch"])[0])
    findings(calling("cuFileRead", torch, requires=["nvidia-cublas", "torch"])[0], status=0)


@pytest.mark.parametrize(
    ("init", "is_error"),
    [
        ("from . import ext", True),
        ("", True),
        ("try:\n  from . import ext\nexcept ImportError:\n  pass", False),
        ("if found := False:\n  from . import ext", False),
    ],
)
def test_one_pythons_module_in_a_wheel_for_every_python(init, is_error):
    wheel = tagged({"demo/__init__.py": init.encode(), f"demo/ext{OLD_SUFFIX}": extension("ext.so")})
    assert bool(import_error(unpack(wheel), "import demo" if init else "import demo.ext")) == is_error
    assert (fails if is_error else warns)("module", wheel).subjects == ["none"]


def requiring_python(wheel, specifier):
    return replace_in(wheel, f"{INFO}/METADATA", b"Name:", f"Requires-Python: {specifier}\nName:".encode())


@pytest.mark.parametrize("abi", ["py3-none", "cp310-abi3"])
def test_a_build_for_each_python_must_cover_requires_python(abi):
    builds = {f"demo/ext.cpython-3{it}-x86_64-linux-gnu.so": extension("ext.so") for it in (10, 11)}
    fails("module", requiring_python(tagged(IMPORTS_EXT | builds, abi=abi), ">=3.10,<3.13"))
    findings(requiring_python(tagged(IMPORTS_EXT | builds, abi=abi), ">=3.10,<3.12"), status=0)


def free_threaded_pip_accepts(wheel):
    options = ["--dry-run", "--no-index", "--no-deps", "--target", "nowhere", "--platform", MANYLINUX]
    command = [sys.executable, "-m", "pip", "install", *options, "--python-version", "3.14", "--abi", "cp314t", wheel]
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.parametrize("suffix", [".so", ".abi3.so", ".cpython-314-x86_64-linux-gnu.so"])
def test_the_abi_tag_none_reaches_free_threaded_python(suffix):
    files = {f"demo/_ext{suffix}": extension("_ext.so")}
    exact, loose = tagged(files, abi="cp314-cp314"), tagged(files, abi="cp314-none")
    assert free_threaded_pip_accepts(loose) and not free_threaded_pip_accepts(exact)
    assert "3.14t" in fails("module", loose)
    passes(exact)


def test_the_abi_tag_none_is_right_for_older_pythons_and_for_plain_libraries():
    passes(tagged(IMPORTS_EXT | {EXT: extension("ext.so")}, abi="cp312-none"))
    passes(tagged({"demo/libcore.so": lib("libcore.so", PLAIN)}, abi="cp314-none"))


def test_a_module_without_a_suffix_that_uses_one_pythons_functions():
    source = "int _PyUnicode_Ready(void*); void* PyInit_ext(void) { return (void*)(long)_PyUnicode_Ready(0); }"
    files = IMPORTS_EXT | {EXT: lib("ext.so", source)}
    assert "3.12" in fails("module", tagged(files))
    passes(requiring_python(tagged(files), "<3.12"))


@pytest.mark.parametrize(("name", "module"), [("numpy", "numpy._core._multiarray_umath"), ("cffi", "_cffi_backend")])
def test_a_c_api_needs_a_requirement(name, module):
    source = f"""void* PyImport_ImportModule(const char*);
void* PyInit_ext(void) {{ return PyImport_ImportModule("{module}"); }}"""
    files = {EXT: lib("ext.so", source)}
    assert f"No module named '{module.split('.')[0]}'" in import_error(unpack(tagged(files)), "import demo.ext")
    assert warns("requirement", tagged(files)).subjects == [name]
    warns("requirement", tagged(files, requires=[f'{name}; extra == "test"']))
    warns("requirement", tagged(files | IMPORTS_EXT, requires=[f'{name}; extra == "fast"']))
    passes(tagged(files, requires=[f'{name}; extra == "fast"']))
    passes(tagged(files, requires=[name]))
    passes("--with", pack({"frame.py": b""}, "any", "frame", [name]), tagged(files, requires=["frame"]))


def plugin_and_parent(parent_init, plugin_init="", requires="demo==1.0", is_linked=True):
    core = lib("host/libcore.so", GIVES_G)
    backend = lib("libbackend.so", USES_G, *[core] * is_linked)
    files = {"demo_cuda/__init__.py": plugin_init.encode(), "demo_cuda/libbackend.so": backend}
    parent = tagged({"demo/__init__.py": parent_init.encode(), "demo/libcore.so": core})
    return tagged(files, name="demo_cuda", requires=[requires]), parent


LOADS_CORE = OPENS + "ctypes.CDLL(here + '/libcore.so', ctypes.RTLD_GLOBAL)\n"
LOADS_PLUGIN = "ctypes.CDLL(here + '_cuda/libbackend.so')\n"


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_pinned_parent_loads_its_library_before_the_plugin(is_linked):
    plugin, parent = plugin_and_parent(LOADS_CORE + LOADS_PLUGIN, is_linked=is_linked)
    assert not import_error(unpack(plugin, parent), "import demo")
    passes("--with", parent, plugin)


def test_a_parent_that_is_not_given_probably_provides_the_library():
    assert "`demo`" in warns("unresolved", plugin_and_parent("")[0])
    fails("unresolved", plugin_and_parent("", requires="other==1.0")[0])


@pytest.mark.parametrize(
    ("parent_init", "plugin_init"),
    [(OPENS + LOADS_PLUGIN, ""), (LOADS_CORE, OPENS + "ctypes.CDLL(here + '/libbackend.so')")],
)
def test_a_parent_does_not_excuse_what_it_does_not_load_first(parent_init, plugin_init):
    plugin, parent = plugin_and_parent(parent_init, plugin_init)
    assert "libcore.so" in import_error(unpack(plugin, parent), "import demo_cuda, demo")
    fails("unresolved", "--with", parent, plugin)


def test_a_module_inside_the_parents_package_is_imported_after_the_parent():
    _, parent = plugin_and_parent(LOADS_CORE)
    module = extension("gpu.so", USES_G, Path("host/libcore.so"))
    plugin = tagged({f"demo/extra/gpu{SUFFIX}": module}, name="addon", requires=["demo"], abi=f"{CP}-{CP}")
    assert not import_error(unpack(plugin, parent), "import demo.extra.gpu")
    passes("--with", parent, plugin)


@pytest.mark.parametrize("init", [b"", b"from .python import _inner"])
def test_a_module_that_links_another_needs_it_to_be_imported_first(init):
    inner = extension("_inner.so", GIVES_G, "-Wl,-soname,_inner.so")
    wheel = tagged({"demo/__init__.py": init, "demo/python/_inner.so": inner, EXT: extension("ext.so", USES_G, inner)})
    assert bool(import_error(unpack(wheel), "import demo.ext")) != bool(init)
    findings(wheel, status=0 if init else 1)


def test_a_provider_without_a_version_table():
    module = extension("ext.so", USES_G, lib("libdep.so.1", GIVES_G, versioned("DEP_1")), rpath("$ORIGIN"))
    wheel = tagged({EXT: module, "demo/libdep.so.1": lib("bare/libdep.so.1", GIVES_G, "-nostdlib")})
    assert fails("symbol", wheel).subjects == ["g@DEP_1"]
    with_table = lib("libc/libdep.so.1", "int puts(const char*); int g(void) { return puts(0); }")
    wheel = tagged({EXT: module, "demo/libdep.so.1": with_table})
    assert not import_error(unpack(wheel), "import demo.ext")
    passes(wheel)


@pytest.mark.parametrize("function", ["g", "older"])
def test_another_package_has_a_library_with_the_same_soname(function):
    theirs = lib("theirs/libshared.so", GIVES_G, f"-Dg={function}")
    init = OPENS + "ctypes.CDLL(here + '/libshared.so')"
    other = tagged({"other/__init__.py": init.encode(), "other/libshared.so": theirs}, name="other")
    ours = lib("libshared.so", GIVES_G + PLAIN)
    wheel = tagged({EXT: extension("ext.so", USES_G, ours, runpath("$ORIGIN")), "demo/libshared.so": ours})
    if import_error(unpack(wheel, other), "import other, demo.ext"):
        assert warns("import-order", "--with", other, wheel).subjects == ["libshared.so", "other"]
    else:
        passes("--with", other, wheel)


def test_a_backend_whose_libraries_an_extra_installs_passes_strictly():
    runtime = lib("host/libcudart.so.13", GIVES_G, "-Dg=cudaFree")
    requires = ['nvidia-cuda-runtime; extra == "cuda"']

    def wheel(path, init=None):
        module = extension("ext.so", USES_G, "-Dg=cudaFree", runtime, rpath(f"$ORIGIN/../nvidia/{path}/lib"))
        return tagged({EXT: module} | (init or {}), requires=requires)

    findings("--strict", wheel("cu13"), status=0)
    warns("unresolved", wheel("elsewhere"))
    warns("unresolved", wheel("cu13", IMPORTS_EXT))
