"""An installer's records stay correct, and its cache and links are not modified."""

import hashlib
import json
import os
import resource
import stat
import subprocess
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, call, cc, dynamic, install, lib, pack, refusal, sh, sound, tool
from pythons import environment, site_of
from running import command_line
from test_directories import require_true_records


def debug_wheel():
    return pack({EXT: lib("ext.so", PLAIN, "-g")}, MANYLINUX)


@pytest.mark.parametrize("mode", ["copy", "hardlink", "symlink"])
@pytest.mark.parametrize("name", ["wheelfix", "patchelf"])
def test_editing_a_single_file_updates_record_and_leaves_the_cache_alone(mode, name):
    prefix = environment()
    sh("uv", "--cache-dir", "cache", "pip", "install", "--python", prefix, "--link-mode", mode, debug_wheel())
    cached = {path: path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()}
    Path(name).symlink_to(os.environ["WHEELFIX"])
    sh(f"./{name}", "--set-rpath", "/elsewhere", site_of(prefix) / EXT)
    assert dynamic(site_of(prefix) / EXT, "RUNPATH") == ["/elsewhere"]
    require_true_records(site_of(prefix))
    assert cached == {path: path.read_bytes() for path in cached}


@pytest.mark.parametrize("target", ["bin", "bin/tool"])
def test_record_is_updated_for_an_executable_outside_site_packages(target):
    program = cc("tool", "int main(void) { return 0; }")
    prefix = environment(pack({"demo-1.0.data/scripts/tool": program}, MANYLINUX))
    tool("--strip", prefix / target)
    assert (prefix / "bin/tool").stat().st_size < program.stat().st_size
    require_true_records(site_of(prefix))


def conda_prefix():
    library = lib("base/lib/libg.so.1.2", GIVES_G, "-g", soname="libg.so.1")
    Path("base/lib/libg.so.1").symlink_to(library.name)
    lib("base/pkgs/libg-1.0-0/lib/libg.so.1.2", GIVES_G, "-g")
    hashed = hashlib.sha256(library.read_bytes()).hexdigest()
    paths = [
        {"_path": "lib/libg.so.1.2", "sha256": hashed, "sha256_in_prefix": hashed, "size_in_bytes": 1},
        {"_path": "lib/libg.so.1", "path_type": "softlink"},
    ]
    record = Path("base/conda-meta/libg-1.0-0.json")
    record.parent.mkdir()
    record.write_text(json.dumps({"files": [it["_path"] for it in paths], "paths_data": {"paths": paths}}))
    return library, record


@pytest.mark.parametrize("target", ["base", "base/lib", "base/lib/libg.so.1"])
def test_condas_records_are_updated_and_its_cache_is_not(target):
    library, record = conda_prefix()
    original, cached = library.read_bytes(), Path("base/pkgs/libg-1.0-0/lib/libg.so.1.2").read_bytes()
    tool("--strip", target)
    entry = json.loads(record.read_text())["paths_data"]["paths"][0]
    assert entry["sha256_in_prefix"] == hashlib.sha256(library.read_bytes()).hexdigest()
    assert entry["size_in_bytes"] == library.stat().st_size < len(original)
    assert entry["sha256"] == hashlib.sha256(original).hexdigest()
    assert Path("base/pkgs/libg-1.0-0/lib/libg.so.1.2").read_bytes() == cached


def test_a_removal_includes_symlinks_and_keeps_condas_record():
    _, record = conda_prefix()
    tool("--remove-file", "libg*", "base")
    assert sorted(os.listdir("base")) == ["conda-meta", "pkgs"]
    assert json.loads(record.read_text()) == {"files": [], "paths_data": {"paths": []}}


@pytest.mark.parametrize("target", ["site", "site/nvidia", "site/nvidia/bin/tool", "wheel"])
def test_a_file_is_a_vendors_if_its_distribution_is(target):
    program = cc("tool", "int main(void) { return 0; }")
    wheel = pack({"nvidia/bin/tool": program}, MANYLINUX, "nvidia_cuda_tools")
    site = install(wheel)
    target = wheel if target == "wheel" else target

    def installed():
        return sound(wheel)["nvidia/bin/tool"] if target == wheel else (site / "nvidia/bin/tool").read_bytes()

    assert "--modify-vendor" in tool("--strip", target, status=(0, 1)).stderr
    assert installed() == program.read_bytes()
    tool("--strip", "--modify-vendor", target)
    assert len(installed()) < program.stat().st_size


def test_a_new_name_keeps_the_mode():
    wheel = debug_wheel()
    wheel.chmod(0o600)
    tool("--local-version", "mine", wheel)
    (renamed,) = Path().glob("*.whl")
    assert "+mine" in renamed.name and stat.S_IMODE(renamed.stat().st_mode) == 0o600


def test_the_umask_holds_and_debug_files_are_as_private_as_their_library():
    library = lib("ext.so", PLAIN, "-g", "-Wl,--build-id")
    tool("--strip", "--output", "copy.so", library, umask=0o077)
    assert stat.S_IMODE(Path("copy.so").stat().st_mode) == 0o700
    library.chmod(0o700)
    tool("--split-debug", "debug", library, umask=0o022)
    assert [stat.S_IMODE(it.stat().st_mode) for it in Path("debug").rglob("*.debug")] == [0o600]


def test_an_existing_debug_file_is_kept_only_if_it_is_valid_and_from_the_same_build():
    library = lib("ext.so", PLAIN, "-g", "-Wl,--build-id")
    tool("--split-debug", "debug", "--output", "first.so", library)
    (debug,) = Path("debug").rglob("*.debug")
    whole = debug.read_bytes()
    sh("strip", "--strip-debug", "-o", "lesser.so", library)
    tool("--split-debug", "debug", "lesser.so")
    assert debug.read_bytes() == whole
    for stranger in (bytes(2 * len(whole)), lib("other.so", GIVES_G + "char big[99999] = {1};", "-g3").read_bytes()):
        debug.write_bytes(stranger)
        tool("--split-debug", "debug", "--output", "second.so", library)
        assert debug.read_bytes() == whole


def test_an_output_that_cannot_be_written_leaves_everything_as_it_was():
    site = install(debug_wheel())
    Path("debug").write_text("a file, and no directory")
    refusal("--split-debug", "debug", site, status=3)
    assert call(site / EXT) == 42


def test_runs_on_one_environment_take_turns():
    site = install(pack({f"demo/lib{i}.so": lib(f"lib{i}.so", PLAIN) for i in range(8)}, MANYLINUX))
    runs = [subprocess.Popen(command_line("--add-rpath", f"/{i}", "--only", f"lib{i}.so", site)) for i in range(8)]
    assert [it.wait() for it in runs] == [0] * 8
    assert [dynamic(site / f"demo/lib{i}.so", "RUNPATH") for i in range(8)] == [[f"/{i}"] for i in range(8)]
    require_true_records(site)


def test_hard_links_need_no_descriptor_each():
    site = install(debug_wheel())
    for i in range(200):
        os.link(site / EXT, site / f"demo/link{i}.so")
    tool("--strip", site, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert (site / EXT).stat().st_nlink == 201 and b".debug_info" not in (site / EXT).read_bytes()
