"""A run may be completed only as it began: otherwise its pairs would compare unlike things."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ptilab.errors import InputError
from ptilab.model import Host, Plan, RunInfo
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


def refuse_changed_plan(began: RunInfo, plan: Plan, seed: int) -> None:
    then = fingerprint.of_plan(began.plan) | {"seed": began.seed}
    _refuse("plan", then, fingerprint.of_plan(plan) | {"seed": seed})
    if plan != began.plan:
        _refuse("plan", {"configurations": "one set of settings"}, {"configurations": "another"})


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
    _refuse("image or hypervisor", began.software, software)


def _refuse(what: str, then: fingerprint.Terms, now: fingerprint.Terms, hint: str = "") -> None:
    changes = [
        f"{name} was {old}, is {new}" for name, old, new in fingerprint.differences(then, now)
    ]
    if changes:
        raise InputError(
            f"cannot resume, as the {what} changed: {'; '.join(changes)}",
            f"put it back as it was, or start a new run without --resume{hint}",
        )
