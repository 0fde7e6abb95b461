"""`record` detects every way in which a library is called, and rejects a run that it could only partly trace."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kit import cc, lib, refusal, rpath, tool
from needs import needs
from products import BLAS, FFT, LIBS, products, python_command, record
from pythons import cxx
from running import started

PROFILE = Path("wheelfix-profile.json")
AUDIT = Path(__file__).resolve().parents[2] / "src/record/audit"


def test_a_profile_distinguishes_called_from_loaded_and_has_no_absolute_path():
    site = products()
    profile = record(site, "assert it.multiply() == 42")
    assert BLAS in profile["called"] and FFT in profile["loaded"] and FFT not in profile["called"]
    assert profile["version"] == 1 and profile["distributions"] == {"demo": "1.0", "nvidia-math": "1.0"}
    assert PROFILE.read_text() == json.dumps(profile, indent=2, sort_keys=True) + "\n"
    assert str(Path.cwd()) not in PROFILE.read_text()


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-Wl,-z,now"], ["-fno-plt"], ["-O2"]])
def test_calls_are_seen_however_they_were_linked(flags):
    site = products(*flags)
    code = "assert it.transform() == 70"
    profile = record(site, code)
    assert FFT in profile["called"] and BLAS not in profile["called"]


def child(how):
    """Code that starts `command`, which opens the module as its parent did and calls cuFFT."""
    return f"""import os, subprocess
command = [*sys.orig_argv[:-1], sys.orig_argv[-1].split('import os')[0] + 'it.transform()']
{how}"""


@pytest.mark.parametrize(
    "code",
    [
        "ctypes.CDLL('libcufft.so.12').cufftCreate()",
        "import threading; thread = threading.Thread(target=it.transform); thread.start(); thread.join()",
        "import os\nif os.fork() == 0: it.transform(); os.kill(os.getpid(), 9)\nos.wait()",
        "import os, time\nif os.fork() == 0: time.sleep(0.5); it.transform()",
        "import os; os.closerange(3, 1000); os.chdir('/'); it.transform(); os._exit(0)",
        child("subprocess.run(command, check=True)"),
        child("subprocess.run(command, check=True, env={})"),
        child("subprocess.run(['env', '-i', *command], check=True)"),
        child("os.waitpid(os.posix_spawn(command[0], command, {}), 0)"),
        child("os.environ.clear(); os.execv(command[0], command)"),
    ],
    ids=["dlsym", "thread", "killed", "orphan", "no files", "child", "own variables", "env -i", "spawn", "exec"],
)
def test_calls_are_seen_wherever_they_are_made(code):
    profile = record(products(), code)
    assert FFT in profile["called"] and BLAS not in profile["called"]


def test_asking_for_a_variable_counts_and_asking_for_a_function_does_not():
    site = products(fft="int table = 5;")
    assert FFT not in record(site, "ctypes.CDLL('libcufft.so.12').cufftCreate")["called"]
    assert (
        FFT in record(site, "assert ctypes.c_int.in_dll(ctypes.CDLL('libcufft.so.12'), 'table').value == 5")["called"]
    )


def test_a_library_that_calls_itself_while_loading_is_not_called():
    site = products(
        fft="static int sum; __attribute__((constructor)) static void start(void) { sum = cufftCreate() + 1; }"
    )
    assert FFT not in record(site, "it.multiply()")["called"]


def test_a_library_whose_own_destructor_runs_at_exit_is_not_called():
    library = cxx("libcufile.so.0", "struct Log { ~Log(); }; Log::~Log() {} Log log_;")
    site = products(library, vendor={f"{LIBS}/{library.name}": library})
    assert f"{LIBS}/{library.name}" in record(site, "pass")["loaded"]


def test_arguments_and_dladdr_are_undisturbed():
    source = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
double sum(int count, ...) {
  va_list it; va_start(it, count); double all = 0; while (count--) all += va_arg(it, double); return all;
}
int finds_itself(void) {
  Dl_info it; return dladdr(sum, &it) && strstr(it.dli_fname, "libcufft") && !strcmp(it.dli_sname, "sum");
}"""
    site = products(
        "-D_GNU_SOURCE", fft=source, module="double sum(int, ...); int adds(void) { return sum(3, 1.5, 2.5, 38.0); }"
    )
    record(site, "assert (it.adds(), it.finds_itself()) == (42, 1)")


def test_runs_add_up_even_at_once():
    site = products()
    with started("record", "--", *python_command(site, "it.multiply()")) as one:
        tool("record", "--", *python_command(site, "it.transform()"))
        assert one.wait() == 0
    assert {BLAS, FFT} <= set(record(site, "pass")["called"])


def test_a_run_of_other_files_is_not_added():
    record(products(), "it.multiply()")
    other = products(site="other", fft="int newer(void) { return 1; }")
    assert "libcufft" in refusal("record", "--", *python_command(other, "it.multiply()"))


@pytest.mark.parametrize(("code", "status"), [("sys.exit(7)", 7), ("import os; os.kill(os.getpid(), 9)", 137)])
def test_a_failed_run_gives_its_status_and_adds_nothing(code, status):
    site = products()
    assert record(site, f"it.transform(); {code}", status=status) is None
    before = record(site, "it.multiply()")
    assert record(site, f"it.transform(); {code}", status=status) == before


def test_a_run_that_cannot_be_traced_gives_no_profile():
    static = cc("static", "int main(void) { return 0; }", "-static").resolve()
    assert "LD_AUDIT" in refusal("record", "--", static)
    assert PROFILE.name in refusal("record", "--", "true")
    site = products()
    assert "LD_AUDIT" in refusal("record", "--", *python_command(site, "import os; os.environ.clear(); os.system(':')"))


def test_the_command_gets_its_arguments_and_streams_unchanged():
    site = products()
    words = ["--help", "[a,b]", "", "--", "-v", "repair"]
    done = tool("record", "-q", "--", *python_command(site, "print(sys.argv[1:], input())"), *words, input="typed")
    assert (done.stdout, done.stderr) == (f"{words} typed\n", "")


def test_a_signal_is_forwarded_and_the_command_may_still_succeed():
    waits = """import signal, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
it.multiply(); print(flush=True); time.sleep(99)"""
    Path("tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("tmp").resolve())}
    with started("record", "--", *python_command(products(), waits), stdout=subprocess.PIPE, env=environment) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGTERM)
        assert run.wait() == 0
    assert BLAS in PROFILE.read_text() and not list(Path("tmp").iterdir())


def test_usage_and_profile_errors_are_found_before_the_command_runs():
    touch = ["--", sys.executable, "-c", "open('ran', 'w')"]
    PROFILE.write_text('{"name": "something else"}')
    assert PROFILE.name in refusal("record", *touch, status=3)
    refusal("record", "--profile", "wheelfix-profile.json/below", *touch, status=3)
    assert "`--`" in refusal("record", "python", "-c", "pass", status=2)
    assert "no-such-program" in refusal("record", "--profile", "other.json", "--", "no-such-program", status=2)


def test_the_module_works_on_aarch64():
    """Builds the audit module with Meson's flags, and parses the ledger file directly."""
    compiler = "aarch64-linux-gnu-gcc"
    needs(compiler, "qemu-aarch64")
    flags = ["-O2", "-D_GNU_SOURCE", "-ffreestanding", "-mno-outline-atomics", "-nostdlib", "-shared", "-Wl,-z,defs"]
    module = cc(
        "audit.so",
        "",
        *flags,
        "-fvisibility=hidden",
        "-I",
        AUDIT.parents[2] / "include",
        *AUDIT.glob("*.c"),
        compiler=compiler,
    )
    ledger = Path("@wheelfix-ledger@")
    libraries = [
        lib(f"lib{name}.so", f"int {name}(void) {{ return 42; }}", compiler=compiler) for name in ("used", "idle")
    ]
    program = cc(
        "run",
        "int used(void), idle(void); int main(int count) { return count > 1 ? idle() : used(); }",
        *libraries,
        rpath("$ORIGIN"),
        compiler=compiler,
    )
    ledger.write_bytes(bytes(32 << 20))
    run = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_AUDIT={module.resolve()}", program]
    assert subprocess.run(run).returncode == 42
    data = ledger.read_bytes()
    marks = {name: data.split(f"lib{name}.so\0".encode() * 2)[1].split(b"/")[0] for name in ("used", "idle")}
    assert marks["used"].count(1) == 1 and marks["idle"].count(1) == 0
