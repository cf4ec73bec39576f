"""One row for each measurement. The columns are public: docs/run-folder.md lists them."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from ptilab.model import Run, Status
from ptilab.text import plain


class Row(NamedTuple):
    host: str
    machine: str
    configuration: str
    accelerator: str | None
    cpu_model: str
    kernel: str
    pti: bool
    pcid: bool
    round: int
    workload: str
    variant: str
    metric: str
    value: float
    unit: str
    emulated: bool
    virtual: bool
    run: str
    started: str


def rows(run: Run, name: str = "") -> Iterator[Row]:
    for boot in run.records:
        if boot.status is not Status.OK or boot.facts is None:
            continue
        machine = (
            boot.host,
            boot.configuration.machine,
            boot.configuration.label,
            boot.accelerator,
            str(boot.cpu or boot.configuration.cpu or boot.facts.cpu_name),
            boot.facts.kernel,
            boot.facts.pti,
            boot.facts.pcid,
            boot.round,
        )
        virtual = boot.facts.virtual or boot.accelerator is not None
        for each in boot.measurements:
            for metric in (*each.metrics, *each.activity):
                measured = (each.workload, each.variant, metric.name, metric.value, metric.unit)
                yield Row(*machine, *measured, boot.emulated, virtual, name, run.info.created)


def write_csv(measured: Iterable[Row], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(Row._fields)
    writer.writerows(map(_cell, row) for row in measured)


def write_json(measured: Iterable[Row], stream: TextIO) -> None:
    """A list, written a row a line, so that a large run is never held twice."""
    stream.write("[")
    for index, row in enumerate(measured):
        stream.write(f"{',' if index else ''}\n{json.dumps(row._asdict())}")
    stream.write("\n]\n")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return value
    text = plain(value)
    # A spreadsheet would run a cell that starts with one of these as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
