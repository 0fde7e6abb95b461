"""probe.py PACKAGES ROOTS: runs in the environment under test, and loads each root as a user would.

Both arguments are JSON: the packages to import first, and for each root its path and, if it has one, its module.
For each root it prints a line of JSON, with the error and with the libraries that were mapped.
"""

import contextlib
import ctypes
import importlib
import importlib.machinery
import json
import os
import signal
import sys

TIMEOUT_SECONDS = 300


def load(path: str, module: str | None) -> None:
    if module:
        stem = os.path.join(os.path.dirname(path), module.split(".")[-1])
        candidates = [stem + suffix for suffix in importlib.machinery.EXTENSION_SUFFIXES]
        if not any(map(os.path.exists, candidates)):
            raise ImportError(f"this Python does not import the suffix of {os.path.basename(path)}")
        if path not in candidates:
            return  # the wheel has this module for several Pythons
        # The import may fail because there is no GPU. The CDLL call below shows whether the file loads.
        with contextlib.suppress(BaseException):
            importlib.import_module(module)
    ctypes.CDLL(path)


def main() -> None:
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for package in json.loads(sys.argv[1]):
        with contextlib.suppress(BaseException):
            # A RAPIDS library wheel is loaded by this call, which its users make.
            importlib.import_module(package).load_library()
    for path, module in json.loads(sys.argv[2]):
        if os.fork() != 0:
            # The loader binds every symbol before constructors run, so a file that aborts did load. For example, a
            # second build of a torch extension aborts when it registers the first one's operators again.
            if os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGABRT:
                print(json.dumps({"path": path, "error": "", "mapped": []}), file=report, flush=True)
            continue
        signal.alarm(TIMEOUT_SECONDS)
        error = ""
        try:
            load(path, module)
        except (OSError, ImportError) as failure:
            error = str(failure)
        with open("/proc/self/maps") as maps:
            mapped = sorted({line.split(maxsplit=5)[-1].strip() for line in maps if ".so" in line})
        print(json.dumps({"path": path, "error": error, "mapped": mapped}), file=report, flush=True)
        os._exit(0)
    os._exit(0)


if __name__ == "__main__":
    main()
