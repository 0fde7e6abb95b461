"""Tags, other architectures and C libraries, and executables: everything that `auditwheel repair` does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    INFO,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    call,
    caller,
    cc,
    dynamic,
    hide,
    install,
    lib,
    pack,
    refusal,
    sh,
    sound,
    tool,
)
from needs import needs
from shapes import FOREIGN
from stock import G_USES_H, GIVES_H, IDLE, bundle_warnings, bundled, named, needing, shipped

NEEDS_2_25 = "#include <sys/random.h>\nlong g(void* p) { return getrandom(p, 1, 0); }"
HELLO = """#include <stdio.h>
int g(void);
int main(int count, char** words) { printf("%d %s", g(), words[count - 1]); return 7; }"""


def tags(wheel):
    sound(wheel)
    return set(Path(wheel).stem.split("-")[-1].split("."))


def test_the_most_compatible_tag_is_added_with_its_legacy_alias():
    assert tags(bundle(needing("libdep.so"))) == {"manylinux1_x86_64", "manylinux_2_5_x86_64"}


@pytest.mark.parametrize("flags", [(), ("--plat", MANYLINUX), ("--plat", MANYLINUX, "--only-plat")], ids=" ".join)
def test_a_bundled_library_counts_and_auditwheel_agrees(flags):
    needs("auditwheel", "patchelf")
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so", NEEDS_2_25))})
    sh("auditwheel", "repair", "--ldpaths", os.path.abspath("host"), "-w", "theirs", *flags, wheel)
    assert tags(bundle(wheel, *flags)) == tags(next(Path("theirs").iterdir()))


def test_after_auditwheel():
    needs("auditwheel", "patchelf")
    sh("auditwheel", "repair", "--ldpaths", os.path.abspath("host"), needing("libdep.so.1"))
    site = shipped(next(Path("wheelhouse").iterdir()), "--strip", "--add-rpath", "$ORIGIN/more", out="ours")
    assert call(site / EXT) == 42 and len(list(site.rglob("libdep*"))) == 1


def test_an_incompatible_tag_is_reported_with_the_symbol_and_the_chain():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so", NEEDS_2_25))})
    for flags, env in [(("--plat", "manylinux2014_x86_64"), {}), ((), {"AUDITWHEEL_PLAT": "manylinux_2_17_x86_64"})]:
        message = refusal("repair", "--from", "host", *flags, wheel, env=env)
        assert all(word in message for word in ("getrandom@GLIBC_2.25", "libdep", EXT))


def test_a_plat_that_is_wrong_or_unknown():
    wheel = pack({EXT: lib("ext.so", PLAIN)})
    assert "aarch64" in refusal("repair", "--plat", "manylinux_2_28_aarch64", wheel)
    assert "musl" in refusal("repair", "--plat", "musllinux_1_2_x86_64", wheel)
    assert "win_amd64" in refusal("repair", "--plat", "win_amd64", wheel, status=2)


def test_an_incorrect_tag_is_dropped_unless_tags_are_left_alone():
    wheel = pack({EXT: lib("host/ext.so", NEEDS_2_25)}, "manylinux_2_17_x86_64")
    result, found = bundle_warnings(wheel)
    assert tags(result) == {"manylinux_2_26_x86_64"} and "manylinux_2_17_x86_64" in named(found, "warning", "tag")
    assert bundle(wheel, "--no-update-tags", out="same").name == wheel.name


def test_a_wheel_that_was_wrongly_tagged_as_pure_is_corrected():
    result = bundle(needing("libdep.so", platform="any"))
    assert "any" not in tags(result) and b"Root-Is-Purelib: false" in sound(result)[f"{INFO}/WHEEL"]


def test_a_pure_wheel_is_copied_only_on_request():
    wheel = pack({"demo/a.py": b"a = 1"}, "any")
    assert "--allow-pure-python-wheel" in refusal("repair", wheel)
    result = bundle(wheel, "--allow-pure-python-wheel", source=".")
    assert result.name == wheel.name and sound(result)["demo/a.py"] == b"a = 1"


def test_a_newer_instruction_set_is_refused_unless_allowed():
    wheel = pack({EXT: lib("ext.so", PLAIN, "-Wl,-z,x86-64-v3")})
    assert "--disable-isa-ext-check" in refusal("repair", wheel)
    assert "manylinux_2_5_x86_64" in tags(bundle(wheel, "--disable-isa-ext-check", source="."))


def test_a_private_symbol_of_zlib_keeps_the_wheel_from_relying_on_the_systems():
    zlib = lib("host/libz.so.1", "int zcalloc(void) { return 42; }")
    wheel = pack({EXT: lib("ext.so", "int zcalloc(void); int f(void) { return zcalloc(); }", zlib)})
    message = refusal("repair", "--from", "host", "--plat", "manylinux_2_17_x86_64", wheel)
    assert "zcalloc" in message and "--include" in message
    assert len(bundled(bundle(wheel, "--plat", "manylinux_2_17_x86_64", "--include", "libz.so.1"))) == 1


def chain_for(compiler, *flags):
    b = lib("host/libb.so", GIVES_H, *flags, compiler=compiler)
    return lib("ext.so", USES_G, lib("host/liba.so", G_USES_H, b, *flags, compiler=compiler), *flags, compiler=compiler)


@pytest.mark.parametrize("arch", ["aarch64", "s390x", "i686"])
def test_another_architecture(arch):
    result = bundle(pack({EXT: chain_for(FOREIGN[arch].compiler)}, f"linux_{arch}"), "--strip")
    hide("host")
    assert all(it.startswith("manylinux") and it.endswith(arch) for it in tags(result))
    assert FOREIGN[arch].run(install(result) / EXT) == 42


def test_a_file_for_another_architecture_is_left_alone():
    other = lib("arm.so", PLAIN, "-Wl,-rpath,/build", compiler=FOREIGN["aarch64"].compiler)
    needing("libdep.so")
    result, found = bundle_warnings(pack({EXT: Path("ext.so"), "demo/arm.so": other}))
    assert sound(result)["demo/arm.so"] == other.read_bytes() and "demo/arm.so" in named(found, "warning", "tag")


@pytest.mark.parametrize("flags", [(), ("--plat", "musllinux_1_2_x86_64")], ids=" ".join)
def test_musl(flags):
    needs("musl-gcc")
    wheel = pack({EXT: chain_for("musl-gcc")})
    lib("glibc/liba.so", "int g(void) { return -1; }")
    result = bundle(wheel, "--from", "host", *flags, source="glibc")
    hide("host")
    assert all(it.startswith("musllinux_1_") for it in tags(result)) and len(bundled(result)) == 2
    assert sh(caller("musl-gcc"), install(result) / EXT, "f") == "42"


def test_musl_loads_a_vendor_file_that_has_no_path():
    needs("musl-gcc")
    vendor = lib("host/libnccl.so.2", G_USES_H, lib("host/libb.so", GIVES_H, compiler="musl-gcc"), compiler="musl-gcc")
    site = shipped(pack({EXT: lib("ext.so", USES_G, vendor, compiler="musl-gcc")}))
    assert sh(caller("musl-gcc"), site / EXT, "f") == "42"


def test_android_gets_runpath_and_keeps_libpython():
    system = [lib(f"ndk/{name}", IDLE, "-nostdlib") for name in ("libc.so", "liblog.so", "libpython3.13.so")]
    wheel = pack({EXT: chain_for("gcc", "-nostdlib", *system)}, "android_24_x86_64")
    result = bundle(wheel)
    site = install(result)
    assert tags(result) == {"android_24_x86_64"} and len(bundled(result)) == 2
    assert dynamic(site / EXT, "RUNPATH") == ["$ORIGIN/../demo.libs"] and dynamic(site / EXT, "RPATH") == []
    assert dynamic(next(site.rglob("liba*")), "RUNPATH") == ["$ORIGIN"]
    assert "libpython3.13.so" in dynamic(site / EXT, "NEEDED")


def test_an_executable_in_scripts_is_replaced_by_a_launcher():
    plain = cc("plain", "int main(void) { return 0; }")
    scripts = {"demo-1.0.data/scripts/hello": cc("hello", HELLO, lib("host/libdep.so.1", GIVES_G))}
    result = bundle(pack(scripts | {"demo-1.0.data/scripts/plain": plain}), "--strip")
    hide("host")
    assert sound(result)["demo-1.0.data/scripts/plain"].startswith(b"\x7fELF")
    sh(sys.executable, "-m", "venv", "--without-pip", "venv")
    sh(sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "--no-index", result)
    done = subprocess.run(["venv/bin/hello", "two words"], text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (7, "42 two words")


def test_an_executable_keeps_libpython():
    python = lib("host/libpython3.11.so.1.0", IDLE)
    wheel = pack({"demo/bin/hello": cc("hello", HELLO, lib("host/libdep.so.1", GIVES_G, python), python)})
    result, found = bundle_warnings(wheel)
    site = install(result)
    assert python.name in named(found, "warning", "host") and len(bundled(result)) == 1
    assert all(python.name in dynamic(it, "NEEDED") for it in [site / "demo/bin/hello", *site.glob("demo.libs/*")])


def test_a_library_outside_site_packages_cannot_use_bundled_libraries():
    needing("libdep.so")
    member = "demo-1.0.data/data/lib/libx.so"
    assert member in refusal("bundle", "--from", "host", pack({member: Path("ext.so")}))


def test_an_executable_finds_the_wheels_own_library_in_the_prefix():
    dep = lib("libdep.so.1", GIVES_G)
    files = {"demo-1.0.data/data/lib/libdep.so.1": dep, "demo-1.0.data/scripts/hello": cc("hello", HELLO, dep)}
    sh(sys.executable, "-m", "installer", "--prefix", "prefix", bundle(pack(files), source="."))
    assert subprocess.run(["prefix/bin/hello", "x"], text=True, capture_output=True).stdout == "42 x"


def test_the_sbom_names_the_system_package():
    needs("dpkg-query", "eu-elflint")
    library = shutil.copy(sh("gcc", "-print-file-name=libelf.so.1").strip(), "libelf.so")
    result = tool("repair", pack({EXT: lib("ext.so", PLAIN, f"./{library}")})).stdout.strip()
    (component,) = json.loads(sound(result)[f"{INFO}/sboms/wheelfix.cdx.json"])["components"][:1]
    assert component["version"] == sh("dpkg-query", "-Wf", "${Version}", component["name"])
    assert component["name"].startswith("libelf1") and component["purl"].startswith("pkg:deb/")
