"""`diff`, and the savings that `show` and the `size` rule estimate."""

import json
import re
import zipfile
from pathlib import Path

import pytest
from fatbins import container, walked
from gate import fails
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, lib, pack, refusal, tool
from stock import holding, text


def releases():
    old = {"demo/ext.cpython-311-x86_64-linux-gnu.so": lib("old.so", walked([container(80, size=400_000)]), "-s")}
    new = {
        "demo/ext.cpython-312-x86_64-linux-gnu.so": lib("new.so", walked([container(80, 120, size=400_000)]), "-g"),
        "demo.libs/libdep-0123abcd.so.1": lib("libdep.so.1", GIVES_G + holding(text(100_000)), "-s"),
    }
    return (
        pack(old | {"demo/gone.txt": b"text"}, MANYLINUX, requires=["numpy", "torch==2.10"]),
        pack(new, "manylinux_2_39_x86_64", version="2.0", requires=["numpy", "torch==2.11"]),
    )


def test_growth_is_reported_by_cause():
    old, new = releases()
    report = json.loads(tool("diff", "--format", "json", old, new).stdout)
    assert report["growth"] == new.stat().st_size - old.stat().st_size
    assert report["architectures"][0]["name"] == "sm_120" and report["architectures"][0]["old"] is None
    assert report["architectures"][0]["growth"] == pytest.approx(400_000, rel=0.1)
    (library,) = report["bundled_libraries"]
    assert library["name"] == "libdep.so.1"
    assert library["growth"] == zipfile.ZipFile(new).getinfo("demo.libs/libdep-0123abcd.so.1").compress_size
    assert [it["name"] for it in report["debug_information"]] == ["demo/ext.so"]
    members = {it["name"]: it for it in report["members"]}
    assert members[EXT]["old"] and members[EXT]["new"] and members["demo/gone.txt"]["new"] is None
    assert report["requirements"] == {"removed": ["torch==2.10"], "added": ["torch==2.11"]}
    assert report["tags"]["added"] == ["py3-none-manylinux_2_39_x86_64"]
    assert "sm_120" in tool("diff", old, new).stdout


@pytest.mark.parametrize(
    ("before", "after", "lasting"),
    [
        ("demo.libs/libjpeg.cee450dc.so.8", "demo.libs/libjpeg.b1a87dc0.so.8", "demo.libs/libjpeg.so.8"),
        ("demo/ext.abi3.so", EXT, EXT),
        ("demo/ext.cpython-311-x86_64-linux-gnu.so", "demo/ext.abi3.so", EXT),
    ],
)
def test_a_file_is_recognized_under_another_hash_or_suffix(before, after, lasting):
    old = pack({before: lib("old.so", PLAIN)})
    new = pack({after: lib("new.so", PLAIN + holding(text(50_000)))}, version="2.0")
    members = json.loads(tool("diff", "--format", "json", old, new).stdout)["members"]
    (library,) = [it for it in members if ".so" in it["name"]]
    assert library["name"] == lasting and library["old"] and library["new"]


def test_max_growth_fails_above_the_limit():
    old, new = releases()
    growth = new.stat().st_size - old.stat().st_size
    tool("diff", "--max-growth", growth, old, new)
    assert "sm_120" in tool("diff", "--max-growth", growth - 1, old, new, status=1).stdout
    tool("diff", "--max-growth", "200%", old, new)
    tool("diff", "--max-growth", "50.5%", old, new, status=1)
    tool("diff", "--max-growth", "0", new, old)
    for wrong in ("%", "-5%", "nan%", "much"):
        refusal("diff", f"--max-growth={wrong}", old, new, status=2)
    refusal("diff", old, status=2)
    assert "old.so" in refusal("diff", old, "old.so", status=3)


def test_names_stay_text_in_markdown():
    old = pack({EXT: lib("ext.so", PLAIN)}).rename("old.whl")
    new = pack({EXT: Path("ext.so"), "demo/a|`<img>@team": b"x"})
    (row,) = [line for line in tool("diff", "--format", "markdown", old, new).stdout.splitlines() if "img" in line]
    assert row.count("|") == 4 and row.count("`") == 2 and row.startswith("| `demo/a")


def test_estimates_come_close_to_what_the_options_save():
    source = walked([container(80, 90, 100, size=400_000)]) + holding(text(600_000), ".debug_info").replace(
        '\\"a\\"', '\\"\\"'
    )
    vendor = lib("libcublas.so.13", GIVES_G + holding(text(300_000), name="vendor"), "-s")
    wheel = pack({EXT: lib("ext.so", source), "demo/libcublas.so.13": vendor}, MANYLINUX)
    savings = {it["option"]: it for it in json.loads(tool("show", "--format", "json", wheel).stdout)["savings"]}
    for option in ("--strip", "--keep-arch sm_90"):
        tool(*option.split(), "--output", "smaller.whl", wheel)
        saved = wheel.stat().st_size - Path("smaller.whl").stat().st_size
        assert savings[option]["compressed_size"] == pytest.approx(saved, rel=0.25)
    assert "bundle --link nvidia" in savings and "--keep-arch sm_90" in tool("show", wheel).stdout
    assert re.search(r"[\d.]+ KiB, run `wheelfix edit --strip \S+\.whl`", fails("size", "--max-size", "1MiB", wheel))
