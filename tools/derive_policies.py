"""Writes data/policies.toml from the policy tables of the installed auditwheel.

Each auditwheel policy repeats the previous one in full. The generated file lists only the differences.
"""

import json
import textwrap
from collections.abc import Iterable
from importlib import metadata, resources
from pathlib import Path
from typing import Any


def array(key: str, values: Iterable[str]) -> str:
    items = ", ".join(json.dumps(value) for value in sorted(values))
    if len(key) + len(items) < 114:
        return f"{key} = [{items}]"
    return f"{key} = [\n{textwrap.fill(items, 120, initial_indent='  ', subsequent_indent='  ')},\n]"


def derive(family: str) -> list[str]:
    source = resources.files("auditwheel.policy") / f"{family}-policy.json"
    policies: list[dict[str, Any]] = [p for p in json.loads(source.read_text()) if p["name"] != "linux"]
    lines: list[str] = []
    libraries: set[str] = set()
    forbidden: dict[str, set[str]] = {}
    versions: dict[str, set[str]] = {}
    for policy in sorted(policies, key=lambda p: -p["priority"]):
        lines += ["", f"[[{family}]]", f'name = "{policy["name"]}"']
        lines += [f'alias = "{alias}"' for alias in policy["aliases"]]
        if added := set(policy["lib_whitelist"]) - libraries:
            lines.append(array("libraries", added))
        libraries = set(policy["lib_whitelist"])
        for library in sorted({*forbidden, *policy["blacklist"]}):
            before, now = forbidden.get(library, set()), set(policy["blacklist"].get(library, []))
            for key, symbols in (("forbid", now - before), ("permit", before - now)):
                if symbols:
                    lines.append(array(f'{key}."{library}"', symbols))
            forbidden[library] = now
        for arch, groups in sorted(policy["symbol_versions"].items()):
            now = {f"{group}_{number}" for group, numbers in groups.items() for number in numbers}
            lines.append(array(f"versions.{arch}", now - versions.get(arch, set())))
            versions[arch] = now
    return lines


def main() -> None:
    lines = [
        f"# Platform policies, derived from auditwheel {metadata.version('auditwheel')} by tools/derive_policies.py.",
        "# Each adds to the one before it, and exists for the architectures that its `versions` name.",
    ]
    for family in ("manylinux", "musllinux", "android"):
        lines += derive(family)
    (Path(__file__).parent.parent / "data/policies.toml").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
