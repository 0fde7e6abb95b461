"""The recipes of docs/recipes.md that need no download. `./dev recipes` runs the others."""

import os
import sys
from pathlib import Path

import pytest
from kit import bundle, call, cc, dynamic, errors, hide, install, lib, pack, runpath, sh, sound, tool
from needs import needs

PLUGIN = "tensorrt_llm/libs/libnvinfer_plugin_tensorrt_llm.so"
WORKER = "tensorrt_llm/bin/executorWorker"
BINDINGS = "tensorrt_llm/bindings.so"
MAIN = '\n#include <stdio.h>\nint main(void) { printf("%d", g()); }'
LOAD = Path(__file__).resolve().parents[2] / "testdata/recipes/matrix/load.c"


def returns(name, value):
    return f"int {name}(void) {{ return {value}; }}"


def sums(name, *others):
    return "".join(f"int {other}(void);" for other in others) + returns(name, "+".join(f"{o}()" for o in others))


@pytest.fixture
def tensorrt_llm():
    """A wheel of TensorRT-LLM's shape, and the wheels that it needs. Each stand-in adds its own bit to a sum."""
    mpi = lib("host/libmpi.so.40", returns("MPI_Init", 1))
    python = lib("host/libpython3.12.so.1.0", returns("Py_IsInitialized", 2))
    nvinfer = lib("sdk/libnvinfer.so.10", returns("getInferLibVersion", 4))
    c10 = lib("sdk/libc10.so", returns("c10", 8))
    torch = lib("sdk/libtorch_cpu.so", sums("at", "c10"), c10, runpath("$ORIGIN"))
    build_path = runpath(f"{Path('build').resolve()}:{Path('sdk').resolve()}")
    source = sums("plugin", "MPI_Init", "getInferLibVersion", "at")
    soname = f"{Path(PLUGIN).name}.9"
    plugin = lib(f"build/{soname}", source, mpi, nvinfer, torch, build_path)
    flags = [plugin, python, build_path, "-Wl,-rpath-link,host:sdk"]
    files = {
        PLUGIN: plugin,
        BINDINGS: lib("build/bindings.so", sums("f", "plugin"), *flags),
        WORKER: cc("build/executorWorker", sums("g", "plugin", "Py_IsInitialized") + MAIN, *flags),
    }
    providers = [
        pack({"torch/lib/libc10.so": c10, "torch/lib/libtorch_cpu.so": torch}, name="torch"),
        pack({"tensorrt_libs/libnvinfer.so.10": nvinfer}, name="tensorrt_cu13_libs"),
    ]
    return pack(files, name="tensorrt_llm", requires=["torch"]), providers


def test_tensorrt_llm_works_with_no_symlink_or_ldconfig(tensorrt_llm):
    wheel, providers = tensorrt_llm
    assert "libnvinfer_plugin_tensorrt_llm.so.9" in errors(wheel)["unresolved"]

    on_host = ["--exclude", "libmpi.so.*"]
    fixed = bundle(wheel, "--link", "nvidia", "--link", "tensorrt", "--cuda", "13", *on_host)
    tool("check", *on_host, fixed)
    files = sound(fixed)
    assert {name for name, data in files.items() if data.startswith(b"\x7fELF")} == {PLUGIN, BINDINGS, WORKER}
    assert b"Requires-Dist: tensorrt-cu13-libs>=10,<11" in files["tensorrt_llm-1.0.dist-info/METADATA"]

    sh(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", "site", fixed, *providers)
    hide("build", "sdk")
    assert not [path for path in Path("site").rglob("*") if path.is_symlink()]
    host = {"LD_LIBRARY_PATH": str(Path("host").resolve())}
    assert sh(Path("site", WORKER), env=host) == "15"
    Path("host/libpython3.12.so.1.0").rename("libpython.away")
    assert "libpython3.12.so.1.0" not in dynamic(Path("site", BINDINGS), "NEEDED")
    assert call(Path("site", BINDINGS), env=host) == 13
    assert call(Path("site", PLUGIN), "plugin", env=host) == 13


@pytest.mark.parametrize("arch", ["x86_64", "aarch64", "s390x"])
def test_cpu_wheels_of_the_matrix_come_from_one_host(arch):
    compiler, plat = f"{arch}-linux-gnu-gcc", f"manylinux_2_28_{arch}"
    emulator = [] if arch == os.uname().machine else [f"qemu-{arch}", "-L", f"/usr/{arch}-linux-gnu"]
    needs(compiler, *emulator[:1])
    inner = lib("host/libinner.so.1", returns("h", 42), compiler=compiler)
    outer = lib("host/libouter.so.1", sums("g", "h"), inner, compiler=compiler)
    wheel = pack({"demo/ext.so": lib("ext.so", sums("probe", "g"), outer, compiler=compiler)}, platform=f"linux_{arch}")
    loader = cc("load", LOAD.read_text(), "-ldl", compiler=compiler)

    fixed = bundle(wheel, "--plat", plat, "--only-plat")
    hide("host")
    assert fixed.name == f"demo-1.0-py3-none-{plat}.whl"
    tool("check", "--plat", plat, fixed)
    site = install(fixed)
    result, *loaded = sh(*emulator, loader.resolve(), site / "demo/ext.so").split()
    assert result == "42"
    assert len([path for path in loaded if "demo.libs" in path]) == 2
