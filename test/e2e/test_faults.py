"""Whatever happens to a run, it leaves the old wheel or the complete new one."""

import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from gate import plain, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, lib, outcome, sound, tool
from needs import needs
from running import command_line, started, stop_once_written
from stock import holding

MIB = 1 << 20
EDIT = ["-j1", "-z1", "--set-rpath", "$ORIGIN/new"]


def noise(size):
    """Bytes that take a while to compress, and then are half the size."""
    return random.Random(1).randbytes(size).translate(bytes(range(16)) * 16)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """A wheel's bytes before and after EDIT, and how long that took."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("versions"))
        wheel = tagged({EXT: lib("ext.so", PLAIN), "demo/noise": noise(16 * MIB)}, level=0)
        old, start = wheel.read_bytes(), time.monotonic()
        tool(*EDIT, wheel)
        seconds = time.monotonic() - start
        sound(wheel)
        return old, wheel.read_bytes(), seconds


@pytest.fixture
def wheel(versions):
    Path("demo.whl").write_bytes(versions[0])
    return Path("demo.whl")


def privately(script):
    """The start of a command line: a shell script whose mounts only it sees, and whose `"$@"` is the rest."""
    needs("unshare")
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces")
    return [*unshare, "sh", "-ec", script, "sh"]


def in_namespace(script, *arguments):
    return subprocess.run(privately(script) + command_line(*arguments), capture_output=True, text=True)


def test_kill_at_random_moments(wheel, versions):
    old, new, seconds = versions
    rng = random.Random(1)
    for _ in range(12):
        wheel.write_bytes(old)
        with started(*EDIT, wheel):
            time.sleep(rng.uniform(0, 1.2 * seconds))
        assert wheel.read_bytes() in (old, new)
        assert all(other.read_bytes() == new for other in Path().iterdir() if other != wheel)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda it: it.name)
def test_a_signal_while_writing_leaves_only_the_old_wheel(wheel, versions, number):
    with started(*EDIT, wheel) as process:
        stop_once_written(process, MIB)
        os.kill(process.pid, number)
        os.kill(process.pid, signal.SIGCONT)
        assert process.wait() == -number
    assert os.listdir() == [wheel.name] and wheel.read_bytes() == versions[0]


def test_ctrl_c_removes_a_temporary_file_that_has_a_name(wheel, versions):
    """Without /proc/self/fd, as on a file system without O_TMPFILE, the output needs a named temporary file."""
    hidden = privately('mount -t tmpfs none /proc; exec "$@"')
    with started(*EDIT, wheel, prefix=hidden) as process:
        stop_once_written(process, MIB)
        assert list(Path().glob(".*"))
        os.kill(process.pid, signal.SIGINT)
        os.kill(process.pid, signal.SIGCONT)
        assert process.wait() == -signal.SIGINT
    assert os.listdir() == [wheel.name] and wheel.read_bytes() == versions[0]


def test_a_full_disk(wheel, versions):
    script = """mkdir disk; mount -t tmpfs -o size=18m none disk; cp demo.whl disk
        "$@" || echo "exit $?"; ls -A disk; cmp demo.whl disk/demo.whl"""
    done = in_namespace(script, *EDIT, "disk/demo.whl")
    assert (done.returncode, done.stdout) == (0, "exit 3\ndemo.whl\n"), done.stderr
    assert "disk/demo.whl" in done.stderr and "No space left" in done.stderr


@pytest.mark.parametrize("command", [EDIT, ["bundle", "-w", "."]], ids=["edit", "bundle"])
def test_a_limit_on_file_size(wheel, versions, command):
    done = tool(*command, wheel, status=3, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    assert "File too large" in done.stderr and os.listdir() == [wheel.name] and wheel.read_bytes() == versions[0]


@pytest.mark.parametrize("command", [EDIT, ["bundle"]], ids=["edit", "bundle"])
def test_a_read_only_directory(command):
    wheel = plain()
    before = wheel.read_bytes(), os.listdir()
    done = in_namespace('mount --bind . .; cd "$PWD"; mount -o remount,bind,ro .; exec "$@"', *command, wheel)
    assert done.returncode == 3 and "Read-only file system" in done.stderr
    assert (wheel.read_bytes(), os.listdir()) == before


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(-MIB, os.SEEK_END)
        file.write(b"changed")


def truncate(path):
    os.truncate(path, 1000)


@pytest.mark.parametrize("change", [overwrite, truncate])
def test_a_source_library_that_changes_during_the_run(change):
    library = lib("host/libdep.so.1", GIVES_G + holding(noise(16 * MIB)))
    with started("bundle", "-j1", "--from", "host", tagged({EXT: lib("ext.so", USES_G, library)})) as process:
        stop_once_written(process, MIB)
        change(library)
        os.kill(process.pid, signal.SIGCONT)
        assert process.wait() == 3 and re.search(r"libdep\.so\.1.*changed", process.stderr.read())
    assert not list(Path().glob("wheelhouse/*"))


@pytest.mark.parametrize("change", [overwrite, truncate])
def test_a_wheel_that_changes_during_the_run_is_left_to_its_writer(wheel, change):
    with started(*EDIT, wheel) as process:
        stop_once_written(process, MIB)
        change(wheel)
        theirs = wheel.read_bytes()
        os.kill(process.pid, signal.SIGCONT)
        assert process.wait() == 3 and "changed" in process.stderr.read()
    assert os.listdir() == [wheel.name] and wheel.read_bytes() == theirs


def test_two_runs_that_write_one_target_leave_one_whole_result(wheel, versions):
    with started(*EDIT, "-w", "out", wheel) as first:
        stop_once_written(first, MIB)
        tool("--set-rpath", "$ORIGIN/second", "-w", "out", wheel)
        (result,) = Path("out").glob("*.whl")
        sound(result)
        os.kill(first.pid, signal.SIGCONT)
        assert first.wait() == 0
    assert list(Path("out").iterdir()) == [result] and result.read_bytes() == versions[1]


def test_an_edit_in_place_waits_for_another_and_both_count(wheel):
    with started(*EDIT, wheel) as first:
        stop_once_written(first, MIB)
        with started("--add-requires", "numpy", wheel) as second:
            assert "waiting" in second.stderr.readline()
            os.kill(first.pid, signal.SIGCONT)
            assert first.wait() == second.wait() == 0
    assert os.listdir() == [wheel.name]
    assert not outcome(*EDIT, "--add-requires", "numpy", wheel)["changes"]


def test_an_edit_in_place_does_not_undo_another_programs(wheel):
    with started(*EDIT, wheel) as first:
        stop_once_written(first, MIB)
        Path("other").write_text("another program's")
        os.replace("other", wheel)
        os.kill(first.pid, signal.SIGCONT)
        assert first.wait() == 3 and "changed" in first.stderr.read()
    assert os.listdir() == [wheel.name] and wheel.read_text() == "another program's"
