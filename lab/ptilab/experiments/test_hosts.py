"""--host: test_boots.py's experiment, made by another machine."""

from ptilab.hosts.remote import RemoteLab
from ptilab.plan.order import Boot


def test_boot_on_host(lab: RemoteLab, boot: Boot) -> None:
    lab.run(boot)
