"""Edits of wheels: which files they change, which they leave alone, and when they fail."""

import io
import json
import random
import zipfile
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    INFO,
    LONG_PATH,
    PLAIN,
    USES_G,
    call,
    cc,
    changes_nothing,
    dynamic,
    edited,
    hide,
    install,
    lib,
    outcome,
    pack,
    raw_members,
    refusal,
    refusal_by,
    requirements,
    rpath,
    rules_of,
    runpath,
    sh,
    sound,
    tool,
    versioned,
)
from needs import needs
from stock import IDLE, needing, text


def test_an_unused_dependency_is_removed_from_every_file_of_a_renamed_wheel():
    curand = lib("host/libcurand.so.10", "int curandGenerate(void) { return 0; }")
    pack({EXT: lib("ext.so", PLAIN, curand), "demo/lib/libother.so": lib("libother.so", PLAIN, curand)}).rename(
        "torch.whl"
    )
    hide("host")
    assert not outcome("--remove-needed", "libcurand.so.10", "torch.whl")["warnings"]
    site = install("torch.whl")
    assert call(site / EXT) == call(site / "demo/lib/libother.so") == 42


def test_removal_is_refused_on_the_evidence_of_a_version():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G, versioned("DEP_1")))})
    message = refusal_by("symbol", "--remove-needed", "libdep.so.1", wheel)
    assert all(name in message for name in (EXT, "g@DEP_1", "--force"))
    # With several inputs, each error also names its wheel.
    other = pack({EXT: Path("ext.so")}, name="other")
    message = refusal_by("symbol", "--remove-needed", "libdep.so.1", wheel, other)
    assert wheel.name in message and other.name in message


def test_removal_is_refused_on_the_evidence_of_exports():
    wheel = needing("libdep.so.1")
    assert "`g`" in refusal_by("symbol", "--remove-needed", "libdep.so.1", wheel, env={"LD_LIBRARY_PATH": "host"})
    wheel = pack({EXT: Path("ext.so"), "demo/libdep.so.1": Path("host/libdep.so.1")})
    assert "`g`" in refusal_by("symbol", "--remove-needed", "libdep.so.1", wheel)


def test_removal_is_refused_on_the_evidence_of_the_catalogue():
    source = "int curandGenerate(void); int f(void) { return curandGenerate(); }"
    wheel = pack({EXT: lib("ext.so", source, lib("host/libcurand.so.9", IDLE))})
    assert "curandGenerate" in refusal_by("symbol", "--remove-needed", "libcurand.so.9", wheel)


def test_removal_is_refused_when_the_symbol_comes_through_the_library():
    inner = lib("libinner.so", GIVES_G)
    outer = lib("libouter.so", IDLE, inner, rpath("$ORIGIN"))
    ext = lib("ext.so", USES_G, outer, rpath("$ORIGIN"))
    assert call(ext) == 42
    wheel = pack({EXT: ext, "demo/libouter.so": outer, "demo/libinner.so": inner})
    assert "`g`" in refusal_by("symbol", "--remove-needed", "libouter.so", wheel)


def test_removal_is_refused_when_an_underlinked_sibling_uses_the_library():
    giver = lib("libgiver.so", GIVES_G)
    sibling = lib("libsibling.so", "int g(void); int s(void) { return g(); }")
    ext = lib("ext.so", "int s(void); int f(void) { return s(); }", sibling, giver, rpath("$ORIGIN"))
    assert call(ext) == 42
    wheel = pack({EXT: ext, "demo/libsibling.so": sibling, "demo/libgiver.so": giver})
    assert "demo/libsibling.so" in refusal_by("symbol", "--remove-needed", "libgiver.so", wheel)


def test_removal_while_bundling_reads_exports_from_the_given_directory():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G))})
    assert "`g`" in refusal_by("symbol", "bundle", "--from", "host", "--remove-needed", "libdep.so.1", wheel)


def test_without_evidence_any_symbol_that_nothing_else_defines_may_be_the_librarys():
    unavailable = lib("host/libdep.so.1", GIVES_G)
    message = refusal_by("symbol", "--remove-needed", unavailable.name, pack({EXT: lib("ext.so", USES_G, unavailable)}))
    assert "`g`" in message and "LD_LIBRARY_PATH" in message
    idle = pack({EXT: lib("ext.so", PLAIN, unavailable)})
    assert not outcome("--remove-needed", unavailable.name, idle)["warnings"] and call(install(idle) / EXT) == 42


def test_removal_is_allowed_when_another_library_defines_the_symbol():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libone.so", GIVES_G), lib("host/libtwo.so", GIVES_G))})
    env = {"LD_LIBRARY_PATH": "host"}
    tool("--remove-needed", "libone.so", wheel, env=env)
    assert call(install(wheel) / EXT, env=env) == 42
    refusal_by("symbol", "--remove-needed", "libtwo.so", wheel, env=env)


def test_a_versioned_dependency_and_the_path_change_at_once():
    ext = lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G, versioned("DEP_1")))
    lib("site/demo/deps/libnew.so.1", GIVES_G, versioned("DEP_1"))
    assert call(edited(ext, "--replace-needed", "libdep.so.1", "libnew.so.1", "--set-rpath", "$ORIGIN/deps")) == 42


@pytest.mark.parametrize(
    ("flags", "near"),
    [
        (("--remove-needed", "libcurand.so"), "libcurand.so.10"),
        (("--replace-needed", "libcurand.so.11", "libx.so"), "libcurand.so.10"),
        (("--remove-rpath", "--only", "demo/exr.so"), EXT),
        (("--remove-file", "demo/exr.so"), EXT),
        (("--remove-requires", "nunpy"), "numpy"),
    ],
)
def test_a_name_that_matches_nothing_is_refused_with_its_near_miss(flags, near):
    wheel = needing("libcurand.so.10", requires=["numpy"])
    before = wheel.read_bytes()
    assert f"`{near}`" in refusal(*flags, wheel)
    assert rules_of(outcome("--missing-ok", *flags, wheel)) == [("warning", "unmatched")]
    assert wheel.read_bytes() == before


def test_a_library_is_not_made_to_need_itself():
    own = lib("libown.so", GIVES_G)
    wheel = pack({EXT: lib("ext.so", USES_G, rpath("$ORIGIN")), "demo/libown.so": own})
    tool("--add-needed", "libown.so", wheel)
    assert call(install(wheel) / EXT) == 42 and sound(wheel)["demo/libown.so"] == own.read_bytes()


def test_a_symbol_that_no_file_has_is_refused():
    assert "absent" in refusal("--clear-symbol-version", "absent", needing("libdep.so"))


def test_a_path_keeps_its_kind():
    wheel = pack({"demo/r.so": lib("r.so", PLAIN, rpath("/a")), "demo/u.so": lib("u.so", PLAIN, runpath("/a"))})
    tool("--add-rpath", "$ORIGIN", wheel)
    site = install(wheel)
    assert dynamic(site / "demo/r.so", "RPATH") == dynamic(site / "demo/u.so", "RUNPATH") == ["/a:$ORIGIN"]


def test_only_accepts_a_path_or_a_file_name():
    library = lib("ext.so", PLAIN)
    wheel = pack(dict.fromkeys(["demo/_C.so", "demo/lib/one.so", "demo/two.so"], library))
    tool("--set-rpath", "/new", "--only", "_C*.so", "--only", "demo/lib/*", wheel)
    assert tool("--print-rpath", wheel).stdout == "demo/_C.so: /new\ndemo/lib/one.so: /new\ndemo/two.so: \n"
    assert sound(wheel)["demo/two.so"] == library.read_bytes()


def test_an_edit_skips_the_files_that_it_does_not_apply_to():
    main = "int main(void) { return 0; }"
    library = lib("ext.so", PLAIN, "-g")
    sh("objcopy", "--only-keep-debug", library, "ext.debug")
    others = {
        "demo/static": cc("static", main, "-static-pie").read_bytes(),
        "demo/object.o": cc("object.o", main, "-c").read_bytes(),
        "demo/ext.so.debug": Path("ext.debug").read_bytes(),
        "demo/script.so": b"INPUT(libother.so)\n",
    }
    wheel = pack({EXT: library, "demo/program": cc("program", main)} | others)
    tool("--force", "--set-interpreter", "/loader", "--set-soname", "libnew.so", "--set-rpath", "/new", wheel)
    site = install(wheel)
    assert others.items() <= sound(wheel).items()
    assert (dynamic(site / EXT, "SONAME"), dynamic(site / "demo/program", "SONAME")) == (["libnew.so"], [])
    assert "interpreter: /loader]" in sh("readelf", "-l", site / "demo/program")


def test_strip_skips_object_files_and_separate_debug_files():
    library = lib("ext.so", PLAIN, "-g")
    sh("objcopy", "--only-keep-debug", library, "ext.debug")
    others = {"demo/a.o": cc("a.o", PLAIN, "-c").read_bytes(), "demo/ext.debug": Path("ext.debug").read_bytes()}
    wheel = pack({EXT: library} | others)
    tool("--strip", wheel)
    assert others.items() <= sound(wheel).items() and b".debug_info" not in sound(wheel)[EXT]


def test_vendor_files_are_edited_only_on_request():
    vendor = lib("libcublas.so.12", GIVES_G, lib("host/libidle.so", IDLE))
    wheel = pack({EXT: lib("ext.so", PLAIN), "demo/libcublas.so.12": vendor})
    assert "--modify-vendor" in refusal("--remove-needed", "libidle.so", wheel)
    assert "libcublas.so.12" in tool("--set-rpath", "/new", "--strip", wheel).stderr
    assert sound(wheel)["demo/libcublas.so.12"] == vendor.read_bytes()
    tool("--modify-vendor", "--set-rpath", "/new", wheel)
    assert dynamic(install(wheel) / "demo/libcublas.so.12", "RUNPATH") == ["/new"]


def test_remove_file():
    idle = lib("libidle.so", IDLE)
    wheel = pack({EXT: lib("ext.so", PLAIN, idle), "demo/libidle.so": idle, "demo/a.h": b"", "demo/sub/b.h": b""})
    assert "--remove-needed libidle.so" in refusal_by("reference", "--remove-file", "libidle.so", wheel)
    assert "METADATA" in refusal("--remove-file", "META*", wheel)
    tool("--remove-file", "*.h", "--remove-file", "libidle.so", "--remove-needed", "libidle.so", wheel)
    assert [name for name in sound(wheel) if not name.startswith(INFO)] == [EXT] and call(install(wheel) / EXT) == 42


def test_removing_a_library_with_its_file_is_refused_while_it_is_used():
    dep = lib("libdep.so", GIVES_G)
    wheel = pack({EXT: lib("ext.so", USES_G, dep), "demo/libdep.so": dep})
    assert "`g`" in refusal_by("symbol", "--remove-file", "libdep.so", "--remove-needed", "libdep.so", wheel)


def test_requirements():
    kept = 'numpy>=1; extra == "nvidia-x"'
    wheel = pack({"demo/a.py": b""}, requires=["NVIDIA_cublas.cu12==12.1", kept, "nvidia-nccl[x] (>=2)"])
    flags = ("--add-requires", 'triton>=3; platform_system == "Linux"')
    tool("--remove-requires", "nvidia-*", *flags, wheel)
    tool(*flags, wheel)
    assert requirements(wheel) == [kept, flags[1]]
    assert sound(wheel)[f"{INFO}/METADATA"].endswith(b"\n\nA description.\n")


@pytest.mark.parametrize("bad", ["", ">=1", "a\nName: b", "numpy 1.0 or so", "numpy>="])
def test_an_invalid_requirement_is_rejected(bad):
    refusal("--add-requires", bad, pack({"demo/a.py": b""}), status=2)


def test_a_repeated_edit_changes_nothing():
    wheel = pack({EXT: lib("ext.so", PLAIN)})
    tool("--set-rpath", LONG_PATH, wheel)
    once = wheel.read_bytes()
    assert changes_nothing("--set-rpath", LONG_PATH, wheel) and wheel.read_bytes() == once


def test_dry_run_lists_the_changes_and_writes_nothing():
    wheel = pack({EXT: lib("ext.so", PLAIN), "demo/a.h": b""})
    before = wheel.read_bytes()
    flags = ("--dry-run", "--set-rpath", "/new", "--remove-file", "*.h", "-w", "out", wheel)
    assert tool(*flags).stdout.split() == ["patch", EXT, "drop", "demo/a.h"]
    (report,) = json.loads(tool("--format", "json", *flags).stdout)["wheels"]
    assert not report["written"] and len(report["changes"]) == 2
    assert wheel.read_bytes() == before and not Path("out").exists()


def test_one_refusal_does_not_stop_the_other_wheels():
    idle = lib("host/libcurand.so.10", IDLE)
    bad, good = pack({EXT: lib("a.so", PLAIN)}, name="bad"), pack({EXT: lib("b.so", PLAIN, idle)}, name="good")
    before = good.read_bytes()
    assert bad.name in tool("--remove-needed", idle.name, "-w", "out", bad, good, status=1).stderr
    assert list(Path("out").iterdir()) == ["out" / good] and good.read_bytes() == before
    assert call(install("out" / good) / EXT) == 42


def test_a_record_that_zip_left_stale_is_regenerated():
    needs("zip")
    wheel = pack({EXT: lib("ext.so", PLAIN), "demo/data.txt": b"old"})
    Path("demo").mkdir()
    Path("demo/data.txt").write_text("new")
    Path("demo/added.txt").write_text("added")
    sh("zip", wheel, "demo/data.txt", "demo/added.txt")
    assert "demo/data.txt" in tool("edit", wheel).stderr
    assert {"demo/data.txt": b"new", "demo/added.txt": b"added"}.items() <= sound(wheel).items()


def test_odd_names_and_modes_stay_and_data_descriptors_are_removed():
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    script = Path("run.sh")
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    odd = {'demo/a, "b".txt': b"1", "demo/données 数.txt": b"2", "demo/empty": b"", "demo/sub/RECORD": b"3"}
    pipe = Pipe()
    wheel = pack({"demo/": b"", EXT: lib("ext.so", PLAIN), "demo/run.sh": script} | odd, stream=pipe)
    wheel.write_bytes(pipe.getvalue())
    tool("--set-rpath", "$ORIGIN", wheel)
    assert odd.items() <= sound(wheel).items()
    with zipfile.ZipFile(wheel) as archive:
        assert archive.getinfo("demo/run.sh").external_attr >> 16 == 0o100755


def test_untouched_files_are_copied_compressed():
    wheel = pack({EXT: lib("ext.so", PLAIN), "demo/words": text(200_000)}, level=1)
    before = raw_members(wheel)["demo/words"]
    tool("--set-rpath", "$ORIGIN", wheel)
    assert raw_members(wheel)["demo/words"] == before


def test_corrupt_input_is_rejected_and_left_unchanged():
    good = pack({EXT: lib("ext.so", PLAIN), "demo/data": random.Random(1).randbytes(5000)}).read_bytes()
    at = good.index(b"demo/data") + 100
    flipped = good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]
    escaping = pack({EXT: Path("ext.so"), "../outside": b"x"}).read_bytes()
    wheel = pack({EXT: Path("ext.so").read_bytes()[:300]})
    for damaged in (wheel.read_bytes(), b"", b"<html>404</html>", good[:-200], flipped, escaping):
        wheel.write_bytes(damaged)
        assert wheel.name in refusal("--set-rpath", "$ORIGIN", wheel, status=3)
