"""Which contrasts a run is about, and what their rows are called in the picture and the ending."""

from collections.abc import Iterator
from functools import cached_property, partial

from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.questions import Kind
from ptilab.analysis.subjects import Job, Subject
from ptilab.report import tables
from ptilab.report.picture import Entry


def twin_of(contrast: Contrast) -> str | None:
    """The group that a cost of PTI repeats with PCID hidden."""
    if contrast.question is None or contrast.kind is not Kind.PTI_COST:
        return None
    return contrast.question.after[0].configuration.twin_of


class Overview:
    def __init__(self, analysis: Analysis, brief: bool = False) -> None:
        """Where a `brief` one has several hosts, it has no room for twins or long names."""
        self._analysis = analysis
        self.contrasts = tables.main(analysis, Kind.PTI_COST, Kind.COMPARISON)
        short = brief and len(analysis.hosts) > 1
        if short:
            self.contrasts = [each for each in self.contrasts if not twin_of(each)]
        self.only_pti = all(each.kind is Kind.PTI_COST for each in self.contrasts)
        self.sides = ("PTI off", "PTI on") if self.only_pti else ("Before", "After")
        guests = [each for each in analysis.subjects if each.guest]
        self._names_pcid = not short and len({each.facts.pcid for each in guests}) > 1
        emulated = {each.host for each in analysis.subjects if each.emulated}
        self.emulated = len(emulated) == len(analysis.hosts)  # on every host
        self._marked = set() if short or self.emulated else emulated

    @cached_property
    def entries(self) -> dict[Job, list[Entry]]:
        """For each job its rows: host by host, the contrasts and then whoever is in none."""
        contrasts = tables.grouped(self.contrasts, lambda each: (each.host, each.job))
        found: dict[Job, list[Entry]] = {}
        for (host, job), subjects in tables.panels(self._analysis).items():
            found.setdefault(job, []).extend(self._entries(job, subjects, contrasts[host, job]))
        return found

    def _label(self, contrast: Contrast) -> str:
        assert contrast.question is not None
        subject, name = contrast.question.after[0], contrast.title
        if contrast.kind is Kind.PTI_COST:
            if (parent := twin_of(contrast)) and not subject.facts.pcid:
                name = name.replace(subject.configuration.group, parent)
            if self._names_pcid and subject.guest:
                name += ", PCID" if subject.facts.pcid else ", no PCID"
            if not self.only_pti:
                name = f"PTI in {name}"
        return name

    def _entries(
        self, job: Job, subjects: list[Subject], contrasts: list[Contrast]
    ) -> Iterator[Entry]:
        paired = {one for each in contrasts if each.question for one in each.question.subjects}
        alone = [s for s in subjects if s not in paired and s.configuration.control_of is None]
        host_value = next((each.typical(job) for each in alone if not each.guest), None)
        entry = partial(Entry, host_value=host_value, place=self._place(subjects[0].host))
        for each in contrasts:
            yield entry(self._label(each), each.before, each.after, each)
        for subject in sorted(alone, key=lambda subject: not subject.guest):
            values = tuple(subject.values[job].values())
            before, after = ((), values) if subject.facts.pti and self.only_pti else (values, ())
            yield entry(subject.full_name, before, after, is_host=not subject.guest)

    def _place(self, host: str) -> str:
        return (
            host + " (emulated)" * (host in self._marked) if len(self._analysis.hosts) > 1 else ""
        )
