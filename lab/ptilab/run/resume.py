"""A run may go on only as it began: otherwise its pairs would compare unlike things."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ptilab.errors import InputError
from ptilab.model import Host, Plan, RunInfo
from ptilab.plan import from_options, from_toml
from ptilab.plan.options import Options
from ptilab.plan.spec import Spec
from ptilab.store import fingerprint
from ptilab.store.folder import RunFolder


def find(results: str | None) -> RunFolder:
    if results is None:
        runs = sorted(Path("results").glob("*/run.json"), key=lambda path: path.stat().st_mtime)
        if not runs:
            raise InputError("results/ holds no run to resume", "name its folder with --results")
        results = str(runs[-1].parent)
    found = RunFolder.open(Path(results).expanduser())
    if found.info.command[1:2] == ("merge",):
        raise InputError(f"{results} was merged from other runs", "resume those, and merge again")
    if found.info.host.accelerator is None:
        raise InputError(f"{results} was not made by the lab", "measure again, into a new folder")
    return found


def options_of(given: Options, began: RunInfo) -> Options:
    """`given`, filled in from those that the run began with."""
    stored = Options.parse(began.command)
    if given.rounds or given.time_budget:
        stored = replace(stored, rounds=None, time_budget=None)
    # Permission to reboot is given each time: the hosts may have other work by now.
    return given.over(replace(stored, allow_reboot=None))


def continued(stored: RunFolder, plan: Plan, spec: Spec, seed: int) -> RunInfo:
    """The run's description from here on: as it is, or extended by more rounds or time."""
    began, old = stored.info, stored.info.plan
    like_old = replace(
        plan,
        rounds=old.rounds,
        until_settled=old.until_settled,
        budget_seconds=old.budget_seconds,
        # What the lab chooses by itself stays as it was chosen then.
        in_turns=old.in_turns and plan.in_turns,
        comparisons=plan.comparisons if spec.contrasts else old.comparisons,
    )
    if _is_shipped_plan_as_begun(spec, began):
        like_old = old  # a newer release may have changed it, which the user cannot undo
    then = fingerprint.of_plan(old) | {"seed": began.seed}
    _refuse("plan", then, fingerprint.of_plan(like_old) | {"seed": seed})
    if like_old != old:
        _refuse("plan", {"configurations": "one set of settings"}, {"configurations": "another"})
    new = replace(
        old,
        rounds=max(plan.rounds, old.rounds) if plan.until_settled else plan.rounds,
        until_settled=plan.until_settled,
        budget_seconds=plan.budget_seconds,
    )
    if new == old or not (spec.rounds or spec.time_budget):
        return began
    from ptilab.analysis.stopping import extended

    run = stored.load()
    least = (
        max((each.round for each in run.records), default=0) if old.until_settled else old.rounds
    )
    if new.rounds < least or (new.budget_seconds or math.inf) < (old.budget_seconds or 0):
        raise InputError(
            "a run can be extended, but not cut short",
            f"ask for more than {least} rounds, or for more time than it had",
        )
    minutes = spec.time_budget and f"{spec.time_budget:g}"
    again = replace(Options.parse(began.command), rounds=spec.rounds, time_budget=minutes or None)
    return replace(extended(run, new), command=("ptilab", "run", *again.argv()))


def _is_shipped_plan_as_begun(spec: Spec, began: RunInfo) -> bool:
    if spec.name not in from_toml.shipped():
        return False
    then, length = from_options.spec_of(Options.parse(began.command)), {"rounds", "time_budget"}
    return all(value == getattr(then, key) for key, value in spec if key not in length)


def refuse_other_hosts(began: RunInfo, names: Iterable[str]) -> None:
    known = [host.name for host in began.hosts]
    if others := [name for name in names if name not in known]:
        raise InputError(
            f"cannot resume on {others[0]}, which had no part in that run",
            "leave it out; `ptilab merge` can add a run of its own",
        )


def refuse_changed_host(began: Host, host: Host, plan: Plan) -> None:
    then, now = ({"name": each.name} | fingerprint.of_host(each) for each in (began, host))
    if plan.varies_host:
        now |= {name: then[name] for name in fingerprint.PTI_TERMS if name in then}
    other_state = "; --host-pti both starts one that takes both states" * (
        then["PTI"] != now["PTI"]
    )
    _refuse("host", then, now, other_state)


def refuse_changed_software(began: RunInfo, software: Mapping[str, str]) -> None:
    if changed := fingerprint.changed_software(began.software, software):
        then = {name: began.software.get(name) for name in changed}
        listed = _changes(then, {name: software[name] for name in changed})
        raise InputError(
            f"cannot resume, as the image or hypervisor changed: {listed}",
            "put back any file that you changed; after newer packages, start a new run",
        )


def _refuse(what: str, then: fingerprint.Terms, now: fingerprint.Terms, hint: str = "") -> None:
    if changes := _changes(then, now):
        raise InputError(
            f"cannot resume, as the {what} changed: {changes}",
            f"put it back as it was, or start a new run without --resume{hint}",
        )


def _changes(then: fingerprint.Terms, now: fingerprint.Terms) -> str:
    found = fingerprint.differences(then, now)
    return "; ".join(f"{name} was {old}, is {new}" for name, old, new in found)
