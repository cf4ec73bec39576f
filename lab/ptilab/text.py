"""How plain text, numbers and lists are written, the same in every message and report."""

from collections.abc import Iterable, Sequence

NOTHING = "-"
AS_MULTIPLE = 2.0  # from +200% on, "3.0x" reads better


def plain(text: str) -> str:
    """One line, without the control characters that could drive a terminal or reorder text."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)


def number(value: float | None) -> str:
    """Three or four significant digits, in at most about six characters."""
    if value is None:
        return NOTHING
    if abs(value) < 1e12:
        for least, scale, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (9999.5, 1e3, "k")):
            if abs(value) >= least:
                return f"{value / scale:.4g}{suffix}"
    return f"{value:.4g}"


def percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"


def change(fraction: float | None) -> str:
    if fraction is None:
        return NOTHING
    if fraction >= 9999:
        return ">9999x"
    if fraction >= AS_MULTIPLE:
        return f"{fraction + 1:.{1 if fraction < 99 else 0}f}x"
    return f"{fraction:+z.{0 if fraction >= 0.9995 else 1}%}"


def yes(state: bool) -> str:
    return "yes" if state else "no"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(names: Iterable[str], joint: str = "and") -> str:
    *most, last = unique(names) or ("",)
    return f"{', '.join(most)} {joint} {last}" if most else last


def unique(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def first(lines: Sequence[str], most: int, rest: str) -> tuple[str, ...]:
    if len(lines) <= most:
        return tuple(lines)
    return (*lines[:most], f"and {len(lines) - most:,} more{rest}")


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
