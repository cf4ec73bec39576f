"""Contrasts as JSON. The keys are public: docs/run-folder.md lists them."""

import json
from collections.abc import Iterable

from ptilab.analysis.contrasts import Contrast

_KEYS = (
    "kind",
    "title",
    "host",
    "workload",
    "variant",
    "metric",
    "unit",
    "better",
    "headline",
    "emulated",
    "before_label",
    "after_label",
    "before",
    "after",
    "change",
    "interval",
    "verdict_interval",
    "verdict",
    "bound",
    "further_rounds",
    "notes",
)


def render(contrasts: Iterable[Contrast], **about: object) -> str:
    rows = [
        {key: getattr(each, key) for key in _KEYS}
        | {
            "reason": each.reason or None,
            "withheld": each.withheld or None,
            "factor": (each.question and each.question.factor) or None,
            "confounded": each.question.confounded if each.question else (),
        }
        for each in contrasts
    ]
    return json.dumps({**about, "contrasts": rows}, indent=1, allow_nan=False)
