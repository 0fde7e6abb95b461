"""Edits of installed environments and other directories, verified with pip, uv and the loader."""

import csv
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from fatbins import container, walked
from kit import (
    EXT,
    GIVES_G,
    INFO,
    MANYLINUX,
    PLAIN,
    USES_G,
    call,
    digest,
    dynamic,
    lib,
    outcome,
    pack,
    refusal,
    rpath,
    sh,
    tool,
)
from pythons import environment, import_error, pip, site_of
from stock import named, refused_for, warnings_of

FULL = [container(80, 90, seed=1), container(80, 90, seed=2)]
SUM = 7 + sum(container(90, seed=1) + container(90, seed=2))
VENDOR = "nvidia/lib/libcublas.so.13"


def wheels():
    code = lib("ext.so", walked(FULL), "-g")
    demo = pack({EXT: code, "demo/__init__.py": b"", "demo/a,b.txt": b"text"}, MANYLINUX)
    return demo, pack({VENDOR: code}, MANYLINUX, "nvidia_cublas")


def require_true_records(site):
    for record in site.glob("*.dist-info/RECORD"):
        for name, hashed, size in csv.reader(record.read_text().splitlines()):
            data = (site / name).read_bytes()
            assert not hashed or (hashed, int(size)) == (digest(data), len(data)), name


def test_an_environment_shrinks_and_pip_still_uninstalls_it():
    prefix = environment(*wheels())
    site, before = site_of(prefix), Path("ext.so").stat().st_size
    (finding,) = [it for it in warnings_of("--keep-arch", "sm_90", "--strip", prefix) if it["rule"] == "vendor"]
    assert VENDOR in finding["message"] and f"{before / 1024:.1f} KiB" in finding["message"]
    assert call(site / EXT) == SUM and (site / EXT).stat().st_size < before - 70_000 < (site / VENDOR).stat().st_size
    tool("--keep-arch", "sm_90", "--strip", "--modify-vendor", "--remove-file", "a,b.txt", prefix)
    require_true_records(site)
    assert call(site / VENDOR) == SUM and not (site / "demo/a,b.txt").exists()
    assert outcome("--keep-arch", "sm_90", "--strip", "--modify-vendor", prefix)["changes"] == []
    pip(prefix, "uninstall", "-y", "demo", "nvidia-cublas")
    assert not list(site.rglob("*.so*"))


@pytest.mark.parametrize("directory", ["venv", "venv/lib/python3.{}/site-packages/demo"])
def test_uvs_cache_is_not_written_through(directory):
    uv = ("uv", "--cache-dir", "cache")
    sh(*uv, "venv", "--python", sys.executable, "venv")
    sh(*uv, "pip", "install", "--python", "venv", "--link-mode", "hardlink", *wheels())
    cached = {path: path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()}
    site = site_of("venv")
    assert (site / EXT).stat().st_nlink > 1
    found = warnings_of("--keep-arch", "sm_90", directory.format(sys.version_info.minor))
    assert any(name.endswith("ext.so") for name in named(found, "note", "hard-link"))
    require_true_records(site)
    assert call(site / EXT) == SUM and cached == {path: path.read_bytes() for path in cached}
    sh(*uv, "pip", "uninstall", "--python", "venv", "demo")
    assert not (site / "demo").exists()


def test_links_inside_stay_and_links_out_are_not_followed():
    outside = lib("outside/libfar.so", PLAIN, "-g")
    inside = lib("release/lib/libnear.so.1", PLAIN, "-g")
    before = outside.read_bytes()
    os.link(inside, "release/lib/libtwin.so")
    os.symlink(inside.name, "release/lib/libnear.so")
    os.symlink(outside.resolve(), "release/lib/libfar.so")
    os.symlink(outside.parent.resolve(), "release/more")
    os.mkfifo("release/pipe.so")
    assert warnings_of("--strip", "release") == []
    assert inside.samefile("release/lib/libtwin.so") and ".debug_info" not in sh("readelf", "-SW", inside)
    assert outside.read_bytes() == before and Path("release/lib/libnear.so").is_symlink()
    assert call("release/lib/libnear.so") == 42 and not list(Path("release").rglob(".wheelfix*"))


def test_a_second_run_finishes_what_a_killed_one_left():
    prefix = environment(*wheels())
    site = site_of(prefix)
    tool("--keep-arch", "sm_90", "--output", "pruned.so", site / EXT)
    os.replace("pruned.so", site / EXT)  # as if the run had stopped after its first file
    with pytest.raises(AssertionError):
        require_true_records(site)
    found = warnings_of("--keep-arch", "sm_90", "--modify-vendor", prefix)
    assert any(name.endswith(EXT) for name in named(found, "warning", "record"))
    require_true_records(site)
    assert call(site / EXT) == call(site / VENDOR) == SUM


def test_the_safety_check_applies_to_a_directory():
    dep = lib("release/lib/libdep.so.1", GIVES_G)
    ext = lib("release/ext.so", USES_G, dep, rpath("$ORIGIN/lib"))
    assert {"ext.so", "lib/libdep.so.1"} <= refused_for("supplier", "--remove-rpath", "release")
    assert {"ext.so", "lib/libdep.so.1"} <= refused_for("reference", "--remove-file", "libdep*", "release")
    Path("release/lib/libbroken.so").write_bytes(dep.read_bytes()[:3000])
    assert "libbroken.so" in refusal("--add-rpath", "$ORIGIN/more", "release")
    assert "libbroken.so" in tool("--add-rpath", "$ORIGIN/more", "--force", "release").stderr
    assert dynamic(ext, "RPATH") == ["$ORIGIN/lib:$ORIGIN/more"] and call(ext) == 42
    assert "ext.so: libdep.so.1" in tool("--print-needed", "release").stdout
    assert "libdep.so.1 => lib/libdep.so.1" in tool("tree", "release").stdout
    for wrong in (["--strip", "-w", "out"], ["--add-requires", "numpy"], ["--local-version", "a"]):
        refusal(*wrong, "release", status=2)


def test_a_package_that_is_removed_cannot_be_imported():
    files = {EXT: lib("ext.so", PLAIN), "demo/__init__.py": b"", "demo/extra/__init__.py": b""}
    prefix = environment()
    pip(prefix, "install", "--no-index", pack(files, MANYLINUX))
    site = site_of(prefix)
    assert list(site.glob("demo/extra/__pycache__/*"))
    assert f"`{site}`" in refusal("--remove-file", "extra/", site / "demo")
    tool("--remove-file", "demo/extra/", site)
    require_true_records(site)
    assert "No module named" in import_error(site, "import demo.extra")


def test_record_follows_a_package_that_is_a_link():
    site = site_of(environment(*wheels()))
    (site / "demo").rename(site / "real")
    (site / "demo").symlink_to("real")
    tool("--keep-arch", "sm_90", site)
    require_true_records(site)
    assert call(site / EXT) == SUM


def test_show_reports_where_the_bytes_go():
    prefix = environment(*wheels())
    site = site_of(prefix)
    for copy in ("demo/libgomp-0123abcd.so.1.0.0", "nvidia/libgomp.so.1"):
        shutil.copy(lib("libgomp.so.1", PLAIN), site / copy)
    report = json.loads(tool("show", "--format", "json", prefix).stdout)
    listed = [row[0] for row in csv.reader((site / INFO / "RECORD").read_text().splitlines())]
    assert report["distributions"]["demo"] == sum((site / it).stat().st_size for it in listed)
    assert report["architectures"] == {"sm_80": 4 * 40_064, "sm_90": 4 * 40_064}
    assert [(len(it["files"]), it["identical"]) for it in report["duplicates"]] == [(2, True)]
    assert "nvidia-cublas" in tool("show", prefix).stdout and "sm_80" in tool("show", "ext.so").stdout


def test_the_commands_of_the_slim_images_dockerfile():
    prefix = environment(*wheels())
    text = (Path(__file__).resolve().parents[2] / "examples/slim-torch.Dockerfile").read_text()
    commands = re.findall(r"/opt/tools/bin/wheelfix (.*)", text)
    gpus = re.search(r"ARG GPUS=(\S+)", text)[1]
    assert len(commands) == 2
    loads = f"import ctypes; ctypes.CDLL('{site_of(prefix) / VENDOR}').f()"
    tool("record", "--profile", "ci/wheelfix-profile.json", "--", prefix / "bin/python", "-c", loads)
    vendors = (site_of(prefix) / VENDOR).read_bytes()
    for command in commands:
        tool(*command.replace('"$GPUS"', gpus).replace("/opt/venv", str(prefix)).split())
    assert call(site_of(prefix) / EXT) == SUM and (site_of(prefix) / VENDOR).read_bytes() == vendors
