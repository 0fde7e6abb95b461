"""embed.py OUTPUT ROOT FILE...: writes the C++ source that embeds files in the executable.

Each file is identified by its path relative to ROOT, or by its base name if it is outside ROOT.
"""

import sys
from pathlib import Path


def literal(data: bytes) -> str:
    lines = (data[start : start + 64] for start in range(0, len(data), 64))
    return "\n".join('"' + "".join(f"\\{byte:03o}" for byte in line) + '"' for line in lines)


def main(output: str, root: str, *files: str) -> None:
    lines = ['#include "wheelfix/io/toml.hpp"', "std::vector<wheelfix::Embedded> wheelfix::embedded_files() { return {"]
    top = Path(root).resolve()
    for file in (Path(name).resolve() for name in files):
        name = file.relative_to(top) if top in file.parents else file.name
        data = file.read_bytes()
        lines.append(f'{{"{name}", {{{literal(data)}, {len(data)}}}}},')
    Path(output).write_text("\n".join([*lines, "}; }\n"]), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
