"""Domain XML, against the golden copies in domains/xml/ and libvirt's test driver.

After a deliberate change: PTILAB_REWRITE_GOLDEN=1 pytest tests/virt/test_domain.py
"""

import os
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ptilab import paths
from ptilab.model import Accelerator, CpuModel
from ptilab.virt import connection, cpus, domain
from ptilab.virt.domain import Disk, GuestSpec
from ptilab.virt.pinning import Pinning

AWKWARD = Path("/home/o'neil & sons/<a,b>")
UUID = "0b0e5b1c-1111-4222-8333-444455556666"


def canonical(xml):
    return ElementTree.canonicalize(xml, strip_text=True)


def defined(cpu, **changes):
    """The domain as libvirt itself understands it, after checking it against libvirt's schema."""
    spec = GuestSpec(
        cpu,
        AWKWARD / "vmlinuz",
        AWKWARD / "initramfs",
        'pti=on x="</cmdline>"',
        (Disk(AWKWARD / "root", "root", "qcow2"), Disk(AWKWARD / "s", "scratch", cache="none")),
    )
    spec = replace(spec, **changes)
    root = domain.render(spec, Accelerator.KVM, name="ptilab-x", uuid=UUID, sockets=Path("/tmp/s"))
    # The test driver has only its own kind of machine.
    root.set("type", "test")
    root.find("os/type").attrib = {"arch": "i686"}
    libvirt = connection.library()
    link = libvirt.open("test:///default")
    handle = link.defineXMLFlags(
        ElementTree.tostring(root, encoding="unicode"), libvirt.VIR_DOMAIN_DEFINE_VALIDATE
    )
    understood = ElementTree.fromstring(handle.XMLDesc())
    handle.undefine()
    return understood


@pytest.mark.parametrize("declared", cpus.declared(), ids=lambda each: each.name)
def test_each_declared_model_yields_its_golden_xml(declared):
    golden = paths.shipped("domains") / "xml" / f"{declared.name}.xml"
    made = domain.template(cpus.parse(declared.name), Accelerator.KVM)
    if os.environ.get("PTILAB_REWRITE_GOLDEN"):
        golden.write_text(made)
    assert canonical(made) == canonical(golden.read_text())


def test_a_named_model_is_exact_with_no_fallback_and_no_added_mitigation_flags():
    cpu = defined(cpus.parse("Haswell:-pcid:+aes")).find("cpu")
    assert cpu.attrib == {"mode": "custom", "match": "exact", "check": "none"}
    assert (cpu.findtext("model"), cpu.find("model").get("fallback")) == ("Haswell", "forbid")
    features = {each.get("name"): each.get("policy") for each in cpu.findall("feature")}
    assert features == {"pcid": "disable", "aes": "require"}


def test_host_means_passthrough_and_its_twin_hides_both_flags():
    cpu = defined(cpus.without_pcid(cpus.parse("host"))).find("cpu")
    assert cpu.get("mode") == "host-passthrough"
    assert [each.attrib for each in cpu.findall("feature")] == [
        {"policy": "disable", "name": "pcid"},
        {"policy": "disable", "name": "invpcid"},
    ]


def test_a_guest_has_no_network_device_or_display():
    devices = {each.tag for each in defined(CpuModel("kvm64")).find("devices")}
    assert "disk" in devices
    assert not devices & {"interface", "graphics", "vsock", "hostdev"}


def test_paths_and_kernel_arguments_stay_text():
    root = defined(CpuModel("kvm64"))
    assert root.findtext("os/kernel") == "/home/o'neil & sons/<a,b>/vmlinuz"
    assert root.findtext("os/cmdline") == 'pti=on x="</cmdline>"'
    assert root.find("devices/disk/source").get("file") == "/home/o'neil & sons/<a,b>/root"


def test_a_guest_without_a_kernel_boots_from_its_disk():
    root = defined(CpuModel("kvm64"), kernel=None, initramfs=None)
    assert [each.tag for each in root.find("os")] == ["type", "boot"]


def test_an_nvme_drives_path_stays_one_value_on_qemus_command_line():
    spec = GuestSpec(CpuModel("kvm64"), None, None, "", (Disk(AWKWARD, "nvme", nvme=True),))
    root = domain.render(spec, Accelerator.KVM, name="x", uuid=UUID, sockets=Path("/tmp/s"))
    drive = root.findall("{*}commandline/{*}arg")[1].get("value")
    assert drive.endswith(",file.filename=/home/o'neil & sons/<a,,b>")


def test_vcpus_boot_on_all_of_the_labs_cpus_and_qemus_other_threads_keep_off_theirs():
    root = defined(CpuModel("kvm64"), vcpus=2, pinning=Pinning((6, 7), (0, 1, 2)))
    assert [each.get("cpuset") for each in root.findall("cputune/vcpupin")] == ["0-2,6-7"] * 2
    assert root.find("cputune/emulatorpin").get("cpuset") == "0-2"
    assert root.find("numatune") is None


def test_a_guests_memory_is_bound_to_its_node():
    root = defined(CpuModel("kvm64"), pinning=Pinning((7,), (5,), memory_nodes=(1,)))
    assert root.find("numatune/memory").attrib == {"mode": "strict", "nodeset": "1"}


@pytest.mark.parametrize(("accelerator", "kind"), [("kvm", "kvm"), ("tcg", "qemu")])
def test_the_accelerator_sets_the_domain_type(accelerator, kind):
    made = domain.template(CpuModel("kvm64"), Accelerator(accelerator))
    assert ElementTree.fromstring(made).get("type") == kind
