"""embed.py OUTPUT ROOT FILE...: writes the C++ source that compiles data files into the program."""

import sys
from pathlib import Path


def main(output: str, root: str, *files: str) -> None:
    lines = ['#include "wheelfix/io/toml.hpp"', "std::vector<wheelfix::Embedded> wheelfix::embedded_files() { return {"]
    for file in map(Path, files):
        name = file.resolve().relative_to(Path(root).resolve())
        lines.append(f'{{"{name}", R"embedded({file.read_text(encoding="utf-8")})embedded"}},')
    Path(output).write_text("\n".join([*lines, "}; }\n"]), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
