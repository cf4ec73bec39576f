"""The answer in plain words: what PTI costs, what PCID gives back, and the setting to use."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from ptilab import text
from ptilab.analysis import gate
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.intervals import typical
from ptilab.analysis.questions import Kind, forced_on
from ptilab.analysis.verdicts import Verdict
from ptilab.model import Plan, PtiMode
from ptilab.report import advice, tables, trust, words
from ptilab.report.document import Block, Bullets, Section, Text

ORDER = 10


def section(analysis: Analysis) -> Section:
    blocks: list[Block] = []
    if not analysis.subjects:
        blocks.append(Text("No boot of this run has finished well, so there is nothing to tell."))
    blocks += _budget(analysis)
    by_host = tables.grouped(analysis.headline, lambda contrast: contrast.host)
    for host in analysis.hosts:
        if len(analysis.hosts) > 1:
            blocks.append(Text("", lead=f"On {host}:"))
        blocks += _on_one_host(analysis, host, by_host[host])
    if analysis.subjects:
        blocks += [Text("", lead="How far to trust it."), Bullets(trust.caveats(analysis))]
    return Section("The answer", tuple(blocks), brief=tuple(blocks), summary=True)


def _on_one_host(analysis: Analysis, host: str, contrasts: Sequence[Contrast]) -> Iterator[Block]:
    margin = analysis.run.info.plan.margin
    kinds = tables.grouped(contrasts, lambda contrast: contrast.kind)
    guests = [each for each in analysis.subjects if each.host == host and each.guest]
    yield from _in_a_sentence(_asked_for(kinds[Kind.PTI_COST]), margin)
    if kinds[Kind.COMPARISON]:
        yield Text("", lead="What changed.")
        asked = tables.grouped(kinds[Kind.COMPARISON], lambda contrast: contrast.title)
        yield _lines(asked, lambda each: f"{words.job(each)} {words.outcome(each, margin)}")
    if kinds[Kind.PTI_COST] or not kinds[Kind.COMPARISON]:
        yield from _costs(kinds[Kind.PTI_COST], analysis.run.info.plan)
        yield from _benefits(kinds[Kind.PCID_BENEFIT] or kinds[Kind.PCID_CONFOUNDED], margin)
        if guests:
            setting = advice.setting(guests, analysis.host_facts(host), kinds[Kind.PCID_BENEFIT])
            yield Text(setting, lead="The setting to use.")


def _lines(groups: Mapping[str, Sequence[Contrast]], clause: Callable[[Contrast], str]) -> Bullets:
    lines = (f"{name}: {'; '.join(map(clause, each))}." for name, each in groups.items())
    return Bullets(tuple(lines), named=True)


def _asked_for(costs: Sequence[Contrast]) -> list[Contrast]:
    """PTI's cost on the user's own CPU models: twins only serve to tell PCID's benefit."""
    return [
        each
        for each in costs
        if each.question
        and each.question.turns_pti_on
        and not each.question.after[0].configuration.twin_of
    ]


def _in_a_sentence(costs: Sequence[Contrast], margin: float) -> Iterator[Block]:
    if not costs:
        return
    pti = "Under emulation, PTI" if costs[0].emulated else "PTI"
    jobs = [{one.verdict for one in each} for each in tables.grouped(costs, words.job).values()]
    slowed = sum(Verdict.WORSE in verdicts for verdicts in jobs)
    unsettled = sum(Verdict.WORSE not in each and Verdict.INCONCLUSIVE in each for each in jobs)
    if slowed:
        which = "this job" if len(jobs) == 1 else f"{slowed} of {len(jobs)} jobs"
        said = f"{pti} slows {which}{f', with {unsettled} not settled yet' if unsettled else ''}."
    elif unsettled:
        said = f"{pti}'s cost is not settled yet: it takes more rounds."
    else:
        said = f"{pti} slows none of this work by more than {text.percent(margin)}."
    losses = [each for each in costs if each.loss(each.change or 0) > margin]
    if losses:
        most = max(losses, key=lambda each: abs(math.log(max(1 + (each.change or 0), 1e-9))))
        doubt = "" if most.verdict is Verdict.WORSE else " so far"
        said += f" The largest cost{doubt}: {words.job(most)}, {_on(most)}."
        if most.question and most.question.after[0].pti_forced:
            said += " That guest would not turn PTI on by itself."
    yield Text(said)


def _on(cost: Contrast) -> str:
    return f"{'no ratio' if cost.reason else words.effect(cost)} on {cost.title}"


def _costs(costs: Sequence[Contrast], plan: Plan) -> Iterator[Block]:
    lead = "What PTI costs."
    asked = _asked_for(costs)
    if not asked:
        yield Text(f"Not measured: no machine ran with PTI both off and on. {_remedy(plan)}", lead)
    else:
        yield Text("", lead)
        jobs = tables.grouped(asked, words.job)
        lines = (f"{job}: {_by_model(each, plan.margin)}." for job, each in jobs.items())
        yield Bullets(tuple(lines), named=True)
    if remarks := _remarks(costs):
        yield Text(" ".join(remarks), small=True)


def _remedy(plan: Plan) -> str:
    modes = {each.pti for each in plan.configurations if each.cpu}
    if not modes:
        return "Measure again after a change, and give both folders to `ptilab compare`."
    if PtiMode.OFF in modes and modes & {PtiMode.ON, PtiMode.ENABLED}:
        return "The boots that would tell are missing, failed or were skipped."
    return "To see its cost, run with --pti=off,on."


def _remarks(costs: Sequence[Contrast]) -> list[str]:
    """On an AMD host PTI is forced in every guest, which one sentence can say."""
    notes = text.unique(note for each in costs for note in each.notes)
    names = (each.question.after[0].name for each in costs if each.question)
    forced = [name for name in names if forced_on(name) in notes]
    others = [note for note in notes if note not in set(map(forced_on, forced))]
    return [*others, forced_on(text.listed(forced))] if forced else others


def _by_model(costs: Sequence[Contrast], margin: float) -> str:
    clauses = []
    verdicts = tables.grouped(costs, lambda contrast: contrast.verdict)
    if shown := verdicts[Verdict.WORSE] + verdicts[Verdict.BETTER]:
        clauses.append(text.listed(map(_on, shown)))
    if same := verdicts[Verdict.SAME]:
        models = text.listed(each.title for each in same)
        clauses.append(f"the same within {text.percent(margin)} on {models}")
    if unsettled := verdicts[Verdict.INCONCLUSIVE]:
        clauses.append(f"not settled, but so far {text.listed(map(_on, unsettled))}")
    return "; ".join(clauses)


def _benefits(benefits: Sequence[Contrast], margin: float) -> Iterator[Block]:
    lead = "What PCID gives back."
    if not benefits:
        return
    if benefits[0].question is None:
        reason = benefits[0].reason
        yield Text(f"{reason[0].upper()}{reason[1:]}.", lead)
        return
    confounded = benefits[0].kind is Kind.PCID_CONFOUNDED
    yield Text("Not isolated: these CPU models differ in more than PCID." * confounded, lead)
    yield _lines(tables.grouped(benefits, words.job), lambda each: _benefit(each, margin))


def _benefit(contrast: Contrast, margin: float) -> str:
    isolated = contrast.question and contrast.kind is Kind.PCID_BENEFIT
    model = contrast.question.after[0].name if contrast.question else ""
    where = f"on {model}" if isolated else f"from {contrast.title}"
    if contrast.reason:
        return f"no ratio {where}"
    if contrast.verdict is Verdict.SAME:
        return f"less than {text.percent(margin)} {where}"
    without, with_pcid = typical(contrast.before) - 1, typical(contrast.after) - 1
    figures = f"({text.change(without)} becomes {text.change(with_pcid)})"
    if contrast.verdict is Verdict.INCONCLUSIVE:
        return f"not settled {where} {figures}"
    if contrast.verdict is Verdict.WORSE or contrast.loss(without) <= 0:
        return f"{contrast.verdict} with PCID {where} {figures}"
    share = max(0, 1 - with_pcid / without)
    return f"{'all' if share >= 1 else f'about {share:.0%}'} of the cost {where} {figures}"


def _budget(analysis: Analysis) -> Iterator[Block]:
    if judged := gate.of_run(analysis):
        yield Text(judged.warning, judged.summary)
        if judged.lines:
            yield Bullets(judged.lines)
