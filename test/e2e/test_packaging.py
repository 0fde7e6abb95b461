"""wheelfix's own source archive and build environment. `./dev package` tests the wheel, which takes minutes."""

import os
import sys
import tarfile
from pathlib import Path

import pytest
from kit import pack, sh, tool

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="Meson makes a source archive only from a checkout")
def test_the_source_archive_needs_no_compiler_or_library(tmp_path):
    build = [sys.executable, "-m", "build", "--sdist", "--no-isolation", "--skip-dependency-check"]
    sh(*build, f"-Cbuild-dir={tmp_path}/build", "-o", "dist", ROOT, env=os.environ | {"CXX": "false"})
    stem = tool("--version").stdout.strip().replace(" ", "-")
    with tarfile.open(f"dist/{stem}.tar.gz") as archive:
        assert {f"{stem}/{name}" for name in ("PKG-INFO", "dev", "environment.ini")} <= set(archive.getnames())


@pytest.mark.parametrize(
    "setting",
    ["PIP_REQUIRE_VIRTUALENV=true", "PIP_USER=1", "PIP_PREFIX=elsewhere", "PIP_CONFIG_FILE=conf"],
)
def test_the_users_pip_settings_do_not_affect_the_build_environment(setting):
    Path("conf").write_text("[global]\nrequire-virtualenv = true\nuser = true\n")
    script = (
        "import build_environment, os, sys; os.execve(sys.argv[1], sys.argv[1:], build_environment.own_variables())"
    )
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--target", "site", pack({"demo.py": b""}, "any")]
    sh("env", setting, f"PYTHONPATH={ROOT}/python/backend", sys.executable, "-c", script, *pip)
    assert Path("site/demo.py").exists()
