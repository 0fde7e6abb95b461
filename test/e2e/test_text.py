"""Text from a wheel stays text: in JSON, CSV, DOT, annotations and generated Python, and on a terminal."""

import json
import os
import pty
import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from gate import members, needing, plain, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, bundle, cc, hide, install, lib, python, sh, sound, tool
from needs import needs
from running import started, stop_once_written
from stock import text

PUNCTUATION = """q"q'q,q\\q%0A&lt;{0}$(q)é"""
CONTROLS = "\x1b]0;title\x07\x1b[2J\r\n::error::forged\x9b\u202e"
COLOUR = re.compile(r"\x1b\[\d+m")


def needing_the_name(name):
    """A wheel whose extension has these bytes in DT_NEEDED."""
    placeholder = "#" * len(name)
    ext = lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G, soname=placeholder))
    return tagged({EXT: ext.read_bytes().replace(placeholder.encode(), name)})


def hostile():
    return needing_the_name((PUNCTUATION + CONTROLS).encode() + b"\xff")


def on_terminal(*arguments, env=None, meanwhile=None):
    """What a run writes to a terminal."""
    ours, theirs = pty.openpty()
    environment = {n: v for n, v in os.environ.items() if n != "NO_COLOR"} | {"TERM": "xterm"} | (env or {})
    output = b""
    with started(*arguments, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        if meanwhile:
            meanwhile(process)
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                output += piece
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def without_bar(output):
    return re.sub(r"\r\x1b\[K(\w+ +([█░]+ +\d+% of [\d.]+ \w+)?(?=\r))?", "", output)


@pytest.mark.parametrize(
    ("command", "status"),
    [("check --format json", 1), ("show --json", 0), ("show --format json", 0), ("tree --format json", 0)],
)
def test_json_stays_json(command, status):
    output = tool(*command.split(), hostile(), status=status).stdout
    assert json.dumps(PUNCTUATION)[1:-1] in json.dumps(json.loads(output))
    assert "\x1b" not in output and "\x9b" not in output


def test_annotations_cannot_be_forged():
    wheel = hostile().rename("a,b::c%0A.whl")
    lines = tool("check", "--format", "github", "--ignore", "metadata", wheel, status=1).stdout.splitlines()
    assert len(lines) == 1 and lines[0].startswith("::error title=wheelfix unresolved in a%2Cb%3A%3Ac%250A.whl::")
    assert PUNCTUATION.replace("%", "%25") in lines[0]


@pytest.mark.parametrize("command", ["check", "show", "tree", "bundle", "--print-needed"])
def test_controls_never_reach_a_terminal(command):
    output = COLOUR.sub("", without_bar(on_terminal(command, hostile())))
    assert PUNCTUATION in output and "\n::error" not in output
    assert not set(output) & set("\x1b\x07\r\x9b\u202e")


def test_a_file_name_with_controls_is_escaped():
    output = COLOUR.sub("", without_bar(on_terminal("check", plain({"demo/\x1b[2J": b""}))))
    assert "error[archive]" in output and "\x1b" not in output


def test_dot_stays_one_label():
    needs("dot")
    source = tool("tree", "--dot", needing_the_name(b'a"]; evil [label="\\N&lt;\\')).stdout
    nodes = json.loads(sh("dot", "-Tjson", input=source))["objects"]
    drawn = {step["text"] for node in nodes for step in node["_ldraw_"] if step["op"] == "T"}
    assert drawn == {EXT, 'a"]; evil [label="\\N&lt;\\', "libc.so.6"}


def test_record_stays_csv():
    names = [f"demo/{PUNCTUATION}".replace("\\", ""), 'demo/",sha256=x,1', '"quoted"', "demo/ spaced "]
    wheel = plain(dict.fromkeys(names, b"data"))
    tool("--set-rpath", "$ORIGIN", wheel)
    assert set(names) < set(sound(wheel))


def test_a_hinted_command_survives_the_shell():
    wheel = tagged({EXT: lib("ext.so", PLAIN, "-Wl,-z,execstack")}).rename("it's $(touch ran) *.whl")
    (hinted,) = re.findall(r"`wheelfix (--clear-execstack .*)`", tool("check", wheel, status=1).stdout)
    sh("sh", "-c", f"$WHEELFIX {hinted}")
    tool("check", wheel)
    assert not Path("ran").exists()


def test_the_preloader_quotes_its_libraries():
    name = """lib"+exit(7)+"'{0}é.so"""
    lib(f"host/{name}", GIVES_G)
    wheel = plain({"demo/__init__.py": b""})
    site = install(bundle(wheel, "--include", name, "--keep-name", "*", "--preload"))
    hide("host")
    assert python(site, f"import demo, ctypes; print(ctypes.CDLL({name!a}).g())") == "42"


def test_the_launcher_quotes_its_executable():
    name = """run"+exit(7)+"'{0}é"""
    source = '#include <stdio.h>\nint g(void); int main(void) { printf("%d", g()); }'
    script = f"demo-1.0.data/scripts/{name}"
    result = bundle(tagged({script: cc("hello", source, lib("host/libdep.so.1", GIVES_G))}))
    hide("host")
    assert members(result)[script].startswith(b"#!python")
    site = install(result)
    assert sh(sys.executable, site / script, env={"PYTHONPATH": str(site)}) == "42"


def test_colour_is_for_terminals_and_respects_no_color():
    wheel = needing("libdep.so.1")
    coloured = without_bar(on_terminal("check", wheel))
    piped = tool("check", wheel, status=1)
    assert "\x1b[31merror" in coloured and COLOUR.sub("", coloured) == piped.stdout + piped.stderr
    assert without_bar(on_terminal("check", wheel, env={"NO_COLOR": "1"})) == piped.stdout + piped.stderr
    assert on_terminal("check", wheel, env={"TERM": "dumb"}) == piped.stdout + piped.stderr


def linger(process):
    """Holds the run in the middle of its writing until the bar is due."""
    stop_once_written(process, 0)
    time.sleep(0.2)
    os.kill(process.pid, signal.SIGCONT)


def test_the_progress_bar_shows_and_is_wiped_unless_quiet():
    arguments = ["edit", "-j1", "-z9", "-w", "out", plain({"demo/words": text(24 << 20)}, level=0)]
    output = on_terminal(*arguments, meanwhile=linger)
    assert re.search(r"\r\x1b\[Kwrite +[█░]{30} +\d+% of ", output)
    assert "░" not in without_bar(output) and "█" not in output.rsplit("\r\x1b[K", 1)[1]
    assert "\x1b" not in on_terminal(*arguments, "-q", meanwhile=linger)
