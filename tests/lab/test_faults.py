"""Real guests that go wrong, and a lab that is stopped."""

import os
import signal
import time
from dataclasses import replace

import pytest

from ptilab import paths
from ptilab.errors import UnavailableError
from ptilab.model import PtiMode, Status
from ptilab.plan import order
from ptilab.plan.options import Options
from ptilab.run import prepare
from ptilab.run.request import asked_for, request_of
from ptilab.run.visit import BootError
from ptilab.store.folder import RunFolder
from ptilab.workloads.base import Workload
from tests.lab.commands import PTILAB, our_qemus, overlays, run, started

pytestmark = pytest.mark.guests

SHORT = ["--cpu-model=kvm64", "--workload=syscall", "--rounds=1", "--accel=tcg", "--seed=1"]


def wait_for(condition, lab):
    deadline = time.monotonic() + 900  # the first test to run also builds the image
    while not (found := condition()):
        assert lab.poll() is None, lab.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def started_until_the_second_guest(results):
    """The lab, with one guest's record stored and the next guest running."""
    lab = started([*PTILAB, "run", *SHORT, "-k", "test_boot", f"--results={results}"])
    wait_for(lambda: list(results.glob("boots/*kvm64*.json")), lab)
    wait_for(our_qemus, lab)
    time.sleep(1)
    return lab


def stored(results):
    return {each.configuration.label: each for each in RunFolder.open(results).load().records}


def test_ctrl_c_leaves_no_guest_or_overlay_and_keeps_finished_boots(tmp_path):
    lab = started_until_the_second_guest(tmp_path / "run")
    finished = stored(tmp_path / "run")
    assert [path.name for path in overlays()] == ["root.qcow2"]
    lab.send_signal(signal.SIGINT)
    _, said = lab.communicate(timeout=120)
    assert lab.returncode == 130
    assert (our_qemus(), overlays()) == ([], [])
    assert stored(tmp_path / "run") == finished
    assert "--resume" in said
    assert "Traceback" not in said


def test_after_sigkill_resume_clears_up_and_runs_only_the_missing_boots(tmp_path):
    results = tmp_path / "run"
    lab = started_until_the_second_guest(results)
    (orphan,) = our_qemus()
    os.kill(orphan, signal.SIGSTOP)  # or it would end by itself on finding the lab gone
    lab.kill()
    lab.communicate()
    finished = stored(results)

    changed = run([*PTILAB, "run", "--resume", f"--results={results}", "--rounds=2"])
    assert changed.returncode == 2
    assert "the plan changed: rounds was 1, is 2" in changed.stderr

    done = run([*PTILAB, "run", "--resume", f"--results={results}", "-k", "test_boot"])
    assert done.returncode == 0, done.stderr
    assert (our_qemus(), overlays()) == ([], [])
    assert set(stored(results)) == {"kvm64-nopti", "kvm64-pti", "host"}
    assert finished.items() <= stored(results).items()
    assert stored(results)["kvm64-pti"].pti_argument is PtiMode.AUTO


def test_a_killed_qemu_fails_its_boot_and_the_others_go_on(tmp_path):
    results = tmp_path / "run"
    lab = started([*PTILAB, "run", *SHORT, "-k", "test_boot", f"--results={results}"])
    wait_for(lambda: list(results.glob("probes/*.json")), lab)
    wait_for(our_qemus, lab)
    time.sleep(1)
    os.kill(our_qemus()[0], signal.SIGKILL)
    _, said = lab.communicate(timeout=300)
    assert lab.returncode == 1
    guests = [each.status for label, each in stored(results).items() if label != "host"]
    assert guests == [Status.FAILED, Status.OK]
    assert "the guest stopped before it answered" in said


class TestInOneLab:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls, tmp_path_factory):
        results = tmp_path_factory.mktemp("faults") / "run"
        argv = [*SHORT, "--pti=off", "--cpu-model=kvm64:+pcid,host:+pcid", f"--results={results}"]
        with prepare.opened(request_of(asked_for(Options.parse(argv)))) as opened:
            yield opened

    def boot(self, lab, label="kvm64-nopti"):
        return next(each for each in order.boots(lab.plan, 1) if each.configuration.label == label)

    def attempt(self, lab, boot, script="true", timeout=60):
        def work(bench):
            bench.machine.check(["sh", "-c", script], timeout=timeout)
            return iter(())

        with lab.start(boot) as machine:
            machine.check_state()
            machine.measure(Workload("trial", "", work))

    def test_a_panic_fails_the_boot_with_the_end_of_the_console(self, lab):
        with pytest.raises(BootError, match="trial failed: the guest stopped") as failure:
            self.attempt(lab, self.boot(lab), "echo c > /proc/sysrq-trigger")
        assert "Kernel panic - not syncing: sysrq triggered crash" in str(failure.value)
        assert stored(lab.folder.path)["kvm64-nopti"].status is Status.FAILED

    def test_a_guest_that_floods_its_console_and_hangs_is_stopped_at_the_deadline(self, lab):
        with pytest.raises(BootError, match="the guest hung: no answer to `sh` within 2 s"):
            self.attempt(lab, self.boot(lab), "yes stuck > /dev/console", timeout=2)
        (console,) = lab.folder.path.glob("boots/*kvm64-nopti.console.log")
        assert b"stuck\r\nstuck" in console.read_bytes()
        (logs,) = paths.runtime_dir().glob(f"virt-{os.getpid()}/log/qemu")
        assert len(list(logs.iterdir())) <= 2  # this boot's, and the last words on the one before
        assert (our_qemus(), overlays()) == ([], [])

    def test_a_wrong_pti_state_fails_the_boot(self, lab):
        boot = self.boot(lab)
        asked = replace(boot.configuration, pti=PtiMode.AUTO, kernel_args=("pti=off",))
        with pytest.raises(BootError, match="has PTI off, though it was booted with pti=auto"):
            self.attempt(lab, replace(boot, configuration=asked))

    @pytest.mark.parametrize("model", ["kvm64:+pcid", "host-passthrough:+pcid"])
    def test_a_flag_that_the_accelerator_cannot_give_skips_the_boot(self, lab, model):
        with pytest.raises(UnavailableError, match=r"emulator cannot give .*\+pcid its pcid"):
            self.attempt(lab, self.boot(lab, f"{model}-nopti"))
        assert stored(lab.folder.path)[f"{model}-nopti"].status is Status.SKIPPED

    def test_a_failed_workload_fails_with_its_last_words(self, lab):
        with pytest.raises(BootError, match="trial failed: sh exited 3: no such luck"):
            self.attempt(lab, self.boot(lab, "host"), "echo no such luck >&2; exit 3")
