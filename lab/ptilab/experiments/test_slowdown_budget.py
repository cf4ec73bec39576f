"""--max-slowdown: collected only with that option, and run after the last boot."""

import pytest

from ptilab.run.lab import Lab


def test_slowdown_within_budget(lab: Lab) -> None:
    from ptilab.analysis import contrasts, gate

    judged = gate.of_run(contrasts.analyse(lab.results()))
    if judged and judged.failed:
        pytest.fail("\n".join((judged.summary, *judged.lines)), pytrace=False)
