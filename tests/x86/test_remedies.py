import pytest

from ptilab.x86.flaws import AMD, INTEL
from ptilab.x86.remedies import Situation, Who, to_close, to_lighten

ATTEMPTED = "Vulnerable: Clear CPU buffers attempted, no microcode"
GUEST = {"vendor": INTEL, "guest": True}
PLAIN = frozenset({"fpu"})


@pytest.mark.parametrize(
    ("name", "text", "known", "who", "how"),
    [
        ("mds", ATTEMPTED, GUEST, Who.MODEL, "add md-clear"),
        ("mds", ATTEMPTED, {"guest": False}, Who.OWNER, "update the CPU's microcode"),
        ("mds", ATTEMPTED, GUEST | {"passthrough": True}, Who.MICROCODE, "update"),
        ("mds", ATTEMPTED, GUEST | {"host": {"mds": ATTEMPTED}}, Who.MICROCODE, "update"),
        ("mds", "Vulnerable", GUEST | {"arguments": {"mds=off"}}, Who.OWNER, "without mds=off"),
        ("mds", "Mitigation: Clear CPU buffers; SMT vulnerable", {}, Who.OWNER, "nosmt"),
        ("retbleed", "Vulnerable", GUEST | {"flags": PLAIN}, Who.MODEL, "add spec-ctrl"),
        ("retbleed", "Vulnerable", GUEST | {"flags": {"ibrs"}}, Who.OWNER, "retbleed=off"),
        ("retbleed", "Vulnerable", {"arguments": {"nospectre_v2"}}, Who.OWNER, "nospectre_v2"),
        ("retbleed", "Vulnerable", GUEST | {"vendor": AMD, "flags": PLAIN}, Who.OWNER, "kernel"),
        ("spec_store_bypass", "Vulnerable", GUEST | {"vendor": AMD}, Who.MODEL, "virt-ssbd"),
        ("spectre_v2", "Mitigation: IBRS; BHI: Vulnerable", GUEST, Who.OWNER, "for BHI"),
        ("itlb_multihit", "KVM: Vulnerable", GUEST, Who.NOBODY, "guests of its own"),
    ],
)
def test_who_can_close_a_flaw(name, text, known, who, how):
    remedy = to_close(name, Situation({name: text}, **known))
    assert remedy.who is who
    assert how in remedy.how


def test_where_even_retpolines_are_off_the_provider_is_not_blamed():
    listing = dict.fromkeys(("spectre_v2", "spec_store_bypass"), "Vulnerable")
    assert to_close("spec_store_bypass", Situation(listing, **GUEST)).who is Who.OWNER


@pytest.mark.parametrize(
    ("name", "known", "said"),
    [
        ("meltdown", GUEST | {"flags": PLAIN}, "pcid makes it cheaper"),
        ("meltdown", GUEST | {"flags": {"pcid"}}, "if the host is immune, add rdctl-no"),
        ("mds", GUEST | {"host": {"mds": "Not affected"}}, "add mds-no, as the host is not"),
        ("mds", GUEST | {"host": {"mds": ATTEMPTED}}, "Host: a newer one"),
        ("mds", {"guest": False}, "Only a newer CPU"),
        ("spec_store_bypass", GUEST, "You: with spec_store_bypass_disable=prctl"),
    ],
)
def test_who_can_make_a_mitigation_cheaper(name, known, said):
    assert said in str(to_lighten(name, Situation({}, **known)))
