"""An argument or a setting is either applied as written or rejected."""

import os
import re
from pathlib import Path

import pytest
from gate import plain
from kit import EXT, MANYLINUX, PLAIN, dynamic, lib, pack, refusal, runpath, sound, tool
from stock import needing

MAY_BE_EMPTY = {"--set-rpath", "--allowed-rpath-prefixes", "--ldpaths", "--lib-sdir", "--cache"}


@pytest.mark.parametrize("command", ["edit", "bundle", "check", "show", "tree"])
def test_an_empty_value_is_wrong_usage_and_consumes_no_other_argument(command):
    wheel = plain()
    flags = set(
        re.findall(
            r"^ +(?:-\w, +)?(--[a-z-]+)(?:, --[a-z-]+)* (?:[A-Z0-9]+\b|\w+\|)", tool(command, "--help").stdout, re.M
        )
    )
    assert len(flags) >= 5
    for flag in flags - MAY_BE_EMPTY:
        assert flag in refusal(command, f"{flag}=", wheel, wheel, status=2)
        assert flag in refusal(command, flag, "", wheel, status=2)


def test_an_empty_path_means_an_empty_path():
    first, second = (lib(name, PLAIN, runpath("/opt")) for name in ("a.so", "b.so"))
    tool("--set-rpath=", first, second)
    assert dynamic(first, "RUNPATH") == dynamic(second, "RUNPATH") == [""]


def test_an_option_without_a_value_consumes_no_wheel_and_no_flag():
    wheel = plain()
    assert "--exclude=" in refusal("check", "--exclude", wheel, wheel, status=2)
    assert "--exclude=" in refusal("check", "--exclude", "--strict", wheel, status=2)
    assert "--wheel-dir=" in refusal("--strip", "-qw", wheel, wheel, status=2)
    tool("check", "--exclude=--strict", wheel)


def test_only_limits_what_is_removed():
    wheel = plain({"demo/tests/": b"", "demo/tests/a.txt": b"1", "demo/data/b.txt": b"2", "demo/data/c.bin": b"3"})
    tool("--only", "demo/tests/*", "--remove-file", "*.txt", wheel)
    assert [name for name in sound(wheel) if name.endswith(".txt")] == ["demo/data/b.txt"]
    assert "--remove-file *.txt" in refusal("--only", EXT, "--remove-file", "*.txt", wheel)
    tool("--remove-file", "demo/data/", wheel)
    assert not [name for name in sound(wheel) if "data/" in name]


@pytest.mark.parametrize("table", ["tools.wheelfix", "tool.Wheelfix", "tool.wheel-fix", "Tool.wheelfix", "wheelfix"])
def test_a_misspelt_table_is_named(table):
    Path("pyproject.toml").write_text(f'[{table}.check]\nmax-size = "1"\n')
    assert "[tool.wheelfix]" in refusal("check", plain(), status=2)


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ('plat = ["manylinux_2_28_aarch64", "manylinux_2_28_x86_64"]', "`plat`"),
        ('set-rpath = ["/a", "/b"]', "`set-rpath`"),
        ("only = []", "`only`"),
        ('wheel-dir = ""', "wheel-dir"),
        ('cache = "$HOME/cache"', "$HOME/cache"),
    ],
)
def test_a_setting_that_cannot_be_applied_is_named(setting, name):
    Path("pyproject.toml").write_text(f"[tool.wheelfix]\n{setting}\n")
    message = refusal("bundle", plain(), status=2)
    assert "pyproject.toml:2:" in message and name in message


def test_an_empty_list_replaces_a_list():
    wheel = pack({EXT: lib("ext.so", PLAIN, lib("host/libdep.so", ""))}, MANYLINUX)
    Path("pyproject.toml").write_text('[tool.wheelfix]\nexclude = ["libdep.so"]\n')
    tool("check", wheel)
    Path("pyproject.toml").write_text('[tool.wheelfix]\nexclude = ["libdep.so"]\ncheck.exclude = []\n')
    tool("check", wheel, status=1)


def test_a_tilde_is_the_home_directory():
    Path("pyproject.toml").write_text('[tool.wheelfix]\ncache = "~/cache"\n')
    tool("bundle", "--from", "host", "--wheel-dir=~/out", needing("libdep.so"), env={"HOME": os.path.abspath("home")})
    assert sorted(os.listdir("home")) == ["cache", "out"] and not Path("~").exists()


def test_an_output_flag_beats_a_configured_directory():
    Path("pyproject.toml").write_text('[tool.wheelfix]\nwheel-dir = "wheelhouse"\n')
    tool("--strip", "--output", "small.so", lib("ext.so", PLAIN))
    assert Path("small.so").exists() and not Path("wheelhouse").exists()


def test_printing_writes_nothing():
    ext = lib("ext.so", PLAIN, runpath("/opt/lib"))
    before = ext.read_bytes()
    assert tool("--force-rpath", "--print-rpath", ext).stdout == "/opt/lib\n" and ext.read_bytes() == before


@pytest.mark.parametrize("name", ["::error::x.so", " ::add-mask::x.so", "a##[error]x.so"])
@pytest.mark.parametrize("command", ["tree", "tree --dot", "show", "--print-needed", "check -vv", "bundle --dry-run"])
def test_no_line_is_a_workflow_command(command, name):
    done = tool(*command.split(), pack({name: lib("ext.so", PLAIN, runpath("/opt"))}, MANYLINUX))
    assert "x.so" in done.stdout and not re.search(r"^\s*::|##\[", done.stdout + done.stderr, re.M)
