"""`doctor` on faults of Python itself and of how packages were installed, and the commands that it gives for them."""

import json
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, INFO, USES_G, install, lib, pack, runpath, sh, tool
from pythons import SUFFIX, environment, extension, site_of
from test_doctor import diagnosed, nvidia, wheel
from test_doctor_import import findings, pure, run_hint, venv, works
from test_doctor_paths import RELEASE, broken, image, package, reported, working


def first_hint(prefix):
    return findings(prefix)[0]["hint"]


def python_without_libffi():
    """A copy of this Python whose `_ctypes` and `_tkinter` need libraries that are nowhere."""
    stdlib, copy = Path(sysconfig.get_path("stdlib")), Path("base/lib", RELEASE).resolve()
    (copy / "lib-dynload").mkdir(parents=True)
    for path in (*stdlib.iterdir(), *stdlib.glob("lib-dynload/*")):
        if path.name not in ("lib-dynload", "site-packages") and not path.name.startswith(("_ctypes.", "_tkinter.")):
            (copy / path.relative_to(stdlib)).symlink_to(path)
    for path in stdlib.parent.glob("lib*.so*"):
        (copy.parent / path.name).symlink_to(path)
    for module, library in ("_ctypes", "libffi.so.4"), ("_tkinter", "libtk1.so"):
        extension(copy / f"lib-dynload/{module}{SUFFIX}", USES_G, lib(f"away/{library}", GIVES_G))
    Path("base/bin").mkdir()
    sh(Path(shutil.copy(os.path.realpath(sys.executable), "base/bin")).resolve(), "-m", "venv", "--without-pip", "venv")
    return Path("venv").resolve()


@pytest.mark.parametrize(("source", "severity"), [("import ctypes", "error"), ("", "warning")])
def test_a_library_that_the_standard_library_needs(source, severity):
    prefix = python_without_libffi()
    install(pure(source), site=site_of(prefix))
    found = reported(prefix, status=int(not works(prefix)))
    assert [(it[1], it[3]) for it in found] == [
        (severity, ["libffi.so.4", "_ctypes"]),
        ("note", ["libtk1.so", "_tkinter"]),
    ]
    (failure,) = [it for it in findings(prefix, "--import", "ctypes") if it["rule"] == "import"]
    assert "libffi4" in failure["hint"]


def test_pythonhome():
    prefix = environment(working())
    assert diagnosed(prefix, env={"PYTHONHOME": sys.base_prefix}) == ""
    home = {"PYTHONHOME": str(prefix)}
    assert "`unset PYTHONHOME`" in diagnosed(prefix, env=home)
    assert {it["hint"] for it in findings(prefix, "--import", "demo", env=home)} == {"`unset PYTHONHOME`"}


def test_auditwheels_library_path_is_not_the_loaders():
    assert "libabsent" in diagnosed(environment(broken()), env={"AUDITWHEEL_LD_LIBRARY_PATH": os.path.abspath("away")})


@pytest.mark.parametrize(
    ("platform", "suffix"), [("macosx_11_0_arm64", ".cpython-312-darwin.so"), ("win_amd64", ".pyd")]
)
def test_packages_for_another_system_are_replaced_at_once(platform, suffix):
    def foreign(name, source, module="ext"):
        return pack({f"{name}/__init__.py": source, f"{name}/{module}{suffix}": b"\0" * 64}, platform, name)

    fallback = foreign("quick", b"try:\n from . import _speedups\nexcept ImportError:\n pass", "_speedups")
    prefix = venv(foreign("demo", b"import core\nfrom . import ext"), foreign("core", b"from . import ext"), fallback)
    assert works(prefix, "quick") and not works(prefix)
    assert [it[:2] for it in reported(prefix, status=1)] == [("tag", "error"), ("tag", "error"), ("tag", "warning")]
    for name in "demo", "core", "quick":
        package(extension("ext.so"), name)
    run_hint(findings(prefix)[0])
    assert diagnosed(prefix) == ""


@pytest.mark.parametrize(
    ("requirement", "severity"),
    [
        ("core==2.0", "warning"),
        ("core<=2.0.1,>=2.0", "warning"),
        ("core>=2.0", "note"),
        ('core==1.0; extra == "gpu"', None),
        ('demo-plugin==2.0; extra == "gpu"', "warning"),
        ('demo-plugin==2.0; extra == "gpu" and sys_platform == "win32"', None),
        ('core==2.0; extra == "test"', None),
    ],
)
def test_an_unmet_pin_on_a_native_package(requirement, severity):
    natives = (package(extension("ext.so"), name) for name in ("core", "demo_plugin"))
    assert [it[1] for it in reported(venv(pure(requires=[requirement]), *natives))] == [severity] * bool(severity)


def test_bytecode_can_replace_the_sources():
    prefix = environment(package(extension("ext.so"), extra={"demo/util.py": b""}))
    sh(prefix / "bin/python", "-m", "compileall", "-qb", site_of(prefix))
    for source in site_of(prefix).rglob("*.py"):
        source.unlink()
    assert diagnosed(prefix, code="from demo import ext, util") == ""
    tool("doctor", "--import", "*", prefix)


def test_a_module_that_the_wheel_did_not_include():
    prefix = venv(pure("from ._core import f"))
    assert not works(prefix)
    assert reported(prefix, status=1) == [("module", "error", "demo/__init__.py", ["demo._core", "not-packaged"])]


def test_the_imports_of_a_fallback_that_an_extension_module_replaces_do_not_count():
    prefix = venv(
        package(extension("ext.so"), extra={"demo/ext.py": b"from . import slow", "demo/slow.py": b"import demo._cffi"})
    )
    assert diagnosed(prefix) == ""


def test_a_package_from_a_local_wheel_is_not_upgraded_from_an_index():
    assert "--upgrade" not in first_hint(environment(pure("from ._core import f")))


def test_a_module_that_the_package_picks_after_loading_its_library():
    builds = {
        f"demo/MPI.{abi}{SUFFIX}": extension(f"MPI.{abi}.so", USES_G, lib(f"libmpi.so.{major}", GIVES_G))
        for abi, major in (("mpich", 12), ("openmpi", 40))
    }
    demo = wheel({"demo/__init__.py": b"import ctypes"} | builds)
    tool("doctor", environment(demo, name="alone"), status=1)
    tool("doctor", environment(demo, wheel({"mpich-1.0.data/data/lib/libmpi.so.12": Path("libmpi.so.12")}, "mpich")))


def test_a_stub_that_an_import_may_call():
    codec = lib("libcodec.so.1", GIVES_G + "char bulk[100000] = {1};")
    prefix = venv(package(extension("ext.so", USES_G, codec, runpath("$ORIGIN")), extra={"demo/libcodec.so.1": codec}))
    tool("--stub", "libcodec*", prefix)
    assert ("stub", "warning", EXT, ["demo/libcodec.so.1"]) in reported(prefix)
    tool("doctor", "--strict", "--import", "demo", prefix)


def test_an_overwritten_library_is_not_blamed_on_a_version():
    new = nvidia("nvidia_nccl_cu13", "libnccl.so.2", GIVES_G, "-Dg=ncclNew")
    user = wheel({EXT: extension("ext.so", USES_G, "-Dg=ncclNew", "libnccl.so.2", runpath("$ORIGIN/../nvidia/lib"))})
    (error, *_) = findings(environment(user, new, nvidia("nvidia_nccl_cu12", "libnccl.so.2", "int ncclOld;")))
    assert error["rule"] == "symbol" and not re.search(r"nvidia-nccl-cu1\d 1\.0", " ".join(error["notes"]))


def test_finding_nothing_is_no_quiet_pass():
    prefix = environment()
    (site_of(prefix) / "_virtualenv.py").touch()
    tool("doctor", prefix, status=3, env={"PYTHONPATH": ""})
    tool("doctor", "--import", "json", prefix)
    shutil.rmtree(install(working(), site=site_of(prefix)) / INFO)
    assert reported(prefix) == [("record", "warning", "", ["no-metadata"])]


@pytest.mark.parametrize(
    "place",
    [
        "/root/.cache/pypoetry/virtualenvs/app-0a1B-py3",
        "/home/app/.local/share/virtualenvs/app-0a1B",
        "/home/app/.pyenv/versions/3",
        "/home/app/.conda/envs/work",
        "/srv/a/b/c/d/listed",
    ],
)
def test_the_usual_places_of_an_image_are_searched(place):
    site, _ = image(lib("away/libabsent.so.1", GIVES_G))
    Path(f"image{place}/lib/{RELEASE}").mkdir(parents=True)
    site.rename(f"image{place}/lib/{RELEASE}/site-packages")
    install(pure(name="other"), site=site)
    Path(f"image{place}/bin").mkdir()
    os.symlink("/usr/local/bin/python3", f"image{place}/bin/python3")
    Path("image/root/.conda").mkdir(parents=True)
    Path("image/root/.conda/environments.txt").write_text("/srv/a/b/c/d/listed\n/gone\n")
    report = json.loads(tool("doctor", "--format", "json", "--root", "image", status=1).stdout)
    assert {it["environment"]: it["ok"] for it in report["distributions"]} == {place: False, "/usr/local": True}


def test_uv_does_not_link_a_corrupt_file_from_its_cache_again():
    working()
    Path("uv.toml").write_text(f"no-index = true\nfind-links = [{os.getcwd()!r}]\ncache-dir = 'cache'\n")
    sh("uv", "venv", "--python", sys.executable, "venv")
    sh("uv", "pip", "install", "--python", "venv", "--cache-dir", "cache", "--link-mode", "hardlink", "demo")
    prefix = Path("venv").resolve()
    os.truncate(site_of(prefix) / EXT, 100)
    sh("sh", "-c", first_hint(prefix).strip("`"), env=os.environ | {"UV_CACHE_DIR": "cache"})
    assert works(prefix)


def test_a_local_wheel_is_reinstalled_from_its_file_with_no_pip_on_the_path():
    Path("my dist").mkdir()
    source = working()
    source = source.rename("my dist" / source)
    prefix = environment(source)
    (site_of(prefix) / EXT).unlink()
    sh("/bin/sh", "-c", first_hint(prefix).strip("`"), env={"PATH": "/nowhere", "PIP_NO_INDEX": "1"})
    assert works(prefix)
    (site_of(prefix) / EXT).unlink()
    source.unlink()
    assert not first_hint(prefix).startswith("`") and source.name in first_hint(prefix)


@pytest.mark.parametrize(("name", "index"), [("torch", "/whl/cpu "), ("demo", "URL ")])
def test_a_local_version_is_not_requested_from_the_default_index(name, index):
    prefix = venv(package(extension("ext.so"), name, version="1.0+cpu"))
    (site_of(prefix) / name / "ext.so").unlink()
    assert re.search(rf"--index-url \S*{index}", first_hint(prefix))


def conda_prefix(demo, program="conda", **record):
    prefix = venv(demo)
    (site_of(prefix) / INFO / "INSTALLER").write_text("conda\n")
    files = [str(it.relative_to(prefix)) for it in site_of(prefix).rglob("*") if it.is_file()]
    url = "https://me:secret@example.test/t/token/forge/linux-64/py-demo-1.0-h0_0.conda"
    record |= {"name": "py-demo", "version": "1.0", "build": "h0_0", "url": url, "files": files}
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta/history").write_text(f"# cmd: {program} create\n")
    (prefix / "conda-meta/py-demo-1.0-h0_0.json").write_text(json.dumps(record))
    return prefix


def test_conda_reinstalls_the_same_build_from_its_channel():
    cache = Path("pkgs/py-demo-1.0-h0_0").resolve()
    prefix = conda_prefix(working(), "micromamba", extracted_package_dir=str(cache))
    os.truncate(site_of(prefix) / EXT, 100)
    assert "micromamba remove" in first_hint(prefix) and "rm -rf" not in first_hint(prefix)
    (cache / "info").mkdir(parents=True)
    (cache / "info/paths.json").write_text('{"paths": [{"_path": "f", "path_type": "hardlink", "size_in_bytes": 2}]}')
    (cache / "f").write_text("ok")
    same = f"--prefix {prefix} --channel https://example.test/forge --force-reinstall py-demo=1.0=h0_0`"
    assert first_hint(prefix) == f"`micromamba install --yes {same}"
    (cache / "f").write_text("")
    assert first_hint(prefix).startswith(f"`rm -rf {cache} && micromamba remove")


def test_conda_installs_a_dependency_that_was_removed():
    hint = first_hint(conda_prefix(broken(), depends=["__glibc >=2.17", "absent >=1,<2"]))
    assert hint.startswith("`conda install") and hint.endswith(" 'absent >=1,<2'`") and "glibc" not in hint


def test_pixi_gets_its_own_command():
    prefix = conda_prefix(working())
    manifest = Path("pixi.toml").resolve()
    manifest.touch()
    (prefix / "conda-meta/pixi").write_text(json.dumps({"manifest_path": str(manifest), "environment_name": "gpu"}))
    (site_of(prefix) / EXT).unlink()
    assert first_hint(prefix) == f"`pixi reinstall --manifest-path {manifest} --frozen --environment gpu py-demo`"
