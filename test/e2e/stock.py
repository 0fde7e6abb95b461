"""Stand-ins for the libraries that wheels need, and short ways to ask what became of them."""

import json
import random
from pathlib import Path

from kit import EXT, GIVES_G, USES_G, bundle, hide, install, lib, pack, runpath, sound, tool, versioned

GIVES_H = "int h(void) { return 42; }"
G_USES_H = "int h(void); int g(void) { return h(); }"
IDLE = "int idle;"


def opens(function, library, inner):
    """Source of a function that dlopens a library by name, and returns what `inner` gives there, or -1."""
    return f"""#include <dlfcn.h>
int {function}(void) {{
  void* library = dlopen("{library}", RTLD_NOW);
  return library ? ((int (*)(void))dlsym(library, "{inner}"))() : -1;
}}"""


def chain():
    """An extension that needs host/liba.so.1, which needs host/libb.so.1."""
    b = lib("host/libb.so.1", GIVES_H, versioned("B_1"))
    return lib("ext.so", USES_G, lib("host/liba.so.1", G_USES_H, b, runpath("/nowhere/build")))


def needing(*names, **options):
    """A wheel whose extension needs these libraries, which are in host/. The first gives `g`."""
    libraries = [lib(f"host/{name}", IDLE if i else GIVES_G) for i, name in enumerate(names)]
    return pack({EXT: lib("ext.so", USES_G, *libraries)}, **options)


def text(size, seed=1):
    """Compressible bytes whose matches reach far back, as a splice must expect."""
    generator = random.Random(seed)
    words = [generator.randbytes(generator.randrange(4, 40)) for _ in range(1500)]
    return b"".join(generator.choices(words, k=size // 16))[:size]


def holding(data, section=".rodata", name="blob"):
    """Source that puts these bytes in a section."""
    Path(name).write_bytes(data)
    return f'__asm__(".pushsection {section}, \\"a\\"; .balign 4096; .incbin \\"{name}\\"; .popsection");'


def shipped(wheel, *flags, **options):
    """Bundles and installs, and puts host/ out of reach."""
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
    """Bundles from host/, and returns the output with what was said on the way."""
    done = tool("bundle", "--from", "host", *flags, wheel)
    return Path(done.stdout.strip()), done.stderr


def heavy(name, size, seed=1):
    """A wheel whose extension needs one large library, which is in host/."""
    return pack({EXT: lib("ext.so", USES_G, lib(f"host/{name}", GIVES_G + holding(text(size, seed))))})
