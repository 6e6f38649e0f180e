"""Enters a person's label into the graph. It comes after the rules and the judges, and has the last word."""

from otel_promises._analysis.assessments import places
from otel_promises._analysis.assessments.checks import Checked
from otel_promises._analysis.assessments.quotes import Located, find_step, locate
from otel_promises._analysis.faults import ASSESSED, KIND_OF_RULE
from otel_promises._analysis.graph import Claim, Exempt, Refuted, Unverified, make_edge_to
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import FAULT_KINDS
from otel_promises._queries import find_label
from otel_promises._text.quoting import write_quotable_text

LABELLED_SOUND = "labelled_sound"


def apply_label(graph: Graph, state: AnalysisState) -> tuple[Checked | None, Claim | None]:
    """Return the label that stands, and the claim that it accuses."""
    if (label := find_label(state.run.readings)) is None:
        return None, None
    item = Checked(label, label.assessments[0])
    if (step := find_step(state.run, item.said.at)) is None:
        item.dropped = "the step does not exist"
        return item, None
    if item.said.outcome == "sound":
        _clear_up_to(step.number, item, graph)
        return item, None
    item.at = locate(state.run, item.said.at) if item.said.at.words else None
    whole = Located(step, 0, len(text := write_quotable_text(step)), text)
    return item, _accuse(item, item.at or whole, graph, state)


def _clear_up_to(last: int, item: Checked, graph: Graph) -> None:
    """Steps that came after the label are not covered by it."""
    for claim in graph.claims:
        if claim.step <= last and (graph.is_refuted(claim) or graph.is_open(claim)):
            before = graph.resolutions[claim].explanation
            explanation = f"{item.reading.assessor} labelled the run sound, which overrules this: {before}"
            graph.decide(claim, Exempt(LABELLED_SOUND, explanation), "person")


def _accuse(item: Checked, at: Located, graph: Graph, state: AnalysisState) -> Claim:
    """The label is about its words, else about what was already doubted in its step, else about the whole step."""
    own = [claim for claim in graph.claims if claim.step == at.step.number]
    has_words = item.at is not None
    named = [claim for claim in own if places.is_quoted(at, claim)] if has_words else own
    doubted = [*filter(graph.is_refuted, named), *filter(graph.is_open, named)]
    claim = (places.find_value(at, at.words, own) if has_words else None) or next(iter(doubted), None)
    if claim is None:
        # A step with no words of its own is quoted by its first call.
        start = at.start if has_words or at.step.text.strip() else len(at.step.text) + 1
        graph.add(claim := places.make_claim(at._replace(start=start), state))
        for part in named:
            graph.link(part, make_edge_to(claim, "derived"))
    for copy in places.find_copies(claim, graph.claims):
        graph.link(copy, make_edge_to(claim, "relayed"))

    before = graph.resolutions[claim]
    known = before if claim in doubted and isinstance(before, Refuted | Unverified) else None
    kind = item.said.kind or (KIND_OF_RULE[known.rule] if isinstance(known, Refuted) else None)
    item.kind = kind if kind in FAULT_KINDS else "other"
    explanation = item.said.reason or (known.explanation if known else f"{item.reading.assessor} labelled this wrong.")
    seen = (known.observation, known.observed) if known else (None, None)
    graph.decide(claim, Refuted(f"{ASSESSED}{item.kind}", explanation, *seen), "person")
    return claim
