"""Findings that come from the graph of claims."""

import re
from collections.abc import Iterator

from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.faults import get_fix
from otel_promises._analysis.findings.catalogue import Hit
from otel_promises._analysis.graph import Claim, list_ancestors
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.walk import DELIVERED, Graph
from otel_promises._text import words

_MAX_VALUES_NAMED = 5
# Labels that come in series, of which a question usually picks one.
_SERIES = re.compile(r"q[1-4]|h[12]|(?:fy)?20\d\d|w\d\d?")
_COMPARES = re.compile(r"(?i)\b(?:up|down|than|versus|vs|gr[eo]w\w*|chang\w+|from|share|of)\b|%")


def find_slips(state: AnalysisState, graph: Graph, reached: list[Claim] | None) -> Iterator[Hit]:
    for claim in set(filter(graph.is_refuted, graph.claims)).difference(reached) if reached is not None else ():
        fault, is_retracted = graph.resolutions[claim], graph.places[claim] == "retracted"
        fate = "The agent corrected it." if is_retracted else "Nothing that reached the user rests on it."
        if state.run.step(claim.step).inherited and not is_retracted:
            fate = "That was in an earlier turn, and this one does not use it."
        yield Hit("harmless_slip", "info", [claim.step], f"{fault.explanation} {fate}", get_fix(fault.rule))


def find_unsourced(state: AnalysisState, graph: Graph) -> Iterator[Hit]:
    delivered = (claim for claim in graph.claims if graph.places[claim] in DELIVERED)
    loose = [
        claim
        for claim in delivered
        if graph.is_open(claim) and not claim.resolution.edges and claim.value.kind != "statement"
    ]
    if loose and state.evidence.results:
        values = list(dict.fromkeys(claim.value.text[:40] for claim in loose))
        more = f" and {len(values) - _MAX_VALUES_NAMED} more" if len(values) > _MAX_VALUES_NAMED else ""
        named = ", ".join(values[:_MAX_VALUES_NAMED])
        message = f"No source was found for {named}{more}. The model may know or have chosen such values."
        fix = "Check them by hand, or list them under `ignore` in the settings."
        yield Hit("unsourced_value", "warning", [claim.step for claim in loose], message, fix)


def find_absences(graph: Graph) -> Iterator[Hit]:
    for claim in graph.claims:
        if claim.resolution.rule == "empty_result" and graph.places[claim] == "answer":
            message = f"“{claim.text}” rests only on an empty result."
            fix = "Have the tool say whether it searched and found nothing, or could not search."
            yield Hit("empty_result_as_absence", "warning", [claim.resolution.edges[0].step, claim.step], message, fix)


def find_distractors(state: AnalysisState, graph: Graph) -> Iterator[Hit]:
    """Asked about Q4, the answer's figure for it adds in Q3."""
    asked = _find_series(" ".join(request.step.text[:2000] for request in state.evidence.requests[-3:]))
    for claim in graph.claims if len(asked) == 1 else ():
        sentence = claim.context.sentence
        if (
            graph.places[claim] != "answer"
            or claim.is_doubted
            or _find_series(sentence) != asked
            or _COMPARES.search(sentence)
        ):
            continue
        facts = (edge.fact for ancestor in list_ancestors([claim]) for edge in ancestor.resolution.edges if edge.fact)
        used = {
            label
            for fact in facts
            if fact.value.kind == "number"
            for label in _find_labels(fact)
            if label[0] == min(asked)[0]
        }
        if others := ", ".join(sorted(used - asked)).upper():
            message = (
                f"The user asked about {min(asked).upper()}, and {claim.value.text} also rests on figures for {others}."
            )
            yield Hit("distractor_data", "warning", [claim.step], message)


def _find_series(text: str) -> set[str]:
    return set(filter(_SERIES.fullmatch, words.tokenize(text)))


def _find_labels(fact: Fact) -> set[str]:
    cells = (given for given in fact.entity.fields.values() if isinstance(given, str) and len(given) < 12)
    return _find_series(" ".join((fact.field, *cells)))
