"""A document as plain text that fits a terminal."""

import io
import shutil
import textwrap

import rich.table
import rich.text
from rich.cells import cell_len
from rich.console import Console

from ptilab.report.document import Block, Bullets, Command, Document, Table, Text
from ptilab.text import plain

_NARROWEST, _WIDEST = 60, 110


def render(document: Document, width: int | None = None) -> str:
    width = min(max(width or shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
    head = [document.title, document.subtitle, *(f"! {each}" for each in document.warnings)]
    parts = ["\n".join(_wrap(line, width, hanging="  ") for line in head if line)]
    for section in sorted(document.sections, key=lambda section: section.summary):
        if not section.brief:
            continue
        text = f"== {plain(section.title)} ".ljust(width, "=") if section.title else ""
        for index, block in enumerate(section.brief):
            close = index == 0 or isinstance(block, Bullets)
            text += ("\n" if close else "\n\n") + _block(block, width)
        parts.append(text.strip("\n"))
    return "\n\n".join(parts)


def _block(block: Block, width: int) -> str:
    match block:
        case Text():
            return _wrap(f"{block.lead} {block.text}".strip(), width)
        case Bullets():
            return "\n".join(_wrap(f"- {item}", width, hanging="  ") for item in block.items)
        case Command():
            return f"  {plain(block.text)}"  # unwrapped, so that it can be pasted
        case Table():
            caption = ": ".join(filter(None, (block.caption, block.detail)))
            return f"{_wrap(caption, width)}\n{_table(block, width)}".strip("\n")
    return ""


def _wrap(text: str, width: int, hanging: str = "") -> str:
    return textwrap.fill(plain(text), width, subsequent_indent=hanging, break_on_hyphens=False)


def _table(table: Table, width: int) -> str:
    rows = [[plain(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= width else 1
    grid = rich.table.Table.grid(padding=(0, gap, 0, 0))
    for index in range(len(widths)):
        numeric = index in table.numeric
        # Names may wrap; a number or verdict broken over two lines would be misread.
        whole = numeric or table.columns[index] == "Verdict"
        grid.add_column(justify="right" if numeric else "left", overflow="fold", no_wrap=whole)
    for row in rows:
        grid.add_row(*map(rich.text.Text, row))
    stream = io.StringIO()
    Console(file=stream, width=width, height=25, color_system=None).print(grid)
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines())
