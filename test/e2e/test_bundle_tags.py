"""No incorrect tag is written, and every change to the tags is reported."""

import os

import pytest
from gate import NEEDS_GLIBC_2_25, fails
from kit import EXT, PLAIN, cc, lib, pack, sh, sound
from pythons import cxx, environment
from stock import bundle_warnings, named, remarks


@pytest.fixture(autouse=True)
def host():
    os.mkdir("host")


def platforms(wheel):
    return set(wheel.stem.split("-")[-1].split("."))


@pytest.mark.parametrize("glob", ["*", "libc.so.6"])
def test_an_excluded_platform_library_still_decides_the_tag(glob):
    ext = lib("ext.so", NEEDS_GLIBC_2_25)
    assert platforms(remarks(pack({EXT: ext}), "--exclude", glob)[0]) == platforms(remarks(pack({EXT: ext}))[0])
    assert "GLIBC_2.25" in fails("tag", "--exclude", glob, pack({EXT: ext}, "manylinux_2_17_x86_64"))


def test_an_excluded_libstdcxx_still_decides_the_tag():
    ext = cxx("ext.so", "#include <string>\nstd::string f(const char* it) { return it; }")
    assert "GLIBCXX_3.4.21" in sh("readelf", "-V", ext)
    assert not any(
        "manylinux1" in it or "2014" in it for it in platforms(remarks(pack({EXT: ext}), "--exclude", "libstdc++*")[0])
    )


def test_a_module_that_is_named_for_musl_is_for_musl():
    wheel = pack({"demo/ext.cpython-312-x86_64-linux-musl.so": lib("ext.so", PLAIN, "-nostdlib")})
    assert platforms(remarks(wheel)[0]) == {"musllinux_1_2_x86_64"}


def test_a_static_executable_keeps_the_tags_of_both_libcs():
    both = {"manylinux_2_17_x86_64", "musllinux_1_2_x86_64"}
    program = cc("tool", "int main(void) { return 0; }", "-static")
    assert both <= platforms(remarks(pack({"demo-1.0.data/scripts/tool": program}, ".".join(sorted(both))))[0])
    result, found = bundle_warnings(
        pack({EXT: lib("ext.so", NEEDS_GLIBC_2_25)}, "manylinux_2_28_x86_64.musllinux_1_2_x86_64")
    )
    assert "musllinux_1_2_x86_64" in named(found, "warning", "tag") and "musl" not in result.name


@pytest.mark.parametrize(
    ("name", "rule", "lost"),
    [
        ("demo-1.0+cu12-py3-none-linux_x86_64.whl", "metadata", "1.0+cu12"),
        ("other-1.0-py3-none-linux_x86_64.whl", "metadata", "other"),
        ("demo-1.0-py3-none-linux_x86_64-patched.whl", "metadata", "patched"),
        ("demo-1.0-py3-none-linux_x86_64.rhel_9_x86_64.whl", "tag", "rhel_9_x86_64"),
    ],
)
def test_losing_part_of_the_file_name_is_reported(name, rule, lost):
    result, found = bundle_warnings(pack({EXT: lib("ext.so", PLAIN)}).rename(name))
    assert lost in named(found, "warning", rule) and lost not in result.name
    environment(result)


def test_adding_a_tag_for_older_systems_is_reported():
    wheel = pack({EXT: lib("ext.so", PLAIN)}, "manylinux_2_28_x86_64")
    result, found = bundle_warnings(wheel)
    assert {"manylinux_2_5_x86_64", "manylinux_2_28_x86_64"} <= named(found, "warning", "tag") & platforms(result)
    result, found = bundle_warnings(wheel, "--plat", "manylinux_2_28_x86_64", "--only-plat")
    assert found == [] and result.name == wheel.name


@pytest.mark.parametrize("flag", ["--only-plat", "--no-update-tags", "--allow-pure-python-wheel"])
def test_python_tags_in_the_file_name_override_those_in_the_metadata(flag):
    files = {"demo/__init__.py": b""} if "pure" in flag else {EXT: lib("ext.so", PLAIN)}
    wheel = pack(files, abi="cp36-cp36m").rename("demo-1.0-py3-none-linux_x86_64.whl")
    result, _ = remarks(wheel, flag)
    assert result.name.startswith("demo-1.0-py3-none-") and b"cp36" not in sound(result)["demo-1.0.dist-info/WHEEL"]
    environment(result)


def test_a_correct_tag_in_the_file_name_is_kept_when_tags_are_left_alone():
    wheel = pack({EXT: lib("ext.so", PLAIN)}).rename("demo-1.0-py3-none-manylinux_2_28_x86_64.whl")
    assert "manylinux_2_28_x86_64" in platforms(remarks(wheel, "--no-update-tags")[0])
