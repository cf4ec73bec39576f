"""From counts and costs to a range."""

from dataclasses import astuple, replace

import pytest

from ptilab.counting.prediction import Range
from ptilab.errors import InputError
from ptilab.estimate import costs
from ptilab.estimate.activity import Activity, Means
from ptilab.estimate.costs import Cost, Costs
from ptilab.estimate.prediction import predict
from ptilab.estimate.refill import Refill
from ptilab.model import Direction, Measurement, Metric
from tests.analysis import runs

ROUND_COSTS = Costs(Cost.of({"getppid": 100}, "made up"), Cost.of({"getppid": 200}, "made up"))
# An entry every 2,000 ns, which is as long as a refill. So the work touches 15 to 52 pages.
MILLION_ENTRIES = Activity(Range(9e5, 9e5), 90_000, 0, 10_000, 0, 2.0, 2.0, Means.TRACEPOINT, True)
# The seconds that they add. With PCID, up to a tenth of the pages is refilled. Without it, all but
# the 11 of a bare call are, at 3 ns or more.
WITH_PCID = (0.1, 0.1 + 5.2 * 2)
WITHOUT_PCID = (0.2 + 4 * 0.003, 0.2 + 41 * 2)


def estimated(prices=ROUND_COSTS, refill_ns=2000, pti=False, **changes):
    activity = replace(MILLION_ENTRIES, **changes)
    return predict(activity, prices, Refill(refill_ns, "made up"), pti=pti, pcid=False)


def slowdown(**how):
    estimate = estimated(**how)
    return (*estimate.with_pcid.slowdown, *estimate.without_pcid.slowdown)


def spread_over(seconds):
    return pytest.approx(tuple(added / seconds for added in (*WITH_PCID, *WITHOUT_PCID)))


def test_entries_times_cost_over_the_run_time():
    assert slowdown() == spread_over(2)


def test_work_that_enters_the_kernel_seldom_touches_more_pages_in_between():
    assert estimated(cpu_seconds=2048.0).pages == pytest.approx((30, 104))


def test_an_emulator_loses_more_by_a_flush_at_both_ends():
    estimate = estimated(replace(ROUND_COSTS, emulated=True), refill_ns=125)
    assert estimate.pages == pytest.approx((52, 180))
    assert estimate.without_pcid.added_seconds == pytest.approx((6.7, 22.7))


def test_the_published_costs_are_the_prices_of_the_counts():
    estimate = estimated(costs.PUBLISHED)
    assert estimate.with_pcid.added_seconds == pytest.approx((0.11, 0.19 + 5.2 * 2))


def test_each_kind_of_event_pays_its_own_cost_and_none_pays_twice():
    added = {"getppid": 100, "page-fault": 300, "context-switch": 700, "fork-exec": 74_200}
    cost = Cost.of(added, "made up")
    assert (cost.fault, cost.switch, cost.start, cost.calibrated) == (300, 500, 50_000, True)
    estimate = estimated(Costs(cost, None), context_switches=10_000, starts=1000)
    assert estimate.with_pcid.added_seconds.low == pytest.approx(0.091 + 0.027 + 0.005 + 0.05)


def test_noise_never_makes_an_event_cheaper_than_its_entries():
    cost = Cost.of({"getppid": 100, "page-fault": -20, "context-switch": 150}, "made up")
    assert (cost.fault, cost.switch, cost.start, cost.calibrated) == (100, 0, 0, False)


def test_waiting_dilutes_a_commands_slowdown_but_not_a_services():
    assert slowdown(seconds=4.0) == spread_over(4)
    assert slowdown(seconds=4.0, finite=False) == spread_over(2)


def test_parallel_work_shares_the_cost_among_its_cpus():
    assert slowdown(seconds=0.5) == spread_over(2)


def test_bounded_calls_widen_the_range():
    # Half the entries leave twice the time between two, and 16 times as many a sixteenth of it.
    least = 0.5 * (0.2 + (15 * 2**0.1 - 11) * 0.003)
    most = 16 * (0.2 + (52 / 16**0.1 - 11) * 2)
    bounded = estimated(syscalls=Range(4e5, 159e5))
    assert bounded.without_pcid.added_seconds == pytest.approx((least, most))


def test_a_dearer_refill_raises_only_the_high_ends():
    estimate = estimated(refill_ns=4000, cpu_seconds=4.0)  # so it touches as many pages
    assert estimate.with_pcid.added_seconds == pytest.approx((WITH_PCID[0], 0.1 + 5.2 * 4))
    assert estimate.without_pcid.added_seconds == pytest.approx((WITHOUT_PCID[0], 0.2 + 41 * 4))


def test_what_pti_already_costs_is_not_part_of_the_baseline():
    low, high = WITHOUT_PCID
    slowdowns = estimated(pti=True, seconds=100.0).without_pcid.slowdown
    assert slowdowns == pytest.approx((low / (100 - low), high / (100 - high)))


def test_idle_work_is_refused():
    with pytest.raises(InputError, match="no CPU time"):
        slowdown(cpu_seconds=0)


def folder(tmp_path, arms, **how):
    return [runs.store(runs.simulate(arms, 3, noise=0, **how), tmp_path / "run")]


def test_a_lab_run_gives_the_cost_with_and_without_pcid(tmp_path):
    found = costs.load(folder(tmp_path, runs.default_matrix(3.0, 1.2)), emulated_here=False)
    assert (found.with_pcid.entry, found.without_pcid.entry) == pytest.approx((120, 300))
    assert found.with_pcid.source == "measured by the syscall probe in run"


def test_a_run_with_the_further_jobs_calibrates_each_kind_of_event():
    added = {"page-fault": 900, "context-switch": 1000, "fork-exec": 100_000}

    def with_further_jobs(record):
        further = (
            Measurement("syscall", job, (Metric("ns_per_x", ns, "ns", Direction.LOWER),), None)
            for job, more in added.items()
            for ns in [500 + more * record.facts.pti]
        )
        return replace(record, measurements=(*record.measurements, *further))

    run = runs.simulate(runs.model("kvm64", 3.0), 3, noise=0)
    run = replace(run, records=tuple(map(with_further_jobs, run.records)))
    found = costs.measured([run], "run", emulated_here=False)
    assert astuple(found.without_pcid)[:4] == pytest.approx((300, 900, 400, 27_400))


def test_a_case_that_the_run_lacks_is_named_as_published(tmp_path):
    found = costs.load(folder(tmp_path, runs.model("kvm64", 3.0)), emulated_here=False)
    assert found.with_pcid.entry == 150
    assert found.with_pcid.source.startswith("published by Dave Hansen")


def test_an_emulated_run_serves_only_an_emulated_machine(tmp_path):
    emulated = folder(tmp_path, runs.model("kvm64", 130.0), kvm=False)
    with pytest.raises(InputError, match="measured under emulation"):
        costs.load(emulated, emulated_here=False)
    found = costs.load(emulated, emulated_here=True)
    assert (found.with_pcid, found.without_pcid.entry) == (None, pytest.approx(13_000))


@pytest.mark.parametrize(
    ("arms", "jobs", "cause"),
    [
        (runs.host(), (runs.syscall,), "both with PTI off and with PTI on"),
        (runs.model("kvm64", 1.0), (runs.fio,), "does not hold the syscall workload"),
        (runs.model("kvm64", -0.1), (runs.syscall,), "no slower with PTI"),
    ],
)
def test_a_run_that_shows_no_cost_is_refused(tmp_path, arms, jobs, cause):
    with pytest.raises(InputError, match=cause):
        costs.load(folder(tmp_path, arms, jobs=jobs), emulated_here=False)
