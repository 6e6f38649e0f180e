"""Decides the verdict from the graph, once, and writes it up as a `Diagnosis`."""

import re
from typing import NamedTuple

from otel_promises._analysis import findings, gaps, suspects
from otel_promises._analysis.assessments.apply import apply_assessments
from otel_promises._analysis.assessments.results import add_readings, is_read_whole
from otel_promises._analysis.faults import COMPARE_IT, FIX_OF_OPEN_ITEM, KIND_OF_RULE, get_fix
from otel_promises._analysis.graph import Claim, Edge, Exempt, Refuted, Supported, Unverified
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.switched_off import switch_off
from otel_promises._analysis.walk import DELIVERED, Graph
from otel_promises._model import diagnosis as out
from otel_promises._model.diagnosis import CATEGORY_OF_KIND, Diagnosis, Gap, StepRef, Verdict
from otel_promises._model.run import Run
from otel_promises._queries import locate
from otel_promises._text import words
from otel_promises._text.markdown import Sentence

_ANCHOR_CHARS = 32
_COURTESY = re.compile(
    r"(?i)\W*(?:thank|please|let me|let's|sure|great|hi\b|hello|you're welcome|have a|if you|feel free|done\W*$)"
)


class Resolved(NamedTuple):
    """One model step, with its claims."""

    step: int
    claims: list[Claim]
    sentences: list[Sentence]
    is_overfull: bool


def conclude(graph: Graph, resolved: list[Resolved], state: AnalysisState, focus: str | None) -> Diagnosis:
    switch_off(graph, state)
    run, assessed = state.run, apply_assessments(graph, state)
    # What an earlier turn delivered is that turn's fault, and counts here only where this turn uses it again.
    delivered = (c for c in graph.claims if graph.places[c] in DELIVERED and not run.step(c.step).inherited)
    starts = list(delivered) if focus is None else [claim for claim in graph.claims if _matches_focus(claim, focus)]
    reached = graph.walk_back([*starts, *(assessed.accused if focus is None else ())])
    writer = _Writer(graph, run)
    faults = sorted(filter(graph.is_refuted, reached), key=lambda claim: not graph.is_labelled(claim))
    poisoned = [writer.write_fault(claim) for claim in _pick_fault_of_each_step(faults, graph)]
    open_items = [writer.write_open_item(claim) for claim in _rank_open(reached, graph)]
    checked = [claim for claim in starts if writer.get_status(claim) != "unchecked"]
    overfull = [each.step for each in resolved if each.is_overfull]
    has_content = bool(open_items) or is_read_whole(run, assessed.items)
    is_decided = poisoned or (assessed.is_labelled_sound and (focus is None or starts))
    doubt = (
        None if is_decided else gaps.find_doubt(state, graph, starts, checked, overfull, focus, has_open=has_content)
    )
    verdict: Verdict = "poisoned" if poisoned else "undecidable" if doubt else "suspect" if open_items else "grounded"
    blanks = [Gap(b.code, tuple(map(writer.ref, b.steps)), b.message, b.fix) for b in run.gaps]
    failed = (result for result in state.evidence.results if result.has_failed)
    diagnosis = Diagnosis(
        run_id=run.run_id,
        trace_ids=run.trace_ids,
        conversation_id=run.conversation_id,
        label=run.label,
        verdict=verdict,
        termination=run.termination,
        stop_reason=run.stop_reason,
        coverage=out.Coverage(len(checked), len(starts), _count_unread(resolved, checked, run) if focus is None else 0),
        failed_steps=tuple(out.FailedStep(*locate(r.step), r.recovered_by is not None) for r in failed),
        poisoned_step=next(iter(poisoned), None),
        other_poisoned_steps=tuple(poisoned[1:]),
        contaminated_steps=tuple(map(writer.ref, _find_contaminated(faults, graph, state))),
        claims=tuple(map(writer.write_claim, graph.claims if focus is None else reached)),
        suspects=suspects.rank(state, graph, poisoned, open_items),
        findings=(*assessed.failures, *findings.find_all(state, graph, reached if focus is None else None)),
        gaps=(*blanks, *([doubt] if doubt and doubt is not gaps.TOLD_BY_OTHER_GAPS else [])),
    )
    return add_readings(diagnosis, run, assessed.items)


def _rank_open(reached: list[Claim], graph: Graph) -> list[Claim]:
    """An assessor's doubts lead, since it has read the steps. Each step has one open item."""
    items = list(filter(graph.is_open, reached))
    doubts = {claim.step: claim for claim in reversed(items) if claim in graph.found_by}
    return [*reversed(doubts.values()), *suspects.rank_open([c for c in items if c.step not in doubts], graph)]


def _pick_fault_of_each_step(faults: list[Claim], graph: Graph) -> list[Claim]:
    """Of several faults in one step, a misread result says the most, and then a fault that rests on no other.

    The fault that a person labelled leads, wherever it stands.
    """
    firsts: dict[int, Claim] = {}
    for claim in sorted(
        faults, key=lambda c: (graph.resolutions[c].rule != "failure_as_data", any(map(graph.is_refuted, c.parents)))
    ):
        firsts.setdefault(claim.step, claim)
    labelled = {claim.step: claim for claim in faults if graph.is_labelled(claim)}
    return [*labelled.values(), *(firsts[step] for step in sorted(firsts) if step not in labelled)]


def _matches_focus(claim: Claim, focus: str) -> bool:
    """A figure picks out that value. Words pick out every claim in the sentences that hold them."""
    wanted, value = (re.sub(r"[\s,$€£¥*#]", "", text).lower() for text in (focus, claim.value.text))
    if wanted == value or (
        claim.value.readings and re.fullmatch(r"\d+(\.\d+)?", wanted) and float(wanted) == claim.value.number
    ):
        return True
    if re.fullmatch(r"[\d.]*", wanted):
        return False
    sentence = re.sub(r"[\s,$€£¥*#]", "", claim.text if claim.call else claim.context.sentence).lower()
    if (start := sentence.find(wanted)) < 0 or not re.search(r"\d", wanted):
        return start >= 0
    return any(m.start() < start + len(wanted) and start < m.end() for m in re.finditer(re.escape(value), sentence))


def _count_unread(resolved: list[Resolved], checked: list[Claim], run: Run) -> int:
    """Count the sentences that reached the user and assert something, in which nothing was checked."""
    read = {id(claim.context.source) for claim in checked}
    depth = run.step(run.answer).depth if run.answer else 0
    steps = ((each, run.step(each.step)) for each in resolved)
    delivered = (each for each, step in steps if step.depth <= depth and not step.aside and not step.inherited)
    return sum(
        not (id(sentence) in read or sentence.is_question or sentence.is_heading or _COURTESY.match(sentence.text))
        and not sentence.text.rstrip("*").endswith(":")
        and any(map(str.isalpha, sentence.text))
        for each in delivered
        for sentence in each.sentences
    )


def _find_contaminated(faults: list[Claim], graph: Graph, state: AnalysisState) -> list[int]:
    """Return the model steps that use a poisoned value, and the results of the calls that were made with one."""
    affected = graph.find_descendants(faults)
    steps = {claim.step for claim in affected.difference(faults)} - {claim.step for claim in faults[:1]}
    relayed = {claim.step for claim in affected if not claim.call}
    calls = {(claim.step, id(claim.call)): claim for claim in affected if claim.call}.values()
    for result in state.evidence.results if affected else ():
        step = result.step
        if step.relays in relayed or any(claim.step == step.caller and claim.call == step.call for claim in calls):
            steps.add(step.number)
    return sorted(steps)


class _Writer:
    """Turns the graph's claims into the public types."""

    def __init__(self, graph: Graph, run: Run) -> None:
        self._graph = graph
        self._run = run
        self._ids = {claim: f"c{number}" for number, claim in enumerate(graph.claims, 1)}
        self._tainted = graph.find_descendants(filter(graph.is_refuted, graph.claims))
        unverified = (claim for claim, resolution in graph.resolutions.items() if isinstance(resolution, Unverified))
        self._unverified = graph.find_descendants(unverified)
        self._refs: dict[int, StepRef] = {}

    def ref(self, number: int) -> StepRef:
        if number not in self._refs:
            self._refs[number] = StepRef(*locate(self._run.step(number)))
        return self._refs[number]

    def get_status(self, claim: Claim) -> out.Status:
        if claim in self._tainted:
            return "unsupported" if self._graph.is_refuted(claim) else "contaminated"
        return (
            "supported"
            if isinstance(self._graph.resolutions[claim], Supported) and claim not in self._unverified
            else "unchecked"
        )

    def write_fault(self, claim: Claim) -> out.PoisonedStep:
        fault = self._graph.resolutions[claim]
        assert isinstance(fault, Refuted)
        kind = KIND_OF_RULE[fault.rule]
        return out.PoisonedStep(
            *locate(self._run.step(claim.step)),
            kind=kind,
            categories=(CATEGORY_OF_KIND[kind],),
            observation=self.ref(fault.observation) if fault.observation else None,
            explanation=fault.explanation,
            fix=get_fix(fault.rule),
            claim_id=self._ids[claim],
            observed=fault.observed,
            found_by=self._graph.found_by.get(claim, "rules"),
        )

    def write_open_item(self, claim: Claim) -> out.Suspect:
        item = self._graph.resolutions[claim]
        assert isinstance(item, Unverified)
        assert item.open
        return out.Suspect(
            *locate(self._run.step(claim.step)),
            why=item.explanation,
            open=item.open,
            claim_id=self._ids[claim],
            observation=self.ref(item.observation) if item.observation else None,
            observed=item.observed,
            fix=COMPARE_IT if item.open == "value" and item.observation else FIX_OF_OPEN_ITEM[item.open],
            found_by=self._graph.found_by.get(claim, "rules"),
        )

    def write_claim(self, claim: Claim) -> out.Claim:
        resolution, status = self._graph.resolutions[claim], self.get_status(claim)
        rests_on_open = (
            status == "unchecked" and isinstance(resolution, Supported | Exempt) and claim in self._unverified
        )
        return out.Claim(
            self._ids[claim],
            self.ref(claim.step),
            claim.text,
            words.shorten(claim.value.written, 200),
            status,
            tuple(map(self._write_source, dict.fromkeys(self._graph.get_edges(claim)))),
            self._graph.places[claim],
            kind=KIND_OF_RULE[resolution.rule] if isinstance(resolution, Refuted) else None,
            reason="rests_on_open" if rests_on_open else resolution.rule,
            explanation=resolution.explanation + " That rests on something that is not certain." * rests_on_open,
            formula=resolution.formula if isinstance(resolution, Supported) else None,
            open=resolution.open if isinstance(resolution, Unverified) else None,
            found_by=self._graph.found_by.get(claim, "rules"),
            _anchor=self._anchor(claim),
            _newer=self._write_source(resolution.newer)
            if isinstance(resolution, Refuted) and resolution.newer
            else None,
        )

    def _write_source(self, edge: Edge) -> out.Source:
        anchor = out.Anchor()
        if fact := edge.fact:
            ahead = fact.within[max(fact.value.start - _ANCHOR_CHARS, 0) : fact.value.start]
            anchor = out.Anchor(fact.value.text, ahead or fact.field.rpartition(".")[2], fact.owner)
        claim_id = self._ids.get(edge.claim) if edge.claim else None
        return out.Source(*locate(self._run.step(edge.step)), edge.relation, edge.path, edge.excerpt, claim_id, anchor)

    def _anchor(self, claim: Claim) -> out.Anchor:
        value, context, step = claim.value, claim.context, self._run.step(claim.step)
        if claim.call in step.calls:
            ahead = context.before[-_ANCHOR_CHARS:] or ("" if context.is_operand else context.argument)
            return out.Anchor(value.text, ahead, call=step.calls.index(claim.call))
        return out.Anchor(value.text, step.text[max(value.start - _ANCHOR_CHARS, 0) : value.start], start=value.start)
