"""The real host's end of the lab, with this very machine as the host behind ssh."""

import pytest

from ptilab.model import Status
from ptilab.virt.image import cache
from tests.hosts.ssh_server import shell_in
from tests.lab.commands import PTILAB, run

pytestmark = pytest.mark.guests


def test_one_command_prepares_a_host_and_the_image_is_copied_once(lab_of, tmp_path):
    (home := tmp_path / "a home").mkdir()
    lab = lab_of(a=shell_in(home), sparse=shell_in(home, LIBVIRT_DRIVER_DIR=str(home)))
    lab.options[-2] = "--host=a"

    ready = run([*PTILAB, "prepare", f"--ssh-config={lab.config}", "a"])
    assert (ready.returncode, ready.stdout[:9]) == (0, "Ready: a:"), ready.stderr
    lacking = lab.run("--host=sparse")
    assert (lacking.returncode, lab.results.exists()) == (2, False)
    assert "sparse: cannot open qemu:///embed" in lacking.stderr

    done = lab.run("--rounds=1", "--pti=on", "--accel=tcg", "--debug", "--method=both")
    assert done.returncode == 0, done.stderr
    assert "a: copying 4 parts" in done.stderr  # root, kernel, initramfs and prepared programs
    for shown in ("\n+ [here] ssh -Tax ", "\n  a: + [here] tar ", "\n  a: + [the guest] "):
        assert shown in done.stderr
    records = {each.configuration.label: each for each in lab.stored().records}
    assert [(each.host, each.status) for each in records.values()] == [("a", Status.OK)] * 2
    assert records["kvm64-pti-on"].facts.pti
    (counted,) = lab.stored().counted
    assert counted.host == "a"
    assert counted.counts[0].kernel_entries == pytest.approx(1, abs=0.01)
    assert b"Linux version" in next(lab.results.glob("boots/a@*.console.log")).read_bytes()

    (initramfs,) = home.glob(".ptilab/cache/ptilab/images/initramfs-*/initramfs")
    initramfs.write_text("damaged")
    assert "a: copying 1 part of" in lab.resume().stderr
    assert "copying" not in lab.resume().stderr
    cache.remove(home)
