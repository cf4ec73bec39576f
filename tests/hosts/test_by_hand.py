"""Both of the host's PTI states on this machine, which the lab never reboots."""

from dataclasses import replace

import pytest

from ptilab.descriptions import facts
from ptilab.errors import InputError
from ptilab.model import Host, Plan
from ptilab.plan import host_pti
from ptilab.run import one_time_boot, resume
from ptilab.store.folder import RunFolder
from tests.hosts.stand_in import StandIn
from tests.lab.commands import PTILAB, run
from tests.plans.written import of_options

WITH_PTI = facts.parse(StandIn().printed())
WITHOUT = replace(WITH_PTI, flags=("vmx",), cmdline="ro nopti")


@pytest.mark.parametrize(
    ("began", "expected"),
    [
        (WITH_PTI, "root=/dev/sda1 ro ptilab.once pti=off"),
        (WITHOUT, "ro nopti ptilab.once pti=auto"),
        (replace(WITHOUT, bugs=(), cmdline="ro"), "ro ptilab.once pti=on"),
        (replace(WITHOUT, cmdline="mitigations=off"), "mitigations=off ptilab.once pti=auto"),
        (replace(WITH_PTI, cmdline="ro -- single"), "ro ptilab.once pti=off -- single"),
    ],
)
def test_the_one_time_setting_goes_last_and_can_be_taken_back(began, expected):
    assert one_time_boot.cmdline(began, not began.pti) == expected
    assert one_time_boot.usual(expected) == one_time_boot.cmdline(began, began.pti) == began.cmdline


@pytest.mark.parametrize(
    ("kernel", "cmdline", "setting"),
    [
        ("6.17.1", "mitigations=auto,no_user_kernel", "pti=on"),
        ("7.3.8", "mitigations=auto,nosmt,no_guest_host,no_user_kernel", "pti=on"),
        ("6.17.1", "nopti mitigations=auto,no_guest_guest", "pti=auto"),
        ("6.12.9", "nopti mitigations=auto,no_user_kernel", "pti=auto"),
    ],
)
def test_pti_is_forced_where_the_attack_vector_controls_would_leave_it_off(
    kernel, cmdline, setting
):
    began = replace(WITHOUT, kernel=kernel, cmdline=cmdline)
    one_time_boot.refuse_unfit(began)
    assert one_time_boot.cmdline(began, True) == f"{cmdline} ptilab.once {setting}"


def test_a_kernel_that_would_ignore_the_setting_is_refused():
    one_time_boot.refuse_unfit(replace(WITHOUT, cmdline="mitigations=off", kernel="6.17.1"))
    with pytest.raises(InputError, match="ignores pti=on beside mitigations=off"):
        one_time_boot.refuse_unfit(replace(WITHOUT, cmdline="mitigations=off", kernel="6.12.9"))


def test_only_a_run_that_varies_the_hosts_pti_resumes_in_the_other_state():
    began, now = Host("h", WITH_PTI), Host("h", WITHOUT)
    varying = of_options("--host-pti=both")
    resume.refuse_changed_host(began, now, varying)
    with pytest.raises(InputError, match=r"PTI on -> off.*\n.*--host-pti both"):
        resume.refuse_changed_host(began, now, Plan((), (), 1))
    with pytest.raises(InputError, match=r"changed: kernel 6\.1\.0 -> 6\.12"):
        resume.refuse_changed_host(began, Host("h", replace(WITHOUT, kernel="6.12")), varying)


@pytest.mark.parametrize(
    ("missing", "pti_now", "expected"),
    [
        ([], True, False),
        (["host-nopti"], True, True),
        (["host-nopti"], False, False),
        (["host-nopti", "host-pti"], True, False),
        (["host-nopti", "kvm64-pti", None], True, True),
        (["kvm64-pti"], True, False),
        (["kvm64-pti"], False, True),
    ],
)
def test_a_reboot_is_asked_for_once_the_hosts_present_state_is_measured(missing, pti_now, expected):
    plan = of_options("--host-pti=both", "--cpu-model=kvm64")
    by_label = {None: None} | {asked.label: asked for asked in plan.configurations}
    boots = [by_label[label] for label in missing]
    assert host_pti.reboot_is_next(boots, Host("h", WITH_PTI), pti_now) == expected


@pytest.mark.guests
def test_the_lab_measures_the_state_that_it_is_in_and_prints_the_setting_for_the_other(tmp_path):
    options = [
        "--method=time",
        "--host-pti=both",
        "--cpu-model=kvm64",
        "--workload=syscall",
        "--rounds=1",
    ]
    done = run([*PTILAB, "run", *options, "-k", "host-", f"--results={tmp_path}"])
    assert done.returncode == 0, done.stderr
    stored = RunFolder.open(tmp_path).load()
    (turn,) = stored.records
    assert turn.configuration.label == ("host-pti" if turn.facts.pti else "host-nopti")
    setting = one_time_boot.argument(stored.info.host.facts, not turn.facts.pti)
    assert f"to the line `linux` add\n    {setting}\n" in done.stderr
    assert done.stderr.endswith(f"ptilab run --resume --results {tmp_path}\n")
