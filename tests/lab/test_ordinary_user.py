"""The lab without root, from an empty cache, and on libvirt's two daemons."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from ptilab.model import Status
from ptilab.store.folder import RunFolder
from tests.lab.commands import PTILAB, PYTEST_LAB, run

pytestmark = [
    pytest.mark.guests,
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make a user and a libvirtd"),
]

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def home():
    path = Path(tempfile.mkdtemp(prefix="labuser-", dir="/var/tmp"))  # private, like a real home
    yield path
    shutil.rmtree(path)
    shutil.rmtree("/tmp/ptilab-47113", ignore_errors=True)


def as_user(home, daemon, argv):
    spaces = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if daemon != "none":
        spaces.append("--net")
    done = run([*spaces, "bash", HERE / "as-user.sh", home, daemon, *argv])
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def outcomes(path):
    records = RunFolder.open(path).load().records
    return {
        each.configuration.label: (each.status, len(each.measurements), each.facts.pti)
        for each in records
        if each.accelerator
    }


@pytest.fixture(scope="module")
def main_job(home):
    options = ["--cpu-model=host", "--rounds=1", "--accel=tcg", "--results=main"]
    return as_user(home, "none", [*PYTEST_LAB, *options])


def test_the_whole_main_job_needs_no_root(home, main_job):
    assert "Provisioning Debian bookworm with cloud-init" in main_job.stderr
    assert outcomes(home / "main") == {
        "host-passthrough-nopti": (Status.OK, 4, False),
        "host-passthrough-pti": (Status.OK, 4, True),
    }


@pytest.mark.parametrize("daemon", ["session", "system"])
def test_on_a_daemon_other_domains_and_the_users_files_stay_as_they_were(home, main_job, daemon):
    uri = f"qemu:///{daemon}"
    lab = [
        *PTILAB,
        "run",
        "--method=time",
        f"--connect={uri}",
        f"--results={daemon}",
        "--accel=tcg",
    ]
    lab += ["--cpu-model=kvm64", "--workload=syscall", "--rounds=1", "-k", "kvm64"]
    done = as_user(home, daemon, [sys.executable, HERE / "beside_bystanders.py", uri, *lab])
    assert json.loads(done.stdout) == {"ptilab-12345678": True, "ptilab": False}
    assert outcomes(home / daemon) == {
        "kvm64-nopti": (Status.OK, 1, False),
        "kvm64-pti": (Status.OK, 1, True),
    }
    assert {path.stat().st_uid for path in home.glob(".cache/ptilab/images/*/*")} == {47113}
