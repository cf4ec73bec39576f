"""hyperfine's JSON and a column of numbers."""

import json

import pytest

from ptilab.errors import InputError
from ptilab.model import Direction
from ptilab.readers import outputs
from tests.readers.printed import hyperfine, values


def test_each_hyperfine_command_is_a_variant_and_each_time_a_run():
    found = outputs.read(hyperfine(make=[1.0, 1.5], ninja=[0.5]))
    assert [each.variant for each in found] == ["make", "make", "ninja"]
    assert values(found, "real_seconds") == [1.0, 1.5, 0.5]


def test_hyperfine_runs_that_failed_are_flagged():
    def export(codes):
        return json.dumps({"results": [{"command": "x", "times": [1, 2], "exit_codes": codes}]})

    assert outputs.read(export([0, 1]))[0].warnings == ("'x' failed in 1 of 2 runs",)
    with pytest.raises(InputError, match="failed in 2 of 2 runs"):
        outputs.read(export([1, None]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12.5\n\n13\n", [12.5, 13]),
        ("me@box:~$ cat times\n# a comment\nseconds\n12,5\n13,25\nme@box:~$ ", [12.5, 13.25]),
        ("1.234\n1.301\n", [1.234, 1.301]),
        ("0,987\n1,234\n", [0.987, 1.234]),
        ("1,234\n1,300.5\n", [1234, 1300.5]),
        ("999.000\n1.000.500\n", [999_000, 1_000_500]),
        ('"1 234,5"\n1.5e3\n.5\n', [1234.5, 1500, 0.5]),
        ("12 ms\n13ms\n", [12, 13]),
    ],
)
def test_a_column(text, expected):
    assert values(outputs.read(text), "value") == expected


@pytest.mark.parametrize(
    ("text", "better", "direction", "warned"),
    [
        ("5\n6\n", None, Direction.LOWER, True),
        ("5\n6\n", Direction.HIGHER, Direction.HIGHER, False),
        ("requests/s\n5\n6\n", None, Direction.HIGHER, False),
        ("build time\n5\n6\n", None, Direction.LOWER, False),
    ],
)
def test_a_column_says_when_it_guesses_which_way_is_better(text, better, direction, warned):
    first = outputs.read(text, outputs.Hints(better))[0]
    assert (first.metrics[0].better, bool(first.warnings)) == (direction, warned)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,234\n1,301\n", "1,234 is ambiguous: it may mean 1234 or 1.234"),
        ("987\n1.023\n", "1.023 is ambiguous"),
        ("5\nfailed\n6\n", "'failed' is not a number"),
        ("seconds\n#N/A\n5\n6\n", "'#N/A' is not a number"),
        ("5\n6\n7x\n", "'7x' is not a number"),
        ("5 ms\n6 MB/s\n", "mix units"),
        ("5\n-6\n", "not above zero"),
        ("Dear all,\nthe answer is\n42\nRegards\n", "no benchmark result"),
    ],
)
def test_what_is_not_clearly_a_column_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        outputs.read(text)
