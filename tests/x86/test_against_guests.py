"""For each model that the emulator can run, the foretold listing is what a booted guest prints.

Each boot is a bare kernel with busybox alone. The emulator drops many flags, so QEMU is asked which
it gave, and the rules are tested on that CPU.
"""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ptilab import process
from ptilab.virt.image import cache
from ptilab.virt.image import kernel as kernel_layers
from ptilab.x86 import arguments, linux, models
from ptilab.x86 import flags as known_flags
from ptilab.x86.arguments import Kernel
from ptilab.x86.cpu import AMD_SSBD_REGISTER, Cpu
from ptilab.x86.flaws import AMD, Vendor

pytestmark = [pytest.mark.slow, pytest.mark.guests]

QEMU = ["qemu-system-x86_64", "-accel", "tcg", "-nodefaults", "-display", "none"]
KERNELS = [
    kernel_layers.DEFAULT,
    f"{kernel_layers.DEFAULT}/trixie",
    f"{kernel_layers.DEFAULT}/trixie-backports",
]
INIT = """#!/busybox sh
/busybox mkdir /sys && /busybox mount -t sysfs sys /sys
cd /sys/devices/system/cpu/vulnerabilities && /busybox grep . * | /busybox sed 's/^/flaw /'
/busybox reboot -f
"""
# Beside the helpful flags, Linux goes by these.
ASKED = ("xsave", "avx", "rdrand", "rdseed", "rtm", "ibrs", "stibp", "arch-capabilities")
ARGUMENTS = {
    "Skylake-Server": ["mitigations=off", "mds=off", "spectre_v2=retpoline retbleed=stuff"],
    "Haswell": ["nospectre_v2 nopti", "mitigations=auto,no_user_kernel,no_guest_host"],
    "EPYC": ["retbleed=off tsa=off", "mitigations=auto,no_user_kernel,no_guest_host"],
}


def ask_qemu(*commands, options=("-machine", "none")):
    lines = [{"execute": "qmp_capabilities"}, *commands, {"execute": "quit"}]
    done = process.check(
        [*QEMU, *options, "-S", "-qmp", "stdio"], stdin="\n".join(map(json.dumps, lines)).encode()
    )
    return [
        reply["return"] for reply in map(json.loads, done.text.splitlines()) if "return" in reply
    ][1:-1]


def built(layer):
    for needed in cache.missing([layer]):
        cache.build(needed)
    return layer.path


def option(name):
    """The emulator cannot turn XSAVE on without one of its extensions."""
    return f"{name},+xsaveopt" if "xsave" in models.find(name).flags else name


def emulated(name):
    """Return the CPU that the emulator builds for this model."""
    model = models.find(name)
    wanted = [
        "vendor",
        *sorted(
            model.flags & {*known_flags.helpful(Vendor.INTEL), *known_flags.helpful(AMD), *ASKED}
        ),
    ]
    path = "/machine/unattached/device[0]"
    commands = [{"execute": "qom-get", "arguments": {"path": path, "property": p}} for p in wanted]
    vendor, *given = ask_qemu(*commands, options=("-machine", "pc", "-cpu", option(name)))
    flags = {flag for flag, is_given in zip(wanted[1:], given, strict=True) if is_given}
    # It accepts any register, so Linux finds these two when it tests for them.
    if Vendor.of(vendor) is AMD:
        flags |= {AMD_SSBD_REGISTER} if 0x15 <= model.family <= 0x18 else {"sbpb"}
    numbers = (model.family, model.model, model.stepping)
    return Cpu.of(Vendor.of(vendor), numbers, known_flags.working(flags) | {"hypervisor"})


@pytest.fixture(scope="module")
def cpus():
    """One name for each CPU that Linux can tell from the others, of all 64-bit models."""
    (listed,) = ask_qemu({"execute": "query-cpu-definitions"})
    names = sorted({model["name"] for model in listed} & set(models.named()))
    names = [name for name in names if "lm" in models.find(name).flags]
    by_identity = {}
    for name in names:
        model = models.find(name)
        # Other versions of a model differ in flags that the emulator drops or Linux ignores.
        identity = (model.vendor, model.family, model.model, model.stepping, "avx" in model.flags)
        by_identity.setdefault(identity, name)
    return {name: emulated(name) for name in by_identity.values()}


@pytest.fixture(scope="module")
def initramfs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("initramfs")
    shutil.copy(built(kernel_layers.busybox()) / "busybox", folder)
    (folder / "init").write_text(INIT)
    (folder / "init").chmod(0o755)
    archive = process.check(
        [folder / "busybox", "cpio", "-o", "-H", "newc"], stdin=b"busybox\ninit\n", cwd=folder
    )
    (folder / "initramfs").write_bytes(archive.stdout)
    return folder / "initramfs"


@pytest.mark.parametrize("package", KERNELS)
def test_the_foretold_listing_is_the_booted_one(package, cpus, initramfs):
    layer = built(kernel_layers.packaged(package))
    version = arguments.version((layer / "release").read_text())

    def differences(boot):
        name, words = boot
        cpu = cpus.get(name) or emulated(name)
        line = f"console=ttyS0 quiet panic=-1 cryptomgr.notests no_timer_check nokaslr {words}"
        options = ["-cpu", option(name), "-m", "256", "-serial", "stdio", "-no-reboot"]
        files = ["-kernel", layer / "vmlinuz", "-initrd", initramfs, "-append", line]
        output = process.check([*QEMU, *options, *files], timeout=300).text
        flaws = (line[5:].split(":", 1) for line in output.splitlines() if line.startswith("flaw "))
        booted = {flaw: text for flaw, text in flaws if flaw != "ghostwrite"}  # RISC-V's
        foretold = dict(linux.listing(cpu, Kernel(version, tuple(words.split()))))
        del foretold["bhi"]
        wrong = [
            f"{name} {words}: {flaw} is {booted.get(flaw)!r}, not {foretold.get(flaw)!r}"
            for flaw in sorted({*booted, *foretold})
            if booted.get(flaw) != foretold.get(flaw)
        ]
        print(*wrong or [f"{name} {words}: as foretold"], sep="\n")
        return wrong

    boots = [(name, "") for name in cpus]
    boots += [(name, words) for name, lines in ARGUMENTS.items() for words in lines]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        wrong = [line for lines in pool.map(differences, boots) for line in lines]
    print(f"Linux {version}: {len(boots)} boots")
    assert len(cpus) > 20
    assert not wrong, "\n".join(wrong)
