"""`slim` and `record` break nothing with default settings, however they are interrupted."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, cc, install, lib, pack, refusal, rpath, sh, tool
from needs import needs
from products import BLAS, FFT, LIBS, large, products, python_command, record, require_true_records, stubs
from pythons import environment
from running import command_line, started
from stock import named, refused_for, warnings_of

PROFILE = ("--profile", "wheelfix-profile.json")


def contents(directory):
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def with_debug_info(name="ext.so"):
    return lib(name, PLAIN, "-g")


# What plain `slim` changes.


def test_only_files_that_an_installer_recorded_are_changed():
    site = install(pack({EXT: with_debug_info()}, MANYLINUX), site="project/site-packages")
    mine = [with_debug_info("project/build/libmine.so"), with_debug_info("project/site-packages/demo/libstray.so")]
    before = [path.read_bytes() for path in mine]
    tool("slim", "project")
    assert [path.read_bytes() for path in mine] == before
    assert ".debug_info" not in sh("readelf", "-S", site / EXT)


def test_conda_records_count_too():
    listed, other = with_debug_info("prefix/lib/liblisted.so"), with_debug_info("prefix/lib/libother.so")
    Path("prefix/conda-meta").mkdir()
    Path("prefix/conda-meta/a-1-0.json").write_text(json.dumps({"name": "a", "files": ["lib/liblisted.so"]}))
    tool("slim", "prefix")
    assert [".debug_info" in sh("readelf", "-S", path) for path in (listed, other)] == [False, True]


@pytest.mark.parametrize("command", ["slim", "--strip"])
@pytest.mark.parametrize("seal", ["appended", "libx.so.sha256", ".libx.so.hmac", "libx.chk", "SHA256SUMS"])
def test_a_file_that_may_be_verified_keeps_its_bytes(command, seal):
    data = with_debug_info().read_bytes() + (b"signature" * 30 if seal == "appended" else b"")
    site = install(pack({EXT: with_debug_info(), "demo/libx.so": data, f"demo/{seal}": b"0123  libx.so\n"}, MANYLINUX))
    assert "demo/libx.so" in named(warnings_of(command, site), "warning", "elf")
    assert (site / "demo/libx.so").read_bytes() == data and ".debug_info" not in sh("readelf", "-S", site / EXT)


def test_an_edit_that_would_invalidate_a_checksum_file_is_refused():
    wheel = pack({EXT: with_debug_info(), f"{EXT}.sha256": b"0123\n"}, MANYLINUX)
    assert f"{EXT}.sha256" in refused_for("reference", "--set-rpath", "$ORIGIN", wheel)


def test_a_file_for_another_processor_is_data():
    needs("aarch64-linux-gnu-gcc")
    firmware = lib("flash.elf", PLAIN, "-g", compiler="aarch64-linux-gnu-gcc")
    site = install(pack({EXT: with_debug_info(), "demo/flash.elf": firmware}, MANYLINUX))
    tool("slim", site)
    assert (site / "demo/flash.elf").read_bytes() == firmware.read_bytes()


@pytest.mark.parametrize(
    ("field", "is_vendors"),
    [
        ("License: NVIDIA Proprietary Software", True),
        ("License-Expression: LicenseRef-NVIDIA-Proprietary", True),
        ("Classifier: License :: Other/Proprietary License", True),
        ("License: BSD\n        It may be used in proprietary software.", False),
    ],
)
def test_a_proprietary_licence_marks_a_vendors_files(field, is_vendors):
    site = install(pack({EXT: with_debug_info()}, MANYLINUX))
    (site / "demo-1.0.dist-info/METADATA").write_text(f"Metadata-Version: 2.4\nName: demo\nVersion: 1.0\n{field}\n")
    tool("slim", site)
    assert (".debug_info" in sh("readelf", "-S", site / EXT)) == is_vendors
    tool("slim", "--modify-vendor", site)
    assert ".debug_info" not in sh("readelf", "-S", site / EXT)


READS_HEADER = b"""import os
def path(name): return os.path.join(os.path.dirname(__file__), name)
def load(*paths):
    for each in paths:
        with open(each) as file: return file.read()
def header(): return load(path("api.h"))
def later(): return open(path("extra.h")).read()
TEXT = header()
"""


def test_a_header_that_an_import_reads_is_kept():
    files = {"demo/__init__.py": b"", "demo/ffi.py": READS_HEADER} | {
        f"demo/{it}.h": b"" for it in ("api", "extra", "idle")
    }
    site = install(pack(files, "any"))
    assert "demo/api.h" in refused_for("reference", "slim", "--remove-file", "*.h", site)
    tool("slim", "--dry-run", "--remove-file", "extra.h", site)
    tool("slim", "--drop", "headers", site)
    assert sorted(path.name for path in site.rglob("*.h")) == ["api.h", "extra.h"]


def test_a_type_stub_that_lazy_loader_reads_is_kept():
    source = b"import lazy_loader\nlazy_loader.attach_stub(__name__, __file__)\n"
    site = install(pack({"demo/__init__.py": source, "demo/__init__.pyi": b"", "demo/other.pyi": b""}, "any"))
    assert "demo/__init__.pyi" in refused_for("reference", "slim", "--remove-file", "*.pyi", site)
    tool("slim", "--remove-file", "other.pyi", site)


def test_a_source_file_that_is_too_large_to_scan_is_reported():
    site = install(pack({"demo/big.py": b"#" * (17 << 20), "demo/tests/test_a.py": b""}, "any"))
    assert "demo/big.py" in named(warnings_of("slim", "--drop", "tests", site), "warning", "reference")


# What a profile stubs.


def test_a_profile_recorded_without_the_driver_needs_driver_none():
    site = products()
    probe = "it.multiply()\ntry: ctypes.CDLL('libcuda.so.1')\nexcept OSError: pass"
    real = lib("driver/libcuda.so.1", PLAIN).parent
    assert "missing_driver" not in record(site, probe, env={"LD_LIBRARY_PATH": str(real)})
    stub = lib("toolkit/stubs/libcuda.so.1", PLAIN).parent
    assert record(site, probe, env={"LD_LIBRARY_PATH": str(stub)})["missing_driver"] == "libcuda.so.1"
    assert "--driver none" in refusal("slim", *PROFILE, site)
    tool("slim", *PROFILE, "--driver", "none", site)
    assert stubs(site) == ["libcufft.so.12"]


def test_a_profile_that_ac9ed36_wrote_still_opens():
    site = install(
        pack(
            {
                it: large(Path(it).name, PLAIN, "-Wl,--build-id=0x" + digit * 16)
                for it, digit in ((BLAS, "1"), (FFT, "2"))
            },
            MANYLINUX,
            "nvidia_math",
        )
    )
    tool("slim", "--profile", Path(__file__).parents[2] / "testdata/stored/profile-ac9ed36.json", site)
    assert stubs(site) == ["libcufft.so.12"]


@pytest.mark.parametrize(
    "how",
    [
        "shutil.copy(path, 'tmp1'); ctypes.CDLL('./tmp1').cufftCreate(); os.remove('tmp1')",
        "os.link(path, 'other.so'); ctypes.CDLL('./other.so').cufftCreate()",
        "ctypes.CDLL(f'/proc/self/fd/{os.open(path, os.O_RDONLY)}').cufftCreate()",
    ],
)
def test_a_call_through_a_copy_counts(how):
    library = large("libcufft.so.12", "int cufftCreate(void) { return 7; }")
    site = install(pack({FFT: library, BLAS: large("libcublas.so.13", PLAIN)}, MANYLINUX, "nvidia_math"))
    code = f"import ctypes, os, shutil; ctypes.CDLL('{site / BLAS}'); path = '{site / FFT}'\n{how}"
    tool("record", "--", python_command(site, "")[0], "-Sc", code)
    tool("slim", *PROFILE, site)
    assert stubs(site) == ["libcublas.so.13"]


def test_a_copy_under_glibc_hwcaps_is_the_same_library():
    tuned = large("tuned/libcublas.so.13", "int cublasCreate_v2(void) { return 43; }")
    site = products(vendor={f"{LIBS}/glibc-hwcaps/power10/libcublas.so.13": tuned})
    record(site, "it.multiply()")
    tool("slim", *PROFILE, site)
    assert stubs(site) == ["libcufft.so.12"]


def test_an_untyped_assembly_function_counts_as_called():
    site = products(fft='\n__asm__(".text; .globl cufftRaw; cufftRaw: ret");')
    record(site, "ctypes.CDLL('libcufft.so.12')")
    tool("slim", *PROFILE, site)
    assert stubs(site) == ["libcublas.so.13"]


def test_a_profile_is_not_applied_to_several_environments():
    wheel = pack({FFT: large("libcufft.so.12", PLAIN)}, MANYLINUX, "nvidia_math")
    first, _ = (environment(wheel, name=f"envs/{name}") for name in "ab")
    tool("record", "--", first / "bin/python", "-c", f"import ctypes; ctypes.CDLL('{next(first.rglob('libcufft*'))}')")
    assert "envs/b" in refusal("slim", *PROFILE, "envs")


def test_a_stub_keeps_a_function_that_only_newer_glibcs_have():
    compat = lib("libcompat.so", "int strlcpy(void) { return 1; }", "-fno-builtin")
    user = lib(
        "ext.so", "int strlcpy(void); int f(void) { return strlcpy(); }", "-fno-builtin", compat, rpath("$ORIGIN")
    )
    site = install(pack({EXT: user, "demo/libcompat.so": compat}, MANYLINUX))
    tool("--stub", "libcompat.so", site)
    assert "strlcpy" in sh("readelf", "-W", "--dyn-syms", "-D", "-s", site / "demo/libcompat.so")


# `record` on real programs.

LAUNCHER = """#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char** words) {{ char* variables[] = {{"A=1", 0}}; return {}; }}"""


def test_a_child_of_execle_is_seen_and_one_of_a_raw_system_call_is_refused():
    command = python_command(products(), "it.transform()")
    by_libc = cc("execle", LAUNCHER.format("execle(words[1], words[1], words[2], words[3], words[4], NULL, variables)"))
    raw = cc("raw", LAUNCHER.format("syscall(SYS_execve, words[1], words + 1, variables)"))
    assert os.path.realpath(command[0]) in refusal("record", "--", raw.resolve(), *command)
    tool("record", "--", by_libc.resolve(), *command)
    assert FFT in json.loads(Path(PROFILE[1]).read_text())["called"]


def test_a_child_may_preload_an_allocator_with_static_tls():
    allocator = lib(
        "liballoc.so", "__thread char cache[2632]; char* f(void) { return cache; }", "-ftls-model=initial-exec"
    )
    site = products()
    command, variables = python_command(site, "it.multiply()"), {"LD_PRELOAD": str(allocator.resolve())}
    child = f"import subprocess; subprocess.run({command!r}, check=True, env={variables!r})"
    assert BLAS in record(site, child)["called"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2])
def test_a_run_that_a_forwarded_signal_ends_is_kept(number):
    code = "import time; it.multiply(); print(flush=True); time.sleep(99)"
    command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", *python_command(products(), code)]
    with started("record", "--", *command, prefix=["env", "--default-signal"], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait() == 0
    assert BLAS in json.loads(Path(PROFILE[1]).read_text())["called"]


def test_a_stopped_child_stays_stopped_until_it_is_continued():
    code = """import os, signal
child = os.fork()
if child == 0: os.kill(os.getpid(), signal.SIGSTOP); it.transform(); os._exit(0)
assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
os.kill(child, signal.SIGCONT)
assert os.waitpid(child, 0)[1] == 0"""
    assert FFT in record(products(), code)["called"]


def test_reopening_a_library_takes_no_more_memory():
    plugin = lib("libplugin.so", PLAIN).resolve()
    code = f"""import _ctypes
def pages(): return int(open('/proc/self/statm').read().split()[0])
before = pages()
for _ in range(3000):
    handle = _ctypes.dlopen('{plugin}')
    assert ctypes.CFUNCTYPE(ctypes.c_int)(_ctypes.dlsym(handle, 'f'))() == 42
    _ctypes.dlclose(handle)
assert pages() - before < 1500"""
    assert "*/libplugin.so" in record(products(), code)["called"]


# Committing.

KILLER = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
static int seen;
#define COUNT(name, parameters, arguments) int name parameters { \\
  if (++seen == atoi(getenv("LAST"))) raise(SIGKILL); \\
  return ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))arguments; }
COUNT(rename, (const char* a, const char* b), (a, b))
COUNT(unlink, (const char* a), (a))
COUNT(rmdir, (const char* a), (a))
COUNT(linkat, (int a, const char* b, int c, const char* d, int e), (a, b, c, d, e))"""


def wheel_with_tests():
    tests = {f"demo/tests/unit/test_{i}.py": b"pass\n" for i in range(2)}
    return pack(
        {"demo/__init__.py": b"", EXT: with_debug_info(), "demo/libg.so": lib("libg.so", GIVES_G, "-g")} | tests,
        MANYLINUX,
    )


def killed_at(step, *arguments):
    variables = {"LD_PRELOAD": str(lib("killer.so", KILLER).resolve()), "LAST": str(step)}
    return subprocess.run(command_line(*arguments), env=os.environ | variables, capture_output=True).returncode != 0


@pytest.mark.parametrize(("first", "second"), [("top/site", "top/site"), ("top", "top/site"), ("top/site", "top")])
def test_a_killed_run_is_completed_by_the_next(first, second):
    wheel = wheel_with_tests()
    tool("slim", "--drop", "tests", install(wheel, site="whole/site"))
    for step in range(1, 99):
        shutil.rmtree("top", ignore_errors=True)
        install(wheel, site="top/site")
        if not killed_at(step, "slim", "--drop", "tests", first):
            break
        tool("slim", "--drop", "tests", second)
        assert contents(Path("top/site")) == contents(Path("whole/site")), step
    assert step > 10


def test_a_journal_does_not_undo_a_reinstall():
    wheel = wheel_with_tests()
    site = install(wheel)
    step = 0
    while not (site / ".wheelfix-journal").exists():
        assert killed_at(step := step + 1, "slim", site)
    (site / EXT).write_bytes(newer := lib("newer.so", "int f(void) { return 43; }", "-s").read_bytes())
    tool("slim", site)
    assert (site / EXT).read_bytes() == newer and not list(site.rglob(".wheelfix*"))


@pytest.mark.parametrize("target", ["../victim", "link/victim"])
def test_a_journal_cannot_reach_outside_its_directory(target):
    site = install(wheel_with_tests())
    Path("victim").write_text("kept")
    (site / "link").symlink_to("..")
    stamp = f"4 {int(Path('victim').stat().st_mtime)}"
    (site / ".wheelfix-journal").write_text("\0".join(["wheelfix journal 1", "U", target, "", stamp, ""]))
    assert ".wheelfix-journal" in refusal("slim", site, status=3)


def test_runs_on_nested_paths_take_turns():
    needs("flock")
    site = install(wheel_with_tests(), site="top/site")
    with subprocess.Popen(
        ["flock", "top", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with started("slim", site) as run:
            assert "waiting" in run.stderr.readline()
            time.sleep(0.2)
            assert run.poll() is None
            holder.stdin.close()
            assert run.wait() == 0
    require_true_records(site)
