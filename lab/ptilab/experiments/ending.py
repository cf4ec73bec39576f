"""A run's last words."""

import sys
from collections.abc import Iterable

import pytest

from ptilab.errors import InputError, LabError
from ptilab.model import Host
from ptilab.plan import host_pti
from ptilab.run import one_time_boot, progress
from ptilab.run.request import Request
from ptilab.store.folder import RunFolder


def refused(error: LabError | OSError) -> pytest.ExitCode:
    """Say why the run could not begin."""
    fix = "" if isinstance(error, LabError) else "\nfix: run `ptilab doctor`"
    progress.say(f"error: {error}{fix}")
    usage = isinstance(error, InputError)
    return pytest.ExitCode.USAGE_ERROR if usage else pytest.ExitCode.TESTS_FAILED


def conclude(request: Request, folder: RunFolder, hosts: Iterable[Host], *, whole: bool) -> None:
    """The report, then what is left to do. `hosts` are those left to the user, as they are now."""
    from ptilab.report.publish import publish

    run = folder.load()
    if not whole:
        progress.say(
            f"Finished boots are kept. `{request.resume_command}` "
            "runs any that are missing or failed."
        )
    if run.records:
        try:
            # `ptilab run` sends pytest's talk to standard error; results are never that.
            print("\n" + publish(run, folder.path), file=sys.__stdout__, flush=True)
        except LabError as error:
            progress.say(f"error: {error}")
    for host in hosts:
        began, pti = run.info.host_named(host.name), host.facts.pti
        if whole and host_pti.waits_for_reboot(run, began, pti):
            progress.say("\n" + one_time_boot.by_hand(began, not pti, request.resume_command))
        elif began.facts.pti and not pti:
            progress.say(f"warning: {host.name} is still booted with PTI off; reboot it as usual")
