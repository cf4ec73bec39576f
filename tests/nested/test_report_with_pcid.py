"""The path that emulation never takes: from guests that show PCID to the report's words."""

import pytest

from ptilab.analysis.questions import Kind
from ptilab.experiments import test_pcid_toggle
from ptilab.model import PtiMode, Status
from ptilab.report import export
from ptilab.report.publish import Report
from tests.nested.replay import finished_lab


@pytest.fixture(scope="module")
def default_lab(tmp_path_factory):
    return finished_lab(tmp_path_factory.mktemp("replay"))


def words(lab):
    return " ".join(Report.of(lab.folder.load()).terminal(120).split())


def pcid_contrasts(lab):
    return sorted(
        (each.kind, round(each.change, 2), each.verdict)
        for each in Report.of(lab.folder.load()).analysis.contrasts
        if each.kind in (Kind.PCID_BENEFIT, Kind.PCID_CONFOUNDED) and each.change is not None
    )


def test_every_model_that_shows_pcid_also_runs_with_it_hidden(default_lab):
    run = default_lab.folder.load()
    assert [record.status for record in run.records] == [Status.OK] * 33
    assert {(row.configuration, row.pti, row.pcid) for row in export.rows(run)} == {
        ("kvm64-nopti", False, False),
        ("kvm64-pti", True, False),
        ("Haswell-nopti", False, True),
        ("Haswell-pti", True, True),
        ("Haswell-nopcid-nopti", False, False),
        ("Haswell-nopcid-pti", True, False),
        ("host-passthrough-nopti", False, True),
        ("host-passthrough-pti", True, True),
        ("host-passthrough-nopcid-nopti", False, False),
        ("host-passthrough-nopcid-pti", True, False),
        ("host", True, True),
    }


def test_pti_is_never_forced_on_a_cpu_with_meltdown(default_lab):
    arguments = {record.pti_argument for record in default_lab.folder.load().records}
    assert arguments == {PtiMode.OFF, PtiMode.AUTO, None}
    assert "forced" not in words(default_lab)


def test_the_labs_own_check_of_the_toggle_passes(default_lab):
    try:
        test_pcid_toggle.test_cpu_model_toggles_pcid(default_lab)
    except pytest.skip.Exception as skipped:
        pytest.fail(f"skipped although Haswell shows PCID: {skipped}")


def test_the_report_says_what_pcid_gives_back_and_which_model_to_use(default_lab):
    report = words(default_lab)
    assert "gives back about 69% of PTI's cost" in report
    assert "Keep PTI on, and use or ask for a CPU model that shows PCID: Haswell" in report
    assert "or host-passthrough, not kvm64." in report
    assert "host-passthrough limits live migration" in report
    assert "Haswell-noTSX" in report
    assert "not measurable" not in report


def test_host_alone_answers_the_question(tmp_path):
    lab = finished_lab(tmp_path, "--cpu-model=host")
    assert pcid_contrasts(lab) == [("pcid-benefit", -0.17, "better")]
    assert "all else equal" in words(lab)


def test_kvm64_against_haswell_is_told_apart_from_pcid_alone(tmp_path):
    lab = finished_lab(tmp_path, "--cpu-model=kvm64,Haswell")
    assert pcid_contrasts(lab) == [
        ("pcid-benefit", -0.17, "better"),
        ("pcid-benefit-confounded", -0.17, "better"),
    ]
    assert "also differ in the CPU model, so that contrast does not isolate PCID" in words(lab)


@pytest.mark.parametrize("model", ["kvm64", "Haswell:-pcid"])
def test_a_run_without_pcid_on_a_host_with_it_points_to_a_better_model(tmp_path, model):
    lab = finished_lab(tmp_path, f"--cpu-model={model}")
    assert pcid_contrasts(lab) == []
    assert "None of these CPU models showed PCID" in words(lab)
