import pytest

from tests.choose.hosts import Choose


@pytest.fixture
def choose(tmp_path, capsys):
    return Choose(tmp_path, capsys)
