import pytest

from ptilab.x86 import models
from ptilab.x86.affected import affected

SHOWN = ("retbleed", "spec_rstack_overflow", "tsa", "meltdown", "mds")


def expected_in(name, vendor, *more, guest=True):
    cpu = models.find(name)
    return affected(vendor, cpu.family, cpu.model, {*cpu.flags, *more}, guest=guest)


@pytest.mark.parametrize(
    ("name", "vendor", "reported"),
    [
        ("kvm64", "GenuineIntel", {"meltdown", "mds"}),
        ("Haswell", "GenuineIntel", {"meltdown", "mds"}),
        ("Skylake-Server", "GenuineIntel", {"retbleed", "meltdown", "mds"}),
        ("qemu64", "AuthenticAMD", set()),
        ("EPYC", "AuthenticAMD", {"retbleed", "spec_rstack_overflow"}),
        ("EPYC-Milan", "AuthenticAMD", {"spec_rstack_overflow", "tsa"}),
    ],
)
def test_agrees_with_what_linux_reports_under_each_model(name, vendor, reported):
    assert set(expected_in(name, vendor)).intersection(SHOWN) == reported


def test_an_intel_model_on_an_amd_host_has_none_of_intels_flaws():
    found = expected_in("Haswell", "AuthenticAMD")
    assert found == ["spectre_v1", "spectre_v2", "spec_store_bypass"]


def test_immunity_takes_every_one_of_its_flags():
    assert "mmio_stale_data" in expected_in("Icelake-Server", "GenuineIntel", "psdp-no")
    immune = ("psdp-no", "fbsdp-no", "sbdr-ssdp-no")
    assert "mmio_stale_data" not in expected_in("Icelake-Server", "GenuineIntel", *immune)


def test_a_flag_reveals_what_the_model_hides():
    assert "retbleed" in expected_in("kvm64", "GenuineIntel", "rsba")


def test_only_a_guest_expects_bhi_in_an_old_cpu():
    assert "bhi" in expected_in("Haswell", "GenuineIntel")
    assert "bhi" not in expected_in("Haswell", "GenuineIntel", guest=False)
