"""How `check` chooses its wheels, what it prints, and what its exit status means."""

import json
import os
import re
from itertools import groupby
from pathlib import Path

import pytest
from gate import fails, findings, needing, passes, plain, tagged
from kit import EXT, PLAIN, lib, runpath, tool

BUILD_PATH = runpath("/home/ci/build")


def summary(stderr, wheel):
    """The result and the counts in the summary, which must be the only line and must start with the wheel."""
    (line,) = stderr.splitlines()
    assert line.startswith(str(wheel))
    return re.findall(r"passed|failed|\d+", line.removeprefix(str(wheel)))


def test_text_has_findings_on_stdout_and_the_summary_on_stderr():
    wheel = needing("libdep.so.1", BUILD_PATH)
    done = tool("check", wheel, status=1)
    starts = [start for start, _ in groupby(line.split(":")[0] for line in done.stdout.splitlines())]
    assert starts == [wheel.name, "error[unresolved]", "  note", "  hint", "warning[rpath]", "  note", "  hint"]
    assert summary(done.stderr, wheel) == ["failed", "1", "1"]


def test_a_pass_prints_only_the_summary():
    wheel = plain()
    done = tool("check", wheel)
    assert done.stdout == "" and summary(done.stderr, wheel) == ["passed", "0", "0"]


def test_quiet_prints_only_errors():
    done = tool("check", "-q", needing("libdep.so.1", BUILD_PATH), status=1)
    assert "error[unresolved]" in done.stdout and "warning" not in done.stdout and done.stderr == ""


def test_text_reports_one_cause_once_unless_verbose():
    ext = lib("ext.so", PLAIN, BUILD_PATH).read_bytes()
    wheel = tagged({f"demo/ext{i}.so": ext + bytes(i) for i in range(9)})
    text = tool("check", wheel).stdout
    assert text.count("warning[rpath]") == 1 and re.search(r"\b8\b.*demo/ext1.so", text)
    assert tool("check", "-v", wheel).stdout.count("warning[rpath]") == len(findings(wheel, status=0)) == 9


def test_json_has_the_documented_shape():
    bad, good = needing("libdep.so.1"), plain(name="good")
    report = json.loads(tool("check", "--format", "json", bad, good, status=1).stdout)
    (finding,) = report["wheels"][0]["findings"]
    assert list(finding) == ["rule", "severity", "file", "message", "hint", "subjects", "notes"]
    assert finding["subjects"] == ["libdep.so.1"]
    assert (finding["rule"], finding["severity"], finding["file"]) == ("unresolved", "error", EXT)
    wheels = [{"wheel": bad.name, "ok": False, "findings": [finding]}, {"wheel": good.name, "ok": True, "findings": []}]
    assert report == {"version": 1, "wheels": wheels}


def test_github_gets_one_annotation_for_each_finding():
    wheel = needing("libdep.so.1", BUILD_PATH)
    error, warning = tool("check", "--format", "github", wheel, status=1).stdout.splitlines()
    assert error.startswith(f"::error title=wheelfix unresolved in {wheel}::{EXT}: ") and "%0Ahint: " in error
    assert warning.startswith(f"::warning title=wheelfix rpath in {wheel}::")


def test_an_unreadable_wheel_outranks_a_failure_and_stops_no_other():
    Path("broken.whl").write_text("<html>404</html>")
    wheels = ["broken.whl", needing("libdep.so.1"), plain(name="good")]
    broken, bad, good = json.loads(tool("check", "--format", "json", *wheels, status=3).stdout)["wheels"]
    assert "zip" in broken["error"] and [it["ok"] for it in (broken, bad, good)] == [False, False, True]
    assert tool("check", "--format", "github", "broken.whl", status=3).stdout.startswith("::error ")


def test_strict_fails_on_warnings():
    wheel = tagged({EXT: lib("ext.so", PLAIN, BUILD_PATH)})
    tool("check", wheel)
    assert "warning[rpath]" in tool("check", "--strict", "-q", wheel, status=1).stdout
    passes("--strict", "--ignore", "rpath", wheel)


@pytest.mark.parametrize("entry", ["unresolved", f"unresolved:{EXT}", "unresolved:demo/*", "unresolved:ext.so"])
def test_ignore_drops_a_rule_or_its_findings_on_some_files(entry):
    passes("--ignore", entry, needing("libdep.so.1"))


@pytest.mark.parametrize("entry", ["symbol", "unresolved:other/*", f"tag:{EXT}"])
def test_ignore_drops_nothing_else(entry):
    fails("unresolved", "--ignore", entry, needing("libdep.so.1"))


def test_without_a_wheel_it_tries_wheelhouse_then_here_then_dist():
    wheel = plain()
    for directory in ("dist", ".", "wheelhouse"):
        Path(directory).mkdir(exist_ok=True)
        if directory == "dist":
            wheel = wheel.rename(Path(directory, wheel))
        else:
            os.link(wheel, Path(directory, wheel.name))
        assert f"`{directory}/{wheel.name}`" in tool("check").stderr


def test_findings_do_not_depend_on_the_number_of_jobs():
    wheel = tagged({f"demo/ext{i}.so": lib("ext.so", PLAIN, runpath(f"/build/{i}")).read_bytes() for i in range(4)})
    found = findings("-j1", wheel, status=0)
    assert len(found) == 4 and findings("-j7", wheel, status=0) == found


def test_it_writes_nothing():
    wheel = needing("libdep.so.1")
    before = wheel.read_bytes(), sorted(Path().rglob("*"))
    tool("check", wheel, status=1, env={"TMPDIR": os.getcwd(), "HOME": os.getcwd()})
    assert (wheel.read_bytes(), sorted(Path().rglob("*"))) == before
