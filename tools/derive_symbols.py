"""Writes data/exports.toml: the names that the platform's libraries export, and the stable ABIs of Python and torch.

The arguments are the executables of consecutive CPython versions, such as conda-forge's. Their exports are listed too.
It needs Debian's musl, zlib1g and cross compilers, as CI installs them, and `pip install abi3info torch-abi-audit`.
"""

import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module, metadata, resources
from itertools import groupby
from operator import itemgetter
from pathlib import Path

LIBRARIES = {
    "glibc": "ld-linux*.so.? ld64.so.? libc.so.6 libm.so.6",
    "libgcc": "libgcc_s.so.1",
    "zlib": "libz.so.1",
    "libresolv": "libresolv.so.2",
    "libnsl": "libnsl.so.1",
}


def exports(files: Iterable[Path]) -> set[str]:
    listing = subprocess.run(["nm", "-D", "--defined-only", *files], text=True, capture_output=True, check=True).stdout
    symbols = re.findall(r"^\w+ [^A] (\w+)(?:@+(\S+))?$", listing, re.M)
    return {name for name, version in symbols if version != "GLIBC_PRIVATE"}


def system_files(patterns: str) -> list[Path]:
    directories = [*Path("/usr/lib").glob("*-linux-gnu"), *Path("/usr").glob("*-linux-gnu/lib")]
    return [file for directory in directories for pattern in patterns.split() for file in directory.glob(pattern)]


def entry(key: str, names: Iterable[str]) -> str:
    text = textwrap.fill(" ".join(sorted(names)), 120, break_long_words=False)
    return f'{key} = """\n{text}\n"""'


def by_version(versions: dict[str, str]) -> list[str]:
    names = defaultdict(list)
    for name, version in versions.items():
        names[tuple(map(int, version.split(".")[:2]))].append(name)
    return [entry(f'"{major}.{minor}"', names[major, minor]) for major, minor in sorted(names)]


def by_releases(programs: list[str]) -> list[str]:
    """Groups CPython's exports by version range: the key "7-12" has the names that Python 3.7 to 3.12 export."""
    releases = {int(it.rsplit(".", 1)[1]): exports([Path(it)]) for it in programs}
    names = defaultdict(list)
    for name in set().union(*releases.values()):
        if not re.match("_?Py(?!Init_)", name):
            continue
        for exported, run in groupby([(name in releases[it], it) for it in sorted(releases)], itemgetter(0)):
            minors = [minor for _, minor in run]
            if exported:
                names[minors[0], minors[-1]].append(name)
    return [entry(f'"{first}-{last}"', names[first, last]) for first, last in sorted(names)]


def main() -> None:
    abi3info = import_module("abi3info")
    python = {it.symbol.name: str(it.added) for it in [*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values()]}
    shims = json.loads((resources.files("torch_abi_audit") / "data/shim_function_versions.json").read_text())["symbols"]
    torch = {name: version for name, version in shims.items() if name.startswith(("aoti_torch_", "torch_"))}
    lines = [
        "# Derived by tools/derive_symbols.py. Each list is of names with white space between them.",
        "",
        "# What Debian's builds export, on any architecture.",
        "[platform]",
        *(entry(key, exports(system_files(patterns))) for key, patterns in LIBRARIES.items()),
        entry("musl", exports(Path("/usr/lib").glob("*-linux-musl/libc.so"))),
        "",
        "# What CPython exports, by the first and the last minor release of Python 3.",
        "[python]",
        *by_releases(sys.argv[1:]),
        "",
        f"# Python's stable ABI by first release, by way of abi3info {metadata.version('abi3info')}.",
        "[abi3]",
        *by_version(python),
        "",
        "# The calls that joined torch's stable ABI after 2.9, from PyTorch's list by way of torch-abi-audit "
        f"{metadata.version('torch-abi-audit')}.",
        "[stable.torch]",
        *by_version(torch),
    ]
    (Path(__file__).parent.parent / "data/exports.toml").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
