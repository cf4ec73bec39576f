"""The guest's vCPUs and memory."""

from typing import Annotated

from pydantic import Field

from ptilab.plan.factors.base import Booted, Factor, mismatch

MOST_VCPUS = 255
LEAST_MIB, MOST_MIB = 512, 2**20


class Vcpus(Factor):
    key = "vcpus"
    accepts = Annotated[int, Field(ge=1, le=MOST_VCPUS)]

    def word(self, value: int) -> str:
        return f"{value}vcpu"

    def check(self, value: int, guest: Booted) -> None:
        if guest.facts.cpus != value:
            raise mismatch(f"the guest has {guest.facts.cpus} CPUs, not {value}")


class Memory(Factor):
    key = "memory"
    accepts = Annotated[int, Field(ge=LEAST_MIB, le=MOST_MIB)]

    def word(self, value: int) -> str:
        return f"{value}MiB"

    def check(self, value: int, guest: Booted) -> None:
        # Linux counts what is left after its own code, page tables and any crash kernel.
        if not 0.7 * value <= guest.facts.memory_mib <= value:
            raise mismatch(f"the guest has {guest.facts.memory_mib} MiB of memory, not {value}")
