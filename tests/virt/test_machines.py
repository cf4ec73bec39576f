"""A real guest and the host's sandbox, as the workloads see them."""

import os
from pathlib import Path

import pytest

from ptilab.model import Accelerator, PtiMode
from ptilab.run import lab as labs
from ptilab.virt.image import root
from tests.lab.commands import our_qemus
from tests.plans.written import of_options

pytestmark = pytest.mark.guests


@pytest.fixture(scope="module")
def lab():
    with labs.opened(of_options("--workload=fio"), Accelerator.TCG) as opened:
        yield opened


@pytest.fixture(scope="module")
def boot(lab):
    with lab.guest("kvm64", PtiMode.OFF) as running:
        yield running


@pytest.fixture(scope="module")
def sandbox(lab, boot):
    with lab.image.on_host(boot.record.pinned_cpus, lab.disks.at("scratch", 0)) as machine:
        yield machine


@pytest.fixture(params=["guest", "host"])
def machine(request, boot, sandbox):
    return boot.guest if request.param == "guest" else sandbox


def test_arguments_arrive_as_they_were_given(machine):
    words = ["", "two words", "$(reboot)", "line\nbreak", "-n", "'\"\\", "größe"]
    printed = machine.check(["printf", "%s\\0", *words]).stdout
    assert printed.decode().split("\0")[:-1] == words


def test_files_of_any_bytes_go_there_and_back(machine):
    content = bytes(range(256)) * 1000
    machine.put("/work/a file", content)
    assert machine.get("/work/a file") == content


def test_status_and_both_streams_come_back(machine):
    done = machine.run(["sh", "-c", "echo out; echo err >&2; exit 7"])
    assert (done.returncode, done.stdout, done.stderr) == (7, b"out\n", b"err\n")
    assert machine.run(["no-such-program"]).returncode == 127


@pytest.mark.parametrize("size", [1, 32767, 32768, 32769])
def test_text_of_any_length_comes_back_whole(machine, size):
    content = (b" \xff\\\n" * size)[:size]
    assert machine.check(["cat"], stdin=content).stdout == content


def test_a_script_runs_with_its_arguments_and_no_new_process(machine):
    done = machine.script('echo "$2 $BASHPID"; false', "one", "two words")
    assert (done.returncode, done.text) == (1, machine.script('echo "two words $$"').text)


def test_loopback_is_the_only_network(machine):
    lines = machine.get("/proc/net/dev").decode().splitlines()[2:]
    routed = machine.get("/proc/net/route").decode().splitlines()[1:]
    assert "lo" in [line.split(":")[0].strip() for line in lines]
    assert routed == []


def test_cloud_init_ran_the_user_data_from_this_builds_seed(lab, machine):
    seed = (lab.image.root.path / "seed/meta-data").read_text()
    assert seed == "instance-id: " + machine.get(f"/{root.PROOF}").decode()
    assert b"DataSourceNoCloud" in machine.get("/var/lib/cloud/instance/datasource")


def test_both_sides_have_the_same_programs_and_the_same_scratch_disk(boot, sandbox):
    argv = ["md5sum", "/usr/bin/fio", "/usr/bin/cc", "/opt/ptilab/bin/getppid"]
    assert boot.guest.check(argv).text == sandbox.check(argv).text
    first_block = ["head", "-c4096", "/run/scratch"]
    assert boot.guest.check(first_block).stdout == sandbox.check(first_block).stdout != bytes(4096)


def test_the_sandbox_has_no_disks_and_no_seccomp_filter_of_its_own(sandbox):
    assert sandbox.check(["find", "/dev", "-type", "b"]).text == ""
    ours = [
        line for line in Path("/proc/self/status").read_text().splitlines() if "Seccomp" in line
    ]
    assert sandbox.check(["grep", "Seccomp", "/proc/self/status"]).text.splitlines() == ours


def test_the_vcpu_and_the_host_run_share_a_cpu_that_qemus_other_threads_keep_off(boot, sandbox):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this host has one CPU")
    (cpu,) = boot.record.pinned_cpus
    (vcpu,) = (each["thread-id"] for each in boot.guest.qmp("query-cpus-fast"))
    (qemu,) = our_qemus()
    others = {int(task.name) for task in Path(f"/proc/{qemu}/task").iterdir()} - {vcpu}
    assert os.sched_getaffinity(vcpu) == {cpu}
    assert qemu in others
    assert all(cpu not in os.sched_getaffinity(thread) for thread in others)
    assert sandbox.check(["grep", "Cpus_allowed_list", "/proc/self/status"]).text.split() == [
        "Cpus_allowed_list:",
        str(cpu),
    ]
