"""The scenarios of test_snapshots.py, in the order of the snapshot files.

A scenario is a function marked `@scenario(COMMAND)`. Its docstring is its title. It creates its inputs in the working
directory and calls its argument, `wheelfix`, for each command that the snapshot should show.

The output must be the same on every system. So name no library that a system may have installed, unless the command
ignores the system's libraries (`check`, `--root`, `--ldpaths`), and make files that are listed by size differ widely.
"""

from . import bundle, check_gpu, check_loading, check_package, doctor, edit, inspect, main, slim, variants
from .transcript import REGISTERED

MODULES = [main, edit, bundle, check_loading, check_package, check_gpu, inspect, doctor, slim, variants]
SCENARIOS = [scenario for module in MODULES for scenario in REGISTERED[module.__name__]]
