"""The backward walk: from what reached the user or a write, along the edges, to where each fault began."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace

from otel_promises._analysis.graph import Claim, Edge, Exempt, Refuted, Resolution, Unverified
from otel_promises._analysis.resolve.calls import REPORTED, WENT_ON
from otel_promises._analysis.resolve.unsourced import DENIED
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.diagnosis import FoundBy, Place
from otel_promises._model.run import CORRECTION
from otel_promises._text import cues, words
from otel_promises._text.values import is_same

DELIVERED = ("answer", "message", "action")
# Faults that may show only in later words than the step at which they began.
_SEEN_LATE = ("failure_as_data", "other_entity", "other_field")


class Graph:
    """The claims of a whole run, with what later steps changed about earlier ones. The claims themselves stay as is."""

    def __init__(self, claims: list[Claim], state: AnalysisState) -> None:
        self.claims = claims
        self._state = state
        self._dependents: dict[Claim, list[Claim]] = {}
        self._added_edges: dict[Claim, list[Edge]] = {}
        for claim in claims:
            self._add_dependent(claim, claim.resolution.edges)
        # Only of the claims that an assessor decided.
        self.found_by: dict[Claim, FoundBy] = {}
        self.resolutions: dict[Claim, Resolution] = {claim: claim.resolution for claim in claims}
        self.places = self._find_places(claims)
        self._settle_calls()
        self._retract_corrected()

    def is_refuted(self, claim: Claim) -> bool:
        return isinstance(self.resolutions[claim], Refuted)

    def is_open(self, claim: Claim) -> bool:
        resolution = self.resolutions[claim]
        return isinstance(resolution, Unverified) and resolution.open is not None

    def is_labelled(self, claim: Claim) -> bool:
        return self.found_by.get(claim) == "person"

    def get_edges(self, claim: Claim) -> tuple[Edge, ...]:
        return (*claim.resolution.edges, *self._added_edges.get(claim, ()))

    def add(self, claim: Claim) -> None:
        """Add a claim for words that an assessor quoted, after the others of its step."""
        self.claims.insert(bisect_right(self.claims, claim.step, key=lambda each: each.step), claim)
        self.resolutions[claim] = claim.resolution
        self.places |= self._find_places([claim])

    def decide(self, claim: Claim, resolution: Resolution, found_by: FoundBy) -> None:
        """Put an assessor's resolution in place of the rules'. The claim keeps the edges that it had."""
        self.resolutions[claim], self.found_by[claim] = resolution, found_by
        self.link(claim, *resolution.edges)

    def link(self, claim: Claim, *edges: Edge) -> None:
        self._added_edges.setdefault(claim, []).extend(edges)
        self._add_dependent(claim, edges)

    def find_descendants(self, claims: Iterable[Claim]) -> set[Claim]:
        """Return the claims and all that rest on them."""
        return _reach(claims, lambda claim: self._dependents.get(claim, ()))

    def walk_back(self, starts: list[Claim]) -> list[Claim]:
        """Return the claims that `starts` rest on, themselves included, in the run's order."""
        reached = _reach(starts, lambda claim: (edge.claim for edge in self.get_edges(claim) if edge.claim))
        return [claim for claim in self.claims if claim in reached]

    def _add_dependent(self, claim: Claim, edges: Iterable[Edge]) -> None:
        for edge in edges:
            if edge.claim:
                self._dependents.setdefault(edge.claim, []).append(claim)

    def _find_places(self, claims: list[Claim]) -> dict[Claim, Place]:
        run, results = self._state.run, self._state.evidence.results
        depth = run.step(run.answer).depth if run.answer else 0
        # A write that was refused and made good changed nothing. A draft that the guard sent back was not seen.
        refused = {
            claim for r in results if r.has_failed and r.recovered_by for claim in self._state.list_call_claims(r.step)
        }
        # A tool whose name tells nothing may show by its result that it wrote.
        written = {claim for r in results if r.effect == "writes" for claim in self._state.list_call_claims(r.step)}
        sent_back = run.sent_back
        stopped = [r.step for r in results if CORRECTION in r.step.text[:200]]
        refused |= {claim for step in stopped for claim in self._state.list_call_claims(step)}
        # The state does not know the claims that an assessor added.
        refused |= {c for step in stopped for c in claims if c.step == step.caller and c.call == step.call}

        def place_of(claim: Claim) -> Place:
            step = run.step(claim.step)
            if claim.place != "message":
                return "working" if claim in refused else "action" if claim in written else claim.place
            if step.number == run.answer:
                return "answer"
            return (
                "working"
                if step.depth > depth or step.aside
                else "retracted"
                if step.number in sent_back
                else "message"
            )

        return {claim: place_of(claim) for claim in claims}

    def _settle_calls(self) -> None:
        """Close each open call that was made good or told of later, and move each misreading to where it began."""
        reported = {
            edge.step
            for c in self.claims
            if c.resolution.rule in (REPORTED, "empty_result") and self.places[c] != "retracted"
            for edge in c.resolution.edges
        }
        for claim in self.claims:
            resolution = claim.resolution
            if isinstance(resolution, Unverified) and resolution.rule == WENT_ON and resolution.observation:
                if retry := self._state.evidence.observations[resolution.observation].recovered_by:
                    self.resolutions[claim] = Exempt("call_made_good", f"Step {retry.number} made the call good.")
                elif resolution.observation in reported:
                    self.resolutions[claim] = Exempt("call_reported_later", "The agent told of the call later.")
            elif isinstance(resolution, Refuted) and resolution.rule in _SEEN_LATE:
                for origin in (parent for parent in claim.parents if parent.step < claim.step):
                    if not self.is_refuted(origin):
                        self.resolutions[origin] = replace(resolution, edges=origin.resolution.edges)
                    self.resolutions[claim] = Exempt(
                        "repeated", f"The agent took it so at step {origin.step}.", resolution.edges
                    )

    def _retract_corrected(self) -> None:
        """A slip that the agent takes back in so many words, before anything was done on it, poisons nothing."""
        slips = [c for c in self.claims if self.places[c] == "message" and (self.is_refuted(c) or self.is_open(c))]
        replies = (step for step in self._state.run.steps if slips and step.role == "model" and not step.depth)
        corrections = {step.number for step in replies if cues.CORRECTED.search(step.text)}
        denials = [claim for claim in self.claims if claim.resolution.rule == DENIED]
        corrections |= {d.step for d in denials if any(is_same(d.value, slip.value) for slip in slips)}
        corrected = [claim for claim in self.claims if claim.step in corrections and not claim.is_doubted]
        for slip in slips if corrected else ():
            resting = self.find_descendants([slip])
            mended_at = next(
                (
                    claim.step
                    for claim in corrected
                    if (claim.step, claim.value.start) > (slip.step, slip.value.start) and _mends(claim, slip)
                ),
                0,
            )
            if all(self.places[claim] != "action" and claim.step <= mended_at for claim in resting):
                self.places.update(dict.fromkeys(resting, "retracted"))


def _reach(claims: Iterable[Claim], neighbours: Callable[[Claim], Iterable[Claim]]) -> set[Claim]:
    found = set(claims)
    waiting = list(found)
    while waiting:
        fresh = set(neighbours(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    return found


def _mends(claim: Claim, slip: Claim) -> bool:
    if claim.resolution.rule == DENIED:
        return is_same(claim.value, slip.value)
    is_alike = claim.value.kind == slip.value.kind and claim.value.unit == slip.value.unit
    shared = words.find_terms(claim.context.sentence) & words.find_terms(slip.context.sentence)
    return is_alike and not is_same(claim.value, slip.value) and bool(shared or claim.value.unit)
