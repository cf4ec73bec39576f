"""`--max-slowdown` and `--must-settle`."""

from dataclasses import replace

import pytest

from ptilab.analysis import gate
from ptilab.analysis.contrasts import Samples, analyse, unpaired
from ptilab.model import Comparison, Status
from tests.analysis.runs import LOWER, fio, host, model, simulate, syscall, twin

BUDGET = {"max_slowdown": 0.05}


def judged(run):
    return gate.of_run(analyse(run))


def skipping(run, prefix):
    def skip(boot):
        skipped = boot.configuration.label.startswith(prefix)
        return replace(boot, status=Status.SKIPPED) if skipped else boot

    return replace(run, records=tuple(map(skip, run.records)))


def compared(before, after, **more):
    names = {"workload": "make", "variant": "", "metric": "seconds", "unit": "s"}
    contrasts = unpaired([Samples(**names, better=LOWER, before=before, after=after)])
    return gate.of_contrasts(contrasts, 0.05, **more)


@pytest.mark.parametrize(
    ("cost", "noise", "limit", "job", "outcome"),
    [
        (0.10, 0.001, 0.05, syscall, "exceeded"),
        (0.10, 0.001, 0.05, fio, "exceeded"),
        (0.10, 0.001, 0.0, syscall, "exceeded"),
        (0.03, 0.001, 0.05, syscall, "met"),
        (-0.10, 0.001, 0.05, fio, "met"),
        (0.10, 0.2, 0.05, syscall, "not shown"),
    ],
)
def test_outcomes(cost, noise, limit, job, outcome):
    run = simulate(model("kvm64", cost), plan={"max_slowdown": limit}, noise=noise, jobs=(job,))
    found = judged(run)
    assert (found.outcome, found.failed) == (outcome, outcome == "exceeded")
    assert bool(found.warning) is (outcome == "not shown")


def test_a_run_without_a_budget_has_no_gate():
    assert judged(simulate(model("kvm64", 0.5))) is None


def test_must_settle_fails_a_loss_that_is_measured_and_not_shown():
    lenient, strict = (
        judged(simulate(model("kvm64", 0.58), 1, BUDGET | {"must_settle": must}, noise=0))
        for must in (False, True)
    )
    assert (lenient.failed, strict.failed, strict.warning) == (False, True, "")
    assert "--must-settle" in lenient.warning
    assert strict.lines == (
        "kvm64-nopti to kvm64-pti: syscall (getppid) ns_per_call is 58.0% worse "
        "(too few values for an interval)",
    )


def test_a_line_says_so_where_only_the_number_of_contrasts_keeps_it_from_failing():
    arms = [arm for number in range(12) for arm in model(f"cpu{number}", 16)]
    lines = judged(simulate(arms, 2, BUDGET, noise=0.05)).lines
    assert any(line.endswith("own interval is wider, and needs more values") for line in lines)


def test_the_host_and_the_twin_with_pcid_hidden_are_not_judged():
    arms = model("Haswell", 0.01, pcid=True) + twin("Haswell", 0.3) + host(0.5)
    assert judged(simulate(arms, plan=BUDGET)).summary == "The slowdown budget of 5% is met."


@pytest.mark.parametrize(
    ("cost", "job", "figure"),
    [
        (0.25, fio, "is 20.0% worse (95% interval: 20.0% worse to 20.0% worse)"),
        (18, syscall, "is 19 times as bad (95% interval: 19 times as bad to 19 times as bad)"),
        (2, fio, "is 3.0 times as bad (95% interval: 3.0 times as bad to 3.0 times as bad)"),
        (-0.2, syscall, "is 20.0% better (95% interval: 20.0% better to 20.0% better)"),
    ],
)
def test_each_check_has_its_figure_and_interval(cost, job, figure):
    (check,) = judged(simulate(model("kvm64", cost), plan=BUDGET, noise=0, jobs=(job,))).checks
    assert check.figure == figure


def test_a_run_whose_every_guest_was_skipped_fails():
    found = judged(skipping(simulate(model("kvm64") + host(), plan=BUDGET), "kvm64"))
    assert (found.outcome, found.failed) == ("not measured", True)
    assert found.lines == ("kvm64-nopti was not measured", "kvm64-pti was not measured")


def test_a_budget_is_not_shown_met_while_a_guest_or_a_workload_is_missing():
    run = simulate(model("kvm64") + model("Haswell"), plan=BUDGET)
    assert judged(skipping(run, "Haswell")).outcome == "not shown"
    found = judged(simulate(model("kvm64", skipped_workloads={"fio": "no disk"}), plan=BUDGET))
    assert (found.outcome, found.lines[0]) == ("not shown", "fio in kvm64-nopti was not measured")


def test_a_comparison_without_data_fails_although_the_rest_is_met():
    plan = BUDGET | {"comparisons": (Comparison("upgrade", "old-pti", "new-pti"),)}
    run = simulate(model("old") + model("new"), plan=plan)
    assert judged(run).outcome == "met"
    found = judged(skipping(run, "new-pti"))
    assert (found.failed, found.lines) == (True, ("old-pti to new-pti was not measured",))


def with_relief(before, after, slowness):
    """`stock`, and `no-mds` with a mitigation off, compared in the given order."""
    stock = model("stock")[1]
    relieved = replace(stock.configuration, label="no-mds", group="no", mitigations_off=("mds",))
    arms = [stock, replace(stock, configuration=relieved, slowness=slowness)]
    return simulate(arms, plan=BUDGET | {"comparisons": (Comparison("", before, after),)}, noise=0)


@pytest.mark.parametrize("order", [("stock-pti", "no-mds"), ("no-mds", "stock-pti")])
def test_a_mitigation_is_judged_by_its_cost_whichever_side_has_it(order):
    assert judged(with_relief(*order, slowness=0.8)).over_budget == (
        "no-mds to stock-pti: syscall (getppid) ns_per_call is 25.0% worse "
        "(95% interval: 25.0% worse to 25.0% worse)",
    )


def test_a_configuration_that_would_turn_nothing_off_is_not_missed():
    plan = BUDGET | {"comparisons": (Comparison("", "idle-pti", "stock-pti"),)}
    run = skipping(simulate(model("stock") + model("idle"), plan=plan), "idle")
    idle = (replace(each, changes_nothing=each.status is Status.SKIPPED) for each in run.records)
    assert judged(replace(run, records=tuple(idle))).outcome == "met"


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ((100, 101, 99), (120, 121, 119), "exceeded"),
        ((100, 101, 99), (101, 102, 100), "met"),
        ((100,), (158,), "not shown"),
        ((100, 101), (), "not measured"),
        ((0, 0), (1, 2), "not measured"),
    ],
)
def test_a_before_and_an_after(before, after, outcome):
    found = compared(before, after)
    assert (found.outcome, found.failed) == (outcome, outcome in ("exceeded", "not measured"))
    assert compared(before, after, must_settle=True).failed is (outcome != "met")
