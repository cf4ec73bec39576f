"""A bare list of contrasts, as `ptilab compare` makes, in each form of the report."""

from collections.abc import Sequence
from dataclasses import dataclass

from ptilab import text
from ptilab.analysis.contrasts import Contrast
from ptilab.analysis.verdicts import DEFAULT_MARGIN
from ptilab.report import data, markdown, tables, words
from ptilab.report.document import Block, Bullets, Document, Section, Table, Text


@dataclass(frozen=True)
class Sheet:
    title: str
    contrasts: Sequence[Contrast]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    margin: float = DEFAULT_MARGIN

    def terminal(self, width: int | None = None) -> str:
        from ptilab.report import terminal

        return terminal.render(self._document(), width)

    def markdown(self) -> str:
        return markdown.render(self._document())

    def html(self) -> str:
        from ptilab.report import page

        return page.render(self._document())

    def json(self) -> str:
        return data.render(
            self.contrasts,
            title=self.title,
            margin=self.margin,
            notes=list(self.notes),
            warnings=list(self.warnings),
        )

    def _document(self) -> Document:
        jobs = tables.grouped(
            self.contrasts, lambda each: (words.job(each), each.before_label, each.after_label)
        )
        listed: list[Block] = [_table(each) for each in jobs.values()]
        listed.append(tables.key(self.contrasts, self.margin, "runs a side"))
        if not all(each.headline for each in self.contrasts):
            listed.append(Text("* exploratory: take its verdict as a hint.", small=True))
        sections = [Section("Verdicts", (*self._plot(), *listed), brief=tuple(listed))]
        notes = [Bullets(tuple(self.notes))] if self.notes else []
        if remarks := (*notes, *tables.notes(self.contrasts)):
            sections.append(Section("Notes", remarks, brief=remarks))
        return Document(self.title, "", tuple(self.warnings), tuple(sections))

    def _plot(self) -> list[Block]:
        rows = [
            (tables.with_metric(each), each)
            for each in self.contrasts
            if each.headline and not each.reason
        ]
        plot = tables.forest("Change", "after against before", rows, self.margin)
        return [plot, tables.FOREST_KEY] if rows else []


def _table(contrasts: Sequence[Contrast]) -> Table:
    def name(contrast: Contrast) -> str:
        unit = f" ({contrast.unit})" if contrast.unit else ""
        return f"{contrast.metric}{unit}{'' if contrast.headline else ' *'}"

    first = contrasts[0]
    about = (
        f"{first.before_label} ({text.count(len(first.before), 'value')}) to "
        f"{first.after_label} ({text.count(len(first.after), 'value')})"
    )
    return tables.listing(words.job(first), contrasts, ("Metric", "Before", "After"), name, about)
