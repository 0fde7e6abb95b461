"""`doctor` on environments that pip and uv installed. A real import confirms each result."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fatbins import container
from kit import (
    EXT,
    GIVES_G,
    MANYLINUX,
    PLAIN,
    TESTDATA,
    USES_G,
    cc,
    lib,
    pack,
    refusal,
    rpath,
    runpath,
    sh,
    tool,
    versioned,
)
from needs import needs
from pythons import environment, extension, site_of
from stock import holding

TO_NVIDIA = runpath("$ORIGIN/../nvidia/lib")


def wheel(files, name="demo", **options):
    return pack(files, MANYLINUX, name, **options)


def diagnosed(prefix, *flags, code="import demo.ext", env=None):
    """Requires `doctor` to agree with Python, and returns what it prints."""
    env = {"LD_LIBRARY_PATH": ""} | (env or {})
    done = subprocess.run([prefix / "bin/python", "-B", "-c", code], capture_output=True, env=env)
    return tool("doctor", prefix, *flags, status=int(done.returncode != 0), env=env).stdout


def torch(source=GIVES_G, version="2.11.0"):
    library = lib("libtorch_cpu.so", source, "-Dg=aoti_torch_g")
    init = b"import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/lib/libtorch_cpu.so')\n"
    return wheel({"torch/__init__.py": init, "torch/lib/libtorch_cpu.so": library}, "torch", version=version)


def torch_extension(*requires):
    module = extension("ext.so", USES_G, "-Dg=aoti_torch_g", lib("libtorch_cpu.so", GIVES_G, "-Dg=aoti_torch_g"))
    return wheel({"demo/__init__.py": b"import torch\n", EXT: module}, requires=requires)


def nvidia(name, library, source=GIVES_G, *flags):
    return wheel({f"nvidia/lib/{library}": lib(library, source, *flags)}, name)


def test_a_healthy_environment_has_no_findings():
    prefix = environment(torch(), torch_extension("torch"))
    assert diagnosed(prefix) == ""
    for arguments, env in (([site_of(prefix)], {}), ([], {"VIRTUAL_ENV": str(prefix)})):
        report = json.loads(tool("doctor", "--format", "json", *arguments, env=env).stdout)
        assert report["distributions"][1] == {"name": "torch", "version": "2.11.0", "ok": True, "findings": []}


def test_an_extension_for_another_torch():
    prefix = environment(torch_extension("torch==2.8.0"), torch("int other;"))
    said = diagnosed(prefix)
    assert "demo/ext.so" in said and "torch 2.11.0" in said and "pip install" in said and "torch==2.8.0" in said
    tool("doctor", "--package", "torch", prefix)
    tool("doctor", "--ignore", "symbol", prefix)
    assert "::error" in tool("doctor", "--format", "github", prefix, status=1).stdout
    assert "--package absent" in tool("doctor", "--package", "absent", prefix, status=2).stderr


def test_a_package_may_have_a_library_for_each_torch():
    def addon(release, symbol):
        return lib(f"libaddon_torch{release}.so", USES_G, f"-Dg={symbol}", "libtorch_cpu.so")

    installed = torch()
    init = b"import ctypes, torch\nctypes.CDLL(f'{__path__[0]}/libaddon_torch{211}.so')\n"
    files = {"demo/__init__.py": init, "demo/libaddon_torch24.so": addon(24, "aoti_torch_old")}
    assert "libaddon_torch24" in diagnosed(environment(installed, wheel(files)), code="import demo")
    files["demo/libaddon_torch211.so"] = addon(211, "aoti_torch_g")
    assert diagnosed(environment(installed, wheel(files), name="both"), code="import demo") == ""


def test_a_requirement_for_another_python_is_not_blamed():
    lines = ('torch==2.8.0; python_version < "3.10"', 'torch==2.11.0; python_version >= "3.10"')
    said = diagnosed(environment(torch_extension(*lines), torch("int other;")))
    assert "demo/ext.so" in said and "torch==2.8.0" not in said


def test_an_operator_library_that_is_loaded_by_a_computed_name():
    init = b"import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), '_C' + os.extsep + 'so'))\n"
    library = lib("_C.so", USES_G, lib("host/libabsent.so.1", GIVES_G))
    assert "libabsent" in diagnosed(environment(wheel({"demo/__init__.py": init, "demo/_C.so": library})))


def test_where_nothing_loads_the_common_cause_is_the_error():
    common, sox = (lib(f"host/lib{it}.so.1", GIVES_G) for it in ("common", "sox"))
    files = {f"demo/{it}.so": extension(f"{it}.so", USES_G, common) for it in ("ext", "other")}
    said = diagnosed(environment(wheel(files | {"demo/sox.so": extension("sox.so", USES_G, common, sox)})))
    assert "libcommon" in said and "libsox" not in said


def test_the_symbols_of_an_absent_add_on_are_not_expected_in_its_base():
    base = nvidia("nvidia_nccl_cu13", "libnccl.so.2", "int ncclInit;")
    add_on = lib("host/libnccl_ep.so.0", GIVES_G, "-Dg=ncclEpDispatch")
    optional = extension("ep.so", USES_G, "-Dg=ncclEpDispatch", add_on, "libnccl.so.2", TO_NVIDIA)
    assert diagnosed(environment(base, wheel({EXT: extension("ext.so"), "demo/ep.so": optional}))) == ""


def test_a_bundled_library_that_loads_is_no_working_part():
    init = b"import ctypes\nhelp = 'build it with libpng'\nctypes.CDLL(__path__[0] + '/_C' + '.so')\n"
    library = lib("_C.so", USES_G, lib("host/libabsent.so.1", GIVES_G))
    files = {"demo/__init__.py": init, "demo/_C.so": library, "demo.libs/libpng.so.16": lib("libpng.so.16", PLAIN)}
    assert "libabsent" in diagnosed(environment(wheel(files)), code="import demo")


def test_an_extension_gets_the_system_library_that_torch_has_loaded():
    newer = lib("newer/libruntime.so.1", GIVES_G, versioned("V_2"))
    older = lib("older/libruntime.so.1", "int old;", versioned("V_1"))
    core = lib("libtorch_cpu.so", USES_G, newer, runpath(newer.parent.resolve()))
    files = {"torch/__init__.py": b"from . import _C\n", "torch/lib/libtorch_cpu.so": core}
    files["torch/_C.abi3.so"] = extension("_C.so", "", core, runpath("$ORIGIN/lib"))
    module = extension("ext.so", "", older, core, runpath(older.parent.resolve()))
    prefix = environment(wheel(files, "torch"), wheel({"demo/__init__.py": b"import torch\n", EXT: module}))
    assert diagnosed(prefix) == ""


def test_an_extension_for_another_cuda():
    module = extension("ext.so", USES_G, lib("libcudart.so.11.0", GIVES_G), TO_NVIDIA)
    files = {EXT: module, "demo/plain.so": extension("plain.so")}
    said = diagnosed(environment(nvidia("nvidia_cuda_runtime", "libcudart.so.13"), wheel(files)))
    assert "libcudart.so.13" in said and "nvidia-cuda-runtime 1.0" in said and "nvidia-cuda-runtime-cu11" in said


def test_a_toolkit_on_the_library_path():
    supplier = nvidia("nvidia_nvjitlink", "libnvJitLink.so.13", GIVES_G, versioned("JIT_13_1"))
    prefix = environment(supplier, wheel({EXT: extension("ext.so", USES_G, "libnvJitLink.so.13", TO_NVIDIA)}))
    lib("old/libnvJitLink.so.13", "int old;", versioned("JIT_13_0"))
    lib("same/libnvJitLink.so.13", GIVES_G, versioned("JIT_13_1"))
    assert diagnosed(prefix) == ""
    said = diagnosed(prefix, env={"LD_LIBRARY_PATH": os.path.abspath("old")})
    assert "error[symbol]" in said and "nvidia-nvjitlink 1.0" in said and "unset LD_LIBRARY_PATH" in said
    assert diagnosed(prefix, env={"LD_LIBRARY_PATH": os.path.abspath("same")}).count("warning[host]") == 1


def test_two_distributions_with_one_path_and_a_missing_file():
    new = nvidia("nvidia_nccl_cu13", "libnccl.so.2", GIVES_G, "-Dg=ncclNew")
    user = wheel({EXT: extension("ext.so", USES_G, "-Dg=ncclNew", "libnccl.so.2", TO_NVIDIA)})
    prefix = environment(user, new, nvidia("nvidia_nccl_cu12", "libnccl.so.2", "int ncclOld;"))
    said = diagnosed(prefix)
    assert "error[symbol]" in said and "pip uninstall nvidia-nccl-cu12 nvidia-nccl-cu13" in said
    sh(sys.executable, "-m", "pip", "--python", prefix / "bin/python", "uninstall", "-y", "nvidia-nccl-cu12")
    said = diagnosed(prefix)
    assert "warning[record]: nvidia/lib/libnccl.so.2" in said
    assert "--force-reinstall --no-deps" in said and new.resolve().as_uri() in said


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 5000)])
def test_a_module_that_is_missing_or_truncated(damage):
    prefix = environment(wheel({EXT: extension("ext.so"), "demo/include/big.h": b""}))
    (site_of(prefix) / "demo/include/big.h").unlink()
    assert diagnosed(prefix) == ""
    damage(site_of(prefix) / EXT)
    assert "--force-reinstall" in diagnosed(prefix)


@pytest.mark.parametrize(
    ("init", "broken"),
    [
        (b"from . import ext\ntry:\n    from . import backend\nexcept ImportError:\n    pass\n", False),
        (b"from .inner import thing\n", True),
    ],
)
def test_a_backend_may_fail_unless_importing_the_package_imports_it(init, broken):
    backend = extension("backend.so", USES_G, lib("host/libtbb.so.99", GIVES_G))
    plugin = lib("plugin.so", USES_G, lib("host/libmpi.so.99", GIVES_G))
    files = {"demo/__init__.py": init, "demo/inner.py": b"import demo.backend as thing\n", EXT: extension("ext.so")}
    prefix = environment(wheel(files | {"demo/backend.so": backend, "demo/lib/plugin.so": plugin}))
    assert ("libtbb.so.99" in diagnosed(prefix, code="import demo")) == broken
    assert "libmpi.so.99" in diagnosed(prefix, "-v", code="import demo")


def test_the_driver_and_the_gpu():
    runtime = nvidia("nvidia_cuda_runtime", "libcudart.so.13")
    source = USES_G + holding(container(80, 90), ".nv_fatbin")
    needs_driver = extension("ext.so", source, "libcudart.so.13", lib("stub/libcuda.so.1", PLAIN), TO_NVIDIA)
    prefix = environment(runtime, wheel({EXT: needs_driver}))
    tool("doctor", "--gpu-arch", "sm_86", prefix)
    assert "sm_120" in tool("doctor", "--gpu-arch", "sm_120", prefix, status=1).stdout
    for version, status in (("535.54.03", 1), ("580.65.06", 0)):
        driver = lib(f"{version}/libcuda.so.{version}", PLAIN, soname="libcuda.so.1")
        driver.with_name("libcuda.so.1").symlink_to(driver.name)
        said = tool("doctor", prefix, status=status, env={"LD_LIBRARY_PATH": os.path.abspath(version)}).stdout
        assert ("error[driver-version]" in said and version in said) == bool(status)


def test_the_driver_for_a_runtime_that_is_linked_statically():
    needs("nvcc")
    major = int(re.search(r"release (\d+)", sh("nvcc", "--version"))[1])
    too_old, enough = {12: ("470.82", "570.26"), 13: ("570.26", "580.65.06")}[major]
    sh(
        "nvcc",
        "-shared",
        "-Xcompiler=-fPIC",
        "-gencode=arch=compute_80,code=sm_80",
        TESTDATA / "gpu/kernel.cu",
        "-o",
        "k.so",
    )
    assert "libcudart" not in sh("readelf", "--dynamic", "k.so")
    prefix = environment(wheel({"demo/_kernels.so": Path("k.so")}))
    assert f"CUDA {major}" in tool("doctor", "--driver", too_old, prefix, status=1).stdout
    tool("doctor", "--driver", enough, prefix)


@pytest.mark.parametrize("mode", ["hardlink", "symlink"])
def test_an_environment_that_uv_linked(mode):
    sh("uv", "venv", "--python", sys.executable, "venv")
    install = ("uv", "pip", "install", "--python", "venv", "--no-deps", "--cache-dir", "cache", "--link-mode", mode)
    sh(*install, torch_extension("torch"), torch())
    assert diagnosed(Path("venv").resolve()) == ""
    sh(*install, torch("int other;", "2.12.0"))
    assert "torch 2.12.0" in diagnosed(Path("venv").resolve())


def test_an_editable_project():
    project = Path("my project").resolve()
    origin = json.dumps({"url": project.as_uri(), "dir_info": {"editable": True}}).encode()
    prefix = environment(wheel({"demo.pth": f"{project}\n".encode()}))
    (site_of(prefix) / "demo-1.0.dist-info/direct_url.json").write_bytes(origin)
    extension(project / "build/lib.linux/demo/ext.so", USES_G)
    extension(project / EXT)
    assert diagnosed(prefix) == ""
    extension(project / EXT, USES_G, lib("host/libabsent.so.1", GIVES_G))
    assert "libabsent.so.1" in diagnosed(prefix)


def test_a_conda_prefix_has_no_records_and_a_python_with_an_rpath():
    site = Path("conda/lib/python3.12/site-packages")
    extension(site / EXT, USES_G, lib("conda/lib/libdep.so.1", GIVES_G))
    assert "libdep.so.1" in tool("doctor", "conda", status=1).stdout
    cc("conda/bin/python3.12", "int main(void) { return 0; }", rpath("$ORIGIN/../lib"))
    tool("doctor", "conda")


def test_a_path_that_is_not_an_environment():
    Path("empty").mkdir()
    assert "`empty`" in refusal("doctor", "empty", status=3)
    assert "wheelfix check" in refusal("doctor", shutil.copy(wheel({}), "a.whl"), status=3)
