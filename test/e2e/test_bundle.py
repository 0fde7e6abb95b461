"""Bundling ordinary libraries: how they are found, what they are named, and how the loader finds the copies."""

import os
import re
import shutil
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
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
    refusal,
    rpath,
    runpath,
    sh,
    sound,
    tool,
    versioned,
)
from needs import needs
from stock import (
    G_USES_H,
    GIVES_H,
    IDLE,
    bundle_warnings,
    bundled,
    chain,
    classes,
    named,
    needing,
    opens,
    refused_for,
    remarks,
    rules,
    shipped,
)


def test_every_library_loads_alone_under_a_hashed_name():
    site = shipped(pack({EXT: chain()}))
    (a,) = site.rglob("liba*")
    assert call(site / EXT) == call(a, "g") == 42
    assert re.fullmatch(r"liba-[0-9a-f]{8}\.so\.1", a.name) and dynamic(a, "SONAME") == [a.name]


def test_a_hashed_name_covers_what_the_library_loads():
    wheel = pack({EXT: chain()})
    first = bundled(bundle(wheel))
    lib("host/libb.so.1", "int h(void) { return 43; }", versioned("B_1"))
    assert len(first) == 2 and not set(first) & set(bundled(bundle(wheel, out="second")))


@pytest.mark.parametrize("directory", [".", "dist"])
def test_without_an_argument_the_wheel_is_found_automatically(directory):
    wheel = pack({EXT: chain()})
    os.renames(wheel, Path(directory, wheel))
    done = tool("bundle", "--from", "host")
    hide("host")
    assert wheel.name in done.stderr and call(install(done.stdout.strip()) / EXT) == 42


def test_every_class():
    names = ["libother.so.1", "libcuda.so.1", "libskip.so", "libpython3.11.so.1.0", "libc10.so", "libmpi.so.40"]
    needing(*names, "libown.so", "libcudart.so.12")
    wheel = pack({EXT: Path("ext.so"), "demo/lib/libown.so": Path("host/libown.so")})
    assert classes(wheel, "--exclude", "libsk*") == {
        "libcuda.so.1": "driver",
        "libskip.so": "excluded",
        "libpython3.11.so.1.0": "interpreter",
        "libc10.so": "linked",
        "libown.so": "in the wheel",
        "libc.so.6": "platform",
        "libmpi.so.40": "host",
        "libcudart.so.12": "vendor",
        "libother.so.1": "other",
    }
    plan = tool("bundle", "--from", "host", "--dry-run", wheel).stdout
    assert re.search(r"^vendor +libcudart.so.12 -> demo.libs/libcudart.so.12 \(--from host\)$", plan, re.M)
    assert not Path("wheelhouse").exists()
    result, found = bundle_warnings(wheel, "--exclude", "libsk*")
    assert [re.sub("-[0-9a-f]{8}", "", it) for it in bundled(result)] == ["libcudart.so.12", "libother.so.1"]
    assert "libmpi.so.40" in named(found, "warning", "host") and "libcuda.so.1" not in str(found)
    needed = dynamic(install(result) / EXT, "NEEDED")
    assert {"libcuda.so.1", "libskip.so", "libmpi.so.40"} <= set(needed) and "libpython3.11.so.1.0" not in needed


def test_a_library_that_is_not_bundled_need_not_exist():
    wheel = needing("libcuda.so.1", "libskip.so", "libibverbs.so.1", "libpython3.12.so.1.0")
    hide("host")
    assert bundled(bundle(wheel, "--exclude", "libskip.so", source=".")) == []


def test_an_exclusion_covers_what_only_that_library_needs():
    assert bundled(bundle(pack({EXT: chain()}), "--exclude", "liba.so.*")) == []


def test_an_exclusion_that_matches_nothing_warns():
    _, found = bundle_warnings(needing("liba.so.1"), "--exclude", "liba.so")
    assert "--exclude liba.so" in named(found, "warning", "unmatched")


@pytest.mark.parametrize("name", ["liba.so", "libb*"])
@pytest.mark.parametrize("flag", ["--include", "--keep-name"])
def test_a_request_that_matches_nothing_is_refused(flag, name):
    wheel = needing("liba.so.1")
    assert f"{flag} {name}" in refused_for("unmatched", "bundle", "--from", "host", flag, name, wheel)
    assert f"{flag} {name}" in named(bundle_warnings(wheel, flag, name, "--missing-ok")[1], "warning", "unmatched")


def test_what_is_both_included_and_excluded_is_refused():
    flags = ("--from", "host", "--include", "liba.so.1", "--exclude", "liba*")
    assert {"--include liba.so.1", "--exclude liba*"} <= refused_for(
        "unmatched", "bundle", *flags, needing("liba.so.1")
    )


def test_include_supports_dlopen_by_name():
    lib("host/libplug.so.2", G_USES_H, lib("host/libb.so.1", GIVES_H))
    wheel = pack({EXT: lib("ext.so", opens("f", "libplug.so.2", "g"))})
    (finding,) = [it for it in bundle_warnings(wheel, "-w", "without")[1] if it["rule"] == "dlopen"]
    assert "libplug.so.2" in named([finding], "note", "dlopen") and "--include" in finding["hint"]
    assert ("note", "dlopen") not in rules(bundle_warnings(wheel, "--include", "libplug*", "-w", "with")[1])
    assert call(shipped(wheel, "--include", "libplug.so.2") / EXT) == 42


def test_include_supports_a_bundled_librarys_dlopen():
    lib("host/libplug.so", GIVES_H)
    opener = lib("host/liba.so", opens("g", "libplug.so", "h"), runpath("$ORIGIN"))
    assert call(shipped(pack({EXT: lib("ext.so", USES_G, opener)}), "--include", "libplug.so") / EXT) == 42


def test_include_supports_dlopen_of_another_files_dependency():
    lister = lib("lister.so", USES_G, lib("host/libplug.so", GIVES_G))
    wheel = pack({EXT: lib("ext.so", opens("f", "libplug.so", "g")), "demo/lister.so": lister})
    assert call(shipped(wheel, "--include", "libplug.so") / EXT) == 42


def test_include_accepts_a_host_or_platform_library_but_no_driver():
    wheel = needing("libmpi.so.40", "libz.so.1", "libcuda.so.1")
    result, _ = remarks(wheel, "--include", "libmpi.so.40", "--include", "libz.so.1")
    assert [it.split("-")[0] for it in bundled(result)] == ["libmpi", "libz"]
    assert "--include libcuda.so.1" in refused_for(
        "unmatched", "bundle", "--from", "host", "--include", "libcuda.so.1", wheel
    )


def test_keep_name():
    site = shipped(pack({EXT: chain()}), "--keep-name", "libb.*")
    assert (site / "demo.libs/libb.so.1").exists() and not (site / "demo.libs/liba.so.1").exists()
    assert call(site / EXT) == 42


@pytest.mark.parametrize(
    ("flags", "directory"),
    [
        (("--lib-dir", "demo"), "demo"),
        (("--lib-dir", "./demo/deep/lib/"), "demo/deep/lib"),
        (("-L", "/.libs"), "demo/.libs"),
        (("-L", "_x"), "demo_x"),
    ],
)
def test_where_libraries_go(flags, directory):
    site = shipped(needing("libdep.so.1"), *flags)
    assert [it.parent for it in site.rglob("libdep*")] == [site / directory] and call(site / EXT) == 42


@pytest.mark.parametrize("directory", ["../out", "/lib", "demo-1.0.dist-info", "demo-1.0.data/data"])
def test_an_invalid_library_directory_is_rejected(directory):
    assert directory in refusal("bundle", "--from", "host", "--lib-dir", directory, needing("libdep.so.1"), status=2)


def test_a_missing_library_is_named_with_its_chain():
    wheel = pack({EXT: chain()})
    Path("host/libb.so.1").unlink()
    message = refusal("bundle", "--from", "host", wheel)
    assert all(word in message for word in ("`libb.so.1`", f"liba.so.1 <- {EXT}", "/nowhere/build", "--from"))


def test_the_order_of_search():
    for value, directory in enumerate(["first", "rpath", "environment", "ldpaths"]):
        lib(f"{directory}/libdep.so", f"int g(void) {{ return {value}; }}")

    def found(path, *flags):
        wheel = pack({EXT: lib("ext.so", USES_G, "first/libdep.so", path(Path("rpath").resolve()))})
        done = tool("bundle", *flags, wheel, env={"LD_LIBRARY_PATH": os.path.abspath("environment")})
        return call(install(done.stdout.strip()) / EXT)

    assert found(rpath, "--from", "first", "--from", "ldpaths") == 0
    assert found(rpath) == 1
    assert found(runpath) == 2
    assert found(runpath, "--ldpaths", os.path.abspath("ldpaths")) == 3


def test_a_library_is_found_through_the_origin_of_another():
    b = lib("host/private/libb.so.1", GIVES_H)
    a = lib("host/liba.so.1", G_USES_H, b, runpath("$ORIGIN/private"))
    assert call(shipped(pack({EXT: lib("ext.so", USES_G, a)})) / EXT) == 42


@pytest.mark.parametrize("moved", [False, True])
def test_a_dependency_named_by_its_path(moved):
    dep = cc("host/build/libdep.so", GIVES_G, "-shared").resolve()
    ext = lib("ext.so", USES_G, dep)
    if moved:
        dep.rename("host/libdep.so")
    assert dynamic(ext, "NEEDED")[0] == str(dep) and call(shipped(pack({EXT: ext})) / EXT) == 42


def test_a_dependency_named_from_the_origin():
    b = lib("host/sub/libb.so", GIVES_H, soname="$ORIGIN/sub/libb.so")
    assert call(shipped(pack({EXT: lib("ext.so", USES_G, lib("host/liba.so", G_USES_H, b))})) / EXT) == 42


def test_a_copy_without_the_required_symbol_version_is_refused():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("new/libdep.so.1", GIVES_G, versioned("DEP_2")))})
    lib("host/libdep.so.1", GIVES_G, versioned("DEP_1"))
    assert "g@DEP_2" in refused_for("symbol", "bundle", "--from", "host", wheel)


def test_one_file_under_two_names_is_bundled_once():
    real = lib("host/libdep.so.1.2", GIVES_G, soname="libdep.so.1")
    ext = lib("ext.so", USES_G, real, lib("host/libalias.so", IDLE))
    Path("host/libalias.so").unlink()
    for name in ("libdep.so.1", "libalias.so"):
        Path("host", name).symlink_to(real.name)
    site = shipped(pack({EXT: ext}))
    assert len(list(site.glob("demo.libs/*"))) == 1 and call(site / EXT) == 42


def test_two_files_under_one_name_stay_apart():
    files = {}
    for n in (1, 2):
        dep = lib(f"host/{n}/libdep.so", f"int g(void) {{ return {n}; }}")
        files[f"demo/e{n}.so"] = lib(f"e{n}.so", USES_G, dep, rpath(dep.parent.resolve()))
    wheel = pack(files)
    assert "libdep.so" in refusal("bundle", "--keep-name", "libdep.so", wheel)
    site = shipped(wheel)
    assert [call(site / name) for name in files] == [1, 2]


def test_libraries_that_need_each_other():
    b = lib("host/libb.so", GIVES_H, lib("host/liba.so", IDLE))
    assert call(shipped(pack({EXT: lib("ext.so", USES_G, lib("host/liba.so", G_USES_H, b))})) / EXT) == 42


def test_a_bundled_library_that_needs_one_of_the_wheels():
    own = lib("libown.so", GIVES_H)
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/liba.so", G_USES_H, own)), "demo/lib/libown.so": own})
    site = shipped(wheel)
    assert call(site / EXT) == call(next(site.rglob("liba*")), "g") == 42 and len(list(site.rglob("libown*"))) == 1


def test_a_library_stored_under_another_name_than_its_soname():
    plugin = lib("libplugin.so", GIVES_G, versioned("P_1"), soname="libplugin.so.9")
    site = install(bundle(pack({"demo/libs/libplugin.so": plugin, EXT: lib("ext.so", USES_G, plugin)}), source="."))
    assert call(site / EXT) == 42 and len(list(site.rglob("libplugin*"))) == 1


def test_stubs_and_other_architectures_are_skipped():
    wheel = needing("libdep.so.1")
    lib("cuda/stubs/libdep.so.1", "int g(void) { return -1; }")
    data = bytearray(Path("cuda/stubs/libdep.so.1").read_bytes())
    data[18] = 183  # EM_AARCH64
    Path("cuda/libdep.so.1").write_bytes(data)
    message = refusal("bundle", "--from", "cuda/stubs", "--from", "cuda", wheel)
    assert "cuda/stubs/libdep.so.1" in message and "cuda/libdep.so.1" in message
    assert call(shipped(wheel, "--from", "cuda", "--from", "host", source="cuda/stubs") / EXT) == 42


@pytest.mark.parametrize(
    "member", [f"demo-1.0.data/platlib/{EXT}", f"demo-1.0.data/purelib/{EXT}", "ext.so", "a/b/c/e.so"]
)
def test_paths_follow_the_installed_layout(member):
    needing("libdep.so.1")
    assert call(shipped(pack({member: Path("ext.so")})) / re.sub(".*lib/", "", member)) == 42


def test_relative_rpath_entries_are_kept_and_build_paths_are_removed():
    path = runpath("/home/ci/build:${ORIGIN}/b:.:$ORIGIN/../torch/lib:")
    result, found = bundle_warnings(pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G), path)}))
    ext = install(result) / EXT
    assert dynamic(ext, "RPATH") == ["$ORIGIN/../demo.libs:${ORIGIN}/b:$ORIGIN/../torch/lib"]
    assert dynamic(ext, "RUNPATH") == [] and "/home/ci/build" in named(found, "warning", "rpath")


def test_a_file_that_needs_nothing_is_not_edited():
    ext = lib("ext.so", PLAIN, runpath("$ORIGIN"))
    assert sound(bundle(pack({EXT: ext}), "--patcher", "none", source="."))[EXT] == ext.read_bytes()
    assert "--patcher none" in refusal("repair", "--from", "host", "--patcher", "none", needing("libdep.so"))


def test_edits_come_first():
    wheel = needing("libdep.so.1", "libcurand.so.10", requires=["nvidia-curand"])
    shutil.move("host/libdep.so.1", "host/libnew.so.1")
    edits = ("--remove-needed", "libcurand.so.10", "--replace-needed", "libdep.so.1", "libnew.so.1", "--strip")
    site = shipped(wheel, *edits, "--remove-requires", "nvidia-*", "--add-rpath", "$ORIGIN/extra")
    (new,) = site.glob("demo.libs/*")
    assert call(site / EXT) == 42 and dynamic(site / EXT, "RPATH") == ["$ORIGIN/../demo.libs:$ORIGIN/extra"]
    assert ".symtab" not in sh("readelf", "-SW", new, site / EXT)


def test_clear_execstack_applies_to_bundled_libraries():
    dep = lib("host/libdep.so.1", GIVES_G, "-Wl,-z,execstack")
    (result,) = shipped(pack({EXT: lib("ext.so", USES_G, dep)}), "--clear-execstack").glob("demo.libs/*")
    assert re.search("GNU_STACK.* RW ", sh("readelf", "-lW", result))


def test_bundling_again_changes_nothing():
    once = bundle(pack({EXT: chain()}))
    assert bundle(once, out="again").read_bytes() == once.read_bytes()


def test_several_wheels_give_what_each_gives_alone():
    ext = chain()
    wheels = [pack({f"{name}/ext.so": ext}, name=name) for name in ("one", "two")]
    broken = pack({EXT: lib("bad.so", USES_G, lib("gone/libgone.so", GIVES_G))}, name="broken")
    together = tool("bundle", "--from", "host", wheels[0], broken, wheels[1], status=1).stdout.split()
    assert [Path(it).read_bytes() for it in together] == [bundle(it, out=it.stem).read_bytes() for it in wheels]


def test_a_library_of_the_system():
    needs("eu-elflint")  # which installs libelf
    source = 'unsigned long elf_hash(const char*); int f(void) { return elf_hash("*"); }'
    library = Path(sh("gcc", "-print-file-name=libelf.so.1").strip())
    site = install(tool("bundle", pack({EXT: lib("ext.so", source, library)})).stdout.strip())
    assert call(site / EXT) == 42 and dynamic(site / EXT, "NEEDED")[0].startswith("libelf-")
