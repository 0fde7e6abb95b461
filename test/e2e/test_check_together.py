"""`check --together`, and the wheels of one release. Python and pip confirm each result."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from gate import fails, findings, passes, plain, tagged, unpack, warns
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, USES_G, lib, pack, rpath, runpath, tool
from pythons import CP, extension, import_error

LOADS = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), '{}'))\n"


def core(source=GIVES_G, **options):
    files = {"core/__init__.py": LOADS.format("libcore.so").encode(), "core/libcore.so": lib("libcore.so", source)}
    return tagged(files, name="core", **options)


def top(**options):
    module = extension("ext.so", USES_G, lib("old/libcore.so", GIVES_G))
    return tagged({"demo/__init__.py": b"import core\nfrom . import ext\n", EXT: module}, requires=["core"], **options)


def pure(name, *requires, version="1.0", files=None):
    return pack(files or {f"{name}.py": b""}, "any", name, requires, version=version)


def pip_resolves(*wheels):
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--no-index", "--find-links", ".", *wheels]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_a_symbol_that_another_wheel_no_longer_has():
    wheels = core(), top()
    assert not import_error(unpack(*wheels, site="good"), "import demo")
    passes("--together", *wheels)
    wheels = core(PLAIN), top()
    assert "undefined symbol: g" in import_error(unpack(*wheels, site="bad"), "import demo")
    tool("check", *wheels)
    report = json.loads(tool("check", "--together", "--format", "json", *wheels, status=1).stdout)
    assert [it["ok"] for it in report["wheels"]] == [True, False]
    assert report["wheels"][1]["findings"][0]["symbols"] == ["g"]


def test_a_library_that_a_helper_opens_by_name_fails_though_a_module_works():
    init = b"""import core, ctypes
from . import ext
def load(name): ctypes.CDLL(__file__[:-11] + name + ".so")
load("libops")
"""
    ops = lib("libops.so", USES_G, lib("old/libcore.so", GIVES_G))
    wheels = core(PLAIN), tagged({"demo/__init__.py": init, EXT: extension("ext.so"), "demo/libops.so": ops})
    assert "undefined symbol: g" in import_error(unpack(*wheels), "import demo")
    assert "demo/libops.so" in fails("symbol", "--together", *wheels)


def test_a_directory_from_pip_wheel_is_not_held_to_pypis_rules():
    Path("house").mkdir()
    for wheel in core(platform="linux_x86_64"), top(platform="linux_x86_64"), pure("other", "absent"):
        wheel.rename("house" / wheel)
    Path("house/old-1.0.tar.gz").write_bytes(b"")
    said = tool("check", "--together", "--strict", "house").stderr
    assert re.search(r"\b3\b.*passed", said) and "`absent`" in said and "old-1.0.tar.gz" in said
    Path("empty").mkdir()
    assert "`empty`" in tool("check", "--together", "empty", status=2).stderr


def test_an_unreadable_wheel_gives_an_error_and_no_summary():
    Path("cut-1.0-py3-none-any.whl").write_bytes(b"PK")
    done = tool("check", "--together", core(), "cut-1.0-py3-none-any.whl", status=3)
    (error,) = (line for line in (done.stdout + done.stderr).splitlines() if not line.startswith(" "))
    assert error.startswith("error") and "cut-1.0-py3-none-any.whl" in error


@pytest.mark.parametrize("init", [b"from . import cpu\n", b"from . import cpu, gpu\n"])
def test_a_part_that_cannot_load_counts_if_it_is_imported(init):
    files = {"demo/cpu.so": extension("cpu.so"), "demo/gpu.so": extension("gpu.so", USES_G, lib("libgone.so", GIVES_G))}
    wheel = tagged(files | {"demo/__init__.py": init})
    is_broken = bool(import_error(unpack(wheel), "import demo"))
    assert is_broken == (b"gpu" in init)
    (finding,) = findings("--together", wheel, status=int(is_broken))
    assert (finding["file"], finding["severity"]) == ("demo/gpu.so", "error" if is_broken else "note")


@pytest.mark.parametrize(("release", "status"), [("09", 0), ("10", 1)])
def test_a_build_for_another_version_is_not_the_one_that_is_loaded(release, status):
    addon = lib(f"libaddon_core{release}.so", USES_G, lib("old/libcore.so", GIVES_G))
    init = "import core, ctypes, glob\nfor it in glob.glob(__file__[:-11] + '*_core10.so'): ctypes.CDLL(it)\n"
    wheels = core(PLAIN), tagged({"demo/__init__.py": init.encode(), f"demo/{addon}": addon})
    assert bool(import_error(unpack(*wheels), "import demo")) == bool(status)
    tool("check", "--together", *wheels, status=status)


@pytest.mark.parametrize("first", ["", "import speech\n"])
def test_two_libraries_of_one_soname(first):
    wheels = []
    for name, function, start in ("speech", "older", ""), ("demo", "newer", first):
        shared = lib(f"{name}/libtensors.so", f"int {function}(void) {{ return 42; }}")
        own = lib(f"{name}/lib{name}.so", USES_G, f"-Dg={function}", shared, runpath("$ORIGIN"))
        init = (start + LOADS.format(own.name)).encode()
        wheels.append(tagged({f"{name}/__init__.py": init, str(own): own, str(shared): shared}, name=name))
    site = unpack(*wheels)
    assert "undefined symbol: newer" in import_error(site, "import speech, demo")
    assert bool(import_error(site, "import demo")) == bool(first)
    assert "libtensors.so" in (fails if first else warns)("import-order", "--together", *wheels)


def test_files_at_one_path():
    one, same = (pure(name, files={"shared/a.py": b"x = 1"}) for name in ("one", "same"))
    passes("--together", one, same)
    assert "one 1.0" in warns("requirement", "--together", one, pure("other", files={"shared/a.py": b"x = 2"}))


def test_a_library_at_one_path_that_breaks_in_one_order():
    good = lib("good/libcore.so", GIVES_G)
    files = {"demo/ext.so": extension("ext.so", USES_G, good, rpath("$ORIGIN")), "demo/libcore.so": good}
    wheels = tagged(files), tagged({"demo/libcore.so": lib("libcore.so", PLAIN)}, name="other")
    assert "undefined symbol: g" in import_error(unpack(*wheels), "import demo.ext")
    assert "`g`" in fails("requirement", "--together", *wheels)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("base<2", "base>=2"),
        ("base<3", "base>=2"),
        ("base==1.*", "base!=1.0"),
        ("base~=1.0", "base>1.5"),
        ("base==1.0", "meta[gpu]"),
        ("base==1.0", "meta"),
        ("base==1.0", "base==2.0; sys_platform == 'win32'"),
        ("base==1.0", "base==2.0; python_version < '3.5'"),
    ],
)
def test_requirements_fail_where_pip_cannot_meet_them(one, other):
    for version in "1.0", "1.7", "2.0":
        pure("base", version=version)
    meta = pure("meta", 'base>=2; extra == "gpu"')
    wheels = pure("one", one), pure("other", other), meta
    if "gpu" in other:
        text = fails("requirement", "--together", *wheels)
        assert text.subjects == ["base"] and "meta 1.0" in text and "base>=2" in text
    else:
        tool("check", "--together", *wheels, status=0 if pip_resolves(*wheels) else 1)


def test_a_given_version_must_meet_each_requirement():
    wheels = pure("base"), pure("user", "base>=2")
    assert not pip_resolves(*wheels)
    text = fails("requirement", "--together", *wheels)
    assert text.subjects == ["base>=2"] and "base 1.0" in text
    text = fails("requirement", "--together", pure("base"), pure("base", version="2.0"))
    assert text.subjects == ["several-versions"]


def test_a_requirement_that_contradicts_another_packages_pin():
    frame = pure("frame", "base==1.0")
    pure("base"), pure("base", version="2.0")
    good, bad = plain(requires=["frame", "base"]), plain(requires=["frame", "base>=2"], version="2.0")
    assert pip_resolves(good) and not pip_resolves(bad)
    passes("--with", frame, good)
    text = fails("requirement", "--with", frame, bad)
    assert text.subjects == ["base"] and "frame 1.0" in text and "base==1.0" in text


def test_a_matrix_is_checked_for_each_python():
    wheels = [core(abi=f"{CP}-{CP}"), core(PLAIN, abi="cp39-cp39"), top(abi=f"{CP}-{CP}"), top(abi="cp39-cp39")]
    done = tool("check", "--together", "--format", "json", *wheels, status=1)
    assert [it["ok"] for it in json.loads(done.stdout)["wheels"]] == [True, True, True, False]
    assert re.search(r"\b4\b.*\b2\b", done.stderr), "the summary counts wheels and installations"
    assert fails("tag", "--together", wheels[0], wheels[3]).subjects == ["no-common-target"]


def test_wheels_of_one_release_must_have_the_same_requirements():
    first = plain(requires=["Base_Lib >=1.0, <2; os_name == 'posix'"], abi="cp311-cp311")
    passes(first, plain(requires=['base-lib<2,>=1; os_name=="posix"'], abi="cp312-cp312"))
    passes(first, plain(version="2.0"))
    text = warns("requirement", first, plain(requires=["other"]))
    assert text.subjects == ["Base_Lib >=1.0, <2; os_name == 'posix'", "other"] and first.name in text


def test_one_cause_is_one_annotation_whatever_the_wheels():
    absent = lib("host/libabsent.so.1", GIVES_G)
    files = {f"demo/m{i}.so": lib(f"m{i}.so", USES_G, absent) for i in range(3)}
    wheels = [pack(files, MANYLINUX, abi=f"cp3{minor}-cp3{minor}") for minor in range(8, 20)]
    done = tool("check", "--format", "github", *wheels, status=1)
    (line,) = done.stdout.splitlines()
    assert re.search(rf"{wheels[0]}\D+11\b", line) and "demo/m2.so" in line
    assert re.findall(r"\.whl\D+(\d+)\D+(\d+)", done.stderr) == [("1", "0")] * 12, "errors and warnings per wheel"


def test_the_tenth_annotation_has_all_that_are_left():
    files = {f"demo/m{i}.so": lib(f"m{i}.so", USES_G, lib(f"host/libabsent{i}.so", GIVES_G)) for i in range(12)}
    lines = tool("check", "--format", "github", tagged(files), status=1).stdout.splitlines()
    assert len(lines) == 10 and all(f"libabsent{i}.so" in "".join(lines) for i in range(12))
