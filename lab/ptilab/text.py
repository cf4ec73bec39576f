"""How plain text, numbers and lists are written, the same in every message and report."""

from collections.abc import Iterable, Sequence

NOTHING = "-"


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


def is_large(fraction: float) -> bool:
    """A doubling or a halving, or more. Percentages hide those: -97% and -98% look alike."""
    return not -0.5 < fraction < 1


def factor(fraction: float, finer: bool = False) -> str:
    """How many times the larger value holds the smaller: "36" for -97.2% and for +3500%."""
    ratio = max(1 + fraction, 1e-9)
    times = max(ratio, 1 / ratio)
    return ">9999" if times > 9999 else f"{times:.{(times < 9.95) + (finer and times < 99.5)}f}"


def change(fraction: float | None) -> str:
    if fraction is None:
        return NOTHING
    if is_large(fraction):
        return f"{factor(fraction)}x{' lower' if fraction < 0 else ''}"
    return f"{fraction:+z.1%}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."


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
