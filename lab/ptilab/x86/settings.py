"""The exact lines that give a guest a CPU model on each platform."""

from enum import StrEnum

from ptilab.model import HOST_PASSTHROUGH, CpuModel
from ptilab.x86 import models


class Platform(StrEnum):
    LIBVIRT = "libvirt"
    QEMU = "QEMU"
    PROXMOX = "Proxmox"
    OPENSTACK = "OpenStack"
    KUBEVIRT = "KubeVirt"
    VMWARE = "VMware"
    HYPER_V = "Hyper-V"
    XEN = "Xen"
    VIRTUALBOX = "VirtualBox"
    EC2 = "Amazon EC2"
    GCE = "Google Compute Engine"


CONFIGURABLE = (Platform.LIBVIRT, Platform.QEMU, Platform.PROXMOX, Platform.OPENSTACK)

WHERE = {
    Platform.LIBVIRT: "virsh edit NAME",
    Platform.QEMU: "the command line",
    Platform.PROXMOX: "/etc/pve/qemu-server/ID.conf",
    Platform.OPENSTACK: "nova.conf, [libvirt]; restart nova-compute, then hard-reboot",
    Platform.KUBEVIRT: "the VirtualMachine, under spec.template.spec.domain",
}

# A Proxmox VM's own configuration may name only these flags. Others need a custom model.
PROXMOX_FLAGS = frozenset(
    {"aes", "amd-no-ssb", "amd-ssbd", "ibpb", "md-clear", "pcid", "pdpe1gb", "spec-ctrl", "ssbd"}
    | {"virt-ssbd", "hv-evmcs", "hv-tlbflush"}
)
_PROXMOX_MODELS = "/etc/pve/virtual-guest/cpu-models.conf"
_LIBVIRT_ONLY = ("mpx", "svm")  # in libvirt's models, but not in what QEMU gives under KVM

LIBVIRT_MODES = {
    HOST_PASSTHROUGH: HOST_PASSTHROUGH,
    models.HOST_MODEL: models.HOST_MODEL,
    models.MAXIMUM: "maximum",
}


def setting(platform: Platform, cpu: CpuModel) -> tuple[str, ...]:
    """For any platform in `WHERE`."""
    if cpu.name.lower() == "host":
        cpu = CpuModel(HOST_PASSTHROUGH, cpu.enabled, cpu.disabled)
    match platform:
        case Platform.LIBVIRT:
            return _libvirt(models.spelt_out(cpu))
        case Platform.OPENSTACK:
            return _nova(models.spelt_out(cpu))
        case Platform.KUBEVIRT:
            return _kubevirt(models.spelt_out(cpu))
        case Platform.PROXMOX:
            return _proxmox(cpu)
    cpu = models.spelt_out(cpu) if _is_level(cpu) else cpu
    return (",".join([f"-cpu {_qemu_name(cpu)}", *_signed(cpu)]),)


def _is_level(cpu: CpuModel) -> bool:
    model = models.find(cpu.name)
    return model is not None and model.name in models.LEVELS


def _qemu_name(cpu: CpuModel) -> str:
    if cpu.name in (HOST_PASSTHROUGH, models.HOST_MODEL):
        return "host"
    model = models.find(cpu.name)
    return model.name if model else cpu.name


def _signed(cpu: CpuModel) -> list[str]:
    return str(cpu).split(":")[1:]


def _policies(cpu: CpuModel) -> dict[str, str]:
    return dict.fromkeys(cpu.enabled, "require") | dict.fromkeys(cpu.disabled, "disable")


def _libvirt(cpu: CpuModel) -> tuple[str, ...]:
    inside = [f"  <feature policy='{how}' name='{flag}'/>" for flag, how in _policies(cpu).items()]
    if mode := LIBVIRT_MODES.get(cpu.name):
        return (f"<cpu mode='{mode}'>", *inside, "</cpu>") if inside else (f"<cpu mode='{mode}'/>",)
    model = f"  <model fallback='forbid'>{cpu.name}</model>"
    return ("<cpu mode='custom' match='exact'>", model, *inside, "</cpu>")


def _nova(cpu: CpuModel) -> tuple[str, ...]:
    # Before Wallaby, Nova takes no sign, so the added flags go without one.
    flags = ",".join(flag.removeprefix("+") for flag in _signed(cpu))
    extra = [f"cpu_model_extra_flags = {flags}"] if flags else []
    if cpu.name in LIBVIRT_MODES:
        return (f"cpu_mode = {cpu.name}", *extra)
    return ("cpu_mode = custom", f"cpu_models = {cpu.name}", *extra)


def _kubevirt(cpu: CpuModel) -> tuple[str, ...]:
    features = [f"    - {{name: {flag}, policy: {how}}}" for flag, how in _policies(cpu).items()]
    return ("cpu:", f"  model: {cpu.name}", *(["  features:", *features] if features else []))


def _proxmox(cpu: CpuModel) -> tuple[str, ...]:
    own = models.flags_of(CpuModel(cpu.name)) or frozenset()
    needless = {f"+{flag}" for flag in own - {*_LIBVIRT_ONLY}} | {f"-{f}" for f in _LIBVIRT_ONLY}
    flags = [flag for flag in _signed(cpu) if flag not in needless]
    if PROXMOX_FLAGS.issuperset(flag[1:] for flag in flags):
        return (f"cpu: {_qemu_name(cpu)}" + (f",flags={';'.join(flags)}" if flags else ""),)
    if _is_level(cpu):  # a custom model cannot start from one
        return _proxmox(models.spelt_out(cpu))
    return (
        "cpu: custom-ptilab",
        f"# and once, in {_PROXMOX_MODELS}:",
        "cpu-model: ptilab",
        f"    reported-model {_qemu_name(cpu)}",
        f"    flags {';'.join(flags)}",
    )
