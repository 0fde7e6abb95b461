"""Wheels as real tools write them, and the errors for files that are not Linux wheels."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from gate import findings, members, passes, recorded, unpack, write_zip
from kit import EXT, GIVES_G, INFO, USES_G, bundle, call, hide, lib, outcome, pack, sh, sound, tool
from needs import needs


def unrepaired():
    return pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G)), "demo/données.txt": b"text"})


def works(wheel, library=EXT, ignore=()):
    """Bundles the wheel, and requires that the result passes `check`, installs and loads."""
    needs("uv")
    result = bundle(wheel)
    hide("host")
    sound(result)
    passes("--strict", *ignore, result)
    sh("uv", "pip", "install", "--offline", "--no-cache", "--python", sys.executable, "--target", "site", result)
    (installed,) = Path("site").glob(library)
    assert call(installed) == 42
    return result


def test_setuptools():
    lib("host/libdep.so.1", GIVES_G)
    Path("project").mkdir()
    Path("project/ext.c").write_text(USES_G)
    Path("project/LICENSE").write_text("Free")
    Path("project/setup.py").write_text(f"""from setuptools import Extension, setup
ext = Extension("ext", ["ext.c"], extra_objects=["{Path.cwd()}/host/libdep.so.1"], extra_compile_args=["-g0"])
setup(name="My.Demo", version="1.0+cu130", ext_modules=[ext])""")
    sh(sys.executable, "-c", "import setuptools.build_meta as it; it.build_wheel('../dist')", cwd="project")
    assert works(*Path("dist").iterdir(), "ext*.so").name.startswith("my_demo-1.0+cu130-cp")


def test_wheel_pack_with_a_build_tag():
    tree = unpack(unrepaired(), site="tree")
    Path("dist").mkdir()
    sh(sys.executable, "-m", "wheel", "pack", "--build-number", "7b", "-d", "dist", tree)
    assert works(*Path("dist").iterdir()).name.startswith("demo-1.0-7b-py3-none-manylinux")


@pytest.mark.parametrize(
    "command",
    [
        "zip -r ../new.zip .",
        "zip -r0 ../new.zip .",
        "zip -r -fz ../new.zip .",
        "zip -r - . | cat > ../new.zip",
        "zip -r -Z bzip2 ../new.zip .",
        "7z a -mx9 ../new.zip .",
    ],
)
def test_archivers(command):
    needs(command.split()[0])
    wheel = unrepaired()
    sh("sh", "-c", f"export LC_ALL=C.UTF-8; {command}", cwd=unpack(wheel, site="tree"))
    works(Path("new.zip").replace(wheel))
    assert Path("site/demo/données.txt").read_text() == "text"


def test_a_method_that_cannot_be_read_is_named():
    needs("7z")
    wheel = unrepaired()
    sh("7z", "a", "-mm=PPMd", "../new.zip", ".", cwd=unpack(wheel, site="tree"))
    assert re.search(r"\b98\b", tool("bundle", Path("new.zip").replace(wheel), status=3).stderr)  # PPMd's number


def test_stored_files_without_modes():
    wheel = unrepaired()
    with zipfile.ZipFile("new.zip", "w") as archive:
        for name, data in members(wheel).items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 0, 0x20  # as on Windows
            archive.writestr(entry, data)
    with zipfile.ZipFile(works(Path("new.zip").replace(wheel))) as archive:
        assert all(it.external_attr >> 16 & 0o444 == 0o444 for it in archive.infolist())


def test_crlf_metadata_keeps_its_line_ends():
    wheel = unrepaired()
    files = {n: d.replace(b"\n", b"\r\n") if n.startswith(INFO) else d for n, d in members(wheel).items()}
    tool("--add-requires", 'numpy; python_version < "3"', write_zip(wheel, recorded(files)))
    result = members(works(wheel))
    assert b"\r\nRequires-Dist: numpy" in result[f"{INFO}/METADATA"].split(b"\r\n\r\n")[0]
    assert all(b"\n" not in result[f"{INFO}/{name}"].replace(b"\r\n", b"") for name in ("METADATA", "WHEEL"))


@pytest.mark.parametrize("name", ["Demo", "my.demo", "My_Demo"])
def test_names_that_are_not_normalised(name):
    unrepaired().unlink()
    result = works(pack({EXT: Path("ext.so")}, name=name), ignore=["--ignore", "metadata"])
    assert result.name.startswith(f"{name}-1.0-")
    (finding,) = findings(result, status=0)
    assert (finding["severity"], finding["rule"]) == ("warning", "metadata")
    assert "unnormalised-name" in finding["subjects"]


@pytest.mark.parametrize("suffix", ["jws", "p7s"])
def test_a_signature_is_removed_with_a_warning_since_it_is_no_longer_valid(suffix):
    wheel = unrepaired()
    write_zip(wheel, members(wheel) | {f"{INFO}/RECORD.{suffix}": b"signed"})
    warnings = outcome("bundle", "--from", "host", "-w", "first", wheel)["warnings"]
    (removed,) = [finding for finding in warnings if finding["rule"] == "record"]
    assert removed["severity"] == "warning" and f"{INFO}/RECORD.{suffix}" in removed["message"]
    assert f"{INFO}/RECORD.{suffix}" not in members(works(wheel))


@pytest.mark.parametrize("command", ["bundle", "show"])
def test_a_pure_python_wheel_is_refused_unless_allowed(command):
    wheel = pack({"demo/__init__.py": b""}, "any")
    message = tool(command, wheel, status=1).stderr
    assert "pure-Python" in message and "--allow-pure-python-wheel" in message
    tool(command, "--allow-pure-python-wheel", wheel)


def test_a_pure_python_wheel_passes_check_and_is_identified():
    assert "pure-Python" in tool("check", pack({"demo/__init__.py": b""}, "any")).stderr


@pytest.mark.parametrize("command", ["bundle", "check", "show", "tree", "--strip"])
@pytest.mark.parametrize(
    ("platform", "member", "start", "kind"),
    [("macosx_11_0_arm64", "ext.so", b"\xcf\xfa\xed\xfe", "macOS"), ("win_amd64", "ext.pyd", b"MZ", "Windows")],
    ids=["macOS", "Windows"],
)
def test_a_wheel_for_another_system_is_identified(command, platform, member, start, kind):
    assert kind in tool(command, pack({member: start + bytes(100)}, platform), status=1).stderr


@pytest.mark.parametrize("command", ["bundle", "check", "show", "edit"])
@pytest.mark.parametrize("kind", ["gztar", "xztar", "tar", "zip"])
def test_a_source_archive_is_identified(command, kind):
    Path("demo-1.0").mkdir()
    Path("demo-1.0/PKG-INFO").write_text("Name: demo\n")
    message = tool(command, shutil.make_archive("demo-1.0", kind, ".", "demo-1.0"), status=3).stderr
    assert "pip wheel" in message
