"""Runs the user's own rules, and enters their faults into the graph: after the built-in rules, before a judge."""

import logging
import re
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from otel_promises._analysis.assessments import places
from otel_promises._analysis.assessments.checks import Checked
from otel_promises._analysis.assessments.quotes import Located, find_words
from otel_promises._analysis.assessments.run_view import View, view_run
from otel_promises._analysis.faults import ASSESSED, DOUBTED
from otel_promises._analysis.graph import Claim, Edge, Refuted, Unverified, make_edge_to
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.switched_off import find_off
from otel_promises._analysis.walk import Graph
from otel_promises._model.assessment import Assessment, Reading
from otel_promises._model.diagnosis import FAULT_KINDS, RULE_FAILED, Finding
from otel_promises._model.rules import RULE_PREFIX, CallView, Fault, Rule, StepView, ValueView
from otel_promises._text import loose_json, words
from otel_promises._text.quoting import format_call, quote_step, write_quotable_text
from otel_promises._text.values import is_same

MAX_FAULTS = 200

_REASON_CHARS = 500
_QUOTE_CHARS = 200
_FIX = "Mend the rule. Until then, this run was not checked by it."

_log = logging.getLogger("otel_promises")


@dataclass
class Ruled:
    items: list[Checked] = field(default_factory=list)
    # The walk starts from these too.
    accused: list[Claim] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)


class _BadFaultError(Exception):
    """A rule gave something that cannot be entered."""


def apply_rules(graph: Graph, state: AnalysisState) -> Ruled:
    ruled = Ruled()
    rules = [rule for rule in state.settings.rules if RULE_PREFIX + rule.name not in state.settings.off]
    if not rules or not state.run.steps:
        return ruled
    view = view_run(graph.claims, state)
    for rule in rules:
        entry = _Entry(rule, view, graph, state, ruled)
        try:
            found = rule.function(view.run)
            faults = () if found is None else found if isinstance(found, Iterable) else [found]
            for fault in islice(faults, MAX_FAULTS):
                entry.enter(fault)
        except (Exception, SystemExit) as error:
            _log.debug("the rule %s failed", rule.name, exc_info=error)
            message = f"The rule {rule.name} failed on this run: {_describe(error, rule)}"
            ruled.failures.append(Finding(RULE_FAILED, "error", (), _clean(message), _FIX))
    return ruled


def _describe(error: BaseException, rule: Rule) -> str:
    if isinstance(error, _BadFaultError):
        return str(error)
    path = getattr(getattr(rule.function, "__code__", None), "co_filename", "")
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
    name = re.split(r"[/\\]", path)[-1]
    said = traceback.format_exception_only(error)[0].strip()[:_QUOTE_CHARS]
    return f"{said} ({name}, line {lines[-1]})" if lines else said


def _clean(text: str) -> str:
    return words.shorten(loose_json.replace_surrogates(text), _REASON_CHARS)


class _Entry:
    """Enters the faults of one rule."""

    def __init__(self, rule: Rule, view: View, graph: Graph, state: AnalysisState, ruled: Ruled) -> None:
        self._reading = Reading("rule", rule.name)
        self._finder = RULE_PREFIX + rule.name
        self._view = view
        self._graph = graph
        self._state = state
        self._ruled = ruled
        self._refuted: list[Claim] = []

    def enter(self, fault: Fault) -> None:
        if not isinstance(fault, Fault):
            raise _BadFaultError(f"it gave a {type(fault).__name__}, and a rule yields only otel_promises.Fault")
        if fault.kind not in FAULT_KINDS:
            raise _BadFaultError(f"{fault.kind!r} is no kind of fault; the kinds are {', '.join(FAULT_KINDS)}")
        run, at = self._state.run, self._locate(fault)
        source = self._locate_source(fault.source, at.step.number)
        said = Assessment(
            "fault",
            quote_step(run, at.step.number, words.shorten(at.words, _QUOTE_CHARS)),
            _clean(str(fault.reason)) or "The rule gave no reason.",
            source=source and quote_step(run, source.step.number, source.words),
        )
        # With no source, the fault may be that something is absent, which a trace with gaps cannot show.
        is_sure = bool(fault.sure) and (source is not None or not self._state.has_missing_context(at.step))
        item = Checked(self._reading, said, at, source, kind=fault.kind, sure=is_sure)
        self._ruled.items.append(item)
        claim = self._find_claim(fault, at)
        if off := find_off((self._finder, fault.kind), claim, [source and source.step.number], self._state):
            item.dropped = f"the settings switch `{off}` off"
            return
        if claim not in self._graph.resolutions:
            self._add(claim, is_whole=not fault.words)
        self._accuse(claim, item)

    def _locate(self, fault: Fault) -> Located:
        at = fault.at
        if not self._is_of_this_run(at):
            raise _BadFaultError("a fault's `at` must be one of the run's values, calls or steps")
        step = self._state.run.step(at.step)
        if step.role != "model":
            raise _BadFaultError(f"step {at.step} is not the agent's; a result or a message can only be the `source`")
        text = write_quotable_text(step)
        start, end = (0, len(text)) if step.text.strip() else (len(step.text) + 1, len(text))
        if isinstance(at, ValueView):
            start, end = self._view.claims[at].value.start, self._view.claims[at].value.end
        elif isinstance(at, CallView) and (call := self._view.calls[at]) in step.calls:
            start = len(step.text) + 1 + sum(len(format_call(c)) + 1 for c in step.calls[: step.calls.index(call)])
            end = start + len(format_call(call))
        if fault.words and not isinstance(at, ValueView):
            wanted = str(fault.words)
            found = find_words(wanted, text[start:end], whole_words=True) or find_words(wanted, text[start:end])
            if found is None:
                raise _BadFaultError(f"step {at.step} does not hold the words “{words.shorten(wanted, 80)}”")
            start, end = start + found[0], start + found[1]
        return Located(step, start, end, text[start:end])

    def _locate_source(self, source: CallView | StepView | None, before: int) -> Located | None:
        if source is None:
            return None
        if isinstance(source, ValueView) or not self._is_of_this_run(source):
            raise _BadFaultError("a fault's `source` must be one of the run's calls or steps")
        number = source.result_step if isinstance(source, CallView) else source.step
        if number is None or number >= before:
            raise _BadFaultError(f"the `source` of a fault at step {before} must have been shown before that step")
        text = write_quotable_text(step := self._state.run.step(number))
        return Located(step, 0, len(text), words.shorten(text, _QUOTE_CHARS))

    def _is_of_this_run(self, part: object) -> bool:
        if isinstance(part, StepView):
            return part in self._view.run.steps[part.step - 1 : part.step]
        return isinstance(part, ValueView | CallView) and (part in self._view.claims or part in self._view.calls)

    def _find_claim(self, fault: Fault, at: Located) -> Claim:
        """The claim of the accused value, or else a new one, which is not yet in the graph."""
        if isinstance(fault.at, ValueView):
            return self._view.claims[fault.at]
        own = (claim for claim in self._graph.claims if claim.step == at.step.number)
        return (places.find_value(at, at.words, own) if fault.words else None) or places.make_claim(at, self._state)

    def _add(self, claim: Claim, *, is_whole: bool) -> None:
        """The values of a call or message that is wrong as a whole rest on it, so that the walk goes on from them."""
        parts = [each for each in self._graph.claims if each.step == claim.step and each.call is claim.call]
        self._graph.add(claim)
        for part in parts if is_whole else ():
            self._graph.link(part, make_edge_to(claim, "derived"))

    def _accuse(self, claim: Claim, item: Checked) -> None:
        graph, source = self._graph, item.source
        # A value in words that the user never saw matters only if something delivered rests on it.
        if claim.call or claim.value.kind == "statement":
            self._ruled.accused.append(claim)
        if graph.is_refuted(claim):
            return
        earlier = (c for c in self._refuted if c.step < claim.step and is_same(c.value, claim.value))
        if origin := next(earlier, None):
            graph.link(claim, make_edge_to(origin, "relayed"))
            return
        number, seen = (source.step.number, source.words) if source else (None, None)
        edges = (Edge("used", source.step.number, source.words),) if source and not claim.resolution.edges else ()
        if not item.sure:
            graph.decide(claim, Unverified(DOUBTED, item.said.reason, "doubt", number, seen, edges), self._finder)
            return
        graph.decide(claim, Refuted(f"{ASSESSED}{item.kind}", item.said.reason, number, seen, edges), self._finder)
        self._refuted.append(claim)
        for copy in places.find_copies(claim, graph.claims):
            if copy.call:  # later words are shown to the rule itself, and may give the same value rightly
                graph.link(copy, make_edge_to(claim, "relayed"))
