"""A plan's own workload, run for real in the host's sandbox."""

import pytest

from ptilab.errors import CommandError
from ptilab.workloads import catalog
from tests.plans.written import plan_of
from tests.virt.machines import host_bench

pytestmark = pytest.mark.guests  # building the image takes a boot

METRIC = "metric = { name = 'ops', pattern = 'ops: (\\S+)', better = 'higher', unit = '1/s' }\n"


@pytest.fixture
def measure(tmp_path):
    """Returns the workload's measurements, and the names of the processes left afterwards."""

    def run(table):
        plan = plan_of(f"[workload.mine]\n{table}", tmp_path)
        with host_bench(plan) as bench:
            found = list(filter(None, catalog.of_plan(plan)[0].run(bench)))
            return found, bench.machine.check(["ps", "-eo", "comm="]).text.split()

    return run


def main_metric(measurement):
    (found,) = (each for each in measurement.metrics if each.name == measurement.main_metric)
    return found.name, found.value


def test_files_are_copied_in_set_up_and_read_by_the_last_match(measure, tmp_path):
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data/run").write_text("#!/bin/sh\necho ops: 1\ncat made >&2\n")
    (tmp_path / "my data/run").chmod(0o755)
    table = "files = 'my data'\nsetup = 'echo ops: 1,234.5 > made'\ncommand = ['my data/run']\n"
    (measured,), _ = measure(table + METRIC)
    assert (measured.workload, main_metric(measured)) == ("mine", ("ops", 1234.5))


def test_a_list_reaches_the_program_with_no_shell_between(measure):
    (measured,), _ = measure("command = ['echo', '$(id); *']")
    assert measured.output.startswith("$(id); *\n")


def test_without_a_metric_the_command_alone_is_timed(measure):
    (measured,), _ = measure("setup = 'sleep 0.1'\ncommand = 'sleep 0.2'")
    name, seconds = main_metric(measured)
    assert (name, seconds >= 0.2) == ("real_seconds", True)


def test_a_benchmark_that_ptilab_knows_needs_no_metric(measure):
    (measured, whole), _ = measure("command = 'fio --name=a --ioengine=null --size=100m'")
    assert main_metric(measured)[0] == "read_iops"
    assert (whole.variant, whole.metrics[0].name) == ("whole-command", "real_seconds")


def test_a_server_from_the_set_up_serves_the_command_and_is_then_ended(measure):
    _, left = measure("setup = 'setsid sleep 1000 &'\ncommand = 'sleep 0.2; pgrep -x sleep'")
    assert "sleep" not in left


def test_it_is_set_up_once_and_each_repeat_gives_every_metric(measure):
    table = """
        setup = 'echo 0 > runs'
        command = 'echo $(($(cat runs) + 1)) > runs; echo "ops: $(cat runs), p99: 2.5 ms"'
        repeats = 3
        metric = [
            { name = 'ops', pattern = 'ops: (\\d+)', better = 'higher' },
            { name = 'p99', pattern = 'p99: (\\S+)', better = 'lower', unit = 'ms' },
        ]
    """
    runs, _ = measure(table)
    assert list(map(main_metric, runs)) == [("ops", 1), ("ops", 2), ("ops", 3)]
    assert (runs[0].metrics[1].name, runs[0].metrics[1].value) == ("p99", 2.5)
    assert runs[0].also_judged == ("p99",)


def test_a_result_is_found_amid_megabytes_of_output(measure):
    (measured,), _ = measure(f"command = 'seq 1300000; echo ops: 7; seq 300000'\n{METRIC}")
    assert main_metric(measured) == ("ops", 7)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("command = 'echo broken; exit 3'", "its command exited 3: broken"),
        ("command = 'exit 124'", "its command exited 124: it printed nothing"),
        ("command = 'seq 40; exit 1'", r"exited 1\nits output ends:\n    26\n(.*\n){13}    40\n"),
        ("command = 'cat missing | wc -l'", "its command exited 1"),
        ("command = 'yes | head -n 1'", "exited 141: y\nfix: a pipe's reader ended before"),
        ("setup = 'false; true'\ncommand = 'true'", "its setup exited 1"),
        ("command = 'echo asleep; sleep 30'\ntimeout = 0.2", "its command took over 0.2 s: asleep"),
        (f"command = 'echo done'\n{METRIC}", "gave no ops: nothing matches the pattern .*: done"),
        (f"command = 'echo ops: nan'\n{METRIC}", "found 'nan', which is not a number"),
        (f"command = 'echo ops: 1,234'\n{METRIC}", "1,234 is ambiguous"),
    ],
)
def test_a_command_that_fails_or_gives_no_figure_fails_the_boot(measure, table, cause):
    with pytest.raises(CommandError, match=cause):
        measure(table)
