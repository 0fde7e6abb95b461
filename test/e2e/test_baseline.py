"""`--baseline` identifies a finding by its rule, file and subjects, whatever its message says."""

import json
from pathlib import Path

import pytest
from gate import NEEDS_GLIBC_2_25, fails, findings, needing, replace_in
from kit import EXT, GIVES_G, INFO, PLAIN, TESTDATA, USES_G, cc, lib, pack, rpath, tool

STORED = TESTDATA / "stored/baseline-ac9ed36.json"


def flawed_wheel():
    """It has findings of many rules. `STORED` is what `check --format json` at ac9ed36 printed for it."""
    structs = "".join(f"struct s{i} {{ int a{i}; }}* v{i};" for i in range(3000))
    files = {
        EXT: lib("ext.so", USES_G, lib("host/libdep.so", GIVES_G), rpath("/build/lib")),
        "demo/libdebug.so": lib("libdebug.so", PLAIN + structs, "-g"),
        "demo/libstack.so": lib("libstack.so", PLAIN, "-zexecstack", "-znodlopen"),
        "demo/libnew.so": lib("libnew.so", NEEDS_GLIBC_2_25),
        "demo/libundefined.so": lib("libundefined.so", USES_G),
        "demo/libtls.so": lib(
            "libtls.so", "__thread char t[4096]; char* f(void) { return t; }", "-ftls-model=initial-exec"
        ),
        "demo/libstdc++.so.6": lib("libstdc++.so.6", PLAIN),
        "demo/tool": cc("tool", "int main(void) {}").read_bytes(),
        "demo/text.abi3.so": b"not ELF",
        "demo-1.0.data/other/file": b"",
        f"{INFO}/entry_points.txt": b"[console_scripts]\nbroken\n",
    }
    return replace_in(pack(files, "manylinux_2_17_x86_64"), f"{INFO}/WHEEL", b"Tag: py3", b"Build: 1\nTag: py2")


def test_a_baseline_of_the_last_release_matches_every_finding():
    wheel = flawed_wheel()
    stored = json.loads(STORED.read_text())["wheels"][0]["findings"]
    assert sum(not finding["subjects"] for finding in stored) >= 10
    assert len(findings("--strict", wheel, status=1)) == len(stored)
    assert findings("--strict", "--baseline", STORED, wheel, status=0) == []


@pytest.mark.parametrize("release", ["last", "this"])
def test_the_wording_of_a_stored_message_does_not_matter(release):
    wheel = flawed_wheel()
    text = STORED.read_text() if release == "last" else tool("check", "--format", "json", wheel, status=1).stdout
    report = json.loads(text)
    for finding in report["wheels"][0]["findings"]:
        finding["message"] = "other words " + " ".join(f"`{name}`" for name in finding["message"].split("`")[1::2])
    Path("known.json").write_text(json.dumps(report))
    assert findings("--strict", "--baseline", "known.json", wheel, status=0) == []


def test_a_stored_finding_does_not_excuse_another_library():
    assert "libnew.so" in fails("unresolved", "--baseline", STORED, needing("libnew.so"))
