"""Builds a small wheel, shows that it fails to load, bundles it, and shows that it loads."""

import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tools.common import CUDA_LIBRARIES, ROOT, WHEELFIX, Word, run
from tools.fixtures import host_compiler, pack, without_loader_cache

SOURCES = ROOT / "testdata/demo"
CUDA_HEADERS = CUDA_LIBRARIES.parent / "include"


def build(work: Path) -> tuple[Path, Path]:
    """Returns the unrepaired wheel, and the directory of the library that it needs."""
    compile_library: list[Word] = [host_compiler(), "-shared", "-fPIC"]
    if (CUDA_LIBRARIES / "libnvrtc.so").exists() and (CUDA_HEADERS / "nvrtc.h").exists():
        print(f"Building a wheel whose extension module uses NVRTC from {CUDA_LIBRARIES}.")
        libraries, flags = CUDA_LIBRARIES, ["-DWITH_NVRTC", f"-I{CUDA_HEADERS}", "-lnvrtc"]
    else:
        print("Building a wheel whose extension module uses a small C library, because no CUDA toolkit was found.")
        libraries, flags = Path("vendor"), ["-lgreeting"]
        (work / libraries).mkdir()
        run(*compile_library, SOURCES / "greeting.c", "-o", libraries / "libgreeting.so", cwd=work)
    (work / "tree").mkdir()
    flags += [f"-I{sysconfig.get_paths()['include']}", f"-L{libraries}"]
    run(*compile_library, SOURCES / "module.c", *flags, "-o", "tree/demo.abi3.so", cwd=work)
    return pack(work / "tree", "demo", f"cp39-abi3-linux_{platform.machine()}").relative_to(work), libraries


def show(work: Path, name: str, program: list[Word], *arguments: Word, status: int = 0) -> None:
    """Echoes a command under a short name and runs it. Stops the demo unless it exits with `status`."""
    print(f"$ {name} {shlex.join(map(str, arguments))}", flush=True)
    if subprocess.run([*program, *arguments], cwd=work, check=False).returncode != status:
        sys.exit(f"error: `{name}` should have exited with {status}")


def try_wheel(work: Path, wheel: Path, site: str, status: int) -> None:
    """Checks, installs and imports a wheel. `wheelfix check` and the import must both exit with `status`."""
    show(work, "wheelfix", [WHEELFIX], "check", wheel, status=status)
    pip: list[Word] = ["env", "PIP_ROOT_USER_ACTION=ignore", sys.executable, "-m", "pip"]
    show(work, "pip", pip, "install", "-q", "--no-index", "--target", site, wheel)
    python: list[Word] = ["env", f"PYTHONPATH={site}", *without_loader_cache(sys.executable)]
    show(work, f"PYTHONPATH={site} python", python, "-c", "import demo; print(demo.run())", status=status)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="wheelfix-demo-") as directory:
        work = Path(directory)
        wheel, libraries = build(work)
        print("Python runs without ld.so.cache and LD_LIBRARY_PATH, as on a system without the library.")
        print("\n1. As built, the wheel fails `wheelfix check` and does not load.\n")
        try_wheel(work, wheel, "before", status=1)
        print("\n2. Bundle the library into the wheel.\n")
        show(work, "wheelfix", [WHEELFIX], "bundle", "--from", libraries, wheel)
        (bundled,) = (path.relative_to(work) for path in work.glob("wheelhouse/*.whl"))
        show(work, "wheelfix", [WHEELFIX], "tree", bundled)
        print("\n3. Now the wheel passes `wheelfix check` and loads.\n")
        try_wheel(work, bundled, "after", status=0)


if __name__ == "__main__":
    main()
