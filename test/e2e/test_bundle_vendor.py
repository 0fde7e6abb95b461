"""Vendor libraries are bundled unmodified, with their dlopen dependencies. Only the project's files are edited."""

import json
import os
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    INFO,
    MANYLINUX,
    USES_G,
    bundle,
    call,
    dynamic,
    hide,
    install,
    lib,
    pack,
    raw_members,
    refusal,
    runpath,
    sound,
    tool,
)
from stock import (
    G_USES_H,
    GIVES_H,
    IDLE,
    bundle_warnings,
    bundled,
    holding,
    named,
    needing,
    opens,
    remarks,
    rules,
    shipped,
    text,
    warnings_of,
)

BUILTINS = "libnvrtc-builtins.so.12.1"
ORIGIN = runpath("$ORIGIN")


def using(vendor, *flags):
    return pack({EXT: lib("ext.so", USES_G, vendor, *flags)})


def nvrtc(function="g", directory="host"):
    lib(f"{directory}/{BUILTINS}", "int b(void) { return 42; }")
    real = lib(f"{directory}/libnvrtc.so.12.1.105", opens(function, BUILTINS, "b"), soname="libnvrtc.so.12")
    Path(directory, "libnvrtc.so.12").symlink_to(real.name)
    return real


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)


def test_a_dlopen_dependency_is_bundled_and_nothing_is_modified():
    vendor = nvrtc().read_bytes()
    lib("host/libnvrtc-builtins.so.11.8", IDLE)
    site = shipped(using("host/libnvrtc.so.12", ORIGIN), "--strip")
    assert call(site / EXT) == 42 and (site / "demo.libs/libnvrtc.so.12").read_bytes() == vendor
    assert sorted(os.listdir(site / "demo.libs")) == [BUILTINS, "libnvrtc.so.12"]


def test_a_required_dlopen_dependency_must_be_next_to_the_library_that_opens_it():
    wheel = using(nvrtc())
    os.renames(f"host/{BUILTINS}", f"other/{BUILTINS}")
    message = refusal("bundle", "--from", "host", "--from", "other", wheel)
    assert "libnvrtc-builtins" in message and f"libnvrtc.so.12 <- {EXT}" in message
    assert bundled(bundle(wheel, "--exclude", "libnvrtc-builtins*")) == ["libnvrtc.so.12"]


@pytest.mark.parametrize("directory", ["host", "other"])
def test_the_dlopen_dependency_of_an_optional_dlopen_dependency(directory):
    nvrtc("h", directory)
    wheel = using(lib("host/libcufft.so.11", opens("g", "libnvrtc.so.12", "h"), ORIGIN))
    site = shipped(wheel, "--from", directory)
    assert call(site / EXT) == 42


def test_a_missing_optional_dlopen_dependency_warns_and_another_cudas_is_not_used():
    lib("host/libnvrtc.so.13", IDLE)
    result, found = bundle_warnings(needing("libcufft.so.11"))
    assert bundled(result) == ["libcufft.so.11"]
    assert {"libnvrtc.so.*", "libcufft.so.11"} <= named(found, "warning", "companion")


def test_cudnn_is_bundled_with_the_parts_that_it_names_and_its_plugins():
    lib("host/libcudnn_engines_precompiled.so.9", GIVES_H)
    lib("host/libcudnn_graph.so.9", opens("graph", "libcudnn_engines_precompiled.so.9", "h"), ORIGIN)
    lib("host/libcudnn_ops_infer.so.8", IDLE)
    wheel = using(lib("host/libcudnn.so.9", opens("g", "libcudnn_graph.so.9", "graph"), ORIGIN))
    site = shipped(wheel)
    assert call(site / EXT) == 42 and len(os.listdir(site / "demo.libs")) == 3
    Path("host.hidden/libcudnn_graph.so.9").unlink()
    assert "libcudnn_graph.so.9" in refusal("bundle", "--from", "host.hidden", wheel)


def test_a_plugin_whose_dependency_is_missing_is_left_out():
    lib("host/nvshmem_bootstrap_uid.so.3", GIVES_H)
    lib("host/nvshmem_bootstrap_odd.so.3", IDLE, lib("gone/libgone.so", IDLE))
    lib("host/nvshmem_bootstrap_mpi.so.3", IDLE, lib("gone/libmpi.so.40", IDLE))
    result, found = bundle_warnings(
        using(lib("host/libnvshmem_host.so.3", opens("g", "nvshmem_bootstrap_uid.so.3", "h"), ORIGIN))
    )
    hide("host")
    assert bundled(result) == ["libnvshmem_host.so.3", "nvshmem_bootstrap_mpi.so.3", "nvshmem_bootstrap_uid.so.3"]
    assert {"nvshmem_bootstrap_odd.so.3", "libgone.so"} <= named(found, "warning", "companion")
    assert call(install(result) / EXT) == 42


@pytest.mark.parametrize("path", [(), (ORIGIN,), (runpath("/usr/local/cuda/lib64"),)], ids=str)
@pytest.mark.parametrize("inner", ["libnvJitLink.so.13", "libhelper.so.1"])
def test_what_a_vendor_file_needs_keeps_its_name_and_beats_the_environment(inner, path):
    lib(f"decoy/{inner}", "int h(void) { return -1; }")
    vendor = lib("host/libcusparse.so.12", G_USES_H, lib(f"host/{inner}", GIVES_H), *path)
    original = vendor.read_bytes()
    site = shipped(using(vendor))
    assert call(site / EXT, env={"LD_LIBRARY_PATH": os.path.abspath("decoy")}) == 42
    assert (site / "demo.libs/libcusparse.so.12").read_bytes() == original


def test_an_ordinary_library_gets_dt_needed_entries_for_its_vendor_dependency():
    link = lib("host/libnvJitLink.so.13", "int j(void) { return 42; }")
    lib("decoy/libnvJitLink.so.13", "int j(void) { return -1; }")
    sparse = lib("host/libcusparse.so.12", "int j(void); int h(void) { return j(); }", link, ORIGIN)
    site = shipped(using(lib("host/libmagma.so", G_USES_H, sparse)))
    assert call(site / EXT, env={"LD_LIBRARY_PATH": os.path.abspath("decoy")}) == 42


def test_a_plugin_that_cannot_load_unedited_is_reported():
    lib("host/nvshmem_bootstrap_uid.so.3", GIVES_H)
    source = opens("g", "nvshmem_bootstrap_uid.so.3", "h")
    wheel = using(lib("host/libnvshmem_host.so.3", source, runpath("/opt/nvshmem/lib")))
    assert "nvshmem_bootstrap_uid.so.3" in remarks(wheel, "-w", "plain")[1]
    assert call(shipped(wheel, "--modify-vendor") / EXT) == 42


def test_modify_vendor_lets_each_load_alone():
    vendor = lib("host/libcusparse.so.12", G_USES_H, lib("host/libnvJitLink.so.13", GIVES_H), runpath("/build"))
    site = shipped(using(vendor), "--modify-vendor")
    assert call(site / "demo.libs/libcusparse.so.12", "g") == call(site / EXT) == 42


def test_a_vendor_file_in_the_wheel_gets_its_dlopen_dependency():
    real = nvrtc()
    site = shipped(pack({EXT: lib("ext.so", USES_G, real), "demo/lib/libnvrtc.so.12": real}))
    assert call(site / EXT) == 42 and len(list(site.rglob("libnvrtc.so*"))) == 1


def test_bundling_with_a_requirement_on_torch_suggests_linking():
    assert "--link nvidia" in remarks(needing("libcudart.so.12", requires=["nvidia-cuda-runtime-cu12"]))[1]
    assert "--link nvidia" in remarks(needing("libcudart.so.12", requires=["torch"]))[1]
    assert "--link nvidia" not in remarks(needing("libcudart.so.12", requires=["numpy"]))[1]


def test_a_driver_inside_the_wheel_warns():
    needing("libcuda.so.1")
    wheel = pack({EXT: Path("ext.so"), "demo/libcuda.so.1": Path("host/libcuda.so.1")})
    assert "demo/libcuda.so.1" in named(bundle_warnings(wheel)[1], "warning", "driver")


def test_libraries_of_different_cuda_versions_warn():
    _, found = bundle_warnings(needing("libcublas.so.12", "libcudart.so.13"))
    assert {"libcublas.so.12", "libcudart.so.13"} <= named(found, "warning", "cuda-version")


def test_a_missing_vendor_library_suggests_its_wheel():
    message = refusal("bundle", "--ldpaths", "nowhere", needing("libcublas.so.12"))
    assert "--link nvidia" in message and "nvidia-cublas-cu12" in message


def test_the_licence_comes_from_the_toolkits_root():
    wheel = needing("libcudart.so.12")
    assert "libcudart.so.12" in named(bundle_warnings(wheel, "-w", "without")[1], "warning", "licence")
    os.renames("host", "cuda/lib64")
    terms = b"License Agreement for NVIDIA\n  Software Development Kits"
    write("cuda/EULA.txt", terms.decode())
    files = sound(bundle(wheel, source="cuda/lib64"))
    assert [data for name, data in files.items() if name.startswith(f"{INFO}/licenses/")] == [terms]


def test_the_licence_and_the_version_come_from_an_installed_wheel():
    wheel = needing("libcudart.so.12")
    files = {"nvidia/lib/libcudart.so.12": Path("host/libcudart.so.12"), "rt-1.0.dist-info/License.txt": b"terms"}
    install(pack(files, MANYLINUX, "rt"), site="packages")
    result = sound(bundle(wheel, source="packages/nvidia/lib"))
    assert result[f"{INFO}/licenses/rt/License.txt"] == b"terms"
    assert json.loads(result[f"{INFO}/sboms/wheelfix.cdx.json"])["components"][0]["purl"] == "pkg:pypi/rt@1.0"


def test_the_sbom_lists_every_bundled_library_across_runs():
    first = bundle(needing("libdep.so.1", "libcudart.so.12"), "--exclude", "libcudart*")
    second = bundle(first, out="second")
    bill = json.loads(sound(second)[f"{INFO}/sboms/wheelfix.cdx.json"])
    references = [it["bom-ref"] for it in bill["components"]]
    assert (bill["bomFormat"], bill["metadata"]["component"]["purl"]) == ("CycloneDX", "pkg:pypi/demo@1.0")
    assert sorted(references) == [f"demo.libs/{it}" for it in bundled(second)] and len(references) == 2
    assert bill["dependencies"] == [{"ref": "pkg:pypi/demo@1.0", "dependsOn": references}]


@pytest.mark.pipeline
def test_from_a_wheel_the_compressed_bytes_are_copied():
    lib(f"host/{BUILTINS}", "int b(void) { return 42; }")
    vendor = lib("host/libnvrtc.so.12", opens("g", BUILTINS, "b") + holding(text(3 << 20)))
    files = {f"nvidia/lib/{it.name}": it for it in Path("host").iterdir()}
    source = pack(files | {"rtc-1.0.dist-info/licenses/terms.txt": b"terms"}, MANYLINUX, "rtc", level=1)
    result = bundle(using(vendor), "-j", "4", source=source)
    hide("host")
    ours, theirs = raw_members(result), raw_members(source)
    assert all(ours[name.replace("nvidia/lib", "demo.libs")] == theirs[name] for name in files)
    assert sound(result)[f"{INFO}/licenses/rtc/terms.txt"] == b"terms" and call(install(result) / EXT) == 42


def test_from_a_wheel_an_ordinary_library_is_renamed_and_relinked():
    b = lib("host/libb.so.1", GIVES_H)
    a = lib("host/liba.so.1", G_USES_H, b)
    source = pack({"x/liba.so.1": a, "y/libb.so.1": b}, MANYLINUX, "source")
    site = shipped(using(a), source=source)
    assert call(site / EXT) == 42 and dynamic(site / EXT, "NEEDED")[0].startswith("liba-")


def test_a_users_catalogue():
    write(
        "acme.toml",
        """version = 1
drivers = ["libacme-driver.so*"]
[[library]]
names = ["libacme.so*"]
product = "Acme"
companions = ["libacme_jit.so.{major}"]
data = ["acme/kernels"]
""",
    )
    write("host/acme/kernels/deep/k.bin", "kernel")
    lib("host/libacme_jit.so.3", GIVES_H)
    wheel = using(lib("host/libacme.so.3", opens("g", "libacme_jit.so.3", "h")))
    result, found = bundle_warnings(wheel, "--catalogue", "acme.toml")
    hide("host")
    assert bundled(result) == ["acme/kernels/deep/k.bin", "libacme.so.3", "libacme_jit.so.3"]
    (restricted,) = [it for it in found if it["rule"] == "licence" and "--exclude" in it["hint"]]
    assert "libacme.so.3" in named([restricted], "warning", "licence") and call(install(result) / EXT) == 42
    driver = lib("gone/libacme-driver.so.1", GIVES_G)
    tool("bundle", "--catalogue", "acme.toml", using(driver))
    write("acme.toml", 'version = 1\n[[library]]\nnames = ["libacme.so*"]\nproduct = "Acme"\ncompanion = []\n')
    assert "companions" in refusal("bundle", "--catalogue", "acme.toml", wheel, status=2)


def test_a_vendor_library_that_is_not_under_from_is_warned_of():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("toolkit/lib64/libcurand.so.10", GIVES_G))})
    env = {"LD_LIBRARY_PATH": "toolkit/lib64"}
    found = warnings_of("bundle", "--from", "toolkit", wheel, env=env)
    assert {"--from", "toolkit/lib64/libcurand.so.10"} <= named(found, "warning", "unmatched")
    assert ("warning", "unmatched") not in rules(warnings_of("bundle", "--from", "toolkit/lib64", wheel, env=env))
