"""Everything that is settled, or refused, before an image is built or a guest started."""

import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ptilab.errors import InputError
from ptilab.model import Accelerator, Host, Plan
from ptilab.plan import host_names, host_pti, planned
from ptilab.plan.options import Options, choice, wanted_accelerator, whole_number
from ptilab.run import resume
from ptilab.store import folder
from ptilab.store.folder import RunFolder
from ptilab.virt import accelerator, connection


@dataclass(frozen=True)
class Asked:
    """What is known without looking at any host."""

    options: Options  # of a resumed run, filled in from those that it began with
    wanted: Accelerator | None  # None: whichever works
    uri: str
    resumed: RunFolder | None


@dataclass(frozen=True)
class Request:
    asked: Asked
    plan: Plan
    seed: int
    accelerator: Accelerator  # with several hosts, KVM only if all have it
    results: Path
    command: tuple[str, ...]  # repeats the run, in a new folder

    @property
    def resume_command(self) -> str:
        consent = ["--allow-reboot"] if self.asked.options.allow_reboot else []
        return shlex.join(["ptilab", "run", "--resume", "--results", str(self.results), *consent])


def asked_for(options: Options) -> Asked:
    options = replace(options, host=host_names.given(options) or None, hosts_file=None)
    resumed = resume.find(options.results) if options.resume else None
    if resumed:
        resume.refuse_other_hosts(resumed.info, options.host or ())
        # Leave to reboot is given each time: the hosts may have other work by now.
        options = options.over(replace(Options.parse(resumed.info.command), allow_reboot=None))
    elif options.allow_reboot and not options.host_pti:
        options = replace(options, host_pti=host_pti.BOTH)
    host_names.refuse_idle_options(options)
    wanted = wanted_accelerator(options.accel or "auto")
    uri = choice("--connect", options.connect or connection.EMBED, connection.URIS)
    if not resumed and options.results:
        folder.refuse_used(Path(options.results).expanduser())
    return Asked(planned.anchored(options), wanted, uri, resumed)


def request_of(asked: Asked, hosts: Sequence[Host] = ()) -> Request:
    """`hosts` are those of --host, as they were found; without any, the lab runs here."""
    options, resumed = asked.options, asked.resumed
    if hosts := resumed.info.hosts if resumed else hosts:
        emulated = any(host.accelerator is Accelerator.TCG for host in hosts)
        chosen = Accelerator.TCG if emulated else Accelerator.KVM
        plan = planned.plan_of(options, chosen, min(host.facts.cpus for host in hosts))
    else:
        chosen = accelerator.choose(asked.wanted).accelerator
        plan = planned.plan_of(options, chosen)
    _refuse_unfit(plan, options)
    drawn = options.seed or str(secrets.randbelow(10**6))
    seed = whole_number("--seed", drawn, 0, 2**32)

    if resumed:
        resume.refuse_changed_plan(resumed.info, plan, seed)
        results = resumed.path
    else:
        results = Path(options.results).expanduser() if options.results else folder.dated_path()
    again = replace(options, seed=str(seed), results=None, resume=None)
    return Request(asked, plan, seed, chosen, results, ("ptilab", "run", *again.argv()))


def _refuse_unfit(plan: Plan, options: Options) -> None:
    if options.allow_reboot and not plan.varies_host:
        raise InputError(
            "--allow-reboot has nothing to do, as this run leaves the host's PTI as it is",
            "leave it out",
        )
    if plan.varies_host and plan.until_settled and not options.allow_reboot:
        raise InputError(
            "--rounds auto needs both of the host's PTI states in every round",
            "give a number of rounds, or add --host and --allow-reboot",
        )
    if options.host and any(each.image for each in plan.configurations):
        raise InputError(
            "a cloud image is not copied to other hosts",
            "run the lab on each host, and join the folders with `ptilab merge`",
        )
