"""The TLB probe on this machine, and its checks of itself on figures that guests gave."""

from dataclasses import replace

import pytest

from ptilab.errors import CommandError, UnavailableError
from ptilab.model import Profile
from ptilab.workloads import prepared, tlb
from tests.workloads.results import by_variant, values

FLUSHED = "pages=16 trials=2762 warm=106.9 control=138.5 flushed=2089.2\n"
WITH_PTI_WITHOUT_PCID = "pages=16 trials=1615 warm=100.2 control=1626.4 flushed=1624.6\n"
NOT_FLUSHED = "pages=16 trials=2762 warm=106.9 control=120.0 flushed=138.5\n"


def passes(pages, *added):
    return "".join(
        f"pages={pages} trials=9 warm=9 control=9000 flushed={9000 + ns}\n" for ns in added
    )


def test_the_figure_is_the_median_pass_and_noise_gets_none():
    curve = tlb.read(
        FLUSHED * 7
        + passes(100, 1200, 1300, -50, 1400, 90_000, 1250, 1350)
        + passes(8192, 700, -20, 300, 500, -1, 40, 90)
    )
    assert curve.ns_per_page == pytest.approx({16: 121.91875, 100: 13})
    assert curve.unclear == (8192,)


@pytest.mark.parametrize(
    ("line", "reason"),
    [(WITH_PTI_WITHOUT_PCID, "control is disturbed"), (NOT_FLUSHED, "flush did not happen")],
)
def test_where_the_premise_fails_there_is_no_figure(line, reason):
    with pytest.raises(UnavailableError, match=reason):
        tlb.read(line * 7)


def test_nor_is_there_where_it_fails_in_some_passes():
    with pytest.raises(UnavailableError, match="noise hid the flush"):
        tlb.read(FLUSHED * 5 + WITH_PTI_WITHOUT_PCID * 2)


@pytest.mark.parametrize("output", ["", FLUSHED * 6])
def test_output_that_is_cut_short_is_an_error(output):
    with pytest.raises(CommandError, match="probe printed"):
        tlb.read(output)


def test_this_machine_gives_a_curve_and_no_headline(bench, monkeypatch):
    monkeypatch.setitem(tlb._PASS_SECONDS, Profile.QUICK, "0.002")
    try:
        found = by_variant("tlb", bench)
    except UnavailableError as error:
        if "disturbed" not in error.cause:
            raise
        pytest.skip(error.cause)
    assert {each.main_metric for each in found.values()} == {None}
    assert 1 < values(found["256-pages"])["refill_ns_per_page"] < 1000
    assert "16-huge-pages" in found or "for huge pages" in found["16-pages"].warnings[0]


def test_without_huge_pages_the_ordinary_ones_are_still_measured(bench, monkeypatch, tmp_path):
    probe = tmp_path / "tlb"
    probe.write_text(
        f"#!/bin/sh\n[ $2 = huge ] && echo turned off >&2 && exit 3\nprintf '{FLUSHED * 7}'"
    )
    probe.chmod(0o755)
    monkeypatch.setattr(prepared, "path", lambda _bench, _name: str(probe))
    (found,) = by_variant("tlb", bench).values()
    assert (found.variant, found.warnings) == (
        "16-pages",
        ("no figure for huge pages: turned off",),
    )


def test_without_a_compiler_it_is_skipped(bench):
    with pytest.raises(UnavailableError, match="C compiler"):
        by_variant("tlb", replace(bench, probes_dir=None))


@pytest.mark.parametrize("arguments", [("ordinary", "100"), ("ordinary", "0"), ("small", "16")])
def test_the_probe_refuses_a_chase_that_it_cannot_make(bench, arguments):
    assert bench.machine.run([prepared.path(bench, tlb.PROGRAM), "0.1", *arguments]).returncode == 2
