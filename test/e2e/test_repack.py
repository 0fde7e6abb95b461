"""The edits of a wheel's name, version, tags and metadata. pip, Python and `packaging` judge the results."""

import json
import sys
import sysconfig
from pathlib import Path

import pytest
from gate import fails, members, passes
from kit import (
    EXT,
    GIVES_G,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    changes_nothing,
    lib,
    outcome,
    pack,
    raw_members,
    refusal,
    refusal_by,
    requirements,
    rules_of,
    sh,
    sound,
    tool,
)
from packaging.metadata import Metadata
from pythons import environment, extension

CP = f"cp3{sys.version_info.minor}"
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
NEEDS_GLIBC_2_25 = "#include <sys/random.h>\nint f(char* it) { return getrandom(it, 1, 0); }"


def pure(files=None, platform="any", **options):
    return pack({"demo/__init__.py": b""} | (files or {}), platform, **options)


def result_of(wheel, *flags):
    path = Path(outcome(*flags, "-w", "out", wheel)["output"])
    sound(path)
    return path


def metadata_of(wheel):
    """Validates METADATA as twine and PyPI do."""
    return Metadata.from_email(next(data for name, data in sound(wheel).items() if name.endswith("-info/METADATA")))


def for_this_python(body=PLAIN, name=f"demo/ext{SUFFIX}"):
    files = {"demo/__init__.py": b"from . import ext\n", name: extension("ext.so", body)}
    return pack(files, MANYLINUX, abi=f"{CP}-{CP}")


def test_a_new_name_and_version_are_normalised_and_installed():
    wheel = pure({"demo-1.0.data/data/share/demo.txt": b"1\n"})
    tool("--set-name", "Demo.CU13", "--set-version", "v1.1-RC1+CU130", wheel)
    (result,) = Path().glob("*.whl")
    assert result.name == "demo_cu13-1.1rc1+cu130-py3-none-any.whl"
    passes(result)
    prefix = environment(result)
    code = "import importlib.metadata as it; print(it.version('demo-cu13'))"
    assert sh(prefix / "bin/python", "-c", code) == "1.1rc1+cu130\n" and (prefix / "share/demo.txt").exists()
    assert changes_nothing("--set-name", "Demo.CU13", "--set-version", "1.1rc1+cu130", result)


def test_a_new_version_drops_the_local_label_unless_one_is_given():
    wheel = pure(version="1.0+cu130")
    assert result_of(wheel, "--set-version", "1.0").name == "demo-1.0-py3-none-any.whl"
    assert result_of(wheel, "--set-version", "2", "--local-version", "cpu").name == "demo-2+cpu-py3-none-any.whl"


def test_requirements_on_the_distribution_itself_follow():
    own = ['demo[a]==1.0; extra == "all"', 'Demo[b]>=0.9; extra == "all"']
    result = outcome("--set-name", "new", "--set-version", "2.0", pure(requires=[*own, "demo-core==1.0", "Other"]))
    expected = ['new[a]==2.0; extra == "all"', 'new[b]>=0.9; extra == "all"', "demo-core==1.0", "Other"]
    assert requirements(result["output"]) == expected
    assert [(it["rule"], it["subjects"]) for it in result["warnings"]] == [("requirement", ["demo-core"])]


def test_both_kinds_of_sbom_follow():
    purl = "pkg:pypi/demo@1.0?file_name=demo.whl"
    component = {"bom-ref": purl, "name": "demo", "version": "1.0", "purl": purl}
    other = {"metadata": {"component": component}, "components": [component], "dependencies": [{"ref": purl}]}
    files = {EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G))}
    wheel = bundle(pack(files | {"demo-1.0.dist-info/sboms/other.cdx.json": json.dumps(other).encode()}))
    result = sound(
        result_of(wheel, "--set-name", "new", "--set-version", "2.0", "--move-file", "demo/ext.so", "demo/x.so")
    )
    for name in ("other", "wheelfix"):
        text = result[f"new-2.0.dist-info/sboms/{name}.cdx.json"]
        assert json.loads(text)["metadata"]["component"]["purl"] == "pkg:pypi/new@2.0" and b"pypi/demo" not in text


def test_bundle_names_its_directory_after_the_new_name():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G))})
    result = bundle(wheel, "--set-name", "demo-cu13", "--set-version", "2.0", "--python-tag", "py38")
    assert result.name.startswith("demo_cu13-2.0-py38-none-manylinux")
    assert any(name.startswith("demo_cu13.libs/libdep") for name in sound(result))
    passes(result)


@pytest.mark.parametrize("call", ["version('Demo')", "version(__name__)", "distribution(__package__).version"])
def test_a_name_that_the_import_looks_up_is_kept(call):
    wheel = pure({"demo/__init__.py": f"from importlib.metadata import *\nv = {call}\n".encode()})
    refusal_by("reference", "--set-name", "other", wheel)
    Path("init.py").write_text("v = '1.0'\n")
    result_of(wheel, "--set-name", "other", "--add-file", "init.py", "demo/__init__.py")


def test_a_guarded_lookup_of_the_old_name_is_a_warning():
    init = b"import importlib.metadata as m\ntry:\n    v = m.version('demo')\nexcept Exception:\n    v = None\n"
    assert rules_of(outcome("--set-name", "other", pure({"demo/__init__.py": init}))) == [("warning", "reference")]


def test_an_edit_in_place_overwrites_no_other_wheel():
    pure(version="2.0")
    refusal("--set-version", "2.0", pure())
    pure(platform=MANYLINUX)
    refusal("--platform-tag", MANYLINUX, pure())


@pytest.mark.parametrize(
    "flags",
    [
        ["--set-name", "../demo"],
        ["--set-version", "1.0-nightly"],
        ["--python-tag", "3.12"],
        ["--python-tag", "cp312-cp312"],
        ["--abi-tag", "stable"],
        ["--platform-tag", "manylinux_2_28"],
        ["--platform-tag", "auto.any"],
        ["--set-metadata", "Summary"],
        ["--set-metadata", "Summary=a\rName: other"],
        ["--set-metadata", "Version=2"],
        ["--remove-metadata", "name"],
        ["--version", "2"],
        ["--strip", "--version=2"],
    ],
)
def test_an_invalid_value_is_a_usage_error(flags):
    refusal(*flags, pure(), status=2)


def test_tags_are_set_added_and_removed_as_wheel_tags_does():
    for value in ("py38.py39", "+py2", "-py3"):
        wheel = result_of(pure(), "--python-tag", "py3.py311")
        expected = sh(sys.executable, "-m", "wheel", "tags", f"--python-tag={value}", wheel).strip()
        Path("out", expected).unlink()
        assert result_of(wheel, f"--python-tag={value}").name == expected


def test_a_module_gets_the_stable_abi_only_if_it_keeps_to_it():
    to_abi3 = ["--python-tag", "cp310", "--abi-tag", "abi3"]
    move = ["--move-file", "demo/ext.*.so", "demo/ext.abi3.so"]
    refusal_by("module", *to_abi3, for_this_python())
    prefix = environment(result_of(for_this_python(), *to_abi3, *move))
    sh(prefix / "bin/python", "-c", "import demo")
    unstable = for_this_python("void* f(PyObject* it) { return PyFunction_GetCode(it); }")
    refusal_by("abi3", *to_abi3, *move, unstable)
    refusal_by("abi3", *to_abi3, *move, "--trust-record", unstable)
    assert rules_of(outcome(*to_abi3, *move, "--force", unstable)) == [("warning", "abi3")]


@pytest.mark.parametrize("name", [f"demo/ext{SUFFIX}", "demo/ext.so"])
def test_a_module_is_not_offered_to_another_python(name):
    refusal_by("module", "--python-tag", "cp39", "--abi-tag", "cp39", "--trust-record", for_this_python(name=name))


def test_tags_that_no_python_accepts_are_refused():
    refusal_by("tag", "--python-tag", "py3", for_this_python())


@pytest.mark.parametrize(
    ("platform", "module"),
    [("win_amd64", "ext.cp312-win_amd64.pyd"), ("macosx_11_0_arm64", "ext.cpython-312-darwin.so")],
)
def test_wheels_for_other_systems_are_checked_by_their_file_names(platform, module):
    wheel = pure({f"demo/{module}": b"binary"}, platform, abi="cp312-cp312")
    refusal_by("module", "--python-tag", "py3", "--abi-tag", "none", wheel)
    refusal_by("tag", "--platform-tag", MANYLINUX, wheel)
    refusal_by("tag", "--platform-tag", "any", wheel)
    result = result_of(wheel, "--platform-tag", "auto", "--set-name", "new", "--set-metadata", "Summary=New")
    assert result.name == f"new-1.0-cp312-cp312-{platform}.whl" and metadata_of(result).summary == "New"


def test_the_best_platform_tag_is_found_and_the_external_libraries_are_named():
    module = lib("ext.so", NEEDS_GLIBC_2_25, lib("host/libdep.so.1", GIVES_G))
    result = outcome("--platform-tag", "auto", pack({EXT: module}))
    assert (
        result["output"].endswith("manylinux_2_26_x86_64.whl") and sound(result["output"])[EXT] == module.read_bytes()
    )
    assert [(it["rule"], it["subjects"]) for it in result["warnings"]] == [("host", ["libdep.so.1"])]


@pytest.mark.parametrize(
    "tag", ["manylinux2014_x86_64", "manylinux_2_28_aarch64", "musllinux_1_2_x86_64", "any", "win_amd64"]
)
def test_a_false_platform_tag_is_refused(tag):
    wheel = pack({EXT: lib("ext.so", NEEDS_GLIBC_2_25)}, MANYLINUX)
    refusal_by("tag", "--platform-tag", tag, "--trust-record", wheel)
    assert outcome("--platform-tag", tag, "--force", wheel)["output"].endswith(f"-{tag}.whl")


def test_a_tag_that_was_false_already_does_not_excuse_a_new_one():
    wheel = pack({EXT: lib("ext.so", NEEDS_GLIBC_2_25)}, "manylinux1_x86_64")
    refusal_by("tag", "--platform-tag", "manylinux2014_x86_64", wheel)


def test_a_tag_edit_makes_wheel_agree_with_a_renamed_file():
    wheel = pack({EXT: lib("ext.so", PLAIN)}).rename(f"demo-1.0-1-py3-none-{MANYLINUX}.whl")
    fails("metadata", wheel)
    tool("--platform-tag", MANYLINUX, wheel)
    passes(wheel)


def test_a_trusted_version_edit_reads_no_library_and_gives_the_same_wheel():
    wheel = pack({EXT: lib("ext.so", PLAIN)}, MANYLINUX)
    flags = ["--set-version", "2.0", "--platform-tag", "manylinux_2_39_x86_64"]
    verified = result_of(wheel, *flags).read_bytes()
    assert result_of(wheel, *flags, "--trust-record").read_bytes() == verified
    stream = raw_members(wheel)[EXT]
    wheel.write_bytes(wheel.read_bytes().replace(stream, b"\xff" * len(stream)))
    tool(*flags, "--trust-record", "-w", "out", wheel)
    refusal(*flags, wheel, status=3)


def test_a_single_field_is_replaced_and_a_repeatable_one_grows():
    first = [
        "Classifier=Environment :: GPU",
        "Classifier=Typing :: Typed",
        "summary=Old",
        "Project-URL=Docs, https://a",
    ]
    wheel = result_of(pure(), *(word for text in first for word in ("--set-metadata", text)))
    second = ["Summary=Né = new", "Project-URL=Docs, https://b", "License-Expression=MIT"]
    tool(
        *(word for text in second for word in ("--set-metadata", text)),
        "--remove-metadata",
        "Classifier=Typing*",
        wheel,
    )
    metadata = metadata_of(wheel)
    assert (metadata.summary, metadata.classifiers) == ("Né = new", ["Environment :: GPU"])
    assert (metadata.project_urls, metadata.license_expression) == ({"Docs": "https://b"}, "MIT")
    assert metadata.description == "A description.\n"


@pytest.mark.parametrize(
    "text",
    [
        "Colour=red",
        "Requires-Python=3.10+",
        "Metadata-Version=9",
        "Description-Content-Type=markdown",
        "Project-URL=https://example.org",
        "Provides-Extra=a b",
        "Dynamic=Version",
        "Summary=" + "x" * 513,
    ],
)
def test_metadata_that_pypi_rejects_is_refused(text):
    refusal_by("metadata", "--set-metadata", text, pure())


def test_removing_a_field_that_is_not_there_is_refused():
    refusal("--remove-metadata", "Classifier", pure())
    assert changes_nothing("--remove-metadata", "Classifier", "--missing-ok", pure())


def test_the_configuration_has_every_edit():
    Path("project").mkdir()
    Path("project/version.py").write_text("v = 2\n")
    Path("project/wheelfix.toml").write_text(
        'set-name = "new"\nset-version = "2.0"\npython-tag = "py38"\nset-metadata = { Summary = "New" }\n'
        'add-file = { "version.py" = "demo/version.py" }\nmove-file = [["demo/a.txt", "demo/b.txt"]]\n'
    )
    result = result_of(pure({"demo/a.txt": b""}), "edit", "--config", "project/wheelfix.toml")
    assert result.name == "new-2.0-py38-none-any.whl" and metadata_of(result).summary == "New"
    assert {"demo/version.py", "demo/b.txt"} <= set(members(result))
