import pytest

from ptilab import process
from ptilab.x86 import settings
from tests.tenant.machines import (
    CLOCK,
    HASWELL,
    IVY,
    KVM64,
    MELTDOWN,
    advice,
    boot_log,
    checked,
    cpuinfo,
    domain,
    model,
    proxmox,
    without,
)

QEMU = "qemu-system-x86_64"
needs_qemu = pytest.mark.skipif(not process.which(QEMU), reason="QEMU is not installed")


def test_a_guest_without_pcid_gets_every_platforms_setting_its_price_and_a_request():
    said = advice(cpuinfo(KVM64))
    for phrase in (
        "<model fallback='forbid'>Haswell-noTSX-IBRS</model>",
        "-cpu Haswell-noTSX-IBRS",
        "cpu: Haswell-noTSX-IBRS",
        "cpu_models = Haswell-noTSX-IBRS",
        "full stop and start",
        "limits live migration",
        "needs no PTI at all",
        "Could you give it",
        "nopti removes the cost and the protection",
    ):
        assert phrase in said


@pytest.mark.parametrize(
    ("text", "said", "unsaid"),
    [
        (proxmox("cpu: IvyBridge"), "cpu: IvyBridge,flags=+pcid", "<cpu"),
        (domain(model("Skylake-Server", pcid="disable")), ">Skylake-Server</model>", "Haswell"),
        (cpuinfo(IVY), "PCID without INVPCID", "nopti"),
        (cpuinfo(HASWELL), "as cheap as it gets", "Could you"),
        (cpuinfo(f"{HASWELL} avx512_vnni"), "host looks immune", "Haswell-noTSX"),
        (cpuinfo(without(KVM64, "pti"), "spectre_v1"), "nothing to ask", "Could you"),
        (cpuinfo(HASWELL, "spectre_v1"), "so it was forced", "Could you"),
        (cpuinfo(without(KVM64, "pti")), "open to Meltdown", "nopti"),
        (cpuinfo(without(KVM64, "hypervisor")), "no vCPU setting helps", "Could you"),
        (cpuinfo(KVM64) + boot_log(arguments="nopcid"), "Remove nopcid", "Could you"),
        (cpuinfo(KVM64) + proxmox("cpu: host"), "ask for a newer host", "Could you"),
        (cpuinfo(without(HASWELL, "pcid", "pti"), "spectre_v1", model="151"), "microcode", "nopti"),
        (cpuinfo(KVM64) + "Hypervisor vendor: VMware\n", "EVC level", "virsh"),
        (f"{CLOCK}:acpi_pm", "every clock read is a system call", "Could you"),
        (f"{MELTDOWN}:Mitigation: PTI", "grep -m2 -E '^(flags|bugs)' /proc/cpuinfo", "Could you"),
    ],
)
def test_the_advice_fits_the_machine(text, said, unsaid):
    assert said in advice(text)
    assert unsaid not in advice(text)


@pytest.mark.parametrize("platform", settings.CONFIGURABLE)
@pytest.mark.parametrize(("cpu", "needs"), [(settings.WITH_PCID, True), (settings.IMMUNE, False)])
def test_an_advised_setting_reads_back_as_what_it_promises(platform, cpu, needs):
    found = checked("\n".join(settings.setting(platform, cpu)))
    assert (found["pcid"], found["invpcid"], found["needs_pti"]) == (True, True, needs)
