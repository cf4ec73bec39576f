import os
import tempfile
from pathlib import Path

import pytest

from tests.distributions.debian13 import Tree


@pytest.fixture(scope="session")
def debian13():
    """With PTILAB_DEBIAN_13=DIR the tree is kept there, with all that the tests installed."""
    if os.geteuid():
        pytest.skip("needs root, to enter another distribution's tree")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        tree = Tree(Path(os.environ.get("PTILAB_DEBIAN_13", f"{folder}/trixie")))
        if not tree.path.exists():
            tree.bootstrap()
        tree.copy_project()
        yield tree
