"""Builds wheelfix's own wheel, bundles its libraries with the newly built wheelfix, and tests the result.

The wheel is written to the directory given as an argument, or to dist/.
"""

import json
import platform
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from tools.common import ENV_BIN, ROOT, Word, run

TAG = f"manylinux_2_28_{platform.machine()}"
MAX_SIZE = "12MB"
PREFIX = ENV_BIN.parent
SYSROOT = PREFIX / f"{platform.machine()}-conda-linux-gnu/sysroot"
# manylinux_2_28 systems have an older C++ runtime than LIEF's build needs.
RUNTIME = ["--include=libstdc++.so.6", "--include=libgcc_s.so.1"]
# These libraries are compiled into the executable, so `bundle` does not add their licences.
HEADER_ONLY = ["cli11", "nlohmann_json", "tomlplusplus"]


def header_licence_flags(wheel: Path) -> list[Word]:
    """Returns the flags that add the licences of the header-only libraries to the wheel."""
    info = "-".join(wheel.name.split("-")[:2]) + ".dist-info"
    flags: list[Word] = []
    for name in HEADER_ONLY:
        (record,) = (PREFIX / "conda-meta").glob(f"{name}-[0-9]*.json")
        package = Path(json.loads(record.read_text())["extracted_package_dir"])
        flags += ["--add-file", package / "info/licenses", f"{info}/licenses/{name}"]
    return flags


def build(scratch: Path, destination: Path) -> Path:
    print("compiling wheelfix, which takes a few minutes", flush=True)
    directory = ROOT / "build-package"
    options = [f"-Cbuild-dir={directory}"]
    run(
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--skip-dependency-check",
        "-o",
        scratch / "plain",
        *options,
        ROOT,
        env={"WHEELFIX_PACKAGING": "1"},
    )
    plain = next(scratch.glob("plain/*.whl"))
    program = directory / "wheelfix"
    bundle = ["bundle", "--plat", TAG, "--only-plat", "--strip", "-z", "12", *RUNTIME, *header_licence_flags(plain)]
    wheel = Path(run(program, *bundle, "--from", PREFIX / "lib", "-w", destination, plain).stdout.strip())
    print(run(program, "check", "--max-size", MAX_SIZE, wheel).stderr, end="")
    with zipfile.ZipFile(wheel) as archive:
        owners = {Path(name).parts[2] for name in archive.namelist() if "/licenses/" in name}
    print("bundled licences:", ", ".join(sorted(owners - {"LICENSE"})))
    return wheel


def try_out(wheel: Path, scratch: Path) -> None:
    """Installs the wheel with pip and with uv, and uses each installation to edit and check a copy of the wheel."""
    venv, tools = scratch / "venv", scratch / "tools"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-index", wheel)
    places = {"UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(tools / "bin")}
    run(
        sys.executable,
        "-m",
        "uv",
        "tool",
        "install",
        "--no-cache",
        "--offline",
        "--python",
        sys.executable,
        wheel,
        env=places,
    )
    (program,) = venv.glob("lib/*/site-packages/wheelfix.scripts/wheelfix")
    (loader,) = SYSROOT.glob("lib64/ld-linux*.so.?")
    shutil.copy(PREFIX / "lib/libz.so.1", scratch)  # every manylinux system has it, and the sysroot does not
    old_glibc: list[Word] = [
        loader,
        "--inhibit-cache",
        "--library-path",
        f"{SYSROOT}/lib64:{SYSROOT}/usr/lib64:{scratch}",
        program,
    ]
    commands: dict[str, list[Word]] = {
        "pip": [venv / "bin/wheelfix"],
        "python -m wheelfix": [venv / "bin/python", "-m", "wheelfix"],
        "uv tool": [tools / "bin/wheelfix"],
        "glibc 2.28": old_glibc,
    }
    for name, command in commands.items():
        run(*command, "--add-rpath", "$ORIGIN/elsewhere", "-w", "out", wheel, cwd=scratch)
        run(*command, "check", scratch / "out" / wheel.name, cwd=scratch)
        print(f"works with {name}")
    if str(PREFIX) in run(program, env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout:
        sys.exit("the installed executable loads a library from the build environment")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist")
        try_out(wheel, Path(scratch))
    print(f"{wheel} ({wheel.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
