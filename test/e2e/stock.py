"""Stand-ins for the libraries that wheels depend on, and helpers that run an edit and inspect its result."""

import json
import random
import re
from pathlib import Path

from kit import (
    EXT,
    GIVES_G,
    USES_G,
    bundle,
    hide,
    install,
    lib,
    outcome,
    pack,
    refusal,
    runpath,
    sound,
    tool,
    versioned,
)

GIVES_H = "int h(void) { return 42; }"
G_USES_H = "int h(void); int g(void) { return h(); }"
IDLE = "int idle;"


def opens(function, library, inner):
    """Source of a function that dlopens a library by name, and returns the result of its `inner`, or -1."""
    return f"""#include <dlfcn.h>
int {function}(void) {{
  void* library = dlopen("{library}", RTLD_NOW);
  return library ? ((int (*)(void))dlsym(library, "{inner}"))() : -1;
}}"""


def chain():
    """An extension that depends on host/liba.so.1, which depends on host/libb.so.1."""
    b = lib("host/libb.so.1", GIVES_H, versioned("B_1"))
    return lib("ext.so", USES_G, lib("host/liba.so.1", G_USES_H, b, runpath("/nowhere/build")))


def needing(*names, **options):
    """A wheel whose extension depends on these libraries, which are in host/. The first defines `g`."""
    libraries = [lib(f"host/{name}", IDLE if i else GIVES_G) for i, name in enumerate(names)]
    return pack({EXT: lib("ext.so", USES_G, *libraries)}, **options)


def text(size, seed=1):
    """Compressible bytes with long-distance deflate matches, which splicing must handle."""
    generator = random.Random(seed)
    words = [generator.randbytes(generator.randrange(4, 40)) for _ in range(1500)]
    return b"".join(generator.choices(words, k=size // 16))[:size]


def holding(data, section=".rodata", name="blob"):
    """Source that puts these bytes in a section."""
    Path(name).write_bytes(data)
    return f'__asm__(".pushsection {section}, \\"a\\"; .balign 4096; .incbin \\"{name}\\"; .popsection");'


def shipped(wheel, *flags, **options):
    """Bundles and installs, then renames host/ so that the loader cannot use it."""
    site = install(bundle(wheel, *flags, **options))
    hide("host")
    return site


def bundled(wheel, directory="demo.libs/"):
    return sorted(name.removeprefix(directory) for name in sound(wheel) if name.startswith(directory))


def classes(wheel, *flags):
    """Each dependency's class, from a dry run."""
    report = json.loads(tool("bundle", "--from", "host", "--dry-run", "--format", "json", *flags, wheel).stdout)
    return {it["name"]: it["class"] for it in report["wheels"][0]["libraries"]}


def remarks(wheel, *flags):
    """Bundles from host/, and returns the output's path and the standard error text."""
    done = tool("bundle", "--from", "host", *flags, wheel)
    return Path(done.stdout.strip()), done.stderr


def heavy(name, size, seed=1):
    """A wheel whose extension depends on one large library, which is in host/."""
    return pack({EXT: lib("ext.so", USES_G, lib(f"host/{name}", GIVES_G + holding(text(size, seed))))})


def warnings_of(*arguments, **options):
    """Requires the command to succeed, and returns its warnings and notes, including those that need `-v` as text."""
    return outcome(*arguments, **options)["warnings"]


def bundle_warnings(wheel, *flags):
    """Bundles from host/, and returns the output's path with the warnings and notes."""
    report = outcome("bundle", "--from", "host", *flags, wheel)
    return Path(report["output"]), report["warnings"]


def named(findings, severity, rule):
    """The files, subjects and backticked names of the findings with this severity and rule. Hints are not searched."""
    names = set()
    for finding in findings:
        if (finding["severity"], finding["rule"]) == (severity, rule):
            quoted = re.findall("`([^`]*)`", " ".join([finding["message"], *finding.get("notes", [])]))
            names.update(filter(None, [finding["file"], *finding["subjects"], *quoted]))
    return names


def rules(findings):
    """The (severity, rule) pairs of the findings."""
    return {(finding["severity"], finding["rule"]) for finding in findings}


def refused_for(rule, *arguments, env=None):
    """Requires the command to change nothing and to fail with this rule, and returns the names in those errors."""
    assert "error[" in refusal(*arguments, env=env)
    findings = outcome(*arguments, status=1, env=env)["findings"]
    assert ("error", rule) in rules(findings), findings
    return named(findings, "error", rule)
