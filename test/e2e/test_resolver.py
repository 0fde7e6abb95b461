"""On seeded random graphs, the resolver must load what the real ld.so loads, in the same order.

Several directories hold libraries of the same names. Each copy has its own DT_NEEDED and RPATH, RUNPATH or both.
"""

import json
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest
from gate import findings, tagged
from kit import segments, sh, tool

LOADER = "/lib64/ld-linux-x86-64.so.2"
NAMES = [f"libn{i}.so" for i in range(6)]
DIRECTORIES = ["demo", "demo/a", "demo/a/b", "demo.libs"]
SEEDS = range(150)
NEEDED, STRTAB, STRSZ, SONAME, RPATH, RUNPATH = 1, 5, 10, 14, 15, 29


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A library with space for more dynamic entries and their strings, so that no graph needs the linker."""
    path = tmp_path_factory.mktemp("template") / "template.so"
    flags = ["-shared", "-nostdlib", f"-Wl,-soname,{'#' * 600},--spare-dynamic-tags=16,-z,noexecstack"]
    sh("gcc", *flags, "-xc", "/dev/null", "-o", path)
    return path.read_bytes()


def stamp(template, entries):
    """The template with these (tag, text) entries in place of its SONAME."""
    data = bytearray(template)
    _, _, start, _, size, _, _ = next(it for it in segments(data) if it[0] == 2)
    old = dict(struct.iter_unpack("<qQ", data[start : start + size]))
    table, at = [it for it in old.items() if it[0] not in (0, SONAME)], old[SONAME]
    for tag, text in entries:
        struct.pack_into(f"{len(text) + 1}s", data, old[STRTAB] + at, text.encode())
        table.append((tag, at))
        at += len(text) + 1
    assert at < old[STRSZ] and len(table) * 16 < size
    data[start : start + size] = b"".join(struct.pack("<qQ", *it) for it in table).ljust(size, b"\0")
    return bytes(data)


def random_entries(rng, directory, name, needs):
    def path():
        targets = rng.sample([*DIRECTORIES, "demo/absent"], rng.randint(1, 4))
        return ":".join(rng.choice(["$ORIGIN/", "${ORIGIN}/"]) + os.path.relpath(it, directory) for it in targets)

    tags = rng.choices([[], [RPATH], [RUNPATH], [RPATH, RUNPATH]], [2, 4, 3, 1] if name in NAMES else [0, 4, 2, 1])[0]
    soname = rng.choices([[name], [], [rng.choice(NAMES)]], [8, 1, 1])[0]
    return [
        *((NEEDED, it) for it in rng.sample(NAMES, needs)),
        *((SONAME, it) for it in soname),
        *((tag, path()) for tag in tags),
    ]


def random_site(template, rng):
    """Writes a random installation to the working directory, and returns its files."""
    files = {"demo/ext.so": stamp(template, random_entries(rng, "demo", "ext.so", rng.randint(1, 3)))}
    for name in NAMES:
        for directory in rng.sample(DIRECTORIES, rng.randint(2, 4)):
            files[f"{directory}/{name}"] = stamp(template, random_entries(rng, directory, name, rng.randint(0, 2)))
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    return files


def really_loaded(env):
    """The files that ld.so maps, in order, and the names that it does not find."""
    command = [LOADER, "--inhibit-cache", os.path.abspath("demo/ext.so")]
    done = subprocess.run(command, env=env | {"LD_TRACE_LOADED_OBJECTS": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"(libn\d\.so) => (not found|\S+)", done.stdout)
    return [os.path.relpath(p) for _, p in rows if p != "not found"], {n for n, p in rows if p == "not found"}


def predicted(target, env):
    roots = json.loads(tool("tree", "--format", "json", target, env=env).stdout)["roots"]
    (edges,) = (it["edges"] for it in roots if it["root"].endswith("demo/ext.so"))
    paths = dict.fromkeys(os.path.relpath(it["path"]) for it in edges if it["path"])
    return [it for it in paths if it != "demo/ext.so"], {it["name"] for it in edges if it["class"] == "missing"}


@pytest.mark.parametrize("seed", SEEDS)
def test_resolver_agrees_with_the_loader(template, seed):
    rng = random.Random(seed)
    wheel = tagged(random_site(template, rng))
    loaded, missing = really_loaded({})
    assert predicted(wheel, {}) == (loaded, missing)
    if missing:
        unresolved = [finding for finding in findings(wheel, status=1) if finding["rule"] == "unresolved"]
        assert missing <= {name for finding in unresolved for name in finding["subjects"]}
    env = {"LD_LIBRARY_PATH": ":".join(map(os.path.abspath, rng.sample(DIRECTORIES, rng.randint(1, 2))))}
    assert predicted(os.path.abspath("demo/ext.so"), env) == really_loaded(env)


def test_the_graphs_are_varied(template, tmp_path, monkeypatch):
    outcomes = []
    for seed in SEEDS[:40]:
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        random_site(template, random.Random(seed))
        outcomes.append(really_loaded({}))
    assert sum(bool(missing) for _, missing in outcomes) >= 10
    assert sum(len(loaded) >= 3 and not missing for loaded, missing in outcomes) >= 10
