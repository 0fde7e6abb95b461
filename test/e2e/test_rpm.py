"""The SBOM on an rpm system, from databases that rpm itself wrote and reads."""

import contextlib
import json
import sqlite3
import struct
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, INFO, USES_G, bundle, lib, outcome, pack, sh, sound
from needs import needs
from stock import named

SPEC = """Name: libDep++
Epoch: 2
Version: 1.4
Release: 3.el8
Summary: A library
License: MIT
AutoReqProv: no
%description
{text}
%install
install -D {here}/libdep.so.1 %buildroot/usr/lib64/libdep.so.1
install -D -m 644 {here}/TERMS %buildroot/usr/share/licenses/libdep/TERMS
%files
/usr/lib64/libdep.so.1
%license /usr/share/licenses/libdep/TERMS
"""


SPLIT_SPEC = """Name: dep
Version: 1
Release: 1
Summary: The base
License: MIT
AutoReqProv: no
%description
%package libs
Summary: The library
AutoReqProv: no
Requires: dep
%description libs
%install
install -D {here}/libdep.so.1 %buildroot/usr/lib64/libdep.so.1
install -D -m 644 {here}/TERMS %buildroot/usr/share/licenses/dep/TERMS
install -D -m 644 {here}/dep.spec %buildroot/usr/share/licenses/dep/part/TERMS
%files
%license /usr/share/licenses/dep/TERMS
%license /usr/share/licenses/dep/part/TERMS
%files libs
/usr/lib64/libdep.so.1
"""


def sysroot(spec=SPEC):
    """Returns the directory of its database."""
    needs("rpmbuild", "rpm")
    here = Path().resolve()
    lib("libdep.so.1", GIVES_G)
    Path("TERMS").write_text("the terms")
    Path("dep.spec").write_text(spec.format(here=here, text="A record of several pages. " * 500))
    sh("rpmbuild", "-bb", "-D", f"_topdir {here}/top", "-D", "__os_install_post %nil", "dep.spec")
    places = ["--dbpath", here / "root/var/lib/rpm", "--badreloc", "--relocate", f"/={here}/root"]
    packages = list(Path("top/RPMS").rglob("*.rpm"))
    sh("rpm", "-i", "--justdb", *places[:2], *packages)
    sh("rpm", "-i", *places[2:], "--dbpath", here / "other", *packages)
    Path("root/etc").mkdir()
    Path("root/etc/os-release").write_text('NAME="AlmaLinux"\nID="almalinux"\n')
    return here / "root/var/lib/rpm"


def to_berkeley_db(directory):
    needs("db5.3_load")
    with contextlib.closing(sqlite3.connect(directory / "rpmdb.sqlite")) as database:
        rows = database.execute("SELECT hnum, blob FROM Packages").fetchall()
    for file in directory.iterdir():
        file.unlink()
    lines = "".join(f" {struct.pack('<I', key).hex()}\n {value.hex()}\n" for key, value in [(0, b"\1\0\0\0"), *rows])
    sh(
        "db5.3_load",
        directory / "Packages",
        input=f"VERSION=3\nformat=bytevalue\ntype=hash\nHEADER=END\n{lines}DATA=END\n",
    )
    assert "libDep++" in sh("rpm", "--dbpath", directory, "-D", "_db_backend bdb_ro", "-qa")


def bundled():
    wheel = pack({EXT: lib("ext.so", USES_G, "libdep.so.1")})
    files = sound(bundle(wheel, source="root/usr/lib64"))
    return json.loads(files[f"{INFO}/sboms/wheelfix.cdx.json"])["components"][0], files


@pytest.mark.parametrize("backend", ["sqlite", "berkeley"])
def test_a_library_is_named_after_its_package(backend):
    directory = sysroot()
    if backend == "berkeley":
        to_berkeley_db(directory)
    component, files = bundled()
    assert component["purl"] == "pkg:rpm/almalinux/libDep%2B%2B@1.4-3.el8?arch=x86_64&epoch=2"
    assert [data for name, data in files.items() if name.endswith("/TERMS")] == [b"the terms"]

    for file in directory.iterdir():
        file.write_bytes(file.read_bytes()[:5000])
    assert "purl" not in bundled()[0]


def test_the_base_packages_licences_are_copied_without_the_sysroots_path():
    sysroot(SPLIT_SPEC)
    component, files = bundled()
    assert component["name"] == "dep-libs" and len([name for name in files if name.endswith("/TERMS")]) == 2
    records = [data for name, data in files.items() if name.endswith(("RECORD", ".json", "METADATA"))]
    assert not any(Path.cwd().name.encode() in data or b"root/" in data for data in records)


@pytest.mark.parametrize("link", [False, True])
def test_a_licence_that_is_not_in_the_sysroot_is_reported(link):
    sysroot()
    terms = Path("root/usr/share/licenses/libdep/TERMS")
    terms.unlink()
    if link:
        terms.symlink_to(Path("TERMS").resolve())
    report = outcome("bundle", "--from", "root/usr/lib64", pack({EXT: lib("ext.so", USES_G, "libdep.so.1")}))
    assert {"libdep.so.1", str(terms.absolute())} <= named(report["warnings"], "warning", "licence")
    assert b"the terms" not in sound(report["output"]).values()
