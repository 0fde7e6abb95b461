"""The output wheel: reproducible, compressed at the requested level, and accepted by every installer."""

import functools
import http.server
import os
import random
import sys
import threading
import zipfile
from pathlib import Path

import pytest
from kit import EXT, INFO, PLAIN, bundle, call, hide, install, lib, pack, raw_members, refusal, sh, sound, tool
from needs import needs
from stock import heavy, needing, rules, text, warnings_of


def entries(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.infolist()


@pytest.mark.pipeline
def test_the_bytes_depend_on_nothing_but_the_inputs():
    wheel = heavy("libdep.so.1", 6 << 20)
    first = bundle(wheel, "-j", "1", env={"TZ": "UTC"})
    os.utime("host/libdep.so.1", (10**9, 10**9))
    os.rename("host", "moved")
    tool("bundle", "--from", "moved", "-j", "4", "-w", "second", wheel, env={"TZ": "Asia/Tokyo"}, umask=0o077)
    hide("moved")
    assert Path("second", first.name).read_bytes() == first.read_bytes() and call(install(first) / EXT) == 42


def test_new_files_get_the_inputs_timestamp_and_dist_info_comes_last():
    listing = entries(bundle(needing("libdep.so.1")))
    assert {it.date_time for it in listing} == {(2024, 1, 2, 3, 4, 6)}
    in_info = [it.filename.startswith(INFO) for it in listing]
    assert in_info == sorted(in_info) and listing[-1].filename == f"{INFO}/RECORD"


@pytest.mark.parametrize(
    ("epoch", "time"), [("1700000000", (2023, 11, 14, 22, 13, 20)), ("0", (1980, 1, 1, 0, 0, 0))], ids=["2023", "1970"]
)
def test_source_date_epoch_sets_every_time(epoch, time):
    wheel, env = needing("libdep.so.1"), {"SOURCE_DATE_EPOCH": epoch, "TZ": "Asia/Tokyo"}
    result = bundle(wheel, env=env)
    tool("edit", wheel, env=env)
    assert {it.date_time for it in entries(result) + entries(wheel)} == {time}


def test_a_source_date_epoch_that_is_no_number():
    assert "SOURCE_DATE_EPOCH" in refusal("edit", pack({"a.py": b""}), env={"SOURCE_DATE_EPOCH": "today"}, status=2)


def test_levels():
    prose = " ".join(random.Random(1).choices(dir(os) + dir(sys), k=30_000)).encode()
    wheel = pack({EXT: lib("ext.so", PLAIN), "demo/prose": prose, "demo/empty": b""})
    sizes = []
    for level in (0, 1, 9, 12):
        result = bundle(wheel, "-z", level, source=".", out=f"z{level}")
        assert sound(result)["demo/prose"] == prose
        sizes.append(len(raw_members(result)["demo/prose"]))
    assert sizes == sorted(set(sizes), reverse=True) and sizes[0] >= len(prose)
    from_environment = bundle(wheel, source=".", env={"AUDITWHEEL_ZIP_COMPRESSION_LEVEL": "1"})
    assert from_environment.read_bytes() == Path("z1", result.name).read_bytes()
    refusal("bundle", "-z", "13", wheel, status=2)


@pytest.mark.pipeline
def test_incompressible_chunks_add_little_overhead():
    noise = random.Random(1).randbytes(3 << 20)
    data = text(1 << 20) + noise + bytes(2 << 20)
    wheel = pack({"demo/mixed": data}, level=0)
    tool("edit", "-z", "6", "-j", "4", wheel)
    assert sound(wheel)["demo/mixed"] == data and len(raw_members(wheel)["demo/mixed"]) < len(noise) + (1 << 19)


@pytest.fixture
def server():
    """Serves the working directory on loopback. Over HTTP, uv unzips a wheel as a stream, with stricter checks."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=os.getcwd())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as it:
        threading.Thread(target=it.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{it.server_port}"
        it.shutdown()


@pytest.mark.parametrize("installer", ["pip", "installer", "uv"])
def test_installers_accept_it(installer, server):
    heavy("libdep.so.1", 3 << 20)
    files = {"demo/": b"", EXT: Path("ext.so"), 'demo/é, "x".txt': b"odd", "demo/empty": b""}
    wheel = bundle(pack(files))
    hide("host")
    if installer == "pip":
        sh(sys.executable, "-m", "pip", "install", "--no-index", "--target", "site", wheel)
    elif installer == "installer":
        sh(sys.executable, "-m", "installer", "--validate-record", "all", "--prefix", "site", wheel)
    else:
        needs("uv")
        options = ("--no-config", "--no-cache", "--no-index", "--python", sys.executable, "--target", "site")
        sh("uv", "pip", "install", *options, f"{server}/{wheel}", env=os.environ | {"NO_PROXY": "127.0.0.1"})
    (ext,) = Path("site").rglob("ext.so")
    assert call(ext) == 42 and os.access(ext, os.X_OK) and ext.with_name('é, "x".txt').read_bytes() == b"odd"


def test_a_result_over_pypis_default_limit_is_reported():
    files = {EXT: lib("ext.so", "int f;"), "demo/noise": random.Random(1).randbytes(1 << 20) * 100}
    (finding,) = [it for it in warnings_of("bundle", pack(files, level=0)) if it["rule"] == "size"]
    assert finding["severity"] == "warning" and "100.0 MiB" in finding["message"]
    assert ("warning", "size") not in rules(warnings_of("bundle", pack(files | {"demo/noise": b"x"})))
