"""`show`: the screen, its JSON, and the JSON that it shares with auditwheel."""

import json
import os
import random
import re
import zipfile
from importlib import resources
from pathlib import Path

import jsonschema
import pytest
from gate import NEEDS_GLIBC_2_25, holding, needing, plain, tagged
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, USES_G, lib, pack, rpath, sh, tool, versioned
from needs import needs


def show(*arguments, **options):
    return json.loads(tool("show", "--format", "json", *arguments, **options).stdout)


def as_auditwheel(*arguments, **options):
    """The output of `show --json`, which must satisfy auditwheel's own schema."""
    answer = json.loads(tool("show", "--json", *arguments, **options).stdout)
    jsonschema.validate(answer, json.loads((resources.files("auditwheel") / "show-schema.json").read_text()))
    return answer


def new_glibc():
    return pack({EXT: lib("ext.so", NEEDS_GLIBC_2_25, "-U_FORTIFY_SOURCE")})


def outside_library():
    return pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G, versioned("DEP_1")))})


def forbidden_symbol():
    zlib = lib("zlib/libz.so.1", "int _dist_code;")
    return pack({EXT: lib("ext.so", "extern int _dist_code; int f(void) { return _dist_code; }", zlib)})


def new_processor():
    return pack({EXT: lib("ext.so", PLAIN, "-Wl,-z,x86-64-v3")})


def special_python():
    return pack({EXT: lib("ext.so", "extern int PyFPE_jbuf; int PyInit_ext(void) { return PyFPE_jbuf; }")})


@pytest.mark.parametrize("make", [plain, new_glibc, outside_library, forbidden_symbol, new_processor, special_python])
def test_json_equals_auditwheels(make):
    needs("auditwheel")
    wheel = make()
    env = {"LD_LIBRARY_PATH": os.path.abspath("host")}
    assert as_auditwheel(wheel, env=env) == json.loads(sh("auditwheel", "show", "--json", wheel, env=os.environ | env))


@pytest.mark.parametrize(("name", "requires"), [("libcuda.so.1", []), ("libmpi.so.40", []), ("libc10.so", ["torch"])])
def test_a_library_that_must_not_be_bundled_prevents_a_manylinux_tag_only_in_auditwheel(name, requires):
    needs("auditwheel")
    wheel = needing(name, requires=requires)
    assert as_auditwheel(wheel)["overall_tag"] == "manylinux_2_5_x86_64"
    assert json.loads(sh("auditwheel", "show", "--json", wheel))["overall_tag"] == "linux_x86_64"


def test_json_for_a_pure_wheel_and_for_an_error_follows_the_schema():
    wheel = pack({"demo/__init__.py": b""}, "any")
    assert as_auditwheel("--allow-pure-python-wheel", wheel)["pure"] is True
    assert "pure-Python" in as_auditwheel(wheel, status=1)["error"]
    assert "absent.whl" in as_auditwheel("absent.whl", status=3)["error"]


def test_screen_says_what_prevents_an_older_tag():
    text = tool("show", new_glibc()).stdout
    assert 'platform tag: "manylinux_2_26_x86_64"' in text
    assert re.search(r"glibc 2.24.*demo/ext.so.*explicit_bzero@GLIBC_2.25", text)


def test_screen_says_which_glibc_the_bundled_wheel_would_support():
    text = tool("show", outside_library()).stdout
    assert 'platform tag: "linux_x86_64"' in text
    assert "`libdep.so.1`" in text and re.search(r"wheelfix bundle.*glibc 2\.5\b", text)


def test_screen_does_not_suggest_check_if_check_passes():
    wheel = needing("libcudart.so.13", requires=["torch"])
    tool("check", wheel)
    text = tool("show", wheel).stdout
    assert "`libcudart.so.13`" in text and "wheelfix check" not in text and "manylinux" not in text


def test_screen_stays_one_screen():
    libraries = [lib(f"host/lib{i}.so", "") for i in range(12)]
    files = {f"demo/data{i}": bytes([i]) * 100 for i in range(200)} | {EXT: lib("ext.so", PLAIN, *libraries)}
    assert len(tool("show", tagged(files)).stdout.splitlines()) <= 24


def test_bars_show_where_the_compressed_bytes_go():
    noise = random.Random(1).randbytes
    wheel = plain({"demo/small": noise(250_000), "demo/large": noise(750_000), "demo/zeros": bytes(5 << 20)})
    rows = re.findall(r"^  (█*)░* +(\d+)% .*  (.+)$", tool("show", wheel).stdout, re.M)
    assert [(len(bar), int(share), name) for bar, share, name in rows[:2]] == [
        (15, 74, "demo/large"),
        (5, 25, "demo/small"),
    ]


def test_libraries_fall_into_their_classes():
    classes = {
        "libcuda.so.1": "driver",
        "libskip.so": "excluded",
        "libpython3.12.so.1.0": "interpreter",
        "libc10.so": "linked",
        "libown.so": "in the wheel",
        "libm.so.6": "platform",
        "libmpi.so.40": "host",
        "libcurand.so.10": "vendor",
        "libjpeg.so.99": "other",
        "libgone.so": "missing",
    }
    libraries = [lib(f"host/{name}", "") for name in classes if name != "libm.so.6"]
    ext = lib("ext.so", PLAIN, *libraries, "-lm", rpath("$ORIGIN"))
    Path("host/libgone.so").unlink()
    wheel = tagged({EXT: ext, "demo/libown.so": Path("host/libown.so")}, requires=["torch"])
    flags = ["--exclude", "libskip.so", "--ldpaths", "host", wheel]
    assert {it["name"]: it["class"] for it in show(*flags)["libraries"]} == classes | {"libc.so.6": "platform"}
    text = tool("show", *flags).stdout
    assert all(re.search(rf"^  {kind}\b.*{re.escape(name)}", text, re.M) for name, kind in classes.items())


def test_full_json_agrees_with_the_archive():
    wheel = holding("libdep.so.1")
    report = show(wheel)
    with zipfile.ZipFile(wheel) as archive:
        sizes = [(it.filename, it.file_size, it.compress_size) for it in archive.infolist()]
    assert [(it["name"], it["size"], it["compressed_size"]) for it in report["members"]] == sizes
    assert (report["size"], report["claimed_tags"]) == (wheel.stat().st_size, [MANYLINUX])
    elf = report["members"][0]["elf"]
    assert (elf["needed"], elf["rpath"], elf["runpath"]) == (["libdep.so.1", "libc.so.6"], "$ORIGIN", None)


def test_a_library_that_is_excluded_or_in_another_wheel_does_not_affect_the_tag():
    wheel = needing("libdep.so.1", rpath("$ORIGIN/../other"))
    other = tagged({"other/libdep.so.1": Path("host/libdep.so.1")}, name="other")
    assert show(wheel)["tag"] == "linux_x86_64"
    assert show("--exclude", "libdep*", wheel)["tag"] == show("--with", other, wheel)["tag"] == "manylinux_2_5_x86_64"


def test_isa_check_can_be_turned_off():
    wheel = new_processor()
    assert show(wheel)["tag"] == "linux_x86_64"
    assert show("--disable-isa-ext-check", wheel)["tag"] == "manylinux_2_5_x86_64"


def test_a_wheel_for_another_architecture_gets_no_manylinux_tag():
    needs("aarch64-linux-gnu-gcc")
    wheel = pack({EXT: lib("ext.so", PLAIN, compiler="aarch64-linux-gnu-gcc")}, MANYLINUX)
    text = tool("show", wheel).stdout
    assert "manylinux" not in text and "wheelfix check" in text
    assert json.loads(tool("show", "--json", wheel).stdout)["overall_tag"] == "linux_x86_64"
