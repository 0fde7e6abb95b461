"""`doctor` checks what the environment's Python would import and load. A real import confirms each result."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from fatbins import container
from kit import EXT, GIVES_G, INFO, PLAIN, USES_G, cc, install, lib, runpath, sh, tool, versioned
from needs import needs
from pythons import SUFFIX, environment, extension, site_of
from stock import holding
from test_doctor import diagnosed, wheel

RELEASE = "python{}.{}".format(*sys.version_info)
IMPORTS_EXT = b"from . import ext\n"


def package(module, name="demo", extra=None, **options):
    files = {f"{name}/__init__.py": IMPORTS_EXT, f"{name}/ext.so": module.read_bytes()}
    return wheel(files | (extra or {}), name, **options)


def working():
    return package(extension("ext.so", PLAIN))


def broken():
    return package(extension("ext.so", USES_G, lib("away/libabsent.so.1", GIVES_G)))


def follow(said):
    """Runs the first hint's command, with this directory for an index."""
    command = re.findall(r"hint: `([^`]*)`", said)[0]
    sh("sh", "-c", f"{command} --no-index --find-links .", env=os.environ | {"PIP_NO_CACHE_DIR": "1"})


def reported(prefix, *flags, status=0):
    """The rule, severity, file and subjects of each finding."""
    report = json.loads(tool("doctor", "--format", "json", prefix, *flags, status=status).stdout)
    found = (finding for distribution in report["distributions"] for finding in distribution["findings"])
    return [(finding["rule"], finding["severity"], finding["file"], finding["subjects"]) for finding in found]


def sees_system(prefix, setting="include-system-site-packages = true"):
    config = prefix / "pyvenv.cfg"
    config.write_text(config.read_text().replace("include-system-site-packages = false", setting))


@pytest.mark.parametrize(("first", "second"), [(broken, working), (working, broken)])
def test_the_first_copy_on_the_path_counts(first, second):
    prefix = environment(second())
    said = diagnosed(prefix, env={"PYTHONPATH": str(install(first()))})
    assert ("libabsent" in said) == (first is broken)


@pytest.mark.parametrize("line", ["{}\n", "\ufeff# a comment\r\n\r\n{}  \r\n", "import site; site.addsitedir('{}')\n"])
def test_a_path_file_adds_a_directory(line):
    prefix = environment()
    (site_of(prefix) / "more.pth").write_text(line.format(install(broken())))
    assert "libabsent" in diagnosed(prefix, code="import demo")


@pytest.mark.parametrize("setting", ["Include-System-Site-Packages=TRUE\r", ""])
def test_the_users_site_counts_where_the_systems_does(setting):
    prefix = environment()
    install(broken(), site=f"home/.local/lib/{RELEASE}/site-packages")
    home = {"HOME": os.path.abspath("home")}
    tool("doctor", prefix, env=home)
    sees_system(prefix, setting)
    assert "libabsent" in diagnosed(prefix, env=home)
    tool("doctor", prefix, env=home | {"PYTHONNOUSERSITE": "1"})


@pytest.mark.parametrize(
    ("pips", "systems"),
    [
        (f"local/lib/{RELEASE}/dist-packages", "lib/python3/dist-packages"),
        (f"local/lib64/{RELEASE}/site-packages", f"lib64/{RELEASE}/site-packages"),
    ],
)
def test_usr_local_comes_before_the_systems_packages(pips, systems):
    install(working(), site=f"usr/{systems}")
    tool("doctor", "usr")
    install(broken(), site=f"usr/{pips}")
    assert "libabsent" in tool("doctor", "usr", status=1).stdout


def test_an_interpreter_that_is_missing_or_upgraded_or_behind_a_shim():
    prefix = environment(working())
    site_of(prefix).parent.rename(prefix / "lib/python3.9")
    said = diagnosed(prefix)
    assert "error[interpreter]" in said and "python3.9 -m venv" in said
    for link in prefix.glob("bin/python*"):
        link.unlink()
        link.symlink_to("/nonexistent/python3")
    assert "error[interpreter]" in tool("doctor", prefix, status=1).stdout
    Path("python3").write_text("#!/bin/sh\n")
    unset = {"PATH": os.getcwd(), "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    assert os.path.abspath("python3") in tool("doctor", status=2, env=unset).stderr


def test_a_leftover_hides_the_installed_module():
    prefix = environment(working())
    extension(site_of(prefix) / f"demo/ext{SUFFIX}")
    assert diagnosed(prefix) and reported(prefix) == [("module", "warning", f"demo/ext{SUFFIX}", [EXT])]
    shutil.copy(extension("ext.so", USES_G), site_of(prefix) / EXT)
    assert "error[" not in diagnosed(prefix)


def test_a_module_for_another_processor():
    needs("aarch64-linux-gnu-gcc")
    module = lib("ext.so", "void* PyInit_ext(void) { return 0; }", compiler="aarch64-linux-gnu-gcc")
    assert "aarch64" in diagnosed(environment(package(module)))


def test_what_most_of_a_package_imports_is_not_optional():
    files = {"demo/__init__.py": b"", "demo/small.so": extension("small.so"), "demo/Image.py": IMPORTS_EXT}
    module = extension("ext.so", USES_G, lib("away/libabsent.so.1", GIVES_G))
    assert "error[unresolved]" in diagnosed(environment(wheel(files | {EXT: module})), code="import demo.Image")
    files |= {f"demo/{it}.py": b"x = 1\n" for it in "ab"}
    prefix = environment(wheel(files | {EXT: module}), name="optional")
    assert diagnosed(prefix, code="import demo.a") == "" and "`-v`" in tool("doctor", prefix).stderr
    assert reported(prefix) == [("unresolved", "note", EXT, ["libabsent.so.1"])]


def test_with_a_gpu_named_its_backend_is_not_optional():
    plugin = lib("libcuda_end.so", holding(container(90), ".nv_fatbin"), lib("away/libabsent.so.1", GIVES_G))
    lesser = lib("libother_end.so", USES_G, lib("away/libnvinfer.so.10", GIVES_G), lib("away/libcudart.so.11.0", PLAIN))
    os.truncate(plugin, plugin.stat().st_size + lesser.stat().st_size)
    files = {"demo/libcuda_end.so": plugin, "demo/libother_end.so": lesser}
    prefix = environment(package(extension("ext.so"), extra=files))
    assert diagnosed(prefix) == ""
    said = diagnosed(prefix, "--gpu-arch", "sm_90", code=f"import ctypes; ctypes.CDLL('{plugin.resolve()}')")
    assert "libabsent" in said and "libnvinfer" not in said


@pytest.mark.parametrize("deleted", ["demo/part.py", "demo/libpart.so", INFO])
def test_a_deleted_file_that_the_import_needs(deleted):
    init = b"import ctypes, importlib.metadata\nfrom . import part\nimportlib.metadata.version('demo')\n"
    init += b"ctypes.CDLL(__path__[0] + '/libpart.so')\n"
    files = {"demo/__init__.py": init, "demo/part.py": b"", "demo/libpart.so": lib("libpart.so", PLAIN)}
    prefix = environment(wheel(files))
    assert diagnosed(prefix, code="import demo") == ""
    sh("rm", "-r", site_of(prefix) / deleted)
    assert "error[record]" in diagnosed(prefix, code="import demo")


@pytest.mark.parametrize("imported", ["framework", "compiler"])
def test_a_vendor_library_in_another_package_counts_only_if_that_package_is_imported(imported):
    cupti = lib("away/libcupti.so.12", GIVES_G)
    loads = b"import ctypes\nctypes.CDLL(__path__[0] + '/lib/libcupti.so.12')\n"
    compiler = wheel({"compiler/__init__.py": loads, "compiler/lib/libcupti.so.12": cupti}, "compiler")
    mentions = b"NAME = 'libcupti.so.12'\ndef later():\n    import compiler\n"
    framework = wheel({"framework/__init__.py": mentions, "framework/lib.so": lib("lib.so", PLAIN)}, "framework")
    first = {"demo/__init__.py": f"import {imported}\n".encode() + IMPORTS_EXT}
    demo = package(extension("ext.so", USES_G, cupti), extra=first, requires=["framework", "compiler"])
    said = diagnosed(environment(demo, framework, compiler), code="import demo")
    assert ("libcupti.so.12" in said) == (imported == "framework")


def test_an_environment_that_uv_filled_and_that_has_no_pip_gets_uvs_hint():
    sh(sys.executable, "-m", "venv", "--without-pip", "venv")
    sh("uv", "pip", "install", "--no-cache", "--python", "venv", working())
    prefix = Path("venv").resolve()
    (site_of(prefix) / "demo/ext.so").unlink()
    said = diagnosed(prefix)
    assert "hint: `uv pip install" in said
    follow(said)
    assert diagnosed(prefix) == ""


def test_links_to_a_cache_that_was_cleaned_and_uvs_hint():
    uv = ("uv", "--cache-dir", "cache")
    sh(*uv, "venv", "--python", sys.executable, "venv")
    sh(*uv, "pip", "install", "--python", "venv", "--link-mode", "symlink", working())
    shutil.rmtree("cache")
    prefix = Path("venv").resolve()
    (command,) = set(re.findall(r"hint: `(.*)`", diagnosed(prefix)))
    assert command.startswith("uv pip install")
    sh("sh", "-c", f"{command} --no-index --find-links .")
    assert diagnosed(prefix) == ""


@pytest.mark.parametrize("function", ["realpath", "abspath"])
def test_a_link_to_uvs_cache_that_is_opened_by_its_real_path(function):
    solver = lib("libsolver.so.4", GIVES_G)
    opener = f"import ctypes, os\ndef load(name): ctypes.CDLL(os.path.{function}(f'{{__file__[:-9]}}lib{{name}}.so'))\n"
    files = {
        "demo/__init__.py": b"from . import opener\nopener.load('core')\n",
        "demo/opener.py": opener.encode(),
        "demo/libcore.so": lib("libcore.so", USES_G, solver, runpath("$ORIGIN/../solver")),
    }
    wheels = wheel(files), wheel({"solver/libsolver.so.4": solver}, "solver")
    sh("uv", "venv", "--python", sys.executable, "venv")
    sh("uv", "pip", "install", "--cache-dir", "cache", "--python", "venv", "--link-mode", "symlink", *wheels)
    prefix = Path("venv").resolve()
    said = diagnosed(prefix, code="import demo")
    assert ("error[symlink]" in said) == (function == "realpath")
    if said:
        follow(said)
        assert diagnosed(prefix, code="import demo") == ""


def test_the_hint_keeps_the_one_of_two_whose_file_was_lost():
    new = wheel(
        {"nvidia/libnccl.so.2": lib("libnccl.so.2", GIVES_G + "char more[9999] = {1};", "-Dg=ncclNew")}, "nccl_b"
    )
    module = extension("ext.so", USES_G, "-Dg=ncclNew", "libnccl.so.2", runpath("$ORIGIN/../nvidia"))
    old = wheel({"nvidia/libnccl.so.2": lib("libnccl.so.2", "int ncclOld;")}, "nccl_a")
    prefix = environment(package(module), new, old)
    follow(diagnosed(prefix))
    assert diagnosed(prefix) == ""


def test_the_hint_for_a_leftover_removes_it():
    prefix = environment(wheel({"demo/__init__.py": IMPORTS_EXT, EXT: extension("ext.so")}, "pydemo"))
    extension(site_of(prefix) / f"demo/ext{SUFFIX}", USES_G, lib("away/libabsent.so.1", GIVES_G))
    (command,) = set(re.findall(r"hint: `(.*)`", diagnosed(prefix)))
    sh("sh", "-c", command)
    assert diagnosed(prefix) == ""


def test_the_hint_for_a_missing_python():
    prefix = environment(working())
    for link in prefix.glob("bin/python*"):
        link.unlink()
        link.symlink_to("/nonexistent/python3")
    (command,) = re.findall(r"hint: `(.*)`", tool("doctor", prefix, status=1).stdout)
    sh("sh", "-c", f"{command} --without-pip")
    assert diagnosed(prefix) == ""


def test_the_hint_reinstalls_from_the_same_commit_or_project_directory():
    prefix = environment(working())
    origin = {
        "url": "https://me:secret@example.org/demo.git?token=secret",
        "vcs_info": {"vcs": "git", "commit_id": "abc123"},
    }
    (site_of(prefix) / INFO / "direct_url.json").write_text(json.dumps(origin))
    (site_of(prefix) / EXT).unlink()
    assert "'demo @ git+https://example.org/demo.git@abc123'" in diagnosed(prefix)

    prefix = environment(name="developing")
    project = Path("project").resolve()
    extension(project / "src" / EXT, USES_G)
    (project / "src/demo/__init__.py").touch()
    (project / "setup.py").touch()
    (site_of(prefix) / "easy-install.pth").write_text(f"{project}/src\n")
    assert f"--editable {project}`" in diagnosed(prefix)


def test_the_hint_keeps_the_rest_of_the_library_path():
    prefix = environment(package(extension("ext.so", USES_G, lib("new/libdep.so.1", GIVES_G))))
    lib("old/libdep.so.1", "int old;")
    old, new = os.path.abspath("old"), os.path.abspath("new")
    assert f"`export LD_LIBRARY_PATH={new}`" in diagnosed(prefix, env={"LD_LIBRARY_PATH": f"{old}/:{new}"})


@pytest.mark.parametrize(
    ("requirement", "init", "fails"),
    [
        ("some-base>=2", b"import some_base\n", True),
        ("PyYAML", b"from yaml import load\n", True),
        ("some-base", b"try:\n    import some_base\nexcept ImportError:\n    pass\n", False),
        ("argparse", b"import argparse\n", False),
    ],
)
def test_a_requirement_that_is_imported_and_absent(requirement, init, fails):
    prefix = environment(wheel({"demo/__init__.py": init}, requires=[requirement]))
    assert (requirement.lower() in diagnosed(prefix, code="import demo")) == fails


def test_a_requirement_that_compiled_code_imports():
    source = (
        'void* PyImport_ImportModule(char*); void* PyInit_ext(void) { return PyImport_ImportModule("_cffi_backend"); }'
    )
    assert "pip install cffi" in diagnosed(environment(package(lib("ext.so", source), requires=["cffi"])))


def test_the_pip_hint_fixes_an_environment_that_has_no_pip():
    prefix = environment(working())
    (site_of(prefix) / EXT).unlink()
    (command,) = re.findall(r"hint: `(.*)`", diagnosed(prefix))
    sh("sh", "-c", f"{command} --no-index --find-links .")
    assert diagnosed(prefix) == ""


def test_the_hint_for_a_missing_library_uses_the_pinned_version():
    module = extension("ext.so", USES_G, lib("away/libcusparseLt.so.0", GIVES_G))
    assert "cusparselt-cu12==0.7.1" in diagnosed(
        environment(package(module, requires=["nvidia-cusparselt-cu12==0.7.1"]))
    )


@pytest.mark.parametrize(("installed", "severity"), [("9.13.0", "error"), ("9.20.0", "warning")])
def test_a_pin_between_native_packages(installed, severity):
    cudnn = wheel({"nvidia/libpart.so": lib("libpart.so", PLAIN)}, "nvidia_cudnn_cu13", version=installed)
    prefix = environment(cudnn, package(extension("ext.so"), requires=["nvidia-cudnn-cu13==9.19.0"]))
    assert f"{severity}[requirement]" in tool("doctor", prefix, status=int(severity == "error")).stdout


@pytest.mark.parametrize(
    ("names", "numpy", "status"), [(["core"], "2.0", 1), (["core"], "1.26", 0), (["_core", "core"], "2.0", 0)]
)
def test_a_module_for_numpy_1(names, numpy, status):
    module = extension("ext.so", "".join(f'char {it}[] = "numpy.{it}._multiarray_umath";' for it in names))
    prefix = environment(package(module), wheel({"numpy/__init__.py": b""}, "numpy", version=numpy))
    assert ("numpy<2" in tool("doctor", prefix, status=status).stdout) == bool(status)


@pytest.mark.parametrize(("marker", "can_downgrade"), [("python_version >= '3.9'", False), ("extra == 'a'", True)])
def test_numpy_is_not_downgraded_below_what_another_package_requires(marker, can_downgrade):
    module = extension("ext.so", 'char name[] = "numpy.core._multiarray_umath";')
    other = wheel({"other/__init__.py": b""}, "other", requires=[f"numpy>=2; {marker}"])
    prefix = environment(package(module), wheel({"numpy/__init__.py": b""}, "numpy", version="2.0"), other)
    assert ("install 'numpy<2'" in tool("doctor", prefix, status=1).stdout) == can_downgrade


@pytest.mark.parametrize(("name", "severity"), [("demo", "error"), ("torch", "warning")])
def test_numpy_1_in_the_library_behind_a_packages_only_module(name, severity):
    source = "void* PyImport_ImportModule(char*);"
    source += 'int g(void) { return !PyImport_ImportModule("numpy.core._multiarray_umath"); }'
    glue = lib("libglue.so", source)
    files = {f"{name}/ext.so": extension("ext.so", USES_G, glue, runpath("$ORIGIN")), f"{name}/libglue.so": glue}
    prefix = environment(wheel(files, name), wheel({"numpy/__init__.py": b""}, "numpy", version="2.0"))
    assert f"{severity}[numpy-abi]" in tool("doctor", prefix, status=int(severity == "error")).stdout


def test_two_packages_that_fail_in_one_order():
    old = lib("old/libshared.so.1", GIVES_G)
    new = lib("new/libshared.so.1", GIVES_G + "int h(void) { return 1; }")
    first = package(extension("ext.so", USES_G, old, runpath(old.parent.resolve())), "first")
    second = package(
        extension("ext.so", "int h(void); int f(void) { return h(); }", new, runpath(new.parent.resolve())), "second"
    )
    prefix = environment(first, second)
    assert re.search(r"hint: .*second.*first", diagnosed(prefix, code="import second, first"))
    assert reported(prefix) == [("import-order", "warning", "second/ext.so", ["libshared.so.1", "first"])]
    diagnosed(prefix, "--strict", code="import first, second")


@pytest.mark.parametrize(
    ("mode", "flags", "clashes"),
    [("RTLD_GLOBAL", [], True), ("RTLD_LOCAL", [], False), ("RTLD_GLOBAL", ["-Wl,-Bsymbolic"], False)],
)
def test_two_builds_of_llvm_of_which_one_is_global(mode, flags, clashes):
    def with_llvm(name, release, init, *flags):
        symbol = "_ZN4llvm2cl6Option11addArgumentEv"
        source = f"__attribute__((noinline)) int {symbol}(void) {{ return {release}; }}\n"
        source += (
            f"__attribute__((constructor)) static void start(void) {{ if ({symbol}() != {release}) __builtin_trap(); }}"
        )
        return package(extension("ext.so", source, *flags), name, {f"{name}/__init__.py": init + IMPORTS_EXT})

    sets_flags = f"import os, sys\nsys.setdlopenflags(os.RTLD_NOW | os.{mode})\n".encode()
    restores = b"from . import ext\nsys.setdlopenflags(os.RTLD_NOW)\n"
    prefix = environment(with_llvm("flow", 20, sets_flags + restores), with_llvm("kernels", 21, b"", *flags))
    said = diagnosed(prefix, "--strict", code="import flow, kernels")
    assert bool(re.search(r"hint: .*kernels.*flow", said)) == clashes
    assert reported(prefix) == ([("import-order", "warning", "kernels/ext.so", ["LLVM", "flow"])] if clashes else [])
    sh(prefix / "bin/python", "-c", "import flow" if clashes else "import kernels, flow")


def test_ld_preload_provides_symbols_and_hides_libraries():
    giver = lib("libgiver.so", GIVES_G).resolve()
    prefix = environment(package(extension("ext.so", USES_G)))
    assert diagnosed(prefix) and not diagnosed(prefix, env={"LD_PRELOAD": str(giver)})
    own = lib("libown.so.1", GIVES_G, versioned("V_2"))
    prefix = environment(
        package(extension("ext.so", USES_G, own, runpath("$ORIGIN")), extra={"demo/libown.so.1": own}), name="other"
    )
    older = lib("older/libown.so.1", GIVES_G, versioned("V_1")).resolve()
    assert "LD_PRELOAD" in diagnosed(prefix, env={"LD_PRELOAD": str(older)})


def test_the_loader_stops_at_an_empty_file():
    prefix = environment(broken())
    Path("empty").mkdir()
    Path("empty/libabsent.so.1").touch()
    assert diagnosed(prefix, env={"LD_LIBRARY_PATH": f"/nowhere;{os.getcwd()}/away"}) == ""
    said = diagnosed(prefix, env={"LD_LIBRARY_PATH": f"{os.getcwd()}/empty:{os.getcwd()}/away"})
    assert "empty/libabsent.so.1" in said and f"`export LD_LIBRARY_PATH={os.getcwd()}/away`" in said


def test_a_symbol_that_no_relocation_uses_is_not_looked_up():
    assert diagnosed(environment(package(extension("ext.so", '__asm__(".globl never_used");')))) == ""


def test_a_module_that_needs_the_address_sanitizer():
    prefix = environment(package(extension("ext.so", PLAIN, "-fsanitize=address")))
    assert "error[sanitizer]" in diagnosed(prefix)


def driver(directory, version, answer):
    library = lib(
        f"{directory}/libcuda.so.{version}", f"int cuInit(void) {{ return {answer}; }}", soname="libcuda.so.1"
    )
    os.symlink(library.name, f"{directory}/libcuda.so.1")
    return library


@pytest.mark.parametrize(("directory", "version"), [("compat", "575.57.08"), ("stubs", "0")])
def test_a_library_that_shadows_the_driver(directory, version):
    real = driver("mounted", "580.105.08", 0)
    driver(directory, version, 803)
    prefix = environment(package(extension("ext.so", "int cuInit(void); int f(void) { return cuInit(); }", real)))
    code = "import ctypes, demo; assert not ctypes.CDLL(demo.ext.__file__).f()"
    front, behind = (os.path.abspath(it) for it in (directory, "mounted"))
    assert diagnosed(prefix, code=code, env={"LD_LIBRARY_PATH": behind}) == ""
    said = diagnosed(prefix, code=code, env={"LD_LIBRARY_PATH": f"{front}:{behind}"})
    assert "error[driver]" in said and f"{front}/libcuda.so.1" in said and f"`export LD_LIBRARY_PATH={behind}`" in said


def test_a_part_of_cudnn_from_another_version():
    part = "libcudnn_engines_tensor_ir.so.9"
    files = {"nvidia/libcudnn_graph.so.9": lib("libcudnn_graph.so.9", f'char part[] = "{part}";')}
    prefix = environment(wheel(files, "nvidia_cudnn_cu13", version="9.20.0"))
    for release, status in ("20", 0), ("22", 1):
        library = lib(f"{release}/{part}.{release}.0", PLAIN, soname=part)
        os.symlink(library.name, f"{release}/{part}")
        said = tool("doctor", prefix, status=status, env={"LD_LIBRARY_PATH": os.path.abspath(release)}).stdout
        assert (part in said) == bool(status)


def test_the_systems_builtins_of_another_minor_version_are_never_opened():
    own = "libnvrtc-builtins.so.13.5"
    files = {
        "nvidia/libnvrtc.so.13": lib("libnvrtc.so.13", f'char part[] = "{own}";'),
        f"nvidia/{own}": lib(own, PLAIN),
    }
    prefix = environment(wheel(files, "nvidia_cuda_nvrtc", version="13.5.0"))
    lib("toolkit/libnvrtc-builtins.so.13.0", PLAIN)
    assert tool("doctor", prefix, env={"LD_LIBRARY_PATH": os.path.abspath("toolkit")}).stdout == ""


def test_triton_requires_a_compiler():
    prefix = environment(package(extension("ext.so"), "triton"))
    assert diagnosed(prefix, code="import triton") == ""
    assert "warning[compiler]" in tool("doctor", prefix, env={"PATH": "/nowhere", "CC": ""}).stdout


def image(*libraries):
    """An image with Python, libc and a package that uses `libraries`. As in real images, symlinks are absolute."""
    module = extension("ext.so", USES_G, *libraries, runpath("$ORIGIN"))
    site = install(package(module), site=f"image/usr/local/lib/{RELEASE}/site-packages")
    cc(f"image/usr/local/bin/{RELEASE}", "int main(void) { return 0; }")
    os.symlink(f"/usr/local/bin/{RELEASE}", "image/usr/local/bin/python3")
    system = Path("image/usr/lib/x86_64-linux-gnu")
    system.mkdir(parents=True)
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(f"/lib/x86_64-linux-gnu/{name}", system)
    return site, system


def test_an_image_is_checked_against_its_own_libraries():
    library = lib("image/opt/lib/libz.so.1", GIVES_G)  # the host has a libz too
    _, system = image(library)
    assert "--root" in tool("doctor", "image", status=2).stderr
    assert "libz.so.1" in tool("doctor", "--root", "image", status=1).stdout
    tool("doctor", "--root", "image", "--ldpaths", "/opt/lib", "/usr/local")
    os.symlink("/opt/lib/libz.so.1", system / "libz.so.1")
    assert "\n/usr/local: " in tool("doctor", "--root", "image").stderr
    said = tool("tree", "--root", "image", "/usr/local").stdout
    assert "=> /usr/lib/x86_64-linux-gnu/libz.so.1" in said and os.getcwd() not in said


@pytest.mark.parametrize("home", ["root", "home/app"])
def test_a_users_site_in_an_image(home):
    image(lib("image/usr/lib/libdep.so.1", GIVES_G))
    tool("doctor", "--root", "image")
    install(broken(), site=f"image/{home}/.local/lib/{RELEASE}/site-packages")
    assert "libabsent" in tool("doctor", "--root", "image", status=1).stdout


def test_a_library_that_python_code_searches_for_on_the_system():
    site, system = image(lib("image/usr/lib/libdep.so.1", GIVES_G))
    install(wheel({"magic/__init__.py": b""}, "python_magic"), site=site)
    assert "libmagic1" in tool("doctor", "--root", "image", status=1).stdout
    lib(system / "libmagic.so.1", PLAIN)
    tool("doctor", "--root", "image")


@pytest.mark.parametrize(("others", "status"), [(1, 1), (5, 0)])
def test_a_system_library_that_most_modules_need(others, status):
    site, _ = image(lib("image/usr/lib/libdep.so.1", GIVES_G))
    egl = lib("away/libEGL.so.1", GIVES_G)
    files = {f"kit/gui{i}.so": extension(f"gui{i}.so", USES_G, egl) for i in range(4)}
    files |= {f"kit/core{i}.so": extension(f"core{i}.so") for i in range(others)}
    install(wheel(files | {"kit/__init__.py": b""}, "kit"), site=site)
    assert ("libegl1" in tool("doctor", "--root", "image", status=status).stdout) == bool(status)


def test_show_names_a_second_cuda_that_nothing_loads():
    toolkit = lib("image/usr/local/cuda-13.0/lib64/libcublas.so.13", GIVES_G)
    site, _ = image(toolkit)

    shutil.copy(toolkit, site / "demo")
    show = ["show", "--root", "image", "--format", "json", f"/usr/local/lib/{RELEASE}"]
    (idle,) = json.loads(tool(*show).stdout)["idle_toolkits"]
    assert idle == {"directory": "/usr/local/cuda-13.0/lib64", "size": toolkit.stat().st_size}
    assert "idle_toolkits" not in tool(*show, "--ldpaths", idle["directory"]).stdout
