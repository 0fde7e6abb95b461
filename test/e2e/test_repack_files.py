"""`--add-file`, `--move-file` and `--merge`, and the `contents` rule of `check`."""

import email
import json
import os
import zipfile
from pathlib import Path

import pytest
from gate import fails, passes
from kit import (
    EXT,
    GIVES_G,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    call,
    changes_nothing,
    hide,
    install,
    lib,
    outcome,
    pack,
    raw_members,
    refusal,
    refusal_by,
    rpath,
    rules_of,
    sound,
    tool,
)
from pythons import cxx, import_error

CORE = "demo/libcore.so"


def linked(files=None):
    core = lib("libcore.so", GIVES_G)
    return pack({CORE: core, EXT: lib("ext.so", USES_G, core, rpath("$ORIGIN"))} | (files or {}), MANYLINUX)


def write(path, text="text\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def licence_files(wheel):
    return email.message_from_bytes(sound(wheel)["demo-1.0.dist-info/METADATA"]).get_all("License-File", [])


@pytest.mark.parametrize(
    ("destination", "name"),
    [
        ("demo/b.txt", "demo/b.txt"),
        ("demo", "demo/a.txt"),
        ("new/", "new/a.txt"),
        (".", "a.txt"),
        ("./demo//b", "demo/b"),
    ],
)
def test_a_file_goes_where_cp_would_put_it(destination, name):
    wheel = linked()
    tool("--add-file", write("a.txt"), destination, wheel)
    assert sound(wheel)[name] == b"text\n"
    assert changes_nothing("--add-file", "a.txt", destination, wheel)


@pytest.mark.parametrize("destination", ["../a", "/a", "demo/../../a", "a\\b", "a\nb", ".dist-info/RECORD"])
def test_an_invalid_destination_is_a_usage_error(destination):
    refusal("--add-file", write("a.txt"), destination, linked(), status=2)


@pytest.mark.parametrize("destination", [f"{EXT}/a.txt", ".data/unknown/a.txt"])
def test_a_destination_that_cannot_be_installed_is_refused(destination):
    refusal_by("metadata", "--add-file", write("a.txt"), destination, linked())


def test_a_tree_is_added_with_its_modes_before_bundling():
    lib("plugins/libplugin.so.1", USES_G, lib("host/libdep.so.1", GIVES_G))
    os.symlink("libplugin.so.1", "plugins/libplugin.so")
    write("plugins/bin/info.sh").chmod(0o755)
    result = bundle(
        pack({"demo/__init__.py": b""}, "any"), "--add-file", "plugins", "demo/p", "--allow-pure-python-wheel"
    )
    hide("host", "plugins")
    assert call(install(result) / "demo/p/libplugin.so") == 42
    assert zipfile.ZipFile(result).getinfo("demo/p/bin/info.sh").external_attr >> 16 == 0o100755


def test_a_symlink_out_of_the_tree_is_followed_only_with_force():
    write("tree/a.txt")
    os.symlink(write("tree-secret/key").resolve(), "tree/link")
    wheel = linked()
    refusal_by("symlink", "--add-file", "tree", "demo", wheel)
    tool("--add-file", "tree", "demo", "--force", wheel)
    assert sound(wheel)["demo/link"] == b"text\n"


@pytest.mark.parametrize("target", [".", "missing"])
def test_a_symlink_loop_or_a_broken_link_is_an_input_error(target):
    write("tree/a.txt")
    os.symlink(target, "tree/link")
    wheel = linked()
    before = wheel.read_bytes()
    tool("--add-file", "tree", "demo", wheel, status=3)
    assert wheel.read_bytes() == before


def test_a_licence_is_declared_and_its_line_follows_a_move():
    wheel = linked()
    tool("--add-file", write("NOTICE"), ".dist-info/licenses/", wheel)
    assert licence_files(wheel) == ["NOTICE"]
    tool("--move-file", ".dist-info/licenses/NOTICE", ".dist-info/licenses/third/", wheel)
    assert licence_files(wheel) == ["third/NOTICE"]
    passes(wheel)


def test_a_replacement_that_breaks_something_is_refused():
    wheel = linked({"demo/__init__.py": b""})
    refusal_by("symbol", "--add-file", lib("other/libcore.so", PLAIN), CORE, wheel)
    refusal("--add-file", write("pointer"), CORE, wheel)
    refusal_by("module", "--add-file", write("init.py", "import demo.absent\n"), "demo/__init__.py", wheel)
    refusal_by("tag", "--add-file", lib("libarm.so", PLAIN, compiler="aarch64-linux-gnu-gcc"), "demo/", wheel)


def test_a_move_must_keep_everything_loading():
    wheel = linked()
    refusal_by("supplier", "--move-file", CORE, "demo/lib/", wheel)
    refusal_by("unresolved", "--move-file", EXT, "demo/sub/", wheel)
    refusal_by("reference", "--move-file", EXT, CORE, wheel)
    tool("--move-file", CORE, "demo/lib/", "--set-rpath", "$ORIGIN/lib", "--only", "ext.so", wheel)
    tool("--move-file", "demo", "demo/cu13", wheel)
    assert call(install(wheel) / "demo/cu13/ext.so") == 42


def test_a_move_must_keep_the_import_working():
    wheel = linked({"demo/__init__.py": b"from .util import x\n", "demo/util.py": b"x = 1\n"})
    refusal("--move-file", "demo/util.py", "demo/tools.py", wheel)
    refusal("--move-file", "demo/absent.py", "demo/tools.py", wheel)
    refusal("--move-file", ".dist-info/WHEEL", "WHEEL", wheel)
    assert rules_of(outcome("--move-file", "demo/util.py", "demo/util/__init__.py", wheel)) == []


def test_a_bundled_library_keeps_its_sbom_entry_when_it_moves():
    wheel = bundle(pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G))}))
    tool("--move-file", "demo.libs", "demo/lib", "--set-rpath", "$ORIGIN/lib", "--only", "ext.so", wheel)
    files = sound(wheel)
    (component,) = json.loads(files["demo-1.0.dist-info/sboms/wheelfix.cdx.json"])["components"]
    assert component["bom-ref"].startswith("demo/lib/") and component["bom-ref"] in files


def build(directory, files, **options):
    os.mkdir(directory)
    wheel = pack({"demo/__init__.py": b""} | files, MANYLINUX, **options)
    return wheel.rename(directory / wheel)


def test_a_merge_copies_compressed_bytes_data_files_and_licences():
    base = build("a", {"demo/cu12/ext.so": lib("ext.so", PLAIN)})
    extra = {"demo-1.0+b.data/data/x": b"", "demo-1.0+b.dist-info/licenses/B": b"", "demo-1.0+b.dist-info/other": b""}
    other = build("b", {"demo/cu13/ext.so": lib("ext.so", PLAIN)} | extra, version="1.0+b", level=1, requires=["more"])
    assert rules_of(outcome("--merge", other, base)) == [("warning", "requirement")]
    assert raw_members(base)["demo/cu13/ext.so"] == raw_members(other)["demo/cu13/ext.so"]
    assert "demo-1.0.data/data/x" in sound(base) and not any(name.endswith("/other") for name in sound(base))
    assert licence_files(base) == ["B"] and call(install(base) / "demo/cu13/ext.so") == 42


def test_a_merge_of_differing_files_is_refused_and_with_force_keeps_the_base():
    base, other = build("a", {"demo/v.py": b"1"}), build("b", {"demo/v.py": b"2", "demo/w.py": b""})
    refusal_by("duplicate", "--merge", other, base)
    refusal("--merge", other, "--force", "-w", "b", base)
    tool("--merge", other, "--force", base)
    assert sound(base)["demo/v.py"] == b"1" and "demo/w.py" in sound(base)


@pytest.mark.parametrize(
    ("flag", "met", "broken", "subject"),
    [
        ("--require-file", "demo/", "libgomp*", "libgomp*"),
        ("--forbid-file", "*.a", "libcore.*", "libcore.*"),
        ("--forbid-needed", "libtorch*", "libcore.so", "libcore.so"),
        ("--forbid-export", "cuda*", "secret::*", "_ZN6secret1fEv"),
    ],
)
def test_check_holds_a_wheel_to_its_contents(flag, met, broken, subject):
    wheel = linked({"demo/libx.so": cxx("libx.so", "namespace secret { int f() { return 1; } }")})
    tool("check", flag, met, wheel)
    assert fails("contents", flag, broken, wheel).subjects == [subject]


def test_a_package_may_take_its_modules_from_one_of_several_builds():
    init = b"from . import cu13\nglobals().update(cu13.__dict__)\nimport demo.graph\n"
    wheel = pack({"demo/__init__.py": init, "demo/cu13/__init__.py": b"", "demo/cu13/graph.py": b""}, "any")
    assert not import_error(install(wheel), "import demo")
    passes(wheel)
