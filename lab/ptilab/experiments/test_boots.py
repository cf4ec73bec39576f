"""The experiment: boot this, check that it is what was asked for, run the workloads, record.

A wrong state or a failed workload fails the test. A slow result is a finding.
"""

from ptilab.plan.order import Boot
from ptilab.run.lab import Lab


def test_boot(lab: Lab, boot: Boot) -> None:
    with lab.start(boot) as machine:
        machine.check_state()
        for workload in lab.workloads:
            machine.measure(workload)
        if lab.plan.explain and boot.round == 1 and machine.guest:
            for workload in lab.workloads:
                machine.explain(workload)
