"""ptilab as it appears in someone else's pytest project."""

import re
import sys

import pytest

from tests.lab.commands import TOP, our_qemus, run

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]


def test_it_adds_only_its_own_prefixed_options(tmp_path):
    def options(*argv):
        return set(
            re.findall(r"^  (--[\w-]+)", run([*PYTEST, *argv, "-h"], cwd=tmp_path).stdout, re.M)
        )

    assert options() - options("-p", "no:ptilab") == {"--ptilab-accel", "--ptilab-connect"}


def test_it_imports_nothing_of_the_lab_until_the_fixture_is_used(tmp_path):
    (tmp_path / "test_theirs.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = sorted(m for m in sys.modules if m.startswith(('ptilab', 'libvirt')))\n"
        "    assert ours == ['ptilab', 'ptilab.fixture']\n"
    )
    done = run(PYTEST, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.guests
def test_the_documented_example_passes(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (TOP / "docs/operator.md").read_text(), re.S)
    (tmp_path / "test_example.py").write_text(example)
    done = run([*PYTEST, "--ptilab-accel=tcg"], cwd=tmp_path)
    assert "1 passed" in done.stdout, done.stdout
    assert our_qemus() == []
