import pytest

from ptilab.model import CpuModel
from ptilab.x86.settings import Platform, setting

MIXED = CpuModel("Broadwell-v4", ("md-clear",), ("pcid",))


@pytest.mark.parametrize(
    ("platform", "cpu", "lines"),
    [
        (Platform.QEMU, MIXED, ["-cpu Broadwell-noTSX-IBRS,+md-clear,-pcid"]),
        (Platform.QEMU, CpuModel("host-passthrough"), ["-cpu host"]),
        (Platform.QEMU, CpuModel("x86-64-v2"), ["-cpu qemu64,+popcnt,+sse4.1,+sse4.2,+ssse3,-svm"]),
        (Platform.PROXMOX, MIXED, ["cpu: Broadwell-noTSX-IBRS,flags=+md-clear;-pcid"]),
        (Platform.PROXMOX, CpuModel("x86-64-v3", ("pcid",)), ["cpu: x86-64-v3,flags=+pcid"]),
        (Platform.PROXMOX, CpuModel("Haswell", ("pcid", "invpcid")), ["cpu: Haswell"]),
        (Platform.PROXMOX, CpuModel("Icelake-Server", (), ("mpx",)), ["cpu: Icelake-Server"]),
        (
            Platform.PROXMOX,
            CpuModel("x86-64-v2", ("pcid", "invpcid")),
            [
                "cpu: custom-ptilab",
                "# and once, in /etc/pve/virtual-guest/cpu-models.conf:",
                "cpu-model: ptilab",
                "    reported-model qemu64",
                "    flags +popcnt;+sse4.1;+sse4.2;+ssse3;+pcid;+invpcid",
            ],
        ),
        (
            Platform.OPENSTACK,
            MIXED,
            [
                "cpu_mode = custom",
                "cpu_models = Broadwell-noTSX-IBRS",
                "cpu_model_extra_flags = md-clear,-pcid",
            ],
        ),
        (Platform.OPENSTACK, CpuModel("host"), ["cpu_mode = host-passthrough"]),
        (
            Platform.KUBEVIRT,
            MIXED,
            [
                "cpu:",
                "  model: Broadwell-noTSX-IBRS",
                "  features:",
                "    - {name: md-clear, policy: require}",
                "    - {name: pcid, policy: disable}",
            ],
        ),
    ],
)
def test_a_model_is_written_in_each_platforms_own_terms(platform, cpu, lines):
    assert list(setting(platform, cpu)) == lines


@pytest.mark.parametrize(
    ("cpu", "kept"),
    [
        (MIXED, "<feature policy='disable' name='pcid'/>"),
        (CpuModel("x86-64-v4"), "<feature policy='require' name='avx512f'/>"),
        (CpuModel("host-passthrough"), "mode='host-passthrough'"),
        (CpuModel("host-model", ("pcid",)), "<feature policy='require' name='pcid'/>"),
    ],
)
def test_libvirt_accepts_the_xml(cpu, kept):
    libvirt = pytest.importorskip("libvirt")
    xml = (
        "<domain type='test'><name>advised</name><memory>65536</memory><os><type>hvm</type></os>"
        f"{''.join(setting(Platform.LIBVIRT, cpu))}</domain>"
    )
    connection = libvirt.open("test:///default")
    defined = connection.defineXMLFlags(xml, libvirt.VIR_DOMAIN_DEFINE_VALIDATE)
    assert kept in defined.XMLDesc()
    defined.undefine()
