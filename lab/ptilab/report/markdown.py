"""A document as Markdown, to paste into a ticket."""

import re
from collections.abc import Iterable

from ptilab.report.document import Block, Bullets, Command, Document, Table, Text
from ptilab.report.words import COMMAND
from ptilab.text import plain

# Markup, and what ticket systems turn into links. An underscore inside a word is neither.
_INLINE = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=.)])(?=[-=\s]|$)")


def render(document: Document) -> str:
    parts = [f"# {_text(document.title)}", _line(document.subtitle)]
    parts += [f"> **Warning:** {_text(each)}" for each in document.warnings]
    for section in document.sections:
        if section.brief and section.title:
            parts.append(f"## {_text(section.title)}")
        parts += map(_block, section.brief)
    return "\n\n".join(filter(None, parts))


def _block(block: Block) -> str:
    match block:
        case Text():
            return f"{_bold(block.lead)} {_line(block.text)}".strip()
        case Bullets():
            return "\n".join(f"- {_line(item)}" for item in block.items)
        case Command():
            fence = "`" * max(3, block.text.count("`") + 1)
            return f"{fence}sh\n{plain(block.text)}\n{fence}"
        case Table():
            rule = ("---:" if n in block.numeric else "---" for n in range(len(block.columns)))
            caption = ": ".join(filter(None, (_bold(block.caption), _line(block.detail))))
            lines = [caption, "", _row(map(_text, block.columns)), _row(rule)]
            return "\n".join(lines + [_row(map(_text, row)) for row in block.rows]).strip()
    return ""


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _bold(text: str) -> str:
    return f"**{_text(text)}**" if text.strip() else ""


def _text(text: str) -> str:
    parts = enumerate(COMMAND.split(plain(text).strip()))
    return "".join(f"`{part}`" if n % 2 else _INLINE.sub(r"\\\g<0>", part) for n, part in parts)


def _line(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _text(text))
