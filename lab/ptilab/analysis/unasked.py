"""Questions that a run is expected to answer, and cannot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptilab.analysis.questions import Kind, Question, why_no_pcid_benefit
from ptilab.analysis.subjects import Subject
from ptilab.model import MachineFacts, Plan


class Unasked(NamedTuple):
    kind: Kind
    title: str
    before_label: str
    after_label: str
    reason: str
    subjects: Sequence[Subject]  # each of their main metrics gets a contrast without a change


def unasked(
    plan: Plan,
    subjects: Sequence[Subject],
    questions: Sequence[Question],
    host: MachineFacts | None,
) -> Iterator[Unasked]:
    kinds = {question.kind for question in questions}
    expected = Kind.PTI_COST in kinds or not plan.comparisons
    if expected and kinds.isdisjoint((Kind.PCID_BENEFIT, Kind.PCID_CONFOUNDED)):
        guests = [subject for subject in subjects if subject.guest]
        reason = why_no_pcid_benefit(guests, host_has_pcid=host is None or host.pcid)
        yield Unasked(
            Kind.PCID_BENEFIT, "PCID's benefit", "without PCID", "with PCID", reason, guests
        )
