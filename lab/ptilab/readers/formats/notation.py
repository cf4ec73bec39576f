"""The pieces that the table's patterns share."""

from ptilab.model import Direction
from ptilab.readers.labelled import Figure
from ptilab.readers.numbers import NUMBER

VALUE = rf"(?P<value>{NUMBER})"
TIME = rf"{VALUE} ?(?P<unit>(?:[nu\u00b5\u03bcm]?s|m|h))\b"
GAP = r"[ \t]{1,200}"
# In columns of numbers a space never parts thousands.
PLAIN = r"\d{1,20}(?:[.,]\d{1,20}){0,6}"
CELL = rf"(?P<value>(?>{PLAIN}))"


def rate(name: str, pattern: str, *, unit: str = "1/s", decimals: int | None = None) -> Figure:
    return Figure(name, unit, Direction.HIGHER, pattern, decimals=decimals)


def seconds(name: str, pattern: str, *, decimals: int | None = None) -> Figure:
    return Figure(name, "s", Direction.LOWER, pattern, decimals=decimals)


def latency(pattern: str, printed_in: str = "", *, percentile: int | None = None) -> Figure:
    name = f"latency_p{percentile}_us" if percentile else "latency_us"
    return Figure(name, "us", Direction.LOWER, pattern, printed_in)


def unless(rival: str, pattern: str) -> str:
    """A signature that counts only in a text without `rival`."""
    return rf"\A(?=(?s:.*?){pattern})(?!(?s:.*?){rival})"
