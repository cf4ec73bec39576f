"""The result of `--max-slowdown`, for a run and for a sheet alike."""

from collections.abc import Iterator

from ptilab import text
from ptilab.analysis.gate import Gate, Outcome
from ptilab.report.document import Alert, Block, Bullets, Text

_MOST_LINES = 30


def blocks(gate: Gate | None) -> Iterator[Block]:
    if gate is None:
        return
    if gate.outcome is Outcome.MET:
        yield Text(gate.summary, "PASSED:")
    else:
        yield Alert(f"FAILED: {gate.summary}" if gate.failed else gate.warning)
        yield from [Bullets(text.first(gate.lines, _MOST_LINES, ""))] if gate.lines else []


def as_json(gate: Gate | None) -> dict[str, object]:
    """The keys are public."""
    if gate is None:
        return {"over_budget": (), "gate": None}
    return {
        "over_budget": gate.over_budget,
        "gate": {
            "max_slowdown": gate.budget,
            "must_settle": gate.must_settle,
            "outcome": gate.outcome,
            "failed": gate.failed,
            "not_met": gate.lines,
        },
    }
