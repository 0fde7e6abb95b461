"""Creates the environments for `./dev environments`: with uv, with micromamba, or in a Debian image."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from tools.common import DOWNLOADS, ENV_BIN, WHEELFIX, run

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Kind(Enum):
    VENV = auto()
    CONDA = auto()
    IMAGE_FROM_OUTSIDE = auto()  # `doctor --root`
    IMAGE_FROM_INSIDE = auto()  # `doctor /`


@dataclass(frozen=True)
class Case:
    name: str
    installed: str  # the packages to install with uv, with conda, or in an image with pip
    code: str
    then: Sequence[str] = ()  # shell commands to run after installing, in the parent directory of `env`
    variables: Mapping[str, str] = field(default_factory=dict)
    python: str = ""  # a venv's Python version, or the interpreter that runs the code in an image
    kind: Kind = Kind.VENV
    flags: Sequence[str] = ()  # extra flags for `doctor`
    copied: Sequence[Path] = ()  # host files to copy into an image
    fails: bool = False


class Environment:
    """An environment in a directory on the host."""

    def __init__(self, case: Case, scratch: Path) -> None:
        self.case = case
        self.scratch = scratch
        self.prefix = scratch / "env"
        self.python = f"{self.prefix}/bin/python"
        self.exports: list[str] = []  # the `export` and `unset` commands from the hints applied so far

    def variables(self) -> dict[str, str]:
        ours = {
            "PATH": f"{self.prefix}/bin:{ENV_BIN}:{SYSTEM_PATH}:{Path(shutil.which('micromamba') or '/').parent}",
            "SITE": f"{self.prefix}/lib/python{self.case.python or '3.12'}/site-packages",
            "UV_PYTHON": str(self.prefix),
            "UV_CACHE_DIR": str(DOWNLOADS / "uv"),
            "UV_NATIVE_TLS": "1",
            "MAMBA_ROOT_PREFIX": str(DOWNLOADS / "conda"),
            "LD_LIBRARY_PATH": "",
            "PYTHONPATH": "",
        }
        return ours | {name: value.format(scratch=self.scratch) for name, value in self.case.variables.items()}

    def shell(self, command: str, status: int | None = None) -> subprocess.CompletedProcess[str]:
        script = "\n".join([*self.exports, command])
        return run("sh", "-c", script, env=self.variables(), cwd=self.scratch, status=status)

    def create(self) -> None:
        packages = shlex.join(self.case.installed.split())
        if self.case.kind is Kind.CONDA:
            self.shell(f"micromamba create --yes --prefix {self.prefix} -c conda-forge python=3.12 pip {packages}", 0)
            return
        self.shell(f"uv venv --python {self.case.python or sys.executable} env", 0)
        if packages:
            self.shell(f"uv pip install {packages}", 0)

    def doctor(self, flags: str) -> subprocess.CompletedProcess[str]:
        return self.shell(f"{WHEELFIX} doctor {flags} {self.prefix}")


def debian() -> Path:
    """Returns a minimal Debian image with a venv in `/opt/env`. The image is cached, and creating it requires root."""
    root = DOWNLOADS / "debian"
    if not (root / "opt/env/bin/pip").exists():
        shutil.rmtree(root, ignore_errors=True)
        run("debootstrap", "--variant=minbase", "--include=python3-venv,python3-pip,ca-certificates", "bookworm", root)
        run("chroot", root, "python3", "-m", "venv", "/opt/env")
    return root


class Image(Environment):
    """An environment in a Debian image. Commands run in a chroot, in `/opt`."""

    def __init__(self, case: Case, scratch: Path) -> None:
        super().__init__(case, scratch)
        self.root = scratch / "image"
        self.python = case.python or "/opt/env/bin/python"

    def shell(self, command: str, status: int | None = None) -> subprocess.CompletedProcess[str]:
        script = "\n".join(["cd /opt", *self.exports, command])
        variables = [f"PATH={SYSTEM_PATH}", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"]
        certificates = "PIP_CERT=/etc/ssl/machine.crt"
        return run("chroot", self.root, "env", "-i", *variables, certificates, "sh", "-c", script, status=status)

    def create(self) -> None:
        run("cp", "-a", debian(), self.root)
        shutil.copy("/etc/hosts", self.root / "etc")
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", self.root / "etc/ssl/machine.crt")
        for file in self.case.copied:
            run("install", "-D", file, self.root / file.relative_to("/"))
        if self.case.installed:
            self.shell(f"env/bin/pip install --no-compile {shlex.join(self.case.installed.split())}", 0)

    def doctor(self, flags: str) -> subprocess.CompletedProcess[str]:
        if self.case.kind is Kind.IMAGE_FROM_OUTSIDE:
            return run(WHEELFIX, "doctor", *shlex.split(flags), "--root", self.root, status=None)
        # Pass wheelfix's libraries with `--library-path`, because LD_LIBRARY_PATH would affect `doctor`'s results.
        libraries = re.findall(r"(/\S+) \(0x", run("ldd", WHEELFIX).stdout)
        for file in (WHEELFIX, *libraries):
            shutil.copy(file, self.root / "mnt")
        return self.shell(f"/mnt/ld-linux* --library-path /mnt /mnt/{WHEELFIX.name} doctor {flags} /")


def build(case: Case, scratch: Path) -> Environment:
    is_image = case.kind in (Kind.IMAGE_FROM_OUTSIDE, Kind.IMAGE_FROM_INSIDE)
    environment = Image(case, scratch) if is_image else Environment(case, scratch)
    environment.create()
    for command in case.then:
        environment.shell(command, 0)
    return environment
