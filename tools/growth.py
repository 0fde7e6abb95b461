"""Synthetic workloads at two sizes, a factor of ten apart. `./dev scale growth` prints the cost of each."""

import shutil
import sys
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from tools.common import WHEELFIX, Word, run
from tools.measure import measure

NAME = "big-1.0-py3-none-manylinux_2_28_x86_64.whl"
PLACEHOLDERS = [f"lib{letter}00000.so" for letter in "xyz"]


def library(scratch: Path, needs: int, *flags: str) -> bytes:
    """Builds a template library with placeholders for its SONAME and DT_NEEDED entries, which `named` fills in."""
    (scratch / "f.c").write_text("int f(void) { return 42; }")
    for name in reversed(PLACEHOLDERS[: needs + 1]):
        others = [*PLACEHOLDERS[1 : needs + 1], *flags] if name == PLACEHOLDERS[0] else []
        options = ["-shared", "-s", "-Wl,-z,noseparate-code,--no-as-needed", f"-Wl,-soname,{name}"]
        run("gcc", *options, "f.c", *others, "-o", name, cwd=scratch)
    return (scratch / PLACEHOLDERS[0]).read_bytes()


def named(data: bytes, *names: str) -> bytes:
    for placeholder, name in zip(PLACEHOLDERS, names, strict=False):
        data = data.replace(placeholder.encode(), name.encode())
    return data


def with_metadata(files: dict[str, bytes], name: str) -> dict[str, bytes]:
    info = f"{name}-1.0.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n".encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_28_x86_64\n",
    }
    rows = [
        f"{path},sha256={urlsafe_b64encode(sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for path, data in files.items()
    ]
    return files | {f"{info}/RECORD": "".join([*rows, f"{info}/RECORD,,\n"]).encode()}


def pack(scratch: Path, files: dict[str, bytes], name: str = "big", method: int = zipfile.ZIP_DEFLATED) -> None:
    with zipfile.ZipFile(scratch / NAME.replace("big", name), "w", method) as archive:
        for path, data in with_metadata(files, name).items():
            archive.writestr(path, data)


def install(scratch: Path, files: dict[str, bytes], name: str = "big") -> None:
    for path, data in with_metadata(files, name).items():
        target = scratch / "site-packages" / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)


def diamonds(scratch: Path, count: int, *flags: str) -> dict[str, bytes]:
    """Builds 20 layers of libraries, from `libl00000.so` on. Each library depends on two in the next layer."""
    width, inner, leaf = count // 20, library(scratch, 2, *flags), library(scratch, 0)
    files = {}
    for number in range(count):
        below = number // width * width + width
        names = [f"libl{it:05}.so" for it in (number, below + number % width, below + (number + 1) % width)]
        files[names[0]] = named(inner if below < count else leaf, *names)
    return files


def modules(scratch: Path, count: int, libraries: int, *flags: str) -> dict[str, bytes]:
    data = library(scratch, 1, *flags)
    return {f"big/m{it:05}.so": named(data, f"libm{it:05}.so", f"libl{it % libraries:05}.so") for it in range(count)}


def bundling(scratch: Path, module_count: int, libraries: dict[str, bytes], first_layer: int) -> list[Word]:
    (scratch / "host").mkdir()
    for name, data in libraries.items():
        (scratch / "host" / name).write_bytes(data)
    pack(scratch, modules(scratch, module_count, first_layer))
    return ["bundle", "--from", "host", NAME]


def many_modules(scratch: Path, scale: int) -> list[Word]:
    return bundling(scratch, 500 * scale, diamonds(scratch, 40), 2)


def many_libraries(scratch: Path, scale: int) -> list[Word]:
    return bundling(scratch, 10 * scale, diamonds(scratch, 200 * scale), 10 * scale)


def long_path(scratch: Path, scale: int) -> list[Word]:
    (scratch / "flags").write_text("-rpath " + ":".join(f"$ORIGIN/{it}" for it in range(3000 * scale)))
    pack(scratch, {"big/ext.so": library(scratch, 0, "-Wl,@flags")})
    return ["check", NAME]


def unresolved(scratch: Path, scale: int) -> list[Word]:
    pack(scratch, modules(scratch, 500 * scale, 500 * scale))
    return ["check", "--ignore", "unresolved", NAME]


def modules_over_libraries(scratch: Path, scale: int) -> list[Word]:
    libraries = {f"big/{name}": data for name, data in diamonds(scratch, 200, "-Wl,-rpath,$ORIGIN").items()}
    pack(scratch, modules(scratch, 500 * scale, 10, "-Wl,-rpath,$ORIGIN") | libraries)
    return ["check", NAME]


def deep_name(scratch: Path, scale: int) -> list[Word]:
    pack(scratch, {"big/ext.so": library(scratch, 0), "big/" + "a/" * 3000 * scale + "x": b""})
    return ["check", NAME]


def many_wheels(scratch: Path, scale: int) -> list[Word]:
    data = library(scratch, 0)
    for number in range(40 * scale):
        pack(scratch, {f"p{number}/lib{it}.so": data for it in range(10)}, f"p{number}")
    return ["check", "--with", ".", *sorted(scratch.glob("*.whl"))]


def bzip2_members(scratch: Path, scale: int) -> list[Word]:
    files = {f"big/{'directory/' * 15}{it}.txt": b"x" for it in range(3000 * scale)}
    pack(scratch, {"big/ext.so": library(scratch, 0)} | files, method=zipfile.ZIP_BZIP2)
    return ["check", "--ignore", "archive", NAME]


def install_linked_pairs(scratch: Path, count: int, more: dict[str, bytes]) -> None:
    data = library(scratch, 0)
    libraries = {f"big/libl{it:05}.so": named(data, f"libl{it:05}.so") for it in range(count)}
    install(scratch, modules(scratch, count, count, "-Wl,-rpath,$ORIGIN") | libraries | more)


def many_stubs(scratch: Path, scale: int) -> list[Word]:
    install_linked_pairs(scratch, 200 * scale, {})
    return ["--stub", "libl*.so", "site-packages"]


def loading(glob: str) -> list[Word]:
    code = f"import ctypes, glob; [ctypes.CDLL(path) for path in glob.glob('site-packages/{glob}')]"
    return ["record", "--", sys.executable, "-c", code]


def many_uncalled(scratch: Path, scale: int) -> list[Word]:
    # The catalogue treats these as parts of cuDNN. Each must be large enough to be worth a stub.
    part = library(scratch, 0) + bytes(1 << 20)
    parts = {f"big/libcudnn_{it:05}.so": part for it in range(100 * scale)}
    install_linked_pairs(scratch, 100 * scale, parts)
    run(WHEELFIX, *loading("big/m00000.so"), cwd=scratch)
    return ["slim", "--profile", "wheelfix-profile.json", "site-packages"]


def many_tests(scratch: Path, scale: int) -> list[Word]:
    names = (name for it in range(2000 * scale) for name in (f"test_{it}.py", f"__pycache__/test_{it}.cpython-312.pyc"))
    install(scratch, {f"big/tests/{name}": b"" for name in names})
    return ["slim", "--drop", "tests", "site-packages"]


def many_distributions(scratch: Path, scale: int) -> list[Word]:
    data = library(scratch, 0)
    for number in range(200 * scale):
        install(scratch, {f"p{number}/libp.so": data}, f"p{number}")
    return loading("p*0/libp.so")


SHAPES: dict[str, Callable[[Path, int], list[Word]]] = {
    "`bundle`, 500 and 5,000 modules": many_modules,
    "`bundle`, 200 and 2,000 libraries in diamonds": many_libraries,
    "`check`, 3,000 and 30,000 search path entries": long_path,
    "`check`, 500 and 5,000 unresolved modules": unresolved,
    "`check`, 500 and 5,000 modules over 200 libraries": modules_over_libraries,
    "`check`, a name 3,000 and 30,000 directories deep": deep_name,
    "`check --with`, 40 and 400 wheels": many_wheels,
    "`check`, 3,000 and 30,000 bzip2 members": bzip2_members,
    "`--stub`, 200 and 2,000 libraries": many_stubs,
    "`slim --profile`, 100 and 1,000 stubs": many_uncalled,
    "`slim --drop tests`, 2,000 and 20,000 files": many_tests,
    "`record`, 200 and 2,000 distributions": many_distributions,
}


def growth(scratch: Path) -> None:
    print("| Shape | CPU seconds | Ratio | Peak MB |\n|---|---|---|---|")
    for title, make in SHAPES.items():
        costs = []
        for scale in (1, 10):
            directory = scratch / "shape"
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            costs.append(measure(WHEELFIX, *make(directory, scale), cwd=directory))
        small, large = (cost.cpu_seconds for cost in costs)
        print(f"| {title} | {small:.2f}, {large:.2f} | {large / small:.0f} | {costs[1].megabytes:.0f} |", flush=True)
