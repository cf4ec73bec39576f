"""The README's commands on a bare Debian 13, as an ordinary user."""

import pytest

from ptilab.model import Status
from ptilab.store.folder import RunFolder
from tests.distributions.debian13 import CLONE

pytestmark = [pytest.mark.guests, pytest.mark.slow]

SHORT = "--cpu-model=host --rounds=1 --workload=syscall"


@pytest.mark.parametrize(
    ("name", "command"),
    [("script", "scripts/lab"), ("activated", ". .venv/bin/activate; pytest lab/")],
)
def test_the_lab_measures_guests_and_the_host(debian13, name, command):
    debian13.as_user(f"cd {CLONE}; {command} {SHORT} --results={name}")
    run = RunFolder.open(debian13.path / CLONE[1:] / name).load()
    assert int(run.info.software["libvirt"].partition(".")[0]) >= 11
    measured = {each.configuration.label for each in run.records if each.status is Status.OK}
    assert measured >= {"host", "host-passthrough-nopti", "host-passthrough-pti"}


def test_the_projects_own_checks_pass(debian13):
    markers = "not guests and not slow and not nested and not hosts"
    assert " passed" in debian13.as_user(f"cd {CLONE}; scripts/test -q -m '{markers}'").stdout
