"""A small environment that resembles a GPU one: a module, and the large libraries that it depends on."""

import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

from kit import EXT, MANYLINUX, digest, install, lib, pack, rpath, sh, tool, versioned
from pythons import extension

LIBS = "nvidia/cu13/lib"
BLAS, FFT = f"{LIBS}/libcublas.so.13", f"{LIBS}/libcufft.so.12"
CUFFT_SETUP_FAILED = 7
OPEN = "import ctypes, demo.ext; it = ctypes.CDLL(demo.ext.__file__)\n"
CALLERS = """int cublasCreate_v2(void), cufftCreate(void);
int multiply(void) { return cublasCreate_v2(); }
int transform(void) { return cufftCreate(); }
"""


def large(name, source, *flags, **options):
    """A library that is large enough for `slim` to stub it."""
    return lib(name, source + "\n__attribute__((used)) static const char bulk[1 << 21] = {1};", *flags, **options)


def wheels(*flags, blas="", fft="", module="", files=None, vendor=None):
    """`blas`, `fft` and `module` are extra source code, and `flags` are the module's compiler flags."""
    libraries = {
        BLAS: large("libcublas.so.13", "int cublasCreate_v2(void) { return 42; }" + blas, versioned("BLAS_13")),
        FFT: large("libcufft.so.12", "int cufftCreate(void) { return 70; }" + fft, versioned("FFT_12")),
    }
    ext = extension("ext.so", CALLERS + module, *libraries.values(), rpath(f"$ORIGIN/../{LIBS}:$ORIGIN"), *flags)
    return [
        pack({"demo/__init__.py": b"", EXT: ext} | (files or {}), MANYLINUX),
        pack(libraries | (vendor or {}), MANYLINUX, "nvidia_math"),
    ]


def products(*flags, site="site", **options):
    return install(*wheels(*flags, **options), site=site)


def python_command(site, code):
    return [sys.executable, "-SB", "-c", f"import sys; sys.path.insert(0, {str(site)!r})\n{OPEN}{code}"]


def run_in(site, code):
    return subprocess.run(python_command(site, code), text=True, capture_output=True)


def value_in(site, expression):
    return sh(*python_command(site, f"print({expression})")).strip()


def record(site, code, *flags, **options):
    """Returns the profile, if there is one."""
    tool("record", *flags, "--", *python_command(site, code), **options)
    profile = Path("wheelfix-profile.json")
    return json.loads(profile.read_text()) if profile.exists() else None


def stubs(site):
    return sorted(it.name for it in Path(site).rglob("*.so*") if b"__wheelfix_stub" in it.read_bytes())


def aborted_in_stub(done, library, function):
    """True if the process aborted with a message that names the library and the function."""
    return done.returncode == -signal.SIGABRT and library in done.stderr and function in re.findall(r"\w+", done.stderr)


def transform_fails_in_stub(site):
    """Requires that a call into the stub of cuFFT returns an error code, and returns the line that the stub printed."""
    done = run_in(site, "print(it.transform())")
    assert (done.returncode, done.stdout) == (0, f"{CUFFT_SETUP_FAILED}\n")
    assert "libcufft.so.12" in done.stderr and "cufftCreate" in done.stderr
    return done.stderr


def require_true_records(site):
    for record_file in Path(site).glob("*.dist-info/RECORD"):
        for name, hashed, size in csv.reader(record_file.read_text().splitlines()):
            data = Path(site, name).read_bytes()
            assert not hashed or (hashed, int(size)) == (digest(data), len(data)), name
