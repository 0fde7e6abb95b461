"""Usage errors, exit statuses, and which stream carries what."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from gate import needing, plain
from kit import tool
from running import command_line

COMMANDS = ["edit", "bundle", "repair", "check", "show", "tree", "lddtree"]


def test_version():
    assert re.fullmatch(r"wheelfix \d+\.\d+\S*\n", tool("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    done = tool(command, "--help")
    assert "Examples:\n  wheelfix " in done.stdout and done.stderr == "" and command in tool("--help").stdout


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("", "--help"),
        ("WHEEL", "wheelfix edit"),
        ("chek WHEEL", "`check`"),
        ("check --stirct WHEEL", "`--strict`"),
        ("check --set-rpath x WHEEL", "`--set-rpath`"),
        ("check --ignore unresovled WHEEL", "`unresolved`"),
        ("check --max-size huge WHEEL", "huge"),
        ("check --max-size=-1 WHEEL", "-1"),
        ("check --gpu-arch ampere WHEEL", "ampere"),
        ("check --plat manylinux WHEEL", "manylinux_2_28_x86_64"),
        ("check --format xml WHEEL", "xml"),
        ("check --jobs many WHEEL", "many"),
        ("check WHEEL --plat", "--plat"),
        ("show --format github WHEEL", "github"),
        ("show", "wheelfix show --help"),
        ("tree WHEEL WHEEL", "wheelfix tree --help"),
        ("bundle -z 13 WHEEL", "13"),
        ("--set-rpath x", "wheelfix edit --help"),
        ("--set-rpath x --remove-rpath WHEEL", "--remove-rpath"),
        ("--set-execstack --clear-execstack WHEEL", "--clear-execstack"),
        ("--set-rpath x --page-size 1000 WHEEL", "--page-size"),
        ("--set-soname '' WHEEL", "--set-soname"),
        ("--build-resolution-cache WHEEL", "--build-resolution-cache"),
        ("--set-rpath x --output a WHEEL WHEEL", "--output"),
    ],
)
def test_wrong_usage_exits_2_and_says_why(line, name):
    wheel = plain()
    before = wheel.read_bytes()
    done = tool(*shlex.split(line.replace("WHEEL", wheel.name)), status=2)
    assert done.stderr.startswith("error: ") and name in done.stderr and done.stdout == ""
    assert wheel.read_bytes() == before


@pytest.mark.parametrize("variable", ["", " ", ";"])
def test_an_empty_architecture_list_does_not_disable_the_check(variable):
    assert "error: " in tool("check", "--gpu-arch", variable, plain(), status=2).stderr


@pytest.mark.parametrize("command", ["bundle", "check"])
def test_no_wheel_anywhere_names_the_places_tried(command):
    assert "dist/*.whl" in tool(command, status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unreadable_input_exits_3(command):
    os.mkdir("directory.whl")
    os.mkfifo("pipe.whl")
    Path("empty.whl").touch()
    for name in ("absent.whl", "directory.whl", "pipe.whl", "empty.whl"):
        done = tool(command, name, status=3)
        assert done.stderr.startswith("error: ") and name in done.stderr and done.stdout == ""


def test_shared_options_may_come_before_the_command():
    done = tool("-q", "-j", "1", "--format", "json", "check", plain())
    assert done.stdout.startswith("{") and done.stderr == ""


def test_a_file_name_may_start_with_a_dash():
    plain().rename("-odd.whl")
    (result,) = json.loads(tool("check", "--format", "json", "--", "-odd.whl").stdout)["wheels"]
    assert result["wheel"] == "-odd.whl" and result["ok"]


def test_verbose_gives_the_time_by_phase():
    assert re.search(r"^read +\d+\.\d+ s", tool("check", "-v", plain()).stderr, re.M)


def test_a_refusal_exits_1_with_a_hint():
    done = tool("bundle", needing("libdep.so.1"), status=1)
    assert re.match(r"error: .*libdep.so.1.*^ *hint: ", done.stderr, re.M | re.S) and done.stdout == ""


@pytest.mark.parametrize("arguments", [["show"], ["check", "--format", "json"], ["tree"]])
def test_results_that_cannot_be_written_are_an_error(arguments):
    with open("/dev/full", "w") as full:
        done = subprocess.run(command_line(*arguments, plain()), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 3 and "standard output" in done.stderr
