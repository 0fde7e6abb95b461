"""The warnings of `check`: rpath, unused, host, duplicate, libpython and debug-info."""

import random
import re
from pathlib import Path

import pytest
from gate import findings, holding, needing, passes, plain, tagged, warns
from kit import EXT, GIVES_G, PLAIN, USES_G, cc, lib, rpath, runpath, tool
from stock import G_USES_H, GIVES_H


@pytest.mark.parametrize("path", ["/home/ci/build", "$ORIGIN:", "lib"])
def test_rpath_warns_of_entries_that_depend_on_the_build_host(path):
    text = warns("rpath", tagged({EXT: lib("ext.so", PLAIN, runpath(path))}))
    assert (text.files, text.subjects) == ([EXT], [path.split(":")[-1]])


def test_rpath_accepts_both_spellings_of_origin():
    passes(tagged({EXT: lib("ext.so", PLAIN, runpath("$ORIGIN/lib:${ORIGIN}/../other"))}))


def heavy():
    """A library that costs 300 KiB however it is compressed."""
    Path("blob").write_bytes(random.Random(1).randbytes(300 << 10))
    return lib("host/libheavy.so.1", GIVES_G + '__asm__(".section .rodata; .incbin \\"blob\\"; .text");')


def test_unused_gives_the_bytes_that_removal_saves():
    library = heavy()
    files = {EXT: lib("ext.so", PLAIN, library, rpath("$ORIGIN/../demo.libs")), "demo.libs/libheavy.so.1": library}
    text = warns("unused", tagged(files))
    assert "--remove-needed libheavy.so.1" in text and re.search(r"30\d\.\d KiB", text)


def test_unused_gives_no_saving_for_a_library_that_the_project_packs_itself():
    library = heavy()
    wheel = tagged({EXT: lib("ext.so", PLAIN, library, rpath("$ORIGIN")), "demo/libheavy.so.1": library})
    (finding,) = findings(wheel, status=0)
    assert (finding["rule"], finding["severity"]) == ("unused", "note") and "KiB" not in str(finding)


def test_unused_ignores_a_library_that_another_file_uses():
    library = heavy()
    users = {EXT: lib("ext.so", PLAIN, library, rpath("$ORIGIN"))}
    users["demo/user.so"] = lib("user.so", USES_G, library, rpath("$ORIGIN"))
    passes(tagged(users | {"demo/libheavy.so.1": library}))


def test_unused_ignores_a_library_that_an_underlinked_file_uses():
    leaf = lib("libleaf.so.1", GIVES_G)
    middle = lib("libmid.so.1", GIVES_H, leaf, rpath("$ORIGIN"))
    ext = lib("ext.so", "int g(void), h(void); int f(void) { return g() + h(); }", middle, rpath("$ORIGIN"))
    passes(tagged({EXT: ext, "demo/libmid.so.1": middle, "demo/libleaf.so.1": leaf}))


def test_unused_ignores_a_used_library():
    passes(holding("libdep.so.1"))


def test_unused_ignores_a_direct_entry_for_a_vendor_librarys_dependency():
    link = lib("host/libnvJitLink.so.13", GIVES_H)
    sparse = lib("host/libcusparse.so.12", G_USES_H, link, runpath("$ORIGIN"))
    ext = lib("ext.so", USES_G, sparse, link, rpath("$ORIGIN"))
    passes(tagged({EXT: ext, "demo/libcusparse.so.12": sparse, "demo/libnvJitLink.so.13": link}))


def test_unused_ignores_a_file_that_exists_to_load_others():
    dep = lib("host/libdep.so.1", GIVES_G)
    loader = lib("libtorch_global_deps.so", "", dep, rpath("$ORIGIN"))
    passes(tagged({"demo/libtorch_global_deps.so": loader, "demo/libdep.so.1": dep}))


def test_host_warns_until_it_is_declared():
    wheel = needing("libmpi.so.40", symbol="MPI_Init")
    assert "`--exclude libmpi.so.40`" in warns("host", wheel)
    passes("--exclude", "libmpi.so.40", wheel)


def test_duplicate_names_both_copies():
    library = lib("libdep.so.1", GIVES_G)
    text = warns("duplicate", plain({"demo/libdep.so": library, "demo/libdep.so.1": library}))
    assert sorted(text.files + text.subjects) == ["demo/libdep.so", "demo/libdep.so.1"]


def test_duplicate_ignores_data_and_different_libraries():
    passes(plain({"demo/a.txt": b"same", "demo/b.txt": b"same", "demo/libdep.so": lib("libdep.so", GIVES_G)}))


def test_libpython_warns_until_bundle_removes_it():
    wheel = needing("libpython3.12.so.1.0", symbol="Py_GetVersion")
    assert "libpython3.12.so.1.0" in warns("libpython", wheel)
    tool("bundle", wheel)
    passes()


def test_libpython_is_a_user_provided_library_for_an_executable():
    program = cc(
        "embed",
        "int g(void); int main(void) { return g(); }",
        "-Dg=Py_Main",
        lib("libpython3.12.so.1.0", GIVES_G, "-Dg=Py_Main"),
    )
    assert "libpython3.12.so.1.0" in warns("host", tagged({"demo/embed": program}))


def test_debug_info_warns_until_the_hinted_edit_is_made():
    section = '__asm__(".section .debug_info; .zero 2 << 20; .text");'
    wheel = tagged({EXT: lib("ext.so", PLAIN + section)})
    text = warns("debug-info", wheel)
    assert EXT in text and "2.0 MiB" in text and f"`wheelfix --strip {wheel}`" in text
    tool("--strip", wheel)
    passes(wheel)
