import json
import shutil

import pytest

from ptilab import process
from ptilab.model import CpuModel
from ptilab.virt import cpu_map
from ptilab.x86 import models

QEMU = shutil.which("qemu-system-x86_64")
# The machine type or the accelerator decides on these, not the model.
NOT_THE_MODELS = {"hypervisor", "monitor", "topoext", "acpi", "vme"}
LIBVIRT_ONLY = {"mpx", "rdtscp"}  # it keeps them in models from which QEMU has dropped them


def ask_qemu(*commands):
    lines = [{"execute": "qmp_capabilities"}, *commands, {"execute": "quit"}]
    done = process.check(
        [QEMU, "-machine", "none", "-accel", "tcg", "-display", "none", "-qmp", "stdio"],
        stdin="\n".join(map(json.dumps, lines)).encode(),
        timeout=60,
    )
    replies = [json.loads(line).get("return") for line in done.text.splitlines()]
    return [reply for reply in replies if reply]


@pytest.mark.skipif(QEMU is None, reason="QEMU is not installed")
def test_the_table_agrees_with_the_installed_qemu():
    (listed,) = ask_qemu({"execute": "query-cpu-definitions"})
    names = sorted({each["name"] for each in listed} & set(models.named()))
    expand = "query-cpu-model-expansion"
    replies = ask_qemu(
        *({"execute": expand, "arguments": {"type": "static", "model": {"name": n}}} for n in names)
    )
    assert len(names) > 100
    for name, reply in zip(names, replies, strict=True):
        has, model = reply["model"]["props"], models.find(name)
        flags = {models.flag_name(key) for key, value in has.items() if value is True}
        flags = {flag for flag in flags if not flag.startswith("vmx-")} - NOT_THE_MODELS
        assert flags <= model.flags <= flags | NOT_THE_MODELS | LIBVIRT_ONLY, name
        numbers = (has["family"], has["model"], has["stepping"])
        assert (model.family, model.model, model.stepping) == numbers, name
        assert model.vendor in ("", has["vendor"]), name


def test_the_table_holds_all_that_the_installed_libvirt_asks_of_a_host():
    shared = set(cpu_map.models()) & set(models.named())
    assert len(shared) > 50
    for name in shared:
        asked = {flag for flag in cpu_map.models()[name] if not flag.startswith("vmx-")}
        assert asked - NOT_THE_MODELS <= models.find(name).flags, name


def test_flags_are_spelt_as_the_installed_libvirt_spells_them():
    for alias, name in cpu_map.features().items():
        if not name.startswith(("vmx-", "mbm_", "cmt")):
            assert models.flag_name(alias) == name


@pytest.mark.parametrize(
    ("given", "spelt_out"),
    [
        (CpuModel("broadwell-v4"), "Broadwell-noTSX-IBRS"),
        (CpuModel("Haswell-v1", ("md-clear",)), "Haswell:+md-clear"),
        (CpuModel("Skylake-Server-v5"), "Skylake-Server-noTSX-IBRS:+xsaves"),
        (CpuModel("EPYC-Rome-v4"), "EPYC-Rome:+amd-ssbd:+ibrs:-xsaves"),
        (
            CpuModel("x86-64-v2-aes", ("pcid",), ("aes",)),
            "qemu64:+popcnt:+sse4.1:+sse4.2:+ssse3:+pcid:-svm:-aes",
        ),
        (CpuModel("host-passthrough", (), ("pcid",)), "host-passthrough:-pcid"),
    ],
)
def test_versions_and_levels_are_spelt_out_for_libvirt(given, spelt_out):
    assert str(models.spelt_out(given)) == spelt_out


def test_each_level_holds_the_one_before():
    assert {"sse4.2", "aes", "avx2", "avx512f"} <= models.find("x86-64-v4").flags
    assert not {"avx512f", "pcid"} & models.find("x86-64-v3").flags
    assert "aes" not in models.find("x86-64-v2").flags


def test_a_version_newer_than_the_table_counts_as_the_last_in_it():
    assert models.find("Cascadelake-Server-v9") is None
    assert models.nearest("Cascadelake-Server-v9").name == "Cascadelake-Server-v5"
    assert models.nearest("Hasswell-v2") is None
