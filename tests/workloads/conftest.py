import pytest

from ptilab.measure import local_bench
from ptilab.model import Profile
from ptilab.workloads import fio, server, syscall


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """This machine, as `ptilab measure` sets it up."""
    folder = tmp_path_factory.mktemp("bench")
    with local_bench.prepared(
        folder, Profile.QUICK, disk=False, emulated=True, warn=pytest.fail
    ) as prepared:
        yield prepared


@pytest.fixture(autouse=True)
def short_jobs(monkeypatch):
    monkeypatch.setattr(server, "load_seconds", lambda _profile, _emulated: (1, 1))
    monkeypatch.setitem(fio._TIMES, Profile.QUICK, (0.05, 0.3))
    monkeypatch.setitem(syscall._SECONDS, Profile.QUICK, "0.2")
    monkeypatch.setitem(syscall._POINT_SECONDS, Profile.QUICK, "0.05")
