"""A user's own numbers: columns, tables and patterns."""

import pytest

from ptilab.errors import InputError
from ptilab.model import Direction
from ptilab.readers import outputs
from tests.readers.printed import values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12.5\n\n13\n", [12.5, 13]),
        ("me@box:~$ cat times\n# a comment\nseconds\n12,5\n13,25\nme@box:~$ ", [12.5, 13.25]),
        ("1.234\n1.301\n", [1.234, 1.301]),
        ("seconds\n1,5\n2,25\n", [1.5, 2.25]),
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


@pytest.mark.parametrize(
    "text",
    [
        "run,seconds\n1,10\n2,11\n",
        '"Run","Time (s)"\n"1","10"\n"2","11"\n',
        "sep=;\nBuild times;;\n;;\nNr;Zeit (s);\n1;10,0;\n2;11,0;\nAverage;10,5;\n",
        "#\tseconds\n1\t10\n2\t11\n",
        "| run | time |\n|---|---:|\n| 1 | 10 s |\n| 2 | 11000 ms |\n",
        "run seconds\n1 10\n2 11\n",
        "run   build time (s)\n1     10\n2     11\n",
        "1,10.0\n2,11.0\n",
        "date,seconds,note\n2024-01-02,10,cold\n2024-01-03,11,\n",
        "run,seconds,status\n1,10,ok\n2,0.2,failed\n3,11,ok\n",
        "run,date,build\n,,(s)\nfirst,02.01.2024,10\n#REF!,03.01.2024,11\n",
        "time, s\n10,0\n11,0\n",
    ],
)
def test_the_result_is_found_beside_other_columns(text):
    assert [(m.variant, m.metrics[0].value) for m in outputs.read(text)] == [("", 10), ("", 11)]


def test_words_beside_the_result_name_jobs():
    found = outputs.read("test,ms\nread,1\nwrite,50\nread,2\n")
    assert [(m.variant, m.metrics[0].value) for m in found] == [
        ("read", 1),
        ("write", 50),
        ("read", 2),
    ]


@pytest.mark.parametrize("column", ["Sys (s)", "sys", "3"])
def test_a_column_is_named_by_its_heading_or_number(column):
    text = "run,Real (s),Sys (s)\n1,10,3\n2,11,4\n"
    assert values(outputs.read(text, outputs.Hints(column=column)), "value") == [3, 4]


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("run,real,sys\n1,10,3\n2,11,4\n", "", "which column holds the result: real or sys"),
        ("threads, seconds\n4,10\n4,11\n", "", "threads or seconds"),
        ("threads,seconds\n4,10\n4,11\n", "", "threads or seconds"),
        ("run,real,sys\n1,10,3\n2,11,4\n", "user", "unknown column 'user'"),
        ("1,10\n2,11\n3,10\n", "", "one number, or a run's number and its result"),
        ("1 100\n2 101\n", "", "one number, or a run's number and its result"),
        ("run,seconds\n1,10\n2,\n3,11\n", "", "'2' is not a number"),
        ("run,seconds\n1,10\n2,10,5\n3,11\n", "", "is not a number"),
        ("run,seconds\n1,10,5\n2,11,5\n", "", "ambiguous|no benchmark result"),
        ("run,seconds\n1,\n2,\n", "", "no column of its table holds results"),
        ("errors/s\n5\n6\n", "", "whether more is better"),
        ("latency (req/s)\n5\n6\n", "", "whether more is better"),
        ("bytes/request\n5\n6\n", "", "whether more is better"),
    ],
)
def test_an_ambiguous_table_is_refused(text, column, cause):
    with pytest.raises(InputError, match=cause):
        outputs.read(text, outputs.Hints(column=column))


@pytest.mark.parametrize(
    ("heading", "unit", "better"),
    [
        ("ms/step", "ms/step", "lower"),
        ("seconds per build", "s/build", "lower"),
        ("build time /src", "", "lower"),
        ("build time /srv/site (s)", "s", "lower"),
        ("min latency (\u00b5s)", "us", "lower"),
        ("real_seconds", "s", "lower"),
        ("req/min", "req/min", "higher"),
        ("requests_per_second", "requests/s", "higher"),
        ("Throughput (Mbps)", "Mbps", "higher"),
        ("submissions/s", "submissions/s", "higher"),
        ("IOPS", "IOPS", "higher"),
        ("score", "", "higher"),
    ],
)
def test_a_heading_gives_the_unit_and_the_direction(heading, unit, better):
    first = outputs.read(f"{heading}\n5\n6\n")[0]
    assert (first.metrics[0].unit, first.metrics[0].better, first.warnings) == (unit, better, ())


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"score: ([\d.]+)", "score: 12.5.\nnoise\nscore: 13\n", [12.5, 13]),
        (r"took (\S+)", "took 900 ms\ntook 1.5 s\n", [900, 1500]),
        (r"(\d+) ops/s", "did 12.5 ops/s\n", [12.5]),
        (r"ops=(\d+)", "ops=12.5e3\n", [12_500]),
        (r"^a,(\d+),", "a,12,13\n", [12]),
        (r"Requests/sec: +(\S+)", "Running 1s test @ x\nRequests/sec:  1,500.25\n", [1500.25]),
    ],
)
def test_a_pattern_reads_whole_numbers_with_their_units(pattern, text, expected):
    assert values(outputs.read(text, outputs.Hints(pattern=pattern)), "value") == expected


@pytest.mark.parametrize(
    ("pattern", "text", "cause"),
    [
        (r"ops: ([\d.]+)", "ops: 1,234.5\n", "only part of the number"),
        (r"([\d.]+) ops", "1,234.5 ops\n", "only part of the number"),
        (r"ops: (\S+)", "ops: n/a\n", "not a number"),
        (r"ops: (\d+)?", "ops: none\n", "not a number"),
        (r"ops: (\d+)", "nothing\n", "nothing matches"),
    ],
)
def test_a_pattern_that_finds_no_whole_number_is_refused(pattern, text, cause):
    with pytest.raises(InputError, match=cause):
        outputs.read(text, outputs.Hints(pattern=pattern))
