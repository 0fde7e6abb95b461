"""`--trust-record`, and systems that are short of threads or descriptors."""

import resource
from pathlib import Path

import pytest
from gate import findings, members, plain, write_zip
from kit import EXT, GIVES_G, LONG_PATH, PLAIN, USES_G, lib, outcome, pack, sound, tool
from stock import holding, text


@pytest.mark.parametrize("command", [["--set-rpath", LONG_PATH], ["--strip"], ["edit", "-z", "1"], ["bundle"]])
def test_trusting_a_correct_record_changes_no_byte(command):
    large = lib("ext.so", PLAIN + holding(text(6 << 20)))
    wheel = pack(
        {EXT: large, "demo/data.bin": text(99_999), "demo/a": b"a", "demo/empty": b"", "demo/__init__.py": b"1"}
    )
    tool(*command, "-w", "checked", wheel)
    tool(*command, "-w", "trusted", "--trust-record", wheel)
    (checked,), (trusted,) = Path("checked").iterdir(), Path("trusted").iterdir()
    assert trusted.read_bytes() == checked.read_bytes() and sound(trusted)


def test_a_trusted_hash_is_kept_unless_its_file_changes():
    wheel = plain({"demo/data.txt": b"as recorded"})
    files = members(wheel)
    write_zip(wheel, files | {"demo/data.txt": b"as tampered", EXT: files[EXT].replace(b"GCC", b"gcc")})
    assert not outcome("--trust-record", "--set-rpath", LONG_PATH, wheel)["warnings"]
    assert [(found["rule"], found["file"]) for found in findings(wheel, status=1)] == [("record", "demo/data.txt")]


def test_threads_that_cannot_start_abort_nothing():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    tool("check", "-j", "256", plain(), preexec_fn=limit)


def test_finished_wheels_hold_no_descriptors():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    wheels = [pack({EXT: lib("ext.so", USES_G, lib(f"host/lib{i}.so", GIVES_G))}, name=f"p{i}") for i in range(20)]
    tool("bundle", "--from", "host", *wheels, preexec_fn=limit)
    assert len(list(Path("wheelhouse").iterdir())) == 20
