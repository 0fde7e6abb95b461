"""Makes the environments of `./dev environments`: with uv, with micromamba, or in an image of Debian."""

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
    installed: str  # by uv, by conda, or in an image by pip
    code: str
    then: Sequence[str] = ()  # shell commands, in the directory above the environment, which is `env`
    variables: Mapping[str, str] = field(default_factory=dict)
    python: str = ""  # the release of a venv, or the program that runs the code in an image
    kind: Kind = Kind.VENV
    flags: Sequence[str] = ()  # for `doctor`
    copied: Sequence[Path] = ()  # files of this machine that an image gets
    fails: bool = False


class Environment:
    """One that lies on this machine."""

    def __init__(self, case: Case, scratch: Path) -> None:
        self.case = case
        self.scratch = scratch
        self.prefix = scratch / "env"
        self.python = f"{self.prefix}/bin/python"
        self.exports: list[str] = []  # the remedies so far that set variables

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
    """A minimal Debian with a venv in `/opt/env`. It is kept for later runs, and making it takes root."""
    root = DOWNLOADS / "debian"
    if not (root / "opt/env/bin/pip").exists():
        shutil.rmtree(root, ignore_errors=True)
        run("debootstrap", "--variant=minbase", "--include=python3-venv,python3-pip,ca-certificates", "bookworm", root)
        run("chroot", root, "python3", "-m", "venv", "/opt/env")
    return root


class Image(Environment):
    """Commands run inside it, in `/opt`."""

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
        # Its libraries are given to its loader, since LD_LIBRARY_PATH would count for what is judged.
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
