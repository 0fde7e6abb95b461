"""`doctor --import` gives Python's verdict, and explains it. Printed commands are run, and Python checks the result."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, USES_G, install, lib, pack, sh, tool
from pythons import environment, extension, site_of
from running import command_line
from test_doctor import wheel


def pure(source="", name="demo", extra=None, **options):
    return pack({f"{name}/__init__.py": source.encode()} | (extra or {}), "any", name, **options)


def venv(*wheels):
    """An environment whose packages seem to come from an index."""
    prefix = environment()
    install(*wheels, site=site_of(prefix))
    return prefix


def works(prefix, module="demo", env=None):
    command = [prefix / "bin/python", "-B", "-c", f"import {module}"]
    return subprocess.run(command, capture_output=True, env=env or {}).returncode == 0


def findings(prefix, *flags, status=1, env=None):
    report = json.loads(tool("doctor", "--format", "json", *flags, prefix, status=status, env=env).stdout)
    return [finding for distribution in report["distributions"] for finding in distribution["findings"]]


def failures(prefix, *flags, **options):
    """The findings of the rule `import`, by module."""
    return {it["subjects"][0]: it for it in findings(prefix, *flags, **options) if it["rule"] == "import"}


def run_hint(finding):
    """Runs the command that the hint starts with, exactly as printed. This directory is the only index."""
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": os.getcwd(), "PIP_NO_CACHE_DIR": "1"}
    sh("sh", "-c", re.match(r"`([^`]+)`", finding["hint"])[1], env=os.environ | index)


def fixed(prefix, module="demo"):
    """Requires the import to fail, and its hint to fix it. Returns the finding's notes."""
    assert not works(prefix, module)
    failure = failures(prefix, "--import", module)[module]
    run_hint(failure)
    assert works(prefix, module)
    tool("doctor", "--import", module, prefix)
    return " ".join(failure["notes"])


def is_running(process):
    status = Path(f"/proc/{process}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("raise ValueError('first\\nlast')", "last"),
        ("def f(:", "SyntaxError"),
        ("import sys; sys.exit(0)", "SystemExit: 0"),
        ("import os; os._exit(0)", "status 0"),
        ("import os, sys; print('why', file=sys.stderr); os._exit(7)", "status 7"),
        ("import os; os.abort()", "SIGABRT"),
        ("import atexit, ctypes; atexit.register(ctypes.string_at, 0)", "SIGSEGV"),
        ("input()", "EOFError"),
        ("import atexit, sys; atexit.register(print, 'noise', file=sys.stderr); 1 / 0", "ZeroDivisionError"),
        ("import os; os.closerange(0, 1000); raise KeyError(1)", "KeyError: 1"),
        ("raise ExceptionGroup('several', [OSError('inner')])", "inner"),
    ],
)
def test_every_way_of_failing_is_an_error_of_that_module_alone(source, said):
    found = failures(venv(pure(source), pure(name="other")), "--import", "*")
    assert list(found) == ["demo"] and found["demo"]["severity"] == "error" and said in found["demo"]["message"]


def test_the_import_is_isolated_and_leaves_nothing():
    source = """import os, subprocess, sys
assert os.listdir() == [] and sys.stdin.read() == "" and sys.argv == ["-c"]
open("litter", "w").close()
print("x" * 1000000), print("x" * 1000000, file=sys.stderr)
subprocess.run([sys.executable, "-c", "import other"], check=True)
"""
    prefix = venv(pure(source), pure(name="other"))
    Path("tmp").mkdir()
    Path("demo.py").write_text("raise SystemExit('the working directory was on the path')")
    env = {"TMPDIR": "tmp", "PYTHONDONTWRITEBYTECODE": ""}
    assert tool("doctor", "--import", "demo", prefix, env=env, input="typed").stdout == ""
    assert not list(prefix.rglob("*.pyc")) and not os.listdir("tmp") and not Path("litter").exists()


def test_nothing_runs_without_the_flag_and_a_configuration_cannot_set_it():
    prefix = venv(pure(f"open({os.path.abspath('ran')!r}, 'w').close()"))
    tool("doctor", prefix)
    Path("pyproject.toml").write_text('[tool.wheelfix.doctor]\nimport = ["demo"]\n')
    tool("doctor", prefix, status=2)
    assert not Path("ran").exists()


def test_imports_run_in_parallel():
    def meeting(own, other):
        source = f"import os, time\nopen({os.path.abspath(own)!r}, 'w')\n"
        return pure(source + f"while not os.path.exists({os.path.abspath(other)!r}): time.sleep(0.01)", own)

    tool("doctor", "-j", 2, "--import", "*", "--import-timeout", 30, venv(meeting("a", "b"), meeting("b", "a")))


def hanging():
    source = f"""import os, signal, subprocess, time
signal.signal(signal.SIGABRT, signal.SIG_IGN)
open({os.path.abspath("pids")!r}, "w").write(f"{{os.getpid()}} {{subprocess.Popen(['sleep', '100']).pid}}")
time.sleep(100)
"""
    return venv(pure(source))


def test_a_timeout_is_an_error_and_ends_the_modules_processes():
    assert failures(hanging(), "--import", "demo", "--import-timeout", 3)["demo"]["severity"] == "error"
    wait_for(lambda: not any(map(is_running, Path("pids").read_text().split())))


def test_an_interruption_ends_the_imports_and_removes_their_directories():
    Path("tmp").mkdir()
    with subprocess.Popen(
        command_line("doctor", "--import", "demo", hanging()), env=os.environ | {"TMPDIR": "tmp"}
    ) as it:
        wait_for(lambda: Path("pids").exists() and Path("pids").read_text())
        it.terminate()
    assert it.returncode == -signal.SIGTERM and not os.listdir("tmp")
    wait_for(lambda: not any(map(is_running, Path("pids").read_text().split())))


def test_a_thread_or_a_process_that_outlives_the_import_does_not_fail_it():
    thread = pure("import threading, time; threading.Thread(target=time.sleep, args=[100]).start()")
    helper = pure("import subprocess; subprocess.Popen(['sleep', '100'])", "other")
    found = failures(venv(thread, helper), "--import", "*", "--import-timeout", 3, status=0)
    assert {name: it["severity"] for name, it in found.items()} == {"demo": "warning"}


def test_pythons_text_stays_text():
    prefix = venv(pure(r"raise OSError('\n::error::forged \x1b[2J \udcff ##[group]' + 'x' * 100000)"))
    for form in "text", "github":
        said = tool("doctor", "--format", form, "--import", "demo", prefix, status=1).stdout
        assert "forged" in said and len(said) < 5000
        assert "\x1b" not in said and "##[" not in said and "\n::error::" not in said
    assert "forged" in failures(prefix, "--import", "demo")["demo"]["message"]


def test_what_a_name_matches():
    fails = b"raise OSError"
    extra = {f"{it}.py": fails for it in ("demo/bad", "demo/__main__", "tests/__init__", "setup", "space/inner")}
    prefix = venv(pure(extra=extra | {"libplain.so": lib("libplain.so", GIVES_G)}), pure("raise OSError", "other"))
    assert list(failures(prefix, "--import", "*")) == ["other"]
    assert list(failures(prefix, "--import", "demo.*", "--import", "space.inner")) == ["demo.bad", "space.inner"]
    assert list(failures(prefix, "--import", "tests", "--import", "json")) == ["tests"]
    tool("doctor", "--import", "*", "--package", "demo", prefix)
    tool("doctor", "--import", "other", "--package", "demo", prefix, status=1)
    tool("doctor", "--import", "*", "--ignore", "import:other/*", prefix)
    for name in "absent", "abs*", "demo.absent":
        assert failures(prefix, "--import", name)[name]["subjects"] == [name, "no-match"]


def test_a_glob_skips_the_scripts_of_an_editable_project():
    project = Path("project").resolve()
    for name in "demo/__init__.py", "release.py", "docs/conf.py":
        Path(project, name).parent.mkdir(parents=True, exist_ok=True)
        Path(project, name).write_text("raise OSError")
    prefix = venv(wheel({"demo.pth": f"{project}\n".encode()}))
    origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
    (site_of(prefix) / "demo-1.0.dist-info/direct_url.json").write_text(json.dumps(origin))
    assert list(failures(prefix, "--import", "*")) == ["demo"]


def test_usage_errors():
    prefix = venv(pure())
    for flags in (["--root", "."], ["--import-timeout", "0"], ["--import", "a,b"], ["--import", ".a"]):
        tool("doctor", "--import", "demo", *flags, prefix, status=2)
    tool("doctor", "--import", "demo", install(pure()), status=2)


def test_relative_paths_in_variables_keep_their_meaning():
    module = extension("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G))
    install(wheel({"demo/__init__.py": b"from . import ext\n", EXT: module}))
    tool("doctor", "--import", "demo", environment(), env={"PYTHONPATH": "site", "LD_LIBRARY_PATH": "host"})


def test_an_unmet_pin_of_a_package_in_the_traceback():
    pure("version = 2", "core", version="2.0")
    lines = ['core==0.5; python_version < "3.6"', 'core==2.0; python_version >= "3.6"']
    middle = pure("import core; assert core.version == 2", "middle", requires=lines)
    assert "core==2.0" in fixed(venv(pure("import middle"), middle, pure("version = 1", "core")))


def test_absent_requirements_are_all_installed_at_once():
    pack({"unlike/__init__.py": b""}, "any", "first")
    pure(name="second")
    assert "first" in fixed(venv(pure("import unlike, second", requires=["first", "second"])))


def test_no_command_installs_a_module_that_nothing_requires():
    assert "pip install stranger" not in failures(venv(pure("import stranger")), "--import", "demo")["demo"]["hint"]


def test_two_versions_of_one_package():
    old = pure(extra={"demo/util/__init__.py": b""})
    new = pure("from .util import new", extra={"demo/util.py": b"new = 1"}, version="2.0")
    assert "demo-1.0.dist-info" in fixed(venv(old, new))


def test_a_file_that_another_package_overwrote():
    rival = pack({"core/__init__.py": b"other = 1"}, "any", "rival")
    prefix = venv(pure("from core import f", requires=["core"]), pure("f = 1", "core"), rival)
    assert "rival 1.0" in fixed(prefix) and not list(site_of(prefix).glob("rival*"))


def test_a_file_that_was_changed_and_one_that_was_left_behind():
    prefix = venv(pure("from .util import f", extra={"demo/util.py": b"f = 1"}))
    (site_of(prefix) / "demo/util.py").write_text("g = 1")
    assert "demo/util.py" in fixed(prefix)
    (site_of(prefix) / "demo/util").mkdir()
    (site_of(prefix) / "demo/util/__init__.py").write_text("raise OSError")
    assert "demo/util/__init__.py" in fixed(prefix)


def test_a_load_error_that_the_files_alone_call_optional():
    files = {"demo/__init__.py": b"__import__('demo.' + 'fast')", EXT: extension("ext.so")}
    module = extension("fast.so", USES_G, lib("away/libabsent.so.1", GIVES_G))
    prefix = venv(wheel(files | {"demo/fast.so": module}))
    tool("doctor", prefix)
    assert "libabsent1" in failures(prefix, "--import", "demo")["demo"]["hint"]


def test_a_missing_driver_is_the_cause_rather_than_an_absent_requirement():
    module = extension("ext.so", USES_G, lib("away/libnvcuvid.so.1", GIVES_G))
    demo = wheel({"demo/__init__.py": b"from . import ext", EXT: module}, requires=["unrelated"])
    failure = failures(venv(demo), "--import", "demo")["demo"]
    assert "--optional libnvcuvid.so.1" in failure["hint"] and "unrelated" not in str(failure)


def test_optional_is_not_suggested_for_a_driver_library_that_python_opens():
    failure = failures(venv(pure("import ctypes; ctypes.CDLL('libnvcuvid.so.1')")), "--import", "demo")["demo"]
    assert "GPU driver" in failure["hint"] and "--optional" not in failure["hint"]


def test_a_package_that_is_too_old_for_another_is_upgraded_alone():
    pure("import core", requires=["core"], version="2.0")
    pure(name="core", version="3.0")
    prefix = venv(pure("from core import removed", requires=["core"]), pure(name="core"))
    assert "core 1.0" in fixed(prefix) and (site_of(prefix) / "core-1.0.dist-info").exists()


def severities(prefix, *flags, **options):
    return {it["severity"] for it in findings(prefix, *flags, **options) if it["rule"] == "unresolved"}


def test_an_import_overrules_only_what_it_disproves():
    library = lib("away/libabsent.so.1", GIVES_G)
    module = extension("ext.so", USES_G, library)
    hidden = os.fsencode(library.resolve()).hex()
    loads = f"import ctypes; ctypes.CDLL(bytes.fromhex({hidden!r}).decode()); from . import ext"
    for source, extra, severity, status in (
        (loads, {}, "note", 0),
        ("try:\n from . import ext\nexcept ImportError:\n pass", {}, "warning", 0),
        ("", {"demo/Image.py": b"from . import ext"}, "error", 1),
    ):
        prefix = venv(wheel({"demo/__init__.py": source.encode(), EXT: module} | extra), pure(name="other"))
        assert works(prefix)
        assert severities(prefix, "--import", "other") == {"error"}
        assert severities(prefix, "--import", "demo", status=status) == {severity}
        shutil.rmtree(prefix)
