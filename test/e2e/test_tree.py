"""`tree` and `lddtree`."""

import json
import os
import re
from pathlib import Path

from gate import chained, holding, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, cc, lib, pack, rpath, runpath, sh, tool
from needs import needs


def edges(*arguments, **options):
    (root,) = json.loads(tool("tree", "--format", "json", *arguments, **options).stdout)["roots"]
    return {edge["name"]: edge for edge in reversed(root["edges"])}


def test_text_gives_the_reason_for_each_library():
    text = tool("tree", tagged(chained(rpath("$ORIGIN/lib")))).stdout
    assert re.sub(r": .*\]", "]", text).splitlines() == [
        "demo/ext.so",
        "├── liba.so.1 => demo/lib/liba.so.1 [in the wheel]",
        "│   ├── libb.so.1 => demo/lib/libb.so.1 [in the wheel]",
        "│   │   └── libc.so.6 [platform]",
        "│   └── libc.so.6 [platform]",
        "└── libc.so.6 [platform]",
    ]
    reasons = re.findall(r": (.+)\]", text)
    assert len(reasons) == 5 and all(re.search(rf"RPATH.*\$ORIGIN/lib.*{EXT}", reason) for reason in reasons[:2])


def test_a_missing_library_lists_the_directories_tried():
    wheel = tagged(chained(rpath("$ORIGIN/one:$ORIGIN/../two")))
    assert re.search(r"liba.so.1 \[not found.*demo/one, two\]", tool("tree", wheel).stdout)


def test_a_library_on_this_system_is_shown_with_its_own_dependencies():
    wheel = tagged({EXT: chained()[EXT]})
    found = edges(wheel, env={"LD_LIBRARY_PATH": os.path.abspath("host")})
    assert (found["libb.so.1"]["class"], found["libb.so.1"]["path"]) == ("other", os.path.abspath("host/libb.so.1"))
    assert "LD_LIBRARY_PATH" in found["libb.so.1"]["reason"]


def test_a_dlopen_dependency_is_marked_as_dlopened():
    nvrtc = lib("libnvrtc.so.12", GIVES_G, runpath("$ORIGIN"))
    builtins = lib("libnvrtc-builtins.so.12.1", "")
    wheel = tagged({f"demo/{it}": it for it in (lib("ext.so", USES_G, nvrtc, rpath("$ORIGIN")), nvrtc, builtins)})
    assert edges(wheel)[builtins.name]["dlopened"] and not edges(wheel)[nvrtc.name]["dlopened"]
    assert f"{builtins} (dlopened) => demo/{builtins}" in tool("tree", wheel).stdout


def test_a_cycle_ends():
    b = lib("libb.so", "", lib("liba.so", ""), rpath("$ORIGIN"))
    a = lib("liba.so", "", b, rpath("$ORIGIN"))
    text = tool("tree", tagged({"demo/liba.so": a, "demo/libb.so": b})).stdout
    assert text.count("liba.so => demo/liba.so") == text.count("libb.so =>") == 1


def test_why_keeps_only_the_chains_that_end_at_the_library():
    wheel = tagged(chained(rpath("$ORIGIN/lib"), "-lm") | {"demo/other.so": lib("other.so", PLAIN)})
    for name in ("libb.so.1", "libb*", "libb"):
        text = tool("tree", "--why", name, wheel).stdout
        assert re.findall(r"^[^\w]*(\S+)", text, re.M) == [EXT, "liba.so.1", "libb.so.1"]
    assert "`libz`" in tool("tree", "--why", "libz", wheel, status=1).stderr


def test_why_sees_through_a_hash_in_the_name():
    assert "libdep-0123abcd.so.1" in tool("tree", "--why", "libdep.so.1", holding("libdep-0123abcd.so.1")).stdout


def test_dot_is_the_same_graph_to_graphviz():
    needs("dot")
    source = tool("tree", "--dot", "--why", "libb*", tagged(chained(rpath("$ORIGIN/lib")))).stdout
    graph = json.loads(sh("dot", "-Tjson", input=source))
    names = [node["name"] for node in graph["objects"]]
    assert {(names[it["tail"]], names[it["head"]]) for it in graph["edges"]} == {
        (EXT, "demo/lib/liba.so.1"),
        ("demo/lib/liba.so.1", "demo/lib/libb.so.1"),
    }


def test_a_bare_executable_resolves_as_ldd_does():
    chained()
    flags = ["host/liba.so.1", rpath("$ORIGIN/host"), "-Wl,-rpath-link,host", "-lm"]
    program = cc("hello", "int g(void); int main(void) { return g(); }", *flags).resolve()
    real = dict(re.findall(r"(\S+) => (\S+)", sh("ldd", program)))
    found = edges(program)
    assert len(real) == 4 and all(Path(found[name]["path"]).samefile(path) for name, path in real.items())


def test_a_bare_file_honours_exclude():
    assert edges("--exclude", "liba*", chained()[EXT])["liba.so.1"]["class"] == "excluded"


def test_a_pure_wheel_has_no_tree():
    assert "ELF" in tool("tree", pack({"demo/__init__.py": b""}, "any"), status=1).stderr


def test_lddtree_equals_auditwheels():
    needs("auditwheel")
    ext = chained(runpath("$ORIGIN/host"), lib("gone/libgone.so", ""))[EXT].resolve()
    env = {"LD_LIBRARY_PATH": os.path.abspath("host")}
    theirs = sh("sh", "-c", f"auditwheel -v lddtree {ext} 2>&1", env=os.environ | env)
    expected, _ = json.JSONDecoder().raw_decode(theirs[re.search(r"\{\n", theirs).start() :])
    for library in expected["libraries"].values():  # auditwheel leaves links among the directories unresolved
        library["realpath"] = library["realpath"] and os.path.realpath(library["realpath"])
    assert json.loads(tool("lddtree", ext, env=env).stdout) == expected


def test_lddtree_rejects_what_is_not_a_loadable_file():
    Path("notes.txt").write_text("hello")
    for path in ("notes.txt", cc("object.o", PLAIN, "-c")):
        assert str(path) in tool("lddtree", path, status=3).stderr
