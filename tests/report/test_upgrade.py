"""The report of a plan that changes something leads with the change and the decision on it."""

import html
import re
from dataclasses import replace

import pytest

from ptilab.analysis import exposure
from ptilab.analysis.contrasts import analyse
from ptilab.analysis.exposure import Shift
from ptilab.model import Comparison, Count, Measurement, Metric, OwnWorkload, PageWalks
from ptilab.report.publish import Report
from tests.analysis.runs import HIGHER, LOWER, host, model, simulate

OLD_FLAWS = {
    "meltdown": "Mitigation: PTI",
    "mds": "Vulnerable; SMT Host state unknown",
    "spectre_v2": "Mitigation: Retpolines, STIBP: disabled",
    "spec_store_bypass": "Vulnerable",
    "l1tf": "Mitigation: PTE Inversion",
}
NEW_FLAWS = OLD_FLAWS | {
    "mds": "Mitigation: Clear CPU buffers; SMT disabled",
    "spectre_v2": "Mitigation: IBRS; STIBP: disabled",
    "l1tf": "Vulnerable",
}


def shop(slowness):
    rate = Metric("orders_per_second", 900 / slowness**0.5, "1/s", HIGHER)
    metrics = (rate, Metric("p99", 12 * slowness, "ms", LOWER))
    return Measurement("shop", "", metrics, rate.name, also_judged=("p99",))


def side(label, kernel, flaws, slowness):
    arm = model("Haswell")[1]
    asked = replace(arm.configuration, label=label, group=label, kernel=f"linux-{label}")
    facts = replace(arm.facts, kernel=kernel, vulnerabilities=flaws)
    return replace(arm, configuration=asked, facts=facts, slowness=slowness)


def upgrade(old=OLD_FLAWS, new=NEW_FLAWS, more=(), rounds=6, **plan):
    arms = [side("old", "6.1.0-41", old, 1), side("new", "6.12.57", new, 1.06), *more]
    guests = [arm.configuration.label for arm in arms[1:] if arm.configuration.cpu]
    asked = tuple(Comparison(f"old to {label}", "old", label) for label in guests)
    run = simulate(arms, rounds, {"comparisons": asked, **plan}, jobs=(shop,), noise=0.002)
    return replace(run, info=replace(run.info, plan=replace(run.info.plan, workloads=("shop",))))


@pytest.fixture(params=["ending", "terminal", "markdown", "page"])
def form(request, tmp_path):
    def text_of(run):
        report = Report.of(run)
        if request.param == "page":
            body = report.write_page(tmp_path).read_text().partition("<body>")[2]
            shown = html.unescape(re.sub("<[^>]+>", " ", body))
        else:
            shown = getattr(report, request.param)()
        return " ".join(shown.split())

    return text_of


def test_the_change_the_decision_the_metrics_and_the_protection_lead_in_that_order(form):
    said = form(upgrade(max_slowdown=0.10))
    expected = [
        "Linux 6.1.0-41 to 6.12.57 on",
        "kernel from 6.1.0-41 to 6.12.57",
        "at worst 7% slower, within your 10%",
        "shop (orders/s)",
        "shop p99 (ms)",
        "opens L1TF",
        "closes MDS",
        "switches on a mitigation for MDS",
        "changes the mitigation for Spectre v2",
        "leaves Store bypass open",
    ]
    places = [said.index(phrase) for phrase in expected]
    assert places == sorted(places)
    assert places[-1] < 1500


def test_each_metric_stands_against_its_budget():
    table = Report.of(upgrade(max_slowdown=0.05)).markdown()
    assert re.search(r"shop \(orders/s\) .* within 5% \|", table)
    assert re.search(r"shop p99 \(ms\) .* over 5% \|", table)


def test_without_a_budget_the_decision_is_the_worst_that_the_data_allow(form):
    said = form(upgrade())
    assert "The change is at worst 7% slower (shop p99)." in said
    assert "PASSED" not in said


def test_without_a_budget_the_decision_owns_up_to_missing_work(form):
    run = upgrade()
    assert "some work is missing" in form(replace(run, records=run.records[:-1]))


def test_one_round_gives_no_bound(form):
    assert "at worst" not in form(upgrade(rounds=1))


def test_each_of_several_changes_is_described(form):
    said = form(upgrade(more=[side("newest", "7.3.8+deb13-cloud-amd64", OLD_FLAWS, 0.9)]))
    assert "from 6.1.0-41 to 6.12.57" in said
    assert "from 6.1.0-41 to 7.3.8" in said
    assert "Linux 6.1.0-41 to 6.12.57 and 7.3.8 on" in said
    assert "opens and closes no flaw" in said


def test_a_kernel_that_reports_no_flaws_is_not_said_to_change_none(form):
    said = form(upgrade(old={}))
    assert "Not known" in said
    assert "closes" not in said


def with_boots(run, edit):
    return replace(run, records=tuple(map(edit, run.records)))


def test_a_release_leads_its_kernel(form):
    def release(boot):
        userland = "Debian 12" if boot.configuration.label == "old" else "Debian 13"
        return replace(boot, facts=replace(boot.facts, userland=userland))

    said = form(with_boots(upgrade(), release))
    assert "Debian 12 to Debian 13 on" in said
    assert "programs from Debian 12 to Debian 13; kernel from 6.1.0-41 to 6.12.57" in said


def test_with_an_image_it_is_said_whose_programs_ran(form):
    def in_image(boot):
        asked = replace(boot.configuration, image="/images/noble.img")
        facts = replace(boot.facts, userland="Debian 12")
        return replace(boot, configuration=asked, facts=facts, image_userland="Ubuntu 24.04")

    run = with_boots(upgrade(own_workloads=(OwnWorkload("shop", ()),)), in_image)
    plan = replace(run.info.plan, workloads=("shop", "fio"))
    said = form(replace(run, info=replace(run.info, plan=plan)))
    assert "shop ran the image's own (Ubuntu 24.04)" in said
    assert "fio ran the lab's (Debian 12)" in said


@pytest.mark.parametrize("new_flaws", [OLD_FLAWS, NEW_FLAWS], ids=["same", "other"])
def test_counts_stand_before_and_after_and_do_not_price_mitigations(form, new_flaws):
    def counted(boot):
        size = 1 if boot.configuration.label == "old" else 1.25
        walks = PageWalks(1, 2, 3, 1, 2)
        count = Count("shop", "", "order", 8000 * size, 900, 40 * size, 30, 1, 0, walks, walks)
        return replace(boot, round=0, measurements=(), counted=True, counts=(count,))

    run = upgrade(new=new_flaws)
    said = form(replace(run, counted=tuple(map(counted, run.records[:2]))))
    assert "8000 to 10k (+25.0%)" in said
    assert "40 to 50 (+25.0%)" in said
    assert ("VERW" in said) is (new_flaws is NEW_FLAWS)


CLEARS = "Mitigation: Clear CPU buffers; SMT disabled"


@pytest.mark.parametrize(
    ("old", "new", "on_host", "expected"),
    [
        (None, CLEARS, None, {Shift.CLOSED, Shift.SWITCHED_ON}),
        (None, "Vulnerable", None, {Shift.REVEALED}),
        (None, "Not affected", None, set()),
        (CLEARS, None, None, {Shift.UNLISTED, Shift.SWITCHED_OFF}),
        (CLEARS, "Vulnerable", None, {Shift.OPENED, Shift.SWITCHED_OFF}),
        (CLEARS, "Mitigation: Clear CPU buffers; SMT vulnerable", None, {Shift.OPENED}),
        ("Vulnerable", "Not affected", "Not affected", {Shift.CLOSED}),
        ("Vulnerable", "Not affected", CLEARS, {Shift.HIDDEN}),
        ("Vulnerable", "Unknown: Dependent on hypervisor status", None, {Shift.UNLISTED}),
        ("Not affected", "Vulnerable", CLEARS, {Shift.REVEALED}),
        ("Not affected", CLEARS, CLEARS, {Shift.CLOSED, Shift.SWITCHED_ON}),
        (CLEARS, CLEARS, CLEARS, set()),
    ],
)
def test_what_a_change_does_about_a_flaw(old, new, on_host, expected):
    def listing(text):
        return {} if text is None else {"mds": text}

    before, after = analyse(upgrade(listing(old), listing(new))).subjects
    facts = replace(host()[0].facts, vulnerabilities=listing(on_host))
    assert exposure.shifts(before, after, facts).keys() == expected


@pytest.mark.parametrize(("kernel", "is_change"), [("linux-new", False), ("/own/bzImage", True)])
def test_of_kernels_that_show_one_version_only_a_file_is_called_a_change(kernel, is_change):
    def with_release(record):
        is_new = record.configuration.label == "new"
        asked = record.configuration.with_factor("release", "debian-13" if is_new else "debian-12")
        asked = replace(asked, kernel=kernel) if is_new else asked
        facts = replace(record.facts, kernel="6.12.57")
        return replace(record, configuration=asked, facts=facts)

    run = upgrade()
    records = tuple(map(with_release, run.records))
    plan = replace(run.info.plan, configurations=tuple({r.configuration: 0 for r in records}))
    ending = Report.of(replace(run, info=replace(run.info, plan=plan), records=records)).ending()
    ending = " ".join(ending.split())
    assert "from debian-12 to debian-13" in ending
    assert ("kernel from linux-old to" in ending) == is_change
