import os
import shutil

import pytest


def needs(*programs):
    """Skips a test whose tools are absent, except in CI, which must have them all."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")
