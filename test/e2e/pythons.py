"""Real extension modules, and real environments that pip installs them into."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from kit import cc, sh

CP = "cp{}{}".format(*sys.version_info)
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


def extension(out, body="", *flags, compiler="gcc"):
    """A module that is named after its file. Python binds all its symbols on import."""
    name = Path(out).name.split(".")[0]
    source = f"""#include <Python.h>
{body}
static struct PyModuleDef it = {{PyModuleDef_HEAD_INIT, "{name}"}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&it); }}"""
    if compiler == "g++":
        return cxx(out, source, f"-I{sysconfig.get_path('include')}", *flags)
    return cc(out, source, "-shared", f"-I{sysconfig.get_path('include')}", *flags, compiler=compiler)


def cxx(out, source, *flags):
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    options = ("-shared", "-fPIC", "-xc++", "-", "-xnone", "-Wl,--no-as-needed", f"-Wl,-soname,{Path(out).name}")
    sh("g++", *options, *flags, "-o", out, input=source)
    return Path(out)


def pip(prefix, *arguments):
    return sh(sys.executable, "-m", "pip", "--python", Path(prefix, "bin/python"), "-q", *arguments)


def environment(*wheels, name="venv"):
    """A virtual environment into which pip has put the wheels, in order, without their requirements."""
    sh(sys.executable, "-m", "venv", "--without-pip", name)
    for wheel in wheels:
        pip(name, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    return Path(name).resolve()


def site_of(prefix):
    return next(Path(prefix).glob("lib/python3.*/site-packages"))


def import_error(site, code, env=None):
    """Runs the code with `site` on Python's path. Returns the error output, or "" if it succeeds."""
    env = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"} | (env or {})
    done = subprocess.run([sys.executable, "-S", "-c", code], text=True, capture_output=True, env=env)
    return (done.stderr or f"exit {done.returncode}") if done.returncode else ""
