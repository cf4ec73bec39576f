"""What the report does not hold, and why."""

from collections.abc import Iterator

from ptilab import text
from ptilab.analysis.contrasts import Analysis
from ptilab.model import Status
from ptilab.report import tables
from ptilab.report.document import Bullets, Section

_MOST_LINES = 30


def section(analysis: Analysis) -> Section | None:
    found = lines(analysis)
    if not found:
        return None
    rest = ", which `ptilab report --json` names"
    return Section("Left out", (Bullets(text.first(found, _MOST_LINES, rest)),))


def lines(analysis: Analysis) -> tuple[str, ...]:
    return (
        *_unfinished(analysis),
        *(f"damaged: {line}" for line in analysis.run.left_out),
        *_boots(analysis),
        *_workloads(analysis),
        *analysis.unlike,
    )


def _idle_twins(analysis: Analysis) -> set[str]:
    """The labels of twins that had no PCID to hide."""
    with_pcid = {each.configuration.group for each in analysis.subjects if each.facts.pcid}
    return {
        each.label
        for each in analysis.run.info.plan.configurations
        if each.twin_of and each.twin_of not in with_pcid
    }


def _unfinished(analysis: Analysis) -> Iterator[str]:
    run, plan = analysis.run, analysis.run.info.plan
    labels = {each.label for each in plan.configurations} - _idle_twins(analysis)
    begun = {record.host: record.round for record in sorted(run.records, key=lambda r: r.round)}
    planned = len(labels) * sum(
        number <= begun.get(host.name, 1) or not plan.until_settled
        for host in run.info.every_host
        for number in run.info.rounds_of(host)
    )
    recorded = sum(record.configuration.label in labels for record in run.records)
    if planned > recorded + len(run.left_out):
        waits = "waits for the host's reboot, " * plan.varies_host
        yield (
            f"{planned - recorded:,} of {text.count(planned, 'planned boot')} left no whole "
            f"record: the run is still going, {waits}or was interrupted (--resume completes it)"
        )


def _boots(analysis: Analysis) -> Iterator[str]:
    quiet = _idle_twins(analysis)
    boots = [
        boot
        for boot in (*analysis.run.probes, *analysis.run.records)
        if boot.status is Status.FAILED
        or (boot.status is Status.SKIPPED and boot.configuration.label not in quiet)
    ]
    alike = tables.grouped(
        boots, lambda boot: (boot.host, boot.configuration.label, boot.status, boot.reason)
    )
    for (host, label, status, reason), each in alike.items():
        rounds = ", ".join(text.first([str(boot.round) for boot in each], 8, ""))
        verb = "failed" if status is Status.FAILED else "was skipped"
        # The rest of a reason is the console's tail, which the boot's own files hold.
        cause = reason.strip().partition("\n")[0][:300]
        who = f"{label} on {host}" if len(analysis.run.info.hosts) > 1 else label
        yield f"{who} {verb} in round{'s' * (len(each) > 1)} {rounds}: {cause}"


def _workloads(analysis: Analysis) -> Iterator[str]:
    skips = (
        (skip, subject.label)
        for subject in analysis.subjects
        for boot in subject.boots
        for skip in boot.skipped_workloads.items()
    )
    for (workload, reason), each in tables.grouped(skips, lambda pair: pair[0]).items():
        yield f"{workload} was skipped on {text.listed(label for _, label in each)}: {reason}"
