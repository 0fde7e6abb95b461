"""The safety check, and how it finds references to a file. Python confirms that each forced edit does break."""

import json
import os
import shutil
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, INFO, MANYLINUX, PLAIN, USES_G, install, lib, pack, refusal, rpath, runpath, sh, tool
from pythons import SUFFIX, environment, extension, import_error, site_of
from stock import named, opens, refused_for, warnings_of

HERE = "import ctypes, os\nhere = os.path.dirname(__file__)\n"


def wheel_of(files, **options):
    return pack({name: it.encode() if isinstance(it, str) else it for name, it in files.items()}, MANYLINUX, **options)


def report(*arguments, status, env=None):
    (wheel,) = json.loads(tool("--format", "json", *arguments, status=status, env=env).stdout)["wheels"]
    return wheel["warnings" if wheel["ok"] else "findings"]


UNCONDITIONAL = {
    "an import": ({"demo/__init__.py": "from . import gone\n"}, "demo/__init__.py"),
    "an import in a list": ({"demo/__init__.py": "from . import (\r\n  gone,\r\n)\r\n"}, "demo/__init__.py"),
    "an import by what is imported": (
        {"demo/__init__.py": "import demo.a\n", "demo/a.py": "from .gone import x\n"},
        "demo/a.py",
    ),
    "a handler that raises": (
        {"demo/__init__.py": "try:\n  import demo.gone\nexcept ImportError:\n  raise SystemError\n"},
        "demo/__init__.py",
    ),
    "an entry point": (
        {
            "demo/__init__.py": "from importlib.metadata import entry_points\n"
            "[it.load() for it in entry_points(group='demo.ends')]\n",
            f"{INFO}/entry_points.txt": "[demo.ends]\ngreen = demo.gone:x\n",
        },
        "green",
    ),
}


@pytest.mark.parametrize("kind", UNCONDITIONAL)
@pytest.mark.parametrize("is_installed", [False, True])
def test_an_unconditional_reference_is_an_error_that_names_its_source(kind, is_installed):
    files, referrer = UNCONDITIONAL[kind]
    wheel = wheel_of(files | {"demo/gone.py": "x = 1\n"})
    target = install(wheel) if is_installed else wheel
    assert not import_error(install(wheel, site="before"), "import demo")
    assert referrer in refused_for("reference", "--remove-file", "gone.py", target)
    assert referrer in named(warnings_of("--force", "--remove-file", "gone.py", target), "warning", "reference")
    assert "gone" in import_error(target if is_installed else install(wheel), "import demo")


CONDITIONAL = {
    "in a function": ({"demo/__init__.py": "def f():\n  from . import gone\n"}, "demo.f()"),
    "by a module that is not imported": (
        {"demo/__init__.py": "", "demo/a.py": "from . import gone\n"},
        "import demo.a",
    ),
    "by a computed name": (
        {"demo/__init__.py": "import importlib\nf = lambda it: importlib.import_module('.' + it, __name__)\n"},
        "demo.f('gone')",
    ),
    "by a name that is computed elsewhere": (
        {"demo/__init__.py": "", "demo/util/load.py": "f = lambda it: __import__(f'demo.{it}')\n"},
        "import demo.util.load; demo.util.load.f('gone')",
    ),
    "in __all__": ({"demo/__init__.py": "__all__ = ['gone']\n"}, "from demo import *"),
    "in a table": ({"demo/__init__.py": "TABLE = ['demo.gone']\n"}, "__import__(demo.TABLE[0])"),
}


@pytest.mark.parametrize("kind", CONDITIONAL)
def test_a_conditional_reference_is_a_warning(kind):
    files, use = CONDITIONAL[kind]
    site = install(wheel_of(files | {"demo/gone.py": ""}))
    assert not import_error(site, f"import demo; {use}")
    (finding,) = report("--remove-file", "gone.py", site, status=0)
    assert (finding["rule"], finding["severity"], finding["subjects"]) == ("reference", "warning", ["demo/gone.py"])
    assert finding["file"] in files
    assert not import_error(site, "import demo") and import_error(site, f"import demo; {use}")


def test_files_that_refer_only_to_each_other_are_removed_without_warnings():
    files = {"demo/__init__.py": "", "demo/tests/a.py": "from . import b\n", "demo/tests/b.py": "", "demo/libx.a": "!"}
    site = install(wheel_of(files | {"demo/old/a.py": "from . import b\n", "demo/old/b.py": ""}))
    globs = ["--remove-file", "*/tests/", "--remove-file", "*.a", "--remove-file", "demo/old/"]
    assert report(*globs, site, status=0) == []
    assert os.listdir(site / "demo") == ["__init__.py"]


@pytest.mark.parametrize(("statement", "status"), [("from .sub import x", 0), ("from .sub import value", 1)])
def test_a_package_that_loses_its_init_still_imports_but_has_no_attributes(statement, status):
    site = install(wheel_of({"demo/__init__.py": statement, "demo/sub/__init__.py": "value = 1", "demo/sub/x.py": ""}))
    assert "[reference]" in tool("--remove-file", "demo/sub/__init__.py", "--dry-run", site, status=status).stderr
    (site / "demo/sub/__init__.py").unlink()
    assert bool(import_error(site, "import demo")) == bool(status)


def test_a_namespace_that_is_imported_is_kept():
    site = install(wheel_of({"demo/__init__.py": "from . import sub\n", "demo/sub/x.py": ""}))
    refusal("--remove-file", "demo/sub/", site)
    tool("--force", "--remove-file", "demo/sub/", site)
    assert "sub" in import_error(site, "import demo")


@pytest.mark.parametrize(
    ("files", "glob"),
    [
        ({"demo-1.0.data/scripts/tool": "#!python\nimport demo.cli\n", "demo/cli.py": ""}, "cli.py"),
        ({"demo/a.py": "open(here + '/data/%s.bin' % name)\n", "demo/data/x.bin": ""}, "x.bin"),
        ({f"{INFO}/entry_points.txt": "[demo]\nmock = demo.tests.mock\n", "demo/tests/mock.py": ""}, "*/tests/"),
    ],
)
def test_a_script_a_directorys_name_and_a_plugin_for_tests_are_conditional(files, glob):
    (finding,) = report("--remove-file", glob, wheel_of(files | {"demo/__init__.py": ""}), status=0)
    assert [finding["file"], *finding["subjects"]] == list(files)


def test_another_distributions_import_counts():
    site = install(wheel_of({"demo/__init__.py": "import dep.part\n"}), wheel_of({"dep/part.py": ""}, name="dep"))
    assert "demo/__init__.py" in refusal("--remove-file", "part.py", site)


def test_a_path_files_import_counts():
    prefix = environment(wheel_of({"hook.pth": "import demo_hook\n", "demo_hook.py": ""}))
    assert "hook.pth" in refusal("--remove-file", "demo_hook.py", prefix)
    assert "warning[reference]" in tool("--remove-file", "hook.pth", prefix).stderr


def test_a_library_that_python_opens_is_kept():
    init = HERE + "ctypes.CDLL(os.path.join(here, 'libfirst.so'))\n"
    site = install(wheel_of({"demo/__init__.py": init, "demo/libfirst.so": lib("libfirst.so", PLAIN)}))
    assert {"demo/__init__.py", "demo/libfirst.so"} <= refused_for("reference", "--remove-file", "libfirst.so", site)
    tool("--force", "--remove-file", "libfirst.so", site)
    assert "libfirst.so" in import_error(site, "import demo")


def test_a_library_among_anothers_strings_is_a_warning():
    front = lib("libfront.so", opens("f", "libjit.so.1", "g"), runpath("$ORIGIN"))
    wheel = wheel_of({"demo/libfront.so": front, "demo/libjit.so.1": lib("libjit.so.1", GIVES_G)})
    found = warnings_of("--remove-file", "libjit*", wheel)
    assert {"demo/libfront.so", "demo/libjit.so.1"} <= named(found, "warning", "reference")


def test_a_name_that_was_only_needed_is_no_reference_once_that_is_removed():
    idle = lib("libidle.so.1", GIVES_G)
    wheel = wheel_of({EXT: lib("ext.so", PLAIN, idle, rpath("$ORIGIN")), "demo/libidle.so.1": idle})
    assert report("--remove-needed", idle.name, "--remove-file", idle.name, wheel, status=0) == []


def test_a_vendors_dlopen_dependency_is_kept():
    part = "libcudnn_ops.so.9"
    front = lib("libcudnn.so.9", opens("f", part, "g"), runpath("$ORIGIN"))
    site = install(wheel_of({"demo/libcudnn.so.9": front, f"demo/{part}": lib(part, GIVES_G)}))
    assert {"demo/libcudnn.so.9", f"demo/{part}"} <= refused_for("reference", "--remove-file", part, site)


def test_tree_says_why_a_file_is_kept():
    files = {"demo/__init__.py": "from . import a\n", "demo/a.py": "", "demo/b.py": "from .a import x\n"}
    wheel = wheel_of(files)
    references = json.loads(tool("tree", "--why", "demo/a.py", "--format", "json", wheel).stdout)["references"]
    assert [(it["by"], it["sure"]) for it in references] == [("demo/__init__.py", True), ("demo/b.py", False)]
    text = tool("tree", "--why", "a.py", wheel).stdout
    assert all(name in text for name in ("demo/__init__.py", "`demo`", "demo/b.py"))
    tool("tree", "--why", "b.py", wheel, status=1)


def importer(*flags):
    dependency = lib("libg.so.1", GIVES_G)
    ext = extension("ext.so", USES_G, dependency, *flags)
    return {"demo/__init__.py": "from . import ext\n", EXT: ext, "demo/lib/libg.so.1": dependency}


@pytest.mark.parametrize("edit", [["--remove-file", "libg.so.1"], ["--remove-rpath"]])
@pytest.mark.parametrize("path", [rpath, runpath])
def test_a_system_copy_of_the_library_does_not_make_the_edit_safe(edit, path):
    site = install(wheel_of(importer(path("$ORIGIN/lib"))))
    Path("toolkit").mkdir()
    shutil.copy("libg.so.1", "toolkit")
    env = {"LD_LIBRARY_PATH": os.path.abspath("toolkit")}
    refusal(*edit, site, env=env)
    tool("--force", *edit, site, env=env)
    assert "libg.so.1" in import_error(site, "import demo")


def test_files_that_uv_linked_are_checked_and_its_cache_is_left_alone():
    uv = ("uv", "--cache-dir", "cache")
    prefix = environment()
    files = importer(runpath("$ORIGIN/lib")) | {"demo/spare.txt": ""}
    sh(*uv, "pip", "install", "--python", prefix, "--link-mode", "symlink", wheel_of(files))
    site = site_of(prefix)
    cached = {path: path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()}
    assert (site / EXT).is_symlink()
    assert "demo/ext.so" in refusal("--remove-file", "libg.so.1", prefix)
    tool("--strip", "--remove-file", "spare.txt", prefix)
    assert not (site / EXT).is_symlink() and not import_error(site, "import demo")
    assert cached == {path: path.read_bytes() for path in cached}


@pytest.mark.parametrize(
    ("edit", "rule"),
    [(["--set-os-abi", "freebsd"], "elf"), (["--add-needed", "libnowhere.so.1"], "unresolved")],
)
def test_an_edit_that_adds_a_check_error_is_refused(edit, rule):
    wheel = wheel_of(importer(rpath("$ORIGIN/lib")))
    assert rule in {it["rule"] for it in report(*edit, wheel, status=1)}
    tool("--force", *edit, wheel)
    assert import_error(install(wheel), "import demo")


def test_removing_the_requirement_that_provides_a_library_is_refused():
    runtime = lib("libcudart.so.13", "int cudaFree(void) { return 42; }")
    ext = lib(
        "ext.so", "int cudaFree(void); int f(void) { return cudaFree(); }", runtime, rpath("$ORIGIN/../nvidia/cu13/lib")
    )
    wheel = wheel_of({EXT: ext, "demo/a.py": "import numpy\n"}, requires=["nvidia-cuda-runtime", "numpy", "idle"])
    assert "libcudart.so.13" in refusal("--remove-requires", "nvidia-*", wheel)
    assert [it["subjects"] for it in report("--remove-requires", "numpy", wheel, status=0)] == [["numpy"]]
    assert report("--remove-requires", "idle", wheel, status=0) == []


def test_force_applies_only_to_the_edits_given_with_it():
    wheel = wheel_of({"demo/__init__.py": "from . import a, b\n", "demo/a.py": "", "demo/b.py": "", "demo/c.txt": ""})
    table = '[[tool.wheelfix.edits]]\nremove-file = ["a.py"]\n'
    Path("pyproject.toml").write_text(table + "force = true\n")
    assert "demo/b.py" in refusal("--remove-file", "b.py", wheel)
    tool("--dry-run", "--remove-file", "c.txt", wheel)
    Path("pyproject.toml").write_text(table)
    assert "demo/a.py" in refusal("--force", "--remove-file", "b.py", wheel)
    tool("edit", "--force", "--dry-run", wheel)


@pytest.mark.parametrize(
    "edit", [["--replace-needed", "libg.so.1", "libh.so.1", "--only", "libcore.so"], ["--remove-file", "a.py"]]
)
def test_bundle_runs_the_same_safety_check(edit):
    dependency = lib("libg.so.1", GIVES_G)
    files = {"demo/libcore.so": lib("libcore.so", USES_G, dependency, rpath("$ORIGIN")), "demo/libg.so.1": dependency}
    files |= {"demo/libh.so.1": lib("libh.so.1", PLAIN), "demo/__init__.py": "from . import a\n", "demo/a.py": ""}
    wheel = wheel_of(files)
    refusal(*edit, wheel)
    refusal("bundle", *edit, wheel)
    tool("bundle", "--force", *edit, wheel)


def test_shrinking_keeps_what_a_wheels_own_library_inherits():
    leaf = lib("host/libleaf.so.1", "int k(void) { return 42; }")
    middle = lib("libg.so.1", "int k(void); int g(void) { return k(); }", leaf)
    ext = extension("ext.so", USES_G, middle, rpath(f"$ORIGIN::/nowhere:{leaf.resolve().parent}"))
    wheel = wheel_of({EXT: ext, "demo/libg.so.1": middle})
    tool("--shrink-rpath", wheel)
    assert f"{EXT}: $ORIGIN:{leaf.resolve().parent}\n" in tool("--print-rpath", wheel).stdout
    assert not import_error(install(wheel), "import demo.ext")


def test_a_compiled_package_is_a_module():
    wheel = wheel_of({"demo/__init__.so": extension("demo.so", USES_G)})
    assert "undefined symbol: g" in import_error(install(wheel), "import demo")
    refusal("bundle", wheel)


@pytest.mark.parametrize("name", ["lib", "testing"])
def test_doctor_reports_a_missing_module_whatever_it_is_called(name):
    files = {"demo/__init__.py": f"from . import {name}\n", f"demo/{name}{SUFFIX}": extension(name + SUFFIX)}
    prefix = environment(wheel_of(files))
    (site_of(prefix) / f"demo/{name}{SUFFIX}").unlink()
    assert import_error(site_of(prefix), "import demo")
    assert "error[record]" in tool("doctor", prefix, status=1).stdout


def test_doctor_applies_the_same_module_rule_as_check():
    files = {"demo/__init__.py": "from . import ext\n", "demo/ext.cpython-39-x86_64-linux-gnu.so": extension("ext.so")}
    prefix = environment(wheel_of(files))
    assert import_error(site_of(prefix), "import demo")
    assert "error[module]" in tool("doctor", prefix, status=1).stdout
