"""A run's report, in each of its forms."""

import importlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ptilab import text
from ptilab.analysis import gate
from ptilab.analysis.contrasts import Analysis, analyse
from ptilab.errors import LabError
from ptilab.model import Run
from ptilab.report import data, markdown, page, sections, terminal
from ptilab.report.document import Document
from ptilab.report.sections import left_out
from ptilab.store.atomic import write_atomically

PAGE = "report.html"


def publish(run: Run, folder: Path, width: int | None = None) -> str:
    """Write the page into `folder`, and return the terminal's text, which ends with its path."""
    report = Report.of(run)
    try:
        ending = f"Report: {report.write_page(folder)}"
    except LabError as error:  # a full disk must not cost the verdicts too
        ending = f"No report page: {error.cause}"
    return f"{report.terminal(width)}\n\n{text.plain(ending)}"


@dataclass(frozen=True)
class Report:
    analysis: Analysis
    document: Document

    @classmethod
    def of(cls, run: Run) -> Self:
        analysis = analyse(run)
        return cls(analysis, _document(analysis))

    def terminal(self, width: int | None = None) -> str:
        return terminal.render(self.document, width)

    def markdown(self) -> str:
        return markdown.render(self.document)

    def json(self) -> str:
        info = self.analysis.run.info
        plan = info.plan
        return data.render(
            self.analysis.contrasts,
            emulated=self.analysis.emulated,
            rounds=self.analysis.rounds,
            anytime_valid=plan.until_settled,
            margin=plan.margin,
            over_budget=judged.over_budget if (judged := gate.of_run(self.analysis)) else (),
            warnings=self.document.warnings,
            left_out=left_out.lines(self.analysis),
        )

    def write_page(self, folder: Path) -> Path:
        write_atomically(folder / PAGE, page.render(self.document).encode())
        return folder / PAGE


def _document(analysis: Analysis) -> Document:
    info = analysis.run.info
    modules = [
        importlib.import_module(f"{sections.__name__}.{module.name}")
        for module in pkgutil.iter_modules(sections.__path__)
    ]
    built = (module.section(analysis) for module in sorted(modules, key=lambda each: each.ORDER))
    hosts = analysis.hosts or (info.host.name,)
    where = hosts[0] if len(hosts) == 1 else text.count(len(hosts), "host")
    guests = any(each.cpu for each in info.plan.configurations)
    boots = sum(len(subject.boots) for subject in analysis.subjects if subject.guest)
    facts = [
        info.created[:10],
        text.count(analysis.rounds, "round"),
        *([text.count(boots, "guest boot")] if guests else []),
        f"{info.plan.profile} profile",
        *([] if info.plan.name == "default" else [f"plan {info.plan.name}"]),
    ]
    return Document(
        f"What page-table isolation (PTI) costs on {where}" if guests else f"Measured on {where}",
        ", ".join(facts),
        _warnings(analysis),
        tuple(filter(None, built)),
    )


def _warnings(analysis: Analysis) -> tuple[str, ...]:
    warnings = []
    if analysis.emulated:
        emulated = [each for each in analysis.subjects if each.emulated]
        how = "the guests ran in QEMU's emulator, not on KVM"
        if all(each.on_kvm or not each.guest for each in emulated):
            how = "the host is itself emulated"
        some = len({each.host for each in emulated}) < len(analysis.hosts)
        warnings.append(
            f"{'Emulated on some hosts' if some else 'Emulated run'}: {how}. "
            "The figures show the mechanism; they are not hardware timings."
        )
    if damaged := len(analysis.run.left_out):
        warnings.append(f"Left out: {text.count(damaged, 'damaged file')}, named below.")
    return tuple(warnings)
