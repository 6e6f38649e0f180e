"""What one analysis knows as it moves forwards through a run."""

import re
from collections import defaultdict
from collections.abc import Iterable

from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.evidence.index import MAX_CANDIDATES, Evidence, Observation, observe
from otel_promises._analysis.evidence.outcomes import find_unfinished
from otel_promises._analysis.evidence.retries import makes_good
from otel_promises._analysis.graph import Claim, Edge
from otel_promises._model.diagnosis import Relation
from otel_promises._model.run import CORRECTION, Run, Step
from otel_promises._model.settings import Settings
from otel_promises._model.span import NUMBER_MARK, PLACEHOLDER, POINT_MARK
from otel_promises._text import units
from otel_promises._text.values import Value, is_same


class AnalysisState:
    """The evidence and the claims of every step so far, and the calls that have not delivered."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self.run = run
        self.settings = settings
        self.evidence = Evidence()
        self.claims_at: dict[int, list[Claim]] = {}
        # The user's latest message. What follows it is the current turn.
        self.turn_start = 0
        self.turn_results: list[Observation] = []
        # Calls that did not deliver and were not made good, the latest last.
        self.shortfalls: list[Observation] = []
        # The claims about each of those: that the agent went on without it, told of it, or took it for data.
        self.claims_on: dict[int, list[Claim]] = defaultdict(list)
        self.recent_numbers: list[Claim] = []
        self._claims_by_value: dict[object, list[Claim]] = defaultdict(list)
        self._relayed: dict[Fact, list[Claim]] = {}
        self._has_inherited_results = False
        # The first character of each placeholder that has been shown.
        self._scrubbed: set[str] = set()

    def add_observation(self, step: Step) -> None:
        """Take in a step that offers facts: a prompt, the user's words or a tool's result."""
        if step.role == "user" and CORRECTION in step.text:
            self._drop_sent_back_claims()
            return
        definitions = "" if self.evidence.observations else "\n".join(self.run.tool_definitions.values())
        observation = observe(step, self.settings, definitions)
        if not observation.shortfall and (write := self._find_polled_write(observation)):
            observation.shortfall = find_unfinished(observation.parsed)
            observation.polls = write
        self.evidence.add(observation)
        self._scrubbed.update(tag[0] for tag in PLACEHOLDER.findall(f"{step.text} {step.call and step.call.arguments}"))
        if step.role == "user" and not step.depth and not step.aside:
            self.turn_start, self.turn_results = step.number, []
        if step.role != "tool":
            return
        self.turn_results.append(observation)
        self._has_inherited_results |= step.inherited
        for earlier in self.shortfalls:
            earlier.recovered_by = observation if makes_good(observation, earlier, self.evidence) else None
        self.shortfalls = [earlier for earlier in self.shortfalls[-MAX_CANDIDATES:] if not earlier.recovered_by]
        self.shortfalls += [observation] if observation.shortfall else []

    def _drop_sent_back_claims(self) -> None:
        """Drop what sent-back replies said about calls that did not deliver, so that the next reply is checked anew."""
        sent_back = self.run.sent_back
        for result in self.shortfalls:
            claims = self.claims_on[result.number]
            claims[:] = [claim for claim in claims if claim.step not in sent_back or claim.place != "message"]

    def _find_polled_write(self, poll: Observation) -> Observation | None:
        """Find the write of this turn that returned the id which a lookup now asks about."""
        asked = set(poll.subjects.values()) if poll.effect in ("reads", "unknown") else set()
        for write in reversed(self.turn_results[-MAX_CANDIDATES:] if asked else ()):
            returned = (fact.value.text for fact in write.parsed.root.facts if fact.value.kind == "id")
            if write.effect == "writes" and asked.intersection(returned).difference(write.subjects.values()):
                return write
        return None

    def add_claims(self, number: int, claims: list[Claim]) -> None:
        self.claims_at[number] = claims
        for claim in claims:
            for key in _list_keys(claim.value):
                self._claims_by_value[key].append(claim)
            if claim.value.kind == "statement" or (
                claim.resolution.rule == "failure_as_data" and _is_zero(claim.value)
            ):
                for step in {edge.step for edge in claim.resolution.edges if not edge.claim}:
                    self.claims_on[step].append(claim)
        numbers = [claim for claim in claims if claim.value.kind == "number"]
        self.recent_numbers = [*numbers, *self.recent_numbers][:MAX_CANDIDATES]

    def find_earlier_claims(self, value: Value) -> list[Claim]:
        """Return the earlier claims of the same value, the latest first."""
        found = (claim for key in _list_keys(value) for claim in self._claims_by_value.get(key, ())[-MAX_CANDIDATES:])
        return sorted(dict.fromkeys(found), key=lambda claim: -claim.step)

    def list_call_claims(self, result: Step) -> list[Claim]:
        return [claim for claim in self.claims_at.get(result.caller or 0, ()) if claim.call == result.call]

    def has_missing_context(self, step: Step) -> bool:
        """Whether the step may have been shown something that the trace does not hold."""
        if any(blank.hides_from is not None and step.number >= blank.hides_from for blank in self.run.gaps):
            return True
        # An application often keeps an earlier turn's answer and throws its tool results away.
        return step.inherited and not self._has_inherited_results

    def may_be_scrubbed(self, value: Value) -> bool:
        """Whether the value may be, or be part of, a credential that the agent was shown and the trace hides."""
        if value.kind == "number" and value.has_decimals:
            return POINT_MARK in self._scrubbed
        if value.kind in ("date", "time") or (value.kind == "number" and value.unit):
            return not self._scrubbed.isdisjoint((NUMBER_MARK, POINT_MARK))
        return bool(self._scrubbed)

    def find_relayed_claims(self, fact: Fact) -> list[Claim]:
        """Return the agent's own claims that come back to it in this fact: repeated, echoed or computed with."""
        if fact not in self._relayed:
            self._relayed[fact] = self._find_relayed(fact)
        return self._relayed[fact]

    def _find_relayed(self, fact: Fact) -> list[Claim]:
        source = self.evidence.get_source(fact)
        if source.step.role == "user" and not source.step.relays:
            earlier = [claim for claim in self.find_earlier_claims(fact.value) if claim.step < fact.step]
            return [claim for claim in earlier[:1] if claim.is_doubted and claim.value.kind != "date"]
        repeated = (c for c in self.claims_at.get(source.step.relays or 0, ()) if _is_echo(fact.value, c.value))
        if first := next(repeated, None):
            return [first]
        given = self.list_call_claims(source.step)
        echoed = [claim for claim in given if _is_echo(fact.value, claim.value)]
        # A lookup that finds the record confirms a sound argument. It does not redeem a guess.
        is_an_input = not fact.is_whole_field or any(claim.context.argument == fact.field != "" for claim in echoed)
        if echoed and (source.effect != "computes" or is_an_input):
            return [claim for claim in echoed[:1] if claim.is_doubted or source.effect != "reads"]
        if fact.value.kind != "number" or source.effect == "reads":
            # What a lookup returns for a guessed id is about a thing that nobody named.
            return (
                echoed or [c for c in given if c.is_doubted and c.value.kind == "id" and source.effect == "reads"][:1]
            )
        numbers = (claim for claim in given if claim.value.kind == "number")
        is_computed = source.effect == "computes" or fact.value.unit in ("money", "cent")
        return [claim for claim in numbers if claim.context.is_operand or (claim.is_doubted and is_computed)]

    def make_edges_to(self, facts: Iterable[Fact], relation: Relation = "used") -> tuple[Edge, ...]:
        edges = []
        for fact in facts:
            relayed = self.find_relayed_claims(fact)
            edges += [] if relayed else [Edge(relation, fact.step, fact.excerpt, fact.path, fact)]
            for claim in relayed:
                is_repeated = relation == "used" and _is_echo(fact.value, claim.value)
                edges.append(
                    Edge("relayed" if is_repeated else "derived", fact.step, fact.excerpt, fact.path, fact, claim)
                )
        return tuple(edges)

    def is_ignored(self, value: Value) -> bool:
        if not self.settings.ignore and not self.settings.ignore_patterns:
            return False
        spellings = {value.text, value.written, re.sub(r"^\W+|\W+$", "", value.text)}
        is_listed = not {text.lower() for text in spellings}.isdisjoint(text.lower() for text in self.settings.ignore)
        return is_listed or any(
            pattern.fullmatch(text) for pattern in self.settings.ignore_patterns for text in spellings
        )


def _is_zero(value: Value) -> bool:
    return bool(value.readings) and not value.number


def _is_echo(returned: Value, given: Value) -> bool:
    """Whether a result gives back a value that it was passed, in any unit."""
    if is_same(returned, given):
        return True
    if returned.kind != "number" or given.kind != "number":
        return False
    source, target = given.unit or "money", returned.unit or "money"
    return any(abs(n - returned.number) < 1e-9 * max(n, 1) for n in units.convert(given.number, source, target))


def _list_keys(value: Value) -> tuple[object, ...]:
    if value.kind == "date":
        return tuple(key[-6:] for key in value.keys)
    if value.readings:
        return (round(value.number / (100 if value.unit == "cent" else 1), 6),)
    return value.keys or ((value.text.lower(),) if value.kind == "name" else ())
