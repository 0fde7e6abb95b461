"""Options from pyproject.toml and from `--config`."""

import re
from pathlib import Path

import pytest
from gate import fails, members, needing, passes, plain, tagged, unpack
from kit import EXT, INFO, PLAIN, call, caller, dynamic, hide, install, lib, runpath, tool


def configure(text, path="pyproject.toml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def test_bundle_and_check_share_one_list_of_exclusions():
    configure('[project]\nname = "demo"\n[tool.wheelfix]\nexclude = ["libdep.so.*"]\n')
    tool("bundle", needing("libdep.so.1"))
    passes()
    Path("pyproject.toml").unlink()
    assert "libdep.so.1" in fails("unresolved")


def test_a_commands_table_beats_the_top_and_a_flag_beats_both():
    configure('[tool.wheelfix]\nmax-size = "1GB"\n[tool.wheelfix.check]\nmax-size = 100\n')
    wheel = plain()
    fails("size", wheel)
    passes("--max-size", "1MB", wheel)


def test_a_flag_replaces_a_list():
    configure('[tool.wheelfix]\nexclude = ["libdep.so.1"]\n')
    fails("unresolved", "--exclude", "libother.so", needing("libdep.so.1"))


def test_a_commands_table_is_for_that_command_only():
    configure('[tool.wheelfix.bundle]\nexclude = "libdep.so.1"\n')
    wheel = needing("libdep.so.1")
    tool("repair", wheel)
    fails("unresolved", wheel)


def test_a_switch_can_be_turned_off_again():
    wheel = tagged({EXT: lib("ext.so", PLAIN, runpath("/build"))})
    configure("[tool.wheelfix]\nstrict = true\n")
    tool("check", wheel, status=1)
    tool("check", "--strict=false", wheel)
    configure("[tool.wheelfix]\nstrict = true\ncheck.strict = false\n")
    tool("check", wheel)


def test_github_format_at_the_top_is_for_check_alone():
    configure('[tool.wheelfix]\nformat = "github"\n')
    wheel = needing("libdep.so.1")
    assert tool("check", wheel, status=1).stdout.startswith("::error")
    assert tool("show", wheel).stdout.startswith("demo")


def test_json_format_at_the_top_leaves_record_alone():
    configure('[tool.wheelfix]\nformat = "json"\n')
    library = lib("libused.so", PLAIN).resolve()
    tool("record", "--", caller(), library, "f")
    assert "libused.so" in Path("wheelfix-profile.json").read_text()


@pytest.mark.parametrize("header", ["", "[tool.wheelfix]\n"])
def test_a_named_file_replaces_pyproject(header):
    configure('[tool.wheelfix]\nmax-size = "1"\n')
    configure(header + 'exclude = ["libdep.so.1"]\n', "ci.toml")
    passes("--config", "ci.toml", needing("libdep.so.1"))


def test_paths_are_relative_to_the_file():
    configure('from = ["../host"]\nwheel-dir = "out"\n', "ci/wheelfix.toml")
    tool("bundle", "--config", "ci/wheelfix.toml", needing("libdep.so.1"))
    hide("host")
    assert call(install(*Path("ci/out").iterdir()) / EXT) == 42


def test_edits_are_scoped_by_glob():
    configure("""
[[tool.wheelfix.edits]]
only = "demo/ext.so"
set-rpath = "$ORIGIN/first"

[[tool.wheelfix.edits]]
only = ["demo/sub/*"]
add-needed = ["libm.so.6"]
replace-needed = { "libold.so" = "libnew.so" }
""")
    wheel = plain({"demo/sub/other.so": lib("other.so", PLAIN, lib("libold.so", ""))})
    tool("edit", wheel)
    site = install(wheel)
    assert dynamic(site / EXT, "R(?:UN)?PATH") == ["$ORIGIN/first"] and dynamic(site / EXT, "NEEDED") == ["libc.so.6"]
    assert dynamic(site / "demo/sub/other.so", "R(?:UN)?PATH") == []
    assert sorted(dynamic(site / "demo/sub/other.so", "NEEDED")) == ["libc.so.6", "libm.so.6", "libnew.so"]


def test_bundle_applies_configured_edits_first():
    configure('[[tool.wheelfix.edits]]\nremove-needed = "libdep.so.1"\nadd-requires = ["numpy>=2,<3"]\n')
    tool("bundle", tagged({EXT: lib("ext.so", PLAIN, lib("host/libdep.so.1", ""))}))
    (result,) = Path("wheelhouse").iterdir()
    assert call(install(result) / EXT) == 42 and b"numpy>=2,<3" in members(result)[f"{INFO}/METADATA"]


@pytest.mark.parametrize("table", ["[tool.wheelfix]", "[[tool.wheelfix.edits]]"])
def test_a_path_flag_beats_a_configured_path_edit(table):
    configure(f'{table}\nset-rpath = "$ORIGIN/configured"\n')
    wheel = plain()
    tool("--set-rpath", "$ORIGIN/flag", wheel)
    assert dynamic(unpack(wheel) / EXT, "R(?:UN)?PATH") == ["$ORIGIN/flag"]


def test_printing_never_applies_configured_edits():
    configure('[tool.wheelfix]\nset-soname = "other.so"\n')
    before = lib("ext.so", PLAIN).read_bytes()
    assert tool("--print-soname", "ext.so").stdout == "ext.so\n" and Path("ext.so").read_bytes() == before


@pytest.mark.parametrize("command", ["edit", "bundle", "check", "show", "tree", "lddtree"])
def test_every_option_is_a_key(command):
    options = set(re.findall(r"--([a-z][a-z-]+)", tool(command, "--help").stdout)) - {"help", "config"}
    configure(f"[tool.wheelfix.{command}]\nqqqqqqqq = 1\n")
    assert options <= set(re.findall(r"`([a-z-]+)`", tool(command, "demo.whl", status=2).stderr))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('[tool.wheelfix]\nexlude = ["a"]', "`exclude`"),
        ('[tool.wheelfix]\nmax_size = "1MB"', "`max-size`"),
        ('[tool.wheelfix.bundle]\nlibdir = "x"', "`lib-dir`"),
        ("[tool.wheelfix]\nchek.strict = true", "`check`"),
        ('[[tool.wheelfix.edits]]\nset-rpth = "x"', "`set-rpath`"),
        ('[tool.wheelfix]\nstrict = "yes"', "`strict`"),
        ("[tool.wheelfix]\nexclude = true", "`exclude`"),
        ("[tool.wheelfix]\ngpu-arch = [8.0]", "`gpu-arch`"),
        ("[tool.wheelfix]\njobs = -1", "jobs"),
        ("[tool.wheelfix]\nexclude = libdep.so", ""),
    ],
)
def test_a_mistake_is_named_with_its_line(text, name):
    configure(text)
    message = tool("check", "demo.whl", status=2).stderr
    assert "pyproject.toml:2:" in message and name in message


def test_a_misspelt_table_in_a_named_file_is_not_ignored():
    configure("[tool.wheelfx]\nstrict = true\n", "ci.toml")
    assert "ci.toml" in tool("check", "--config", "ci.toml", plain(), status=2).stderr


def test_an_absent_file_is_an_error():
    assert "absent.toml" in tool("check", "--config", "absent.toml", plain(), status=3).stderr


def test_a_broken_pyproject_that_does_not_configure_us_is_left_alone():
    configure("[project\n")
    passes(plain())


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8-sig", "\r\n")])
def test_byte_order_mark_and_crlf_read_the_same(encoding, newline):
    text = '[tool.wheelfix]\n# café\nexclude = [\n  """\nlibdep.so.1""",\n]\n'
    Path("pyproject.toml").write_text(text, encoding, newline=newline)
    passes(needing("libdep.so.1"))


def test_utf_16_is_rejected_by_name():
    Path("pyproject.toml").write_text("[tool.wheelfix]\n", "utf-16")
    assert "UTF-16" in tool("check", "demo.whl", status=2).stderr
