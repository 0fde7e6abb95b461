"""`diff --fail-on-loss`."""

import json
import shutil
from pathlib import Path

import pytest
from fatbins import container, walked
from gate import replace_in
from kit import EXT, GIVES_G, INFO, MANYLINUX, PLAIN, USES_G, lib, pack, rpath, tool
from pythons import cxx, extension
from stock import holding


def put(directory, files=None, platform=MANYLINUX, **options):
    Path(directory).mkdir(exist_ok=True)
    return Path(shutil.move(pack(files or {"demo/__init__.py": b""}, platform, **options), directory))


def lost(old="old", new="new", *flags):
    done = tool("diff", "--fail-on-loss", "--format", "json", *flags, old, new, status=(0, 1))
    report = json.loads(done.stdout)
    assert report["ok"] == (not report["losses"]) == (done.returncode == 0)
    return sorted({f"{it['kind']}:{it['name']}" for it in report["losses"]})


@pytest.mark.parametrize(
    ("old", "new", "losses"),
    [
        ("cp310-cp310 cp311-cp311", "cp311-cp311 cp312-cp312", ["python:3.10"]),
        ("cp310-cp310 cp311-cp311", "cp310-abi3", []),
        ("cp310-abi3", "cp311-cp311", ["python:3.10", "python:3.12 and later"]),
        ("cp313-cp313 cp313-cp313t", "cp311-abi3", ["python:3.13t"]),
        ("pp311-pypy311_pp73 cp311-cp311", "cp311-cp311", ["python:pypy311_pp73"]),
        ("pp311-pypy311_pp73", "py3-none", []),
    ],
)
def test_pythons(old, new, losses):
    for directory, abis in ("old", old), ("new", new):
        for abi in abis.split():
            put(directory, abi=abi)
    assert lost() == losses


def test_requires_python_counts():
    old, new = put("old", abi="cp39-abi3"), put("new", abi="cp39-abi3")
    replace_in(new, f"{INFO}/METADATA", b"Name:", b"Requires-Python: >=3.11\nName:")
    assert lost(old, new) == ["python:3.9 to 3.10"]


@pytest.mark.parametrize(
    ("old", "new", "losses"),
    [
        ("manylinux2014_x86_64", "manylinux_2_28_x86_64", ["libc:glibc 2.17"]),
        ("manylinux_2_28_x86_64", "manylinux2014_x86_64", []),
        ("manylinux2014_x86_64", "manylinux_2_17_x86_64 manylinux_2_28_x86_64", []),
        ("manylinux2014_x86_64 manylinux2014_aarch64", "manylinux2014_x86_64", ["platform:aarch64 with glibc"]),
        ("manylinux2014_x86_64 musllinux_1_2_x86_64", "manylinux2014_x86_64", ["platform:x86_64 with musl"]),
        ("manylinux2014_x86_64 win_amd64", "manylinux2014_x86_64", ["platform:win_amd64"]),
        ("macosx_11_0_arm64", "macosx_14_0_arm64", ["platform:macOS 11.0"]),
        ("macosx_14_0_arm64", "macosx_11_0_universal2", []),
        ("any", "manylinux2014_x86_64", ["platform:any platform"]),
        ("manylinux2014_x86_64 win_amd64", "any", []),
    ],
)
def test_platforms(old, new, losses):
    for directory, platforms in ("old", old), ("new", new):
        for platform in platforms.split():
            put(directory, platform=platform)
    assert lost() == losses


def test_gpus():
    for directory, archs in ("old", (80, 90, 100)), ("new", (80, 100)):
        put(directory, {EXT: lib("ext.so", PLAIN + holding(container(*archs), ".nv_fatbin"))})
    assert lost() == ["gpu:sm_90"]
    assert lost("new", "old") == []
    assert lost("old", "new", "--allow-loss", "gpu:sm_9*") == []
    assert "--allow-loss gpus" in tool("diff", "--allow-loss", "gpus", "old", "new", status=2).stderr
    tool("diff", "old", "new")


def with_variants(directory, *archs):
    wheel = pack({EXT: lib("ext.so", walked([container(*archs)]))}, MANYLINUX)
    tool("variants", "-w", directory, wheel)
    return Path(directory, wheel)


def test_variants_lose_nothing_against_themselves_or_the_non_variant_wheel():
    wheel = with_variants("index", 80, 90, 120)
    assert lost("index", "index") == lost(wheel, "index") == lost("index", wheel) == []
    tool("diff", "--max-growth", "0", "index", "index")


def test_each_gpu_is_compared_in_the_wheel_that_it_gets():
    with_variants("old", 80, 90, 100), with_variants("new", 80, 100)
    assert lost() == ["gpu:sm_90"] and lost("new", "old") == []
    shutil.copytree("old", "wrong")
    (sm80,), (sm90,) = (list(Path("wrong").glob(f"*-{label}.whl")) for label in ("sm80", "sm90"))
    sm90.unlink()
    assert lost("old", "wrong") == [], "that GPU gets the non-variant wheel"
    replace_in(sm80, f"{INFO}/variant.json", b'"80_real"', b'"80_real", "90_real"')
    assert lost("old", "wrong") == ["gpu:sm_90"]


def test_variants_alone_leave_pips_users_without_a_wheel():
    with_variants("old", 80, 90)
    with_variants("new", 80, 90).unlink()
    assert lost() == ["platform:x86_64 with glibc"]


@pytest.mark.parametrize(("name", "loss"), [("libcore.so", "symbol:g"), ("libcublas.so.13", "symbol:libcublas")])
def test_a_library_that_became_a_stub(name, loss):
    library = lib(name, GIVES_G)
    files = {EXT: lib("ext.so", USES_G, library, rpath("$ORIGIN")), f"demo/{name}": library}
    tool("--stub", name, "--force", "--modify-vendor", "-w", "new", put("old", files))
    assert lost() == [loss] and lost("new", "old") == lost("new", "new") == []


def test_a_library_whose_functions_became_empty():
    for directory, body in ("old", "int %s(void) { return 42; }"), ("new", "void %s(void) {}"):
        put(directory, {"demo/libcore.so": lib("libcore.so", "".join(body % it for it in "abc"))})
    assert lost() == ["symbol:a", "symbol:b", "symbol:c"]


def test_a_driver():
    for directory, major in ("old", 12), ("new", 13):
        put(directory, {EXT: lib("ext.so", PLAIN, lib(f"libcudart.so.{major}", GIVES_G))})
    assert lost() == ["driver:525.60.13"] and lost("new", "old") == []


def test_modules():
    stays = {"demo/__init__.py": b""}
    sources = {f"demo/{it}.py": b"" for it in ("public", "_private", "grown", "tests/test_it")}
    put("old", stays | sources | {"demo/_gpu.so": extension("_gpu.so")})
    put("new", stays | {"demo/grown/__init__.py": b""})
    assert lost() == ["module:demo._gpu", "module:demo.public"]


def test_symbols():
    template = "template <int N> int t() { return N; }\nint kept() { return t<%d>(); }\n"
    old = {"demo/libcore.so": cxx("libcore.so", template % 1 + "int moved() { return 1; } int gone() { return 2; }")}
    put(
        "old",
        old
        | {
            "demo.libs/libz-0123abcd.so.1": lib("libz.so.1", GIVES_G),
            "demo/libk.so": lib("libk.so", GIVES_G, "-Dg=_ZN12_GLOBAL__N_11kEv"),
        },
    )
    new = {"demo/libcore.so": cxx("libcore.so", template % 2)}
    put("new", new | {"demo/libmore.so": cxx("libmore.so", "int moved() { return 1; }")})
    assert lost() == ["symbol:_Z4gonev"]
    assert "gone()" in tool("diff", "--fail-on-loss", "old", "new", status=1).stdout


def test_a_distribution_and_only_the_newest_version():
    put("old", name="other"), put("old", abi="cp38-cp38", version="0.9"), put("old", abi="cp312-cp312")
    put("new", abi="cp312-cp312", version="2.0")
    assert lost() == ["distribution:other"]


@pytest.mark.parametrize(
    "names",
    [
        {"demo": "other"},
        {"demo": "demo_nightly", "demo_core": "demo_core_nightly"},
        {"demo_nightly": "demo", "demo_core_nightly": "demo_core"},
    ],
)
def test_a_renamed_distribution_is_still_compared(names):
    for old, new in names.items():
        for directory, name in [("old", old), ("new", new)]:
            put(directory, {f"{old}/__init__.py": b""}, name=name, abi="cp312-cp312")
        put("old", {f"{old}/__init__.py": b""}, name=old, abi="cp311-cp311")
    assert lost() == [*sorted(f"distribution:{name.replace('_', '-')}" for name in names), "python:3.11"]
    assert lost("old", "new", "--allow-loss", "distribution") == ["python:3.11"]


def test_the_report_for_a_pull_request_keeps_names_as_text():
    put("old", {"demo/__init__.py": b"", "demo/a|`@b.py": b""}), put("new")
    report = tool("diff", "--fail-on-loss", "--format", "markdown", "old", "new", status=1).stdout
    assert "| module | `demo.a\\x7c\\x60@b` |" in report
    report = tool("diff", "--fail-on-loss", "--format", "markdown", "new", "old").stdout
    assert "demo-1.0" in report and "|" not in report, "there is no table if nothing is lost"
