"""--host: the boots of test_boots.py, made by another machine."""

from ptilab.experiments.boots import Rounds
from ptilab.plan.order import Boot


def test_boot_on_host(lab: Rounds, boot: Boot) -> None:
    lab.expect_success(boot)
