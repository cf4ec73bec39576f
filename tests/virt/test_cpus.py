import pytest

from ptilab.errors import InputError
from ptilab.model import Accelerator, CpuModel
from ptilab.virt import cpu_map, cpus
from tests.virt.machines import facts

NEWER_FLAGS = ("amd-psfd", "gds-no")


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("host", CpuModel("host-passthrough")),
        ("haswell-notsx", CpuModel("Haswell-noTSX")),
        ("kvm64:+pcid", CpuModel("kvm64", enabled=("pcid",))),
        (" Haswell : -PCID : +aes ", CpuModel("Haswell", ("aes",), ("pcid",))),
        ("kvm64:+sse4_1:+pclmulqdq", CpuModel("kvm64", ("sse4.1", "pclmuldq"))),
        ("Haswell:+pcid:-pcid", CpuModel("Haswell", disabled=("pcid",))),
    ],
)
def test_spellings(spelling, expected):
    assert cpus.parse(spelling) == expected


@pytest.mark.parametrize(
    ("spelling", "said"),
    [
        ("Hasswell", "did you mean Haswell"),
        ("kvm64:+pcdi", "did you mean pcid"),
        ("kvm64:pcid", r"write \+pcid to add it"),
        ("kvm64:+pcid,model=x", "unknown CPU flag"),
        ("n270", "n270 cannot start a 64-bit Linux: it lacks lm"),
        ("Haswell:-sse2:-fxsr", "it lacks fxsr, sse2"),
    ],
)
def test_refusals_name_the_cause(spelling, said):
    with pytest.raises(InputError, match=said):
        cpus.parse(spelling)


def test_the_default_matrix_comes_from_the_files():
    assert cpus.default_matrix() == ("kvm64", "Haswell", "host-passthrough")


@pytest.mark.parametrize(
    ("asked", "host_flags", "started"),
    [
        ("Haswell", "pcid", "Haswell-noTSX"),
        ("Haswell:-pcid", "pcid", "Haswell-noTSX:-pcid"),
        ("Broadwell-IBRS", "hle", "Broadwell-noTSX-IBRS"),
        ("Broadwell-v3", "", "Broadwell-noTSX-IBRS"),
        ("Haswell", "hle rtm", "Haswell"),
        ("Haswell:+rtm", "", "Haswell:+rtm"),
        ("kvm64", "", "kvm64"),
        ("host", "", "host-passthrough"),
    ],
)
def test_on_kvm_a_model_loses_tsx_only_where_the_host_lacks_it(asked, host_flags, started):
    cpu, note = cpus.adapt(cpus.parse(asked), Accelerator.KVM, facts(host_flags))
    assert str(cpu) == started
    assert ("This host lacks TSX" in note) == ("noTSX" in started)


def test_under_emulation_host_becomes_max_and_says_so():
    cpu, note = cpus.adapt(cpus.parse("host:-pcid"), Accelerator.TCG, facts())
    assert str(cpu) == "max:-pcid"
    assert "host-passthrough ran as QEMU's `max`" in note


@pytest.fixture
def libvirt_9(monkeypatch):
    """A CPU map with no versions and no models or flags from after 2022, whatever is installed."""
    old = {
        name: flags
        for name, flags in cpu_map.models().items()
        if "-v" not in name and name not in ("SapphireRapids", "Denverton")
    }
    flags = {name: flag for name, flag in cpu_map.features().items() if flag not in NEWER_FLAGS}
    monkeypatch.setattr(cpu_map, "models", lambda: old)
    monkeypatch.setattr(cpu_map, "features", lambda: flags)


@pytest.mark.parametrize(
    ("spelling", "label", "started"),
    [
        ("broadwell-v4", "Broadwell-v4", "Broadwell-noTSX-IBRS"),
        (
            "Skylake-Server-v5:-pku",
            "Skylake-Server-v5:-pku",
            "Skylake-Server-noTSX-IBRS:+xsaves:-pku",
        ),
        ("X86-64-V2-aes", "x86-64-v2-AES", "qemu64:+aes:+popcnt:+sse4.1:+sse4.2:+ssse3:-svm"),
    ],
)
def test_a_name_that_libvirt_lacks_keeps_its_label(libvirt_9, spelling, label, started):
    cpu = cpus.parse(spelling)
    given, note = cpus.adapt(cpu, Accelerator.TCG, facts())
    assert (str(cpu), str(given), note) == (label, started, "")


def test_a_version_goes_to_a_libvirt_that_knows_it(monkeypatch):
    known = {**cpu_map.models(), "Icelake-Server-v4": cpu_map.models()["Icelake-Server-noTSX"]}
    monkeypatch.setattr(cpu_map, "models", lambda: known)
    cpu = cpus.parse("Icelake-Server-v4")
    assert cpus.adapt(cpu, Accelerator.KVM, facts()) == (CpuModel("Icelake-Server-v4"), "")


def test_a_model_number_that_libvirt_cannot_give_is_noted(libvirt_9):
    given, note = cpus.adapt(cpus.parse("Icelake-Server-v4"), Accelerator.KVM, facts())
    assert given.name == "Icelake-Server-noTSX"
    assert "rdctl-no" in given.enabled
    assert "the model number, which was 134, not 106" in note


@pytest.mark.parametrize(
    ("spelling", "said"),
    [
        ("SapphireRapids-v2", "too old for SapphireRapids-v2: it does not know SapphireRapids"),
        ("EPYC-Milan-v2", "it does not know amd-psfd"),
        ("Icelake-Server:+gds-no", "too old for the CPU flag gds-no"),
    ],
)
def test_what_is_too_new_for_libvirt_is_not_called_a_misspelling(libvirt_9, spelling, said):
    with pytest.raises(InputError, match=said):
        cpus.parse(spelling)


@pytest.mark.parametrize(
    ("spelling", "may"),
    [
        ("x86-64-v3", False),
        ("x86-64-v3:+pcid", True),
        ("Broadwell-v4", True),
        ("host:-pcid", False),
    ],
)
def test_which_models_may_show_pcid(spelling, may):
    assert cpus.may_show_pcid(cpus.parse(spelling)) is may


@pytest.mark.parametrize(
    ("asked", "accelerator", "added"),
    [
        ("x86-64-v3", Accelerator.TCG, True),
        ("Opteron_G4", Accelerator.TCG, True),
        ("x86-64-v3", Accelerator.KVM, False),
        ("x86-64-v2", Accelerator.TCG, False),
        ("Haswell", Accelerator.TCG, False),
    ],
)
def test_the_emulator_gets_xsaveopt_wherever_it_gets_xsave(asked, accelerator, added):
    cpu, note = cpus.adapt(cpus.parse(asked), accelerator, facts())
    assert ("xsaveopt" in cpu.enabled, "xsaveopt" in note) == (added, added)
