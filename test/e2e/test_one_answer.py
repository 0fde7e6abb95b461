"""`check --together`, `doctor` and `check --with` agree with each other, and with the real import."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from gate import tagged, unpack
from kit import EXT, GIVES_G, PLAIN, USES_G, lib, rpath, tool
from pythons import environment, extension, site_of

IMPORTS_EXT = b"from . import ext\n"


def opens(name):
    return f"import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), '{name}'))\n".encode()


def absent():
    return lib("away/libabsent.so.1", GIVES_G)


def core(source=GIVES_G, **options):
    return tagged({"core/__init__.py": b"", "core/libcore.so": lib("libcore.so", source)}, name="core", **options)


def user_of_core(init=IMPORTS_EXT):
    module = extension("ext.so", USES_G, lib("built/libcore.so", GIVES_G), rpath("$ORIGIN/../core"))
    return tagged({"demo/__init__.py": init, EXT: module}, requires=["core"])


def opened_library_cannot_load():
    files = {"demo/libcore.so": lib("libcore.so", USES_G, absent()), EXT: extension("ext.so")}
    return [tagged({"demo/__init__.py": opens("libcore.so")} | files)], "import demo"


def only_module_cannot_load():
    files = {EXT: extension("ext.so", USES_G, absent()), "demo.libs/libother-0a1b2c3d.so": lib("other.so", PLAIN)}
    return [tagged({"demo/__init__.py": b""} | files)], "import demo.ext"


def library_that_nothing_loads():
    return [tagged({"demo/__init__.py": b"", "demo/libplug.so": lib("libplug.so", USES_G, absent())})], "import demo"


def optional_backend_cannot_load():
    files = {EXT: extension("ext.so"), "demo/gpu.so": extension("gpu.so", USES_G, absent())}
    return [tagged({"demo/__init__.py": IMPORTS_EXT} | files)], "import demo"


def helper_of_tests_cannot_load():
    files = {EXT: extension("ext.so"), "demo/tests/helper.so": extension("helper.so", USES_G, absent())}
    return [tagged({"demo/__init__.py": IMPORTS_EXT} | files)], "import demo"


def dependency_matches():
    return [user_of_core(), core()], "import demo"


def dependency_is_another_version():
    return [user_of_core(b""), core(PLAIN)], "import demo.ext"


def opened_library_is_corrupt():
    files = {"demo/libcore.so": lib("libcore.so", PLAIN).read_bytes()[:200], EXT: extension("ext.so")}
    return [tagged({"demo/__init__.py": opens("libcore.so")} | files)], "import demo"


def fails_to_run(prefix, code):
    return subprocess.run([prefix / "bin/python", "-IBc", code], capture_output=True).returncode != 0


def doctor(*arguments, status):
    report = json.loads(tool("doctor", "--format", "json", *arguments, status=status).stdout)
    return {distribution["name"]: distribution for distribution in report["distributions"]}


@pytest.mark.parametrize(
    ("make", "status"),
    [
        (opened_library_cannot_load, 1),
        (only_module_cannot_load, 1),
        (library_that_nothing_loads, 0),
        (optional_backend_cannot_load, 0),
        (helper_of_tests_cannot_load, 0),
        (dependency_matches, 0),
        (dependency_is_another_version, 1),
        (opened_library_is_corrupt, 1),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_together_doctor_and_python_agree(make, status):
    wheels, code = make()
    prefix = environment(*wheels)
    assert fails_to_run(prefix, code) == bool(status)
    together = json.loads(tool("check", "--together", "--format", "json", *wheels, status=status).stdout)

    def notes_by_finding(entries):
        found = (finding for entry in entries for finding in entry["findings"])
        return sorted(((f["rule"], f["file"], f["severity"], f["subjects"]), f.get("notes", [])) for f in found)

    from_check = notes_by_finding(together["wheels"])
    from_doctor = notes_by_finding(doctor(prefix, status=status).values())
    assert [finding for finding, _ in from_check] == [finding for finding, _ in from_doctor]
    for (_, check_notes), (_, doctor_notes) in zip(from_check, from_doctor, strict=True):
        # The last note of `check` gives the reason for the severity. `doctor` also has notes about the system.
        assert set(check_notes[-1:]) <= set(doctor_notes) and bool(check_notes) == bool(doctor_notes)


def as_installed(site):
    pass


def without_record(site):
    (site / "core-1.0.dist-info/RECORD").unlink()


def with_egg_info(site):
    (site / "core-1.0.egg-info").mkdir()
    (site / "core-1.0.dist-info/METADATA").rename(site / "core-1.0.egg-info/PKG-INFO")
    shutil.rmtree(site / "core-1.0.dist-info")


def through_a_pth_file(site):
    Path("base").mkdir()
    for name in "core", "core-1.0.dist-info":
        shutil.move(site / name, "base")
    (site / "core").symlink_to(Path("base/core").resolve())
    (site / "base.pth").write_text(f"{Path('base').resolve()}\n")


def with_leftovers_of_an_interrupted_upgrade(site):
    (site / "~ore-0.9.dist-info").mkdir()
    (site / "~ore-0.9.dist-info/METADATA").write_text("Name: core\nVersion: 0.9\n")
    (site / "~ore-0.9.dist-info/RECORD").write_text("core/old.so,,\n")


def with_a_vendored_copy(site):
    unpack(core(PLAIN, version="0.9"), site=site / "demo/_vendor")


def hiding_another_version(site):
    (site / "below.pth").write_text(f"{unpack(core(PLAIN, version='0.9'), site='below').resolve()}\n")


@pytest.mark.parametrize(
    "change",
    [
        as_installed,
        without_record,
        with_egg_info,
        through_a_pth_file,
        with_leftovers_of_an_interrupted_upgrade,
        with_a_vendored_copy,
        hiding_another_version,
    ],
)
def test_with_doctor_and_python_see_the_same_packages(change):
    wheel = user_of_core()
    prefix = environment(wheel, core())
    change(site_of(prefix))
    assert not fails_to_run(prefix, "import demo, importlib.metadata as m; assert m.version('core') == '1.0'")
    found = doctor("--strict", prefix, status=0)
    assert {name: entry["version"] for name, entry in found.items()} == {"core": "1.0", "demo": "1.0"}
    tool("check", "--strict", "--with", prefix, wheel)


def test_two_versions_in_one_site_are_reported_and_the_hint_leaves_one():
    old = tagged({"demo/__init__.py": b"", "demo/old.py": b""}, version="0.9")
    prefix = environment(old)
    new = tagged({"demo/__init__.py": b"new = 1\n"})
    unpack(new, site=site_of(prefix))
    entry = doctor(prefix, status=0)["demo"]
    (finding,) = entry["findings"]
    assert (entry["version"], finding["rule"], finding["subjects"]) == ("1.0", "record", ["demo-0.9.dist-info"])
    tool("doctor", "--strict", prefix, status=1)
    subprocess.run(f"export PIP_NO_INDEX=1 PIP_FIND_LINKS=.; {finding['hint'].strip('`')}", shell=True, check=True)
    assert doctor("--strict", prefix, status=0)["demo"]["version"] == "1.0"
    assert not (site_of(prefix) / "demo/old.py").exists()


@pytest.mark.parametrize("namesake", ["vendored", "other environment"])
def test_a_package_of_the_same_name_elsewhere_does_not_excuse_a_removal(namesake):
    files = {"demo/__init__.py": b"from . import util\n", "demo/util.py": b"", EXT: extension("ext.so")}
    prefix = environment(tagged(files), name="base")
    if namesake == "vendored":
        unpack(tagged(files, version="0.9"), site=site_of(prefix) / "host/_vendor")
    else:
        environment(tagged(files), name="base/envs/work")
    tool("--remove-file", (site_of(prefix) / "demo/util.py").relative_to(prefix), prefix, status=1)
    assert not fails_to_run(prefix, "import demo")


def test_link_finds_a_distribution_in_the_environment_that_from_names():
    prefix = environment(core())
    wheel = tagged({"demo/__init__.py": b"", EXT: extension("ext.so", USES_G, lib("built/libcore.so", GIVES_G))})
    result = tool("bundle", "--from", prefix, "--link", "core", wheel).stdout.strip()
    unpack(result, site=site_of(prefix))
    assert not fails_to_run(prefix, "import demo.ext")


def test_free_threaded_conda_has_its_packages_in_another_directory():
    prefix = Path("conda").resolve()
    for name in "bin/python3.14", "lib/python3.14t/os.py", "conda-meta/history":
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).touch()
    (prefix / "bin/python3").symlink_to("python3.14")
    unpack(core(), site=prefix / "lib/python3.14t/site-packages")
    assert list(doctor(prefix, status=0)) == ["core"]
