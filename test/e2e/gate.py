"""Wheels for the commands that only read, and helpers that run `check` and the real loader on them."""

import csv
import io
import json
import zipfile
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, USES_G, call, digest, lib, pack, rpath, tool
from stock import G_USES_H, GIVES_H

NEEDS_GLIBC_2_25 = "#include <string.h>\nvoid f(char* p, size_t n) { explicit_bzero(p, n); }"


def tagged(files, **options):
    return pack(files, **{"platform": MANYLINUX} | options)


def plain(extra=None, **options):
    """A wheel that has no findings, unless the `extra` files cause some."""
    return tagged({EXT: lib("ext.so", PLAIN)} | (extra or {}), **options)


def needing(name, *flags, symbol="g", **options):
    """A wheel whose extension uses a library that exists only in host/."""
    library = lib(f"host/{name}", GIVES_G, f"-Dg={symbol}")
    return tagged({EXT: lib("ext.so", USES_G, f"-Dg={symbol}", library, *flags)}, **options)


def holding(name, *flags):
    """A wheel whose extension uses a library in the same directory."""
    library = lib(f"host/{name}", GIVES_G, *flags)
    return tagged({EXT: lib("ext.so", USES_G, library, rpath("$ORIGIN")), f"demo/{name}": library})


def chained(*flags):
    """The files of a wheel in which the extension, linked with `flags`, needs liba, which needs libb."""
    b = lib("host/libb.so.1", GIVES_H)
    a = lib("host/liba.so.1", G_USES_H, b)
    return {EXT: lib("ext.so", USES_G, a, *flags), "demo/lib/liba.so.1": a, "demo/lib/libb.so.1": b}


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return Path(path)


def recorded(files):
    """The same files, with a RECORD that matches them."""
    (record,) = (name for name in files if name.endswith(".dist-info/RECORD"))
    text = io.StringIO()
    csv.writer(text).writerows([n, "", ""] if n == record else [n, digest(d), len(d)] for n, d in files.items())
    return files | {record: text.getvalue().encode()}


def replace_in(wheel, member, old, new):
    files = members(wheel)
    assert old in files[member]
    return write_zip(wheel, recorded(files | {member: files[member].replace(old, new)}))


def findings(*arguments, status, **options):
    report = json.loads(tool("check", "--format", "json", *arguments, status=status, **options).stdout)
    found = [finding for wheel in report["wheels"] for finding in wheel["findings"]]
    assert all(finding["subjects"] for finding in found), "a baseline identifies a finding by its subjects"
    return found


class Report(str):
    """The text of some findings, one to a line, with their `files` and `subjects` as lists."""

    def __new__(cls, found):
        lines = (f"{it['file']}: " + "; ".join([it["message"], *it.get("notes", []), it["hint"]]) for it in found)
        report = super().__new__(cls, "\n".join(lines))
        report.files = [finding["file"] for finding in found]
        report.subjects = [subject for finding in found for subject in finding["subjects"]]
        return report


def _only(rule, severity, found):
    assert {(it["rule"], it["severity"]) for it in found} == {(rule, severity)}, found
    assert all(it["message"] and it["hint"] for it in found)
    return Report(found)


def fails(rule, *arguments, **options):
    """Requires errors of this rule and no other errors, and returns their `Report`."""
    return _only(rule, "error", [it for it in findings(*arguments, status=1, **options) if it["severity"] == "error"])


def warns(rule, *arguments, allowing=None):
    """Requires a pass with warnings of this rule alone, apart from the rule `allowing`. Returns their `Report`."""
    return _only(rule, "warning", [it for it in findings(*arguments, status=0) if it["rule"] != allowing])


def passes(*arguments, **options):
    found = findings(*arguments, status=0, **options)
    assert not found, found


def unpack(*wheels, site="site"):
    """Unpacks without validating, so that the real loader can be run on a faulty wheel."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    return Path(site)


def loader_refuses(wheel, match):
    with pytest.raises(AssertionError, match=match):
        call(unpack(wheel, site="refused") / EXT)


def loader_accepts(*wheels):
    assert call(unpack(*wheels, site="accepted") / EXT) == 42
