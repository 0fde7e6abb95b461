"""Shapes of work at two sizes, ten times apart. `./dev scale growth` prints what each costs."""

import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from tools.common import WHEELFIX, Word, run
from tools.measure import measure

NAME = "big-1.0-py3-none-manylinux_2_28_x86_64.whl"
PLACEHOLDERS = [f"lib{letter}00000.so" for letter in "xyz"]


def library(scratch: Path, needs: int, *flags: str) -> bytes:
    """One that is called by the first placeholder and needs the next ones. Copies differ only in those names."""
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


def pack(scratch: Path, files: dict[str, bytes]) -> None:
    with zipfile.ZipFile(scratch / NAME, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
        archive.writestr("big-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: big\nVersion: 1.0\n")
        archive.writestr("big-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-manylinux_2_28_x86_64\n")
    run(WHEELFIX, "edit", NAME, cwd=scratch)


def diamonds(scratch: Path, count: int, *flags: str) -> dict[str, bytes]:
    """Twenty layers, in which each library needs two of the next. The first layer is `libl00000.so` and on."""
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


SHAPES: dict[str, Callable[[Path, int], list[Word]]] = {
    "`bundle`, 500 and 5,000 modules": many_modules,
    "`bundle`, 200 and 2,000 libraries in diamonds": many_libraries,
    "`check`, 3,000 and 30,000 search path entries": long_path,
    "`check`, 500 and 5,000 unresolved modules": unresolved,
    "`check`, 500 and 5,000 modules over 200 libraries": modules_over_libraries,
    "`check`, a name 3,000 and 30,000 directories deep": deep_name,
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
