"""`bundle`, the safety check and `check` agree; library names, licences and the SBOM follow from the plan."""

import json
import re
import struct
from pathlib import Path

import pytest
from gate import members, recorded, write_zip
from kit import (
    EXT,
    GIVES_G,
    INFO,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    call,
    cc,
    dynamic,
    hide,
    install,
    lib,
    pack,
    python,
    rpath,
    segments,
    sound,
    tool,
    versioned,
)
from packaging.metadata import Metadata
from stock import G_USES_H, bundle_warnings, bundled, holding, named, needing, refused_for

SBOM = f"{INFO}/sboms/wheelfix.cdx.json"


def test_bundle_warns_about_what_would_fail_check():
    stack = lib("host/libstack.so.1", GIVES_G, "-Wl,-z,execstack")
    program = cc("program", "int main(void) { return 0; }", "-Wl,--dynamic-linker=/opt/conda/lib/ld.so")
    _, found = bundle_warnings(pack({EXT: lib("ext.so", USES_G, stack), "demo/program": program}))
    assert any(name.startswith("demo.libs/libstack-") for name in named(found, "warning", "execstack"))
    assert {"demo/program", "/opt/conda/lib/ld.so"} <= named(found, "warning", "unresolved")


def test_bundle_refuses_what_the_loader_would_abort_on():
    source = "int g(void); int other(void) { return g(); }" + PLAIN
    data = bytearray(lib("ext.so", source, lib("host/libdep.so.1", GIVES_G, versioned("V1")), "-lm").read_bytes())
    (at,) = [it[2] for it in segments(data) if it[0] == 2]
    data[at : at + 16] = data[at + 16 : at + 32]
    wheel = pack({EXT: bytes(data)})
    assert {EXT, "libdep.so.1", "V1"} <= refused_for("elf", "bundle", "--from", "host", wheel)
    tool("bundle", "--from", "host", "--ignore", "elf", wheel)


def test_a_removal_is_checked_against_the_copy_that_loads():
    used, other = lib("b/libx.so", GIVES_G), lib("a/libx.so", "int unrelated;")
    files = {"demo/a/libx.so": other, "demo/b/libx.so": used}
    wheel = pack({EXT: lib("ext.so", USES_G, used, rpath("$ORIGIN/b"))} | files)
    assert "g" in refused_for("symbol", "--remove-needed", "libx.so", wheel)
    assert {EXT, "demo/b/libx.so"} <= refused_for("supplier", "--remove-file", "demo/b/libx.so", wheel)
    assert {EXT, "demo/a/libx.so", "demo/b/libx.so"} <= refused_for(
        "supplier", "--only", EXT, "--set-rpath", "$ORIGIN/a", wheel
    )
    tool("--remove-file", "demo/a/libx.so", wheel)
    assert call(install(wheel) / EXT) == 42


@pytest.mark.parametrize("held", [True, False])
def test_variants_that_share_a_library_keep_their_own_dependencies(held):
    files = {}
    for number, variant in enumerate(("cpu", "gpu"), 1):
        impl = lib(f"host/{variant}/libimpl.so", f"int h(void) {{ return {number}; }}")
        files["demo/libmiddle.so"] = lib("libmiddle.so", G_USES_H, impl)
        path = rpath("$ORIGIN/..:" + ("$ORIGIN" if held else str(impl.parent.resolve())))
        files[f"demo/{variant}/ext.so"] = lib(f"{variant}/ext.so", USES_G, "libmiddle.so", path)
        if held:
            files[f"demo/{variant}/libimpl.so"] = impl
    site = install(bundle(pack(files)))
    hide("host")
    assert [call(site / f"demo/{variant}/ext.so") for variant in ("cpu", "gpu")] == [1, 2]


def test_libraries_that_are_pruned_differently_differ_in_name():
    images = b"".join(struct.pack("<HHIQ12xI32x", 2, 0x101, 64, 64, arch) + bytes([arch]) * 64 for arch in (80, 90))
    fatbin = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(images)) + images
    kernels = lib("host/libkernels.so", "int h(void) { return 42; }" + holding(fatbin, ".nv_fatbin"))
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libfront.so", G_USES_H, kernels))})
    one, other = (set(bundled(bundle(wheel, "--keep-arch", arch, out=arch))) for arch in ("sm_80", "sm_90"))
    assert len(one) == 2 and not one & other


def test_a_table_of_edits_means_what_the_flags_mean():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libcudart.so.12", GIVES_G, "-g"))})
    Path("edits.toml").write_text("[[edits]]\nstrip = true\nmodify-vendor = true\n")
    by_flags = bundle(wheel, "--strip", "--modify-vendor", out="a")
    assert by_flags.read_bytes() == bundle(wheel, "--config", "edits.toml", out="b").read_bytes()
    assert b".debug_info" not in sound(by_flags)["demo.libs/libcudart.so.12"]


def test_a_scoped_edit_applies_to_a_bundled_library_before_its_dependencies_are_resolved():
    dep = lib("host/libdep.so", GIVES_G, lib("gone/libidle.so", ""))
    Path("edits.toml").write_text('[[edits]]\nonly = "libdep.so"\nremove-needed = "libidle.so"\n')
    site = install(bundle(pack({EXT: lib("ext.so", USES_G, dep)}), "--config", "edits.toml"))
    assert "libidle.so" not in dynamic(next(site.glob("demo.libs/*")), "NEEDED") and call(site / EXT) == 42


def installed(name, library):
    """A distribution in site-packages/ that owns one library."""
    path = lib(f"site-packages/{name}/lib/{library}", GIVES_G + f"int {name};")
    info = Path(f"site-packages/{name}-1.0.dist-info")
    (info / "licenses/third").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (info / "RECORD").write_text(f"{name}/lib/{library},,\n")
    (info / "licenses/LICENSE").write_text(f"the terms of {name}")
    (info / "licenses/third/LICENSE").write_text("a third party's terms")
    return path


def licences(wheel):
    return {name.split("/licenses/")[1]: data for name, data in sound(wheel).items() if "/licenses/" in name}


@pytest.mark.parametrize("version", ["2.1", "2.4"])
def test_licences_come_from_the_owning_package_and_none_is_lost(version):
    installed("aaa", "libfoo.so.1")
    files = {EXT: lib("ext.so", USES_G, installed("zzz", "libfoo.so.1")), f"{INFO}/licenses/zzz/LICENSE": b"ours"}
    result = bundle(pack(files, metadata_version=version), source="site-packages/zzz/lib")
    added = {"zzz/LICENSE.2": b"the terms of zzz", "zzz/third/LICENSE": b"a third party's terms"}
    assert licences(result) == added | {"zzz/LICENSE": b"ours"}
    assert [it["purl"] for it in json.loads(sound(result)[SBOM])["components"]] == ["pkg:pypi/zzz@1.0"]
    declared = Metadata.from_email(sound(result)[f"{INFO}/METADATA"], validate=True).license_files
    assert declared == (list(added) if version == "2.4" else None)


@pytest.mark.parametrize("records_licences", [True, False])
def test_bundling_again_leaves_nothing_stale(records_licences):
    cudart = installed("runtime", "libcudart.so.13")
    init = b'import ctypes\nanswer = ctypes.CDLL("libcudart.so.13").g()\n'
    files = {"demo/__init__.py": init, EXT: lib("ext.so", PLAIN), f"{INFO}/licenses/LICENSE": b"ours"}
    wheel = pack(files, metadata_version="2.4" if records_licences else "2.1")
    first = bundle(wheel, "--include", cudart.name, "--preload", source=cudart.parent, out="first")
    if not records_licences:  # as written by older versions, with no licences in the SBOM and no manifest
        files = members(first)
        del files[f"{INFO}/wheelfix-preload.json"]
        write_zip(first, recorded(files | {SBOM: files[SBOM].replace(b"wheelfix:licence", b"other")}))
    provider = pack({"nvidia/cu13/lib/libcudart.so.13": cudart}, MANYLINUX, "nvidia_cuda_runtime")
    second = bundle(first, "--link", provider, source=".")
    assert licences(second) == {"LICENSE": b"ours"} and SBOM not in sound(second) and not bundled(second)
    assert b"License-File" not in sound(second)[f"{INFO}/METADATA"]
    assert python(install(provider, second), "import demo; print(demo.answer)") == "42"


def test_the_trace_shows_each_search():
    trace = tool("bundle", "-vv", "--dry-run", "--from", "host", needing("libdep.so")).stderr
    assert "host/libdep.so" in trace and re.search(r"demo/\.\./demo\.libs .*RPATH.*demo/ext\.so", trace)
