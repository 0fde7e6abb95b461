import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.setdefault("WHEELFIX", str(Path(__file__).resolve().parents[2] / "build/wheelfix"))
for name in [*(n for n in os.environ if n.startswith("AUDITWHEEL_")), "SOURCE_DATE_EPOCH", "LD_LIBRARY_PATH"]:
    os.environ.pop(name, None)


@pytest.fixture(autouse=True, scope="session")
def programs(tmp_path_factory):
    """Puts first on PATH a pip that suits this Python, and compilers for a system that has none."""
    directory = tmp_path_factory.mktemp("programs")

    def add(name, *command):
        (directory / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (directory / name).chmod(0o755)

    add("pip", sys.executable, "-m", "pip")
    for name in ("gcc", "g++"):
        compiler = shutil.which(name)
        if compiler and Path(compiler).is_relative_to(sys.prefix):
            # Unlike a distribution's, conda's compiler gives no build ID, and its specs add a search path.
            (directory / "specs").write_bytes(subprocess.check_output([compiler, "-dumpspecs"]))
            add(name, compiler, f"-specs={directory}/specs", "-Wl,--build-id")
    os.environ["PATH"] = f"{directory}:{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
