"""The premise of the lab: the CPU model decides whether a guest sees PCID."""

import pytest

from ptilab.errors import LabError
from ptilab.experiments.boots import Rounds
from ptilab.model import Accelerator, BootRecord, Configuration, CpuModel
from ptilab.run.runner import Runner
from ptilab.virt import cpus

HASWELL = CpuModel("Haswell")


def test_cpu_model_toggles_pcid(lab: Rounds) -> None:
    def booted(cpu: CpuModel) -> BootRecord:
        assert isinstance(lab.runner, Runner)
        (probed,) = lab.runner.probe([Configuration(str(cpu), str(cpu), cpu=cpu)])
        assert probed.record is not None
        if probed.record.reason:
            raise LabError(probed.record.reason, probed.fix)
        return probed.record

    def shows_pcid(cpu: CpuModel) -> bool:
        facts = booted(cpu).facts
        return facts is not None and facts.pcid

    haswell = booted(HASWELL)
    if "pcid" in haswell.dropped_features:
        emulated = haswell.accelerator is Accelerator.TCG
        giver = "QEMU's emulator" if emulated else "KVM on this host"
        pytest.skip(f"{giver} cannot offer PCID: it dropped the flag from Haswell")

    assert shows_pcid(HASWELL), "Haswell should show PCID"
    assert not shows_pcid(CpuModel("kvm64")), "kvm64 should hide PCID"
    assert not shows_pcid(cpus.without_pcid(HASWELL)), "Haswell:-pcid should hide PCID"
