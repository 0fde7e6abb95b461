import os
from pathlib import Path

import pytest

os.environ.setdefault("WHEELFIX", str(Path(__file__).resolve().parents[2] / "build/wheelfix"))
for name in [*(n for n in os.environ if n.startswith("AUDITWHEEL_")), "SOURCE_DATE_EPOCH", "LD_LIBRARY_PATH"]:
    os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
