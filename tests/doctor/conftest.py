import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def root(monkeypatch):
    """An empty host. Unlike `tmp_path`, any user may look inside, and it is on a disk."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("XDG_CACHE_HOME", f"{folder}/cache")
        yield Path(folder)
