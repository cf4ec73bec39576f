"""The vCPU's model and flags."""

from typing import Annotated

from ptilab.errors import UnavailableError
from ptilab.model import Accelerator, CpuModel
from ptilab.plan import values
from ptilab.plan.factors.base import Booted, Factor, mismatch
from ptilab.virt import cpus


class Model(Factor):
    key = "cpu_model"
    accepts = Annotated[str, values.by(lambda given: str(cpus.parse(given)))]

    def stored(self, given: str) -> CpuModel:
        return cpus.parse(given)

    def check(self, value: CpuModel, guest: Booted) -> None:
        """A flag asked for by name must be there; a named model may lose some."""
        facts, record = guest.facts, guest.record
        giver = "QEMU's emulator" if record.accelerator is Accelerator.TCG else "KVM on this host"
        if refused := [flag for flag in value.enabled if flag in record.dropped_features]:
            raise UnavailableError(
                f"{giver} cannot give {value} its {', '.join(refused)}",
                "run on a KVM host whose CPU has it",
            )
        for flag in cpus.PCID_FLAGS:
            shown = flag in facts.flags
            if flag in value.disabled and shown:
                raise mismatch(f"the guest sees {flag}, though {value} hides it")
            if flag in value.enabled and not shown and f"no{flag}" not in facts.cmdline:
                raise UnavailableError(
                    f"the guest's kernel does not use the {flag} that {value} asks for",
                    "Linux turns PCID off on Alder Lake and Raptor Lake: "
                    "update the host's microcode",
                )
