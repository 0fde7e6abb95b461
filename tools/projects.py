"""Builds real projects, and a small one with each build backend, and repairs them with wheelfix and with auditwheel.

Both tools must bundle the same libraries and give the same tags. With the system's copies hidden, wheelfix's wheel must
work and the unrepaired one must not. Arguments select projects by name.

The real projects need the headers of libjpeg, FreeType, libpq, libxml2 and libxslt; maturin needs cargo.
"""

import json
import os
import re
import shutil
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tools.common import DOWNLOADS, ENV_BIN, ROOT, WHEELFIX, Word, run

BACKENDS = ROOT / "testdata/backends"
# This Python's own flags would link against the environment's libraries and not the system's.
COMPILER = {"CC": "gcc", "CFLAGS": "-O0 -g0 -fPIC", "LDSHARED": "gcc -shared"}


@dataclass(frozen=True)
class Project:
    name: str
    trial: str  # Python code that fails unless the installed project works
    version: str = ""  # empty for a project in BACKENDS


PILLOW = """
import io
from PIL import Image, ImageFont, features
data = io.BytesIO()
Image.new("L", (8, 8), 200).save(data, "JPEG")
assert Image.open(data).getpixel((4, 4)) == 200
assert features.check("freetype2") and ImageFont.load_default(20).getlength("wheel") > 20
"""
PSYCOPG2 = """
from psycopg2.extensions import parse_dsn
assert parse_dsn("postgresql://ann@db/shop") == {"user": "ann", "host": "db", "dbname": "shop"}  # libpq parses it
"""
LXML = """
from lxml import etree
sheet = '''<a xsl:version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
<xsl:value-of select="sum(//n)"/></a>'''
assert etree.XSLT(etree.XML(sheet))(etree.XML("<r><n>40</n><n>2</n></r>")).getroot().text == "42"
"""
LIBRARY = """
import ctypes, pathlib, sys
(path,) = pathlib.Path(sys.prefix).rglob("ext*.so")
assert ctypes.CDLL(path).f() == 42
"""
PROGRAM = """
import subprocess, sys
assert int(subprocess.check_output(sys.prefix + "/bin/demo")) == 42
"""
PROJECTS = [
    Project("psycopg2", PSYCOPG2, "2.9.13"),
    Project("pillow", PILLOW, "13.0.0"),
    Project("lxml", LXML, "6.2.1"),
    *(Project(name, LIBRARY) for name in ("setuptools", "hatchling", "meson-python", "scikit-build-core")),
    Project("maturin", PROGRAM),
]


def environment(directory: Path) -> Path:
    """Creates an empty virtual environment, and returns its Python."""
    run(sys.executable, "-m", "venv", "--without-pip", directory)
    return directory / "bin/python"


def pip(python: Path, *arguments: Word, env: dict[str, str] | None = None) -> None:
    run(sys.executable, "-m", "pip", "--python", python, *arguments, env=env)


def build(project: Project, work: Path) -> Path:
    """Builds the unrepaired wheel. Real projects are slow to build, so their wheels are cached."""
    if project.version:
        out = DOWNLOADS / f"{project.name}-{project.version}-built"
        source = [f"--no-binary={project.name}", f"{project.name}=={project.version}"]
    else:
        out, source = work / "dist", [str(shutil.copytree(BACKENDS / project.name, work / "source"))]
        shutil.copy(BACKENDS / "ext.c", work / "source")
        (work / "dep.c").write_text("int g(void) { return 42; }\n")
        run("gcc", "-shared", "-fPIC", "-Wl,-soname,libdep.so", work / "dep.c", "-o", work / "libdep.so")
    if not list(out.glob("*.whl")):
        flags = COMPILER | {"LIBRARY_PATH": str(work)}
        pip(environment(work / "builder"), "wheel", "--no-deps", "-w", out, *source, env=flags)
    (wheel,) = out.glob("*.whl")
    return wheel


def repair(program: Path, wheel: Path, out: Path, env: dict[str, str]) -> Path:
    run(program, "repair", "-w", out, wheel, env=env)
    (result,) = out.glob("*.whl")
    return result


def bundled(wheel: Path) -> list[str]:
    """Returns the bundled libraries' names, without hashes and versions."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name.split("/")[-1] for name in archive.namelist() if re.match(r"[^/]+\.libs/.+", name)]
    return sorted(re.split(r"-[0-9a-f]{8}|\.so", name)[0] for name in names)


def tags(wheel: Path) -> list[str]:
    return sorted(wheel.stem.split("-")[-1].split("."))


def failure(wheel: Path, trial: str, masked: list[str], work: Path, env: dict[str, str]) -> str:
    """Installs the wheel, and runs `trial` with /dev/null mounted over `masked`. Returns the errors, if it fails."""
    python = environment(work)
    pip(python, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    (work / "fstab").write_text("".join(f"/dev/null {os.path.realpath(path)} none bind\n" for path in masked))
    script = 'mount --all --fstab "$0" && exec "$@"'
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]
    done = run(*unshare, work / "fstab", python, "-I", "-c", trial, status=None, env=env)
    return "" if done.returncode == 0 else done.stderr.strip() or f"exit {done.returncode}"


def compare(project: Project, work: Path) -> bool:
    env = {"LD_LIBRARY_PATH": str(work)}
    wheel = build(project, work)
    ours = repair(WHEELFIX, wheel, work / "wheelfix", env)
    theirs = repair(ENV_BIN / "auditwheel", wheel, work / "auditwheel", env)
    outside = json.loads(run(WHEELFIX, "show", "--format", "json", wheel, env=env).stdout)["libraries"]
    masked = [it["path"] for it in outside if it["class"] == "other"]
    faults = []
    if bundled(ours) != bundled(theirs):
        faults.append(f"auditwheel bundles {' '.join(bundled(theirs))}")
    if tags(ours) != tags(theirs):
        faults.append(f"auditwheel's tags are {'.'.join(tags(theirs))}")
    if (gate := run(WHEELFIX, "check", ours, status=None)).returncode != 0:
        faults.append(f"`wheelfix check` failed:\n{gate.stdout}")
    if errors := failure(ours, project.trial, masked, work / "repaired", env):
        faults.append(f"the repaired wheel does not work:\n{errors}")
    if ".so" not in failure(wheel, project.trial, masked, work / "unrepaired", env):
        faults.append("the unrepaired wheel did not fail with a missing library, so the test proves nothing")
    sizes = f"{ours.stat().st_size:,} bytes against auditwheel's {theirs.stat().st_size:,}"
    print(f"{project.name}: {ours.name}, {sizes}\n  bundles {len(bundled(ours))}: {' '.join(bundled(ours))}")
    for fault in faults:
        print(f"  FAILED: {fault}")
    sys.stdout.flush()
    return not faults


def main() -> None:
    known = {project.name: project for project in PROJECTS}
    names = sys.argv[1:] or list(known)
    if not set(names) <= set(known):
        sys.exit(f"unknown project; choose from {', '.join(known)}")
    passed = 0
    for name in names:
        with tempfile.TemporaryDirectory() as work:
            passed += compare(known[name], Path(work))
    print(f"{passed} of {len(names)} projects work, with auditwheel's libraries and tags")
    sys.exit(passed != len(names))


if __name__ == "__main__":
    main()
