"""Compares wheelfix's output with test/snapshots/, which has one file for each command.

These are the only tests of the wording of messages. After a change to a message, run `./dev snapshots` and read the
diff. The scenarios are in scenarios/.
"""

import os
import re
from pathlib import Path

import pytest
from scenarios import SCENARIOS

ROOT = Path(__file__).resolve().parents[2]
SNAPSHOTS = ROOT / "test/snapshots"
HEADING = "=== "
UPDATE = "if the change is intended, run `./dev snapshots`"


def read_sections(command):
    """Returns the (title, text) pairs of a command's snapshot file."""
    path = SNAPSHOTS / f"{command}.txt"
    sections = re.split(f"^{HEADING}", path.read_text("utf-8") if path.exists() else "", flags=re.M)[1:]
    return [tuple(section.rstrip("\n").split("\n", 1)) for section in sections]


def titles_of(command):
    return [scenario.title for scenario in SCENARIOS if scenario.command == command]


def write_section(scenario, text):
    """Replaces one section and drops stale ones. A scenario that is skipped on this system keeps its section."""
    sections = dict(read_sections(scenario.command)) | {scenario.title: text}
    parts = [f"{HEADING}{title}\n{sections[title]}\n" for title in titles_of(scenario.command) if title in sections]
    (SNAPSHOTS / f"{scenario.command}.txt").write_text("\n".join(parts), "utf-8")


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: f"{scenario.command}-{scenario.name}")
def test_output(scenario):
    text = scenario.run()
    if os.environ.get("WHEELFIX_UPDATE_SNAPSHOTS"):
        assert "PYTEST_XDIST_WORKER" not in os.environ, "parallel workers would overwrite each other's sections"
        write_section(scenario, text)
    assert text == dict(read_sections(scenario.command)).get(scenario.title, ""), UPDATE


def test_every_section_belongs_to_one_scenario():
    commands = {scenario.command for scenario in SCENARIOS}
    assert {path.stem for path in SNAPSHOTS.glob("*.txt")} == commands
    for command in commands:
        titles = titles_of(command)
        assert len(set(titles)) == len(titles), f"two scenarios of `{command}` have the same title"
        assert [title for title, _ in read_sections(command)] == titles, UPDATE


def test_every_documented_rule_is_in_a_snapshot():
    cells = re.findall(r"^\| (`[a-z0-9`, -]+`) \|", (ROOT / "docs/rules.md").read_text("utf-8"), re.M)
    documented = set(re.findall(r"[a-z0-9-]+", " ".join(cells))) - {"--format", "text", "github", "json"}
    output = "".join(path.read_text("utf-8") for path in SNAPSHOTS.glob("*.txt"))
    assert documented
    assert documented - set(re.findall(r"^(?:error|warning|note)\[(.+?)\]", output, re.M)) == set()
