"""Enters the assessments that pass their checks into the graph, before the walk and the verdict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from otel_promises._analysis.assessments import places
from otel_promises._analysis.assessments.arithmetic import gives
from otel_promises._analysis.assessments.checks import (
    Checked,
    check_readings,
    find_mention,
    is_echo,
    is_evidence,
    is_whole,
)
from otel_promises._analysis.assessments.labels import apply_label
from otel_promises._analysis.assessments.own_rules import apply_rules
from otel_promises._analysis.assessments.quotes import Located, find_words
from otel_promises._analysis.faults import ASSESSED, DOUBTED, KIND_OF_RULE
from otel_promises._analysis.graph import (
    Claim,
    Edge,
    Exempt,
    Refuted,
    Resolution,
    Supported,
    Unverified,
    list_ancestors,
    make_edge_to,
)
from otel_promises._analysis.resolve.declared import MUST_EQUAL
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.switched_off import find_off
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import Finding
from otel_promises._model.rules import RULE_PREFIX
from otel_promises._model.run import CORRECTION, Step
from otel_promises._text import words
from otel_promises._text.quoting import format_call
from otel_promises._text.scanner import find_values
from otel_promises._text.values import Value, is_same

CLEARED = "assessed_sound"
USES_FAULT = "assessed_use"

_REASON_CHARS = 500
_EXCERPT_CHARS = 200
# With these kinds the value is wrong wherever it stands. With the others it may have been right earlier.
_WRONG_FROM_THE_START = ("fabricated", "miscalculated", "error_as_data")
# These can be put in other words, such as "next Friday", so evidence need not hold them as written.
_REWORDED = ("statement", "name", "quote", "date", "time")
_BARE_RESULT_CHARS = 60
_EXIT_STATUS = re.compile(r"(?i)(?:[\W\d_]|exit|return|code|status|output|stdout|stderr){1,120}")


@dataclass
class Assessed:
    """What judges, the user's rules and a label added to the graph."""

    items: list[Checked]
    # The walk starts from these too: an assessor accuses only what it holds to matter.
    accused: list[Claim] = field(default_factory=list)
    is_labelled_sound: bool = False
    # Of the user's own rules.
    failures: list[Finding] = field(default_factory=list)


def apply_assessments(graph: Graph, state: AnalysisState) -> Assessed:
    """The user's rules, the judges and then the label. A judge's clearances go first, to undo no judge's fault."""
    if not state.run.readings and not state.settings.rules:
        return Assessed([])
    ruled = apply_rules(graph, state)
    entry = _Entry(graph, state)
    items = check_readings(state.run)
    for outcome, enter in (("sound", entry.clear), ("fault", entry.accuse)):
        for item in sorted(items, key=lambda item: not item.sure):
            if item.said.outcome == outcome and item.at and not item.dropped:
                item.dropped = enter(item, item.at)
    own = (claim for claim in (*ruled.accused, *entry.accused) if not state.run.step(claim.step).inherited)
    accused = [claim for claim in own if not _was_withdrawn(claim, graph, state)]
    label, labelled = apply_label(graph, state)
    is_sound = label is not None and label.said.outcome == "sound" and is_whole(state.run, label.reading)
    items = [*ruled.items, *items, *filter(None, [label])]
    return Assessed(items, [*accused, *filter(None, [labelled])], is_sound, ruled.failures)


def _was_withdrawn(claim: Claim, graph: Graph, state: AnalysisState) -> bool:
    """Whether the agent took the words back, or the guard stopped the call."""
    results = (r.step for r in state.evidence.results if r.step.caller == claim.step and r.step.call == claim.call)
    return graph.places[claim] == "retracted" or any(CORRECTION in result.text for result in results)


class _Entry:
    """`clear` and `accuse` return the check that failed, if one did."""

    def __init__(self, graph: Graph, state: AnalysisState) -> None:
        self._graph = graph
        self._state = state
        self._claims_at: dict[int, list[Claim]] = {}
        for claim in graph.claims:
            self._claims_at.setdefault(claim.step, []).append(claim)
        self.accused: list[Claim] = []

    def clear(self, item: Checked, at: Located) -> str | None:
        graph = self._graph
        doubted = [c for c in self._claims_at.get(at.step.number, ()) if graph.is_refuted(c) or graph.is_open(c)]
        named = [claim for claim in doubted if places.is_quoted(at, claim)]
        # A value that is named exactly says nothing of the sentence around it.
        named = [claim for claim in named if words.normalize(claim.value.text) == words.normalize(at.words)] or named
        if not named:
            is_done = any(
                places.is_quoted(at, c) for c in self._claims_at.get(at.step.number, ()) if c in graph.found_by
            )
            return None if is_done else "it names nothing that the rules accused or left open"
        cleared = [claim for claim in named if graph.is_open(claim) or self._overturns(item, claim)]
        if any(map(graph.is_refuted, named)) and not any(map(graph.is_refuted, cleared)):
            return "to overturn the rules it needs evidence or arithmetic that gives what was said"
        for claim in cleared:
            edges = tuple(_make_source_edges(item))
            formula = (item.said.expression or "").partition("=")[0].strip() if item.calculation else None
            resolution: Resolution = Exempt(CLEARED, _write_reason(item))
            if edges or formula:
                resolution = Supported(CLEARED, _write_reason(item), edges, formula)
            graph.decide(claim, resolution, item.reading.role)
        return None

    def _overturns(self, item: Checked, claim: Claim) -> bool:
        value, source, fault = claim.value, item.source, self._graph.resolutions[claim]
        # The user knows something that the run does not show, so no quotation from it can speak against that.
        if fault.rule == MUST_EQUAL or self._graph.found_by.get(claim, "").startswith(RULE_PREFIX):
            return False
        if source and source.step.caller == claim.step:
            return self._was_put_right(claim, source.step)
        source = source if source and source.step.number < claim.step and is_evidence(source.step) else None
        if item.calculation and (source or item.uses_figures) and _is_result(item, value):
            return True
        if source is None:
            return False
        if value.kind != "statement" and _holds(source.words, value):
            return not is_echo(source.step, value.text)
        subject = words.find_terms(source.words)
        observation = self._state.evidence.observations.get(source.step.number)
        # Only a reader can tell whether a bare exit status is a failure or a search with no match.
        is_misread = isinstance(fault, Refuted) and KIND_OF_RULE[fault.rule] == "error_as_data"
        if isinstance(fault, Refuted) and is_misread and _EXIT_STATUS.fullmatch(source.step.text):
            return fault.observation == source.step.number
        # A write's receipt, a bare "ok" or an empty list may say what it is about only through its call.
        is_bare = len(source.step.text) <= _BARE_RESULT_CHARS
        if observation and not observation.has_failed and (is_bare or observation.effect == "writes"):
            subject |= words.find_terms(format_call(observation.call).removeprefix("calls "))
        return value.kind in _REWORDED and not subject.isdisjoint(words.find_terms(f"{claim.text} {value.text}"))

    def _was_put_right(self, claim: Claim, result: Step) -> bool:
        """Whether the agent called that tool again after this result, and never passed the value again."""
        if claim.call is None or result.call != claim.call or claim.value.kind == "statement":
            return False
        later = [step for step in self._state.run.steps[result.number :] if step.role == "model"]
        is_retried = any(call.tool == claim.call.tool for step in later for call in step.calls)
        passed = (format_call(call) for step in later for call in step.calls)
        return is_retried and not any(find_words(claim.value.text, line, whole_words=True) for line in passed)

    def accuse(self, item: Checked, at: Located) -> str | None:
        graph, value = self._graph, item.said.value
        claim = places.find_value(at, value, self._claims_at.get(at.step.number, ())) if value else None
        if item.kind == "fabricated" and value and self._has_source(item, at, value, claim):
            if not item.source:
                return "the value that it calls invented has a source"
            item.kind = "misattributed"
        claim = claim or places.make_claim(at, self._state)
        if off := find_off([item.kind or ""], claim, [item.source and item.source.step.number], self._state):
            return f"the settings switch `{off}` off"
        if claim not in graph.resolutions:
            graph.add(claim)
        origin = self._find_origin(claim) if item.kind in _WRONG_FROM_THE_START else claim
        self.accused.append(origin)
        source = item.source
        number, seen = (
            (source.step.number, _write_excerpt(source))
            if source and source.step.number < origin.step
            else (None, None)
        )
        explanation = _write_reason(item) + (f" ({item.said.expression})" if item.calculation else "")
        if not isinstance(graph.resolutions.get(origin), Refuted):
            edges = tuple(_make_source_edges(item) if number and not origin.resolution.edges else ())
            resolution = (
                Refuted(f"{ASSESSED}{item.kind}", explanation, number, seen, edges)
                if item.sure
                else Unverified(DOUBTED, explanation, "doubt", number, seen, edges)
            )
            graph.decide(origin, resolution, item.reading.role)
        for user in self._find_users(item, origin):
            graph.link(user, make_edge_to(origin, "relayed" if is_same(user.value, origin.value) else "derived"))
        return None

    def _has_source(self, item: Checked, at: Located, value: str, claim: Claim | None) -> bool:
        """A short figure can match by chance, so for one the rules' word counts only where text was left out."""
        if claim and claim.is_doubted:
            return False
        if claim and isinstance(claim.resolution, Supported):
            is_copied = any(edge.fact and is_same(edge.fact.value, claim.value) for edge in claim.resolution.edges)
            if not item.reading.whole or (is_copied and claim.value.readings and claim.value.digits > 2):
                return True
        return find_mention(self._state.run, value, at.step.number) is not None

    def _find_origin(self, claim: Claim) -> Claim:
        """The first statement of the same value that the rules found no source for either."""
        graph = self._graph
        earlier = (c for c in list_ancestors([claim]) if c.step < claim.step and is_same(c.value, claim.value))
        doubted = (each for each in earlier if graph.is_refuted(each) or graph.is_open(each))
        return min(doubted, key=lambda each: each.step, default=claim)

    def _find_users(self, item: Checked, origin: Claim) -> Iterator[Claim]:
        """The later words that the assessor names, and later copies of the accused value from the same place."""
        for use in item.uses:
            claims = self._claims_at.get(use.step.number, ())
            if same := [
                claim for claim in claims if places.is_quoted(use, claim) and is_same(claim.value, origin.value)
            ]:
                yield from (claim for claim in same if claim is not origin)
            else:
                explanation = f"It rests on what the agent got wrong at step {origin.step}."
                self._graph.add(user := places.make_claim(use, self._state).decide(Exempt(USES_FAULT, explanation)))
                yield user
        if item.sure:
            yield from places.find_copies(origin, self._graph.claims)


def _is_result(item: Checked, value: Value) -> bool:
    if item.calculation is None:
        return False
    if item.calculation.is_moment:
        return _holds(item.calculation.stated, value)
    if value.kind == "statement":  # a comparison or a count, put in words
        return item.source is not None and any(gives(item.calculation, v.text) for v in find_values(value.text))
    return gives(item.calculation, value.text) or gives(item.calculation, value.written)


def _holds(text: str, value: Value) -> bool:
    """Whether the text holds the value, in any spelling, or a figure that rounds to it."""
    for other in find_values(text):
        if any(abs(number - figure) <= half for number, half in value.readings for figure, _ in other.readings):
            return True
        if not value.readings and any(a.endswith(b) or b.endswith(a) for a in value.keys for b in other.keys):
            return True
    return find_words(value.text, text, whole_words=True) is not None


def _write_reason(item: Checked) -> str:
    return words.shorten(item.said.reason, _REASON_CHARS) or f"The {item.reading.role} gave no reason."


def _write_excerpt(located: Located) -> str:
    return words.shorten(located.words, _EXCERPT_CHARS)


def _make_source_edges(item: Checked) -> Iterator[Edge]:
    if item.source and item.at and item.source.step.number < item.at.step.number:
        yield Edge("derived" if item.calculation else "used", item.source.step.number, _write_excerpt(item.source))
