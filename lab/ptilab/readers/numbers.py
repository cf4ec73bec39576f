"""Numbers as locales and people write them."""

import re
from collections.abc import Sequence
from decimal import Decimal

from ptilab.errors import InputError

# Atomic, so that a pattern never settles for part of a number.
DIGITS = (
    r"(?>\d{1,3}(?: \d{3}){1,5}(?:[.,]\d{1,20})?(?!\d)"
    r"|\d{1,20}(?:[.,'\u2019]\d{1,20}){0,6})(?!\d)"
)
NUMBER = rf"(?<![\d.,'\u2019-]){DIGITS}"
# In a table or a user's own output: with a sign, a power of ten, or no zero before the point.
TYPED = rf"[+-]?(?:{DIGITS}|\.\d{{1,20}})(?:[eE][+-]?\d{{1,2}})?"

_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\d+|\d{1,3}(?:([.,' \u2019])\d{3})(?:\1\d{3})*|\d{1,2}(?:,\d\d)+,\d{3}")
_FIX = "write it without thousands separators, or give the tool's output unedited"


def ambiguous(token: str) -> bool:
    """Whether the token's one mark may as well part thousands as decimals: 1,234 or 1.234."""
    return _AMBIGUOUS.fullmatch(token) is not None


def count(token: str) -> int:
    """A whole number, in which every mark parts thousands."""
    if not _GROUPED.fullmatch(token):
        raise InputError(f"{token!r} is not a whole number", _FIX)
    return int(re.sub(r"\D", "", token))


def decimal_mark(token: str) -> str:
    """The token's decimal mark, or nothing. The mark of an ambiguous token counts as one."""
    mark = next((each for each in reversed(token) if not each.isdigit()), "")
    return mark if mark in (".", ",") and token.count(mark) == 1 else ""


def decimal(token: str) -> float:
    """A number that its tool prints with a fraction, so 1,234 is a little over one."""
    mark = decimal_mark(token)
    whole, _, fraction = token.partition(mark) if mark else (token, "", "")
    if not _GROUPED.fullmatch(whole):
        raise InputError(f"{token!r} is not a number", _FIX)
    return float(f"{count(whole)}.{fraction}")


def number(token: str) -> float:
    """A number that its tool never prints with three decimals, so 1,234 was edited."""
    if ambiguous(token):
        raise ambiguity(token)
    return decimal(token)


def series(tokens: Sequence[str]) -> list[float]:
    """`TYPED` numbers from one hand, so that the clear ones settle what 1,234 or 1.234 means."""
    parts = [token.lower().lstrip("+-").partition("e") for token in tokens]
    digits = [f"0{each}" if each.startswith(".") else each for each, _, _ in parts]
    clear = [each for each in digits if not ambiguous(each)]
    decimal_marks = {decimal_mark(each) for each in clear} - {""}
    group_marks = {mark for each in clear for mark in ".," if mark in each} - decimal_marks
    largest = max(map(decimal, clear), default=0)
    values = []
    for token, each, (_, _, power) in zip(tokens, digits, parts, strict=True):
        value, mark = decimal(each), decimal_mark(each)
        if ambiguous(each) and mark not in decimal_marks and not power:
            # A point is taken as decimal unless whole numbers beside it, as in 987 and 1.023,
            # suggest thousands.
            if mark in group_marks:
                value = count(each)
            elif mark == "," or decimal_marks or largest > 20 * value:
                raise ambiguity(each)
        scaled = float(Decimal(repr(value)).scaleb(int(power or 0)))
        values.append(-scaled if token.startswith("-") else scaled)
    return values


def ambiguity(token: str) -> InputError:
    return InputError(
        f"{token} is ambiguous: it may mean {count(token)} or {decimal(token):g}",
        f"write it as {count(token)} or as {decimal(token):.4f}",
    )
