"""A library's licence is copied or reported as missing, and no private file is copied with it."""

import json
import sys
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, INFO, MANYLINUX, USES_G, lib, outcome, pack, sh, sound
from needs import needs
from stock import bundle_warnings, named

TERMS = "License Agreement for NVIDIA Software Development Kits. There is no warranty."


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def bundled(library, source=None, code=USES_G):
    """Returns the result's files, its licence texts, and the findings."""
    report = outcome("bundle", "--from", source or library.parent, pack({EXT: lib("ext.so", code, library)}))
    files = sound(report["output"])
    top = f"{INFO}/licenses/"
    return files, {n.removeprefix(top): d.decode() for n, d in files.items() if n.startswith(top)}, report["warnings"]


@pytest.mark.parametrize("place", ["work", "work/lib", "work/share/doc/cublas", "work/share/doc/libcublas-notes"])
def test_nothing_private_comes_from_near_a_vendors_library(place):
    for name in ("license.key", "LICENSE.key", "notice-of-rent.txt", "eula-signed.txt", "copyright-claim.txt"):
        write(f"{place}/{name}", f"PRIVATE {TERMS}")
    _, texts, found = bundled(lib("work/lib/libcublas.so.13", GIVES_G))
    assert texts == {} and "libcublas.so.13" in named(found, "warning", "licence")


def test_a_nearby_licence_must_be_the_vendors_and_is_listed():
    write("work/lib/LICENSE", "Our own terms, with no warranty.")
    write("work/LICENSE.txt", TERMS)
    _, texts, found = bundled(lib("work/lib/libcublas.so.13", GIVES_G))
    assert texts == {"cublas/LICENSE.txt": TERMS}
    assert any(name.endswith("work/LICENSE.txt") for name in named(found, "note", "licence"))


@pytest.mark.parametrize("installed", [False, True])
def test_no_key_comes_from_a_distribution(installed):
    library = lib("libdep.so", GIVES_G)
    private = ["dep/license.key", "dep/notice-of-rent.txt", "dep-1.0.dist-info/licenses/LICENSE.key"]
    files = {"dep/libdep.so": library, "dep-1.0.dist-info/LICENSE-MIT": b"terms"} | dict.fromkeys(private, b"PRIVATE")
    source = pack(files, MANYLINUX, "dep")
    if installed:
        sh(sys.executable, "-m", "zipfile", "-e", source, "site")
    assert bundled(library, "site/dep" if installed else source)[1] == {"dep/LICENSE-MIT": "terms"}


def test_a_missing_licence_is_reported_for_every_library():
    libraries = [lib(f"host/libpart{i}.so", GIVES_G) for i in range(7)]
    _, found = bundle_warnings(pack({EXT: lib("ext.so", USES_G, *libraries)}))
    (finding,) = [it for it in found if it["rule"] == "licence"]
    assert all(it.name in finding["subjects"] and it.name in finding["message"] for it in libraries)


def test_debians_common_licence_is_copied():
    needs("dpkg", "/usr/bin/gcc")
    library = Path(sh("gcc", "-print-file-name=libgomp.so.1").strip()).resolve()
    _, texts, _ = bundled(library, code="int f;")
    assert texts["libgomp1/common-licenses/GPL-3"] == Path("/usr/share/common-licenses/GPL-3").read_text()


def test_a_reference_to_a_missing_common_licence_is_reported():
    write("root/usr/share/doc/libcublas13/copyright", "See /usr/share/common-licenses/MPL-2.0.")
    _, texts, found = bundled(lib("root/usr/lib/libcublas.so.13", GIVES_G))
    assert list(texts) == ["cublas/copyright"]
    missing = Path("root/usr/share/common-licenses/MPL-2.0").resolve()
    assert {"libcublas.so.13", str(missing)} <= named(found, "warning", "licence")


@pytest.mark.parametrize(
    ("record", "channel"),
    [
        ({"channel": "forge"}, "forge"),
        ({"channel": "https://private.example/forge/linux-64"}, "forge"),
        ({"channel": "https://private:pri/vate@private.example:8443/t/private/forge/label/dev?private"}, "forge"),
        ({"channel": "private.example/t/private/forge"}, "forge"),
        ({"url": "https://private.example/t/private/forge/noarch/dep-1.0-0.conda"}, "forge"),
        ({"channel": "https://private.example/t/private/linux-64"}, "unknown"),
        ({"channel": "file:///home/private/linux-64"}, "local"),
        ({"channel": "/home/private"}, "local"),
    ],
)
def test_the_sbom_has_the_name_of_a_conda_channel_and_no_more(record, channel):
    record = record | {"name": "dep", "version": "1.0", "subdir": "linux-64", "files": ["lib/libdep.so"]}
    write("conda/conda-meta/dep-1.0-0.json", json.dumps(record))
    files, _, found = bundled(lib("conda/lib/libdep.so", GIVES_G))
    bill = files[f"{INFO}/sboms/wheelfix.cdx.json"]
    assert json.loads(bill)["components"][0]["purl"] == f"pkg:conda/dep@1.0?channel={channel}"
    assert b"private" not in bill and "libdep.so" in named(found, "warning", "licence")


def test_a_conda_packages_installed_licence_is_copied():
    """conda-forge's libstdc++ and libgcc have only this file, which does not mention a warranty."""
    name, text = "share/licenses/dep/RUNTIME.LIBRARY.EXCEPTION", "An exception to the GNU General\nPublic License."
    write(f"conda/{name}", text)
    record = {"name": "dep", "version": "1.0", "files": ["lib/libdep.so", name]}
    write("conda/conda-meta/dep-1.0-0.json", json.dumps(record))
    assert bundled(lib("conda/lib/libdep.so", GIVES_G))[1] == {"dep/RUNTIME.LIBRARY.EXCEPTION": text}


def test_a_contract_with_the_vendor_is_no_licence():
    write("work/EULA.txt", "Signed agreement between NVIDIA and Acme. No warranty is given. Price: $1.")
    assert bundled(lib("work/lib/libcublas.so.13", GIVES_G))[1] == {}


def test_a_key_that_a_package_lists_as_its_licence_stays_out():
    library = lib("libdep.so", GIVES_G)
    listed = {
        "LICENSE": b"MIT",
        "LICENSE.p12": b"\x30\x82\0",
        "LICENSE.jwt": b"eyJhbGci",
        "LICENSE.zlib": TERMS.encode(),
    }
    source = pack(
        {"dep/libdep.so": library} | {f"dep-1.0.dist-info/licenses/{name}": data for name, data in listed.items()},
        MANYLINUX,
        "dep",
    )
    assert sorted(Path(name).name for name in bundled(library, source)[1]) == ["LICENSE", "LICENSE.zlib"]
