"""A row a host: what it is, and what PTI costs on it."""

from collections import Counter
from collections.abc import Sequence

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.questions import Kind
from ptilab.model import Accelerator, Host, Status
from ptilab.report import tables, words
from ptilab.report.document import Block, Section, Table, Text

ORDER = 17
_COLUMNS = ("Host", "CPU", "Kernel", "Kind", "Guests on", "PTI", "PCID", "Boots")


def section(analysis: Analysis) -> Section | None:
    hosts = analysis.run.info.hosts
    if len(hosts) < 2:
        return None
    boots = Counter(each.host for each in analysis.run.records if each.status is Status.OK)
    rows = tuple(_row(host, boots[host.name]) for host in hosts)
    listed: list[Block] = [Table("As each began", _COLUMNS, rows, numeric=(7,))]
    if pools := text.unique(host.pool for host in hosts if host.pool):
        about = (
            "Alike in CPU, kernel, mitigations and software, so their rounds count as one series"
        )
        listed.append(Text(f"{about}: {'; '.join(pools)}.", small=True))
    plots: list[Block] = []
    if len(analysis.hosts) > 1:
        costs = tables.headline(analysis, Kind.PTI_COST)
        for title, each in tables.grouped(costs, _title).items():
            columns = ("Host", "PTI off", "PTI on")
            listed.append(tables.listing(title, each, columns, _host, words.metric(each[0])))
            plots += _plot(title, each, analysis.run.info.plan.margin)
    return Section("The hosts", (*listed, *plots), brief=tuple(listed))


def _row(host: Host, boots: int) -> tuple[str, ...]:
    facts = host.facts
    return (
        host.name,
        facts.cpu_name,
        facts.kernel,
        "virtual" if facts.virtual else "bare metal",
        "KVM" if host.accelerator is Accelerator.KVM else "emulator",
        "on" if facts.pti else "off",
        text.yes(facts.pcid),
        f"{boots:,}",
    )


def _title(cost: Contrast) -> str:
    assert cost.question is not None
    return f"PTI's cost to {words.job(cost)} in {cost.after_label}"


def _host(cost: Contrast) -> str:
    return f"{cost.host} (emulated)" if cost.emulated else cost.host


def _plot(title: str, costs: Sequence[Contrast], margin: float) -> list[Block]:
    rows = [(_host(each), each) for each in costs if each.interval]
    return [tables.forest(title, words.metric(costs[0]), rows, margin)] if rows else []
