"""A guest that is not as its plan asks must not be measured. These ask this machine, or facts."""

from dataclasses import replace

import pytest

from ptilab import facts
from ptilab.errors import LabError, UnavailableError
from ptilab.machine import LocalMachine
from ptilab.model import Configuration
from ptilab.plan import switches
from ptilab.run import state

HERE = LocalMachine()
CLEARING = "Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown"


def check(shown, **settings):
    asked = Configuration("a", "a", **settings)
    booted = replace(facts.observe(HERE), cmdline=" ".join(switches.arguments(asked)))
    return list(switches.check(HERE, asked, replace(booted, **shown)))


@pytest.mark.parametrize(
    ("settings", "shown", "cause"),
    [
        ({"kernel_args": ("quiet",)}, {"cmdline": "ro"}, "was not given quiet"),
        ({"kernel_args": ("nopcid",)}, {"flags": ("pcid",)}, "uses pcid, though"),
        ({"clocksource": "hpet"}, {"clocksource": "tsc"}, "clock is tsc, not hpet"),
        ({"mitigations_off": ("mds",)}, {"vulnerabilities": {"mds": CLEARING}}, "mds should be"),
        (
            {"mitigations_off": ("all",)},
            {"vulnerabilities": {"spectre_v2": "Mitigation: Retpolines"}},
            "spectre-v2 should be unmitigated, but the guest says: Mitigation: Retpolines",
        ),
    ],
)
def test_a_guest_that_shows_something_else_fails(settings, shown, cause):
    with pytest.raises(LabError, match=cause):
        check(shown, **settings)


def test_a_seccomp_state_other_than_the_one_asked_for_fails():
    filtered = b"Seccomp:\t2" in HERE.get("/proc/self/status")
    with pytest.raises(LabError, match="against the plan"):
        check({}, seccomp=not filtered)


def test_a_mitigation_that_the_cpu_does_not_need_is_said_to_change_nothing():
    shown = {"vulnerabilities": {"mds": "Vulnerable", "tsx_async_abort": "Not affected"}}
    assert check(shown, mitigations_off=("mds", "taa")) == [
        "Its kernel has nothing to turn off for taa on this CPU."
    ]


def test_taa_alone_is_skipped_where_mds_keeps_its_mitigation_on():
    shown = {"vulnerabilities": {"mds": CLEARING, "tsx_async_abort": CLEARING}}
    with pytest.raises(UnavailableError, match="cannot go alone"):
        check(shown, mitigations_off=("taa",))


def test_memory_may_lack_what_the_kernel_keeps_but_not_half():
    state.check_memory(replace(facts.observe(HERE), memory_mib=1970), 2048)
    with pytest.raises(LabError, match="has 970 MiB of memory, not 2048"):
        state.check_memory(replace(facts.observe(HERE), memory_mib=970), 2048)
