"""A claim while analysis works on it: the value, where it stands, and what it turns out to rest on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from otel_promises._analysis import cues, words
from otel_promises._analysis.layout import Layout, Spot
from otel_promises._analysis.records import Fact
from otel_promises._analysis.values import Value
from otel_promises._model.diagnosis import Kind, Place, Relation
from otel_promises._model.run import Call

# An operand's label is its whole sum, which is searched once for each operand.
_MAX_LABEL_CHARS = 500


@dataclass(frozen=True, slots=True)
class Basis:
    """One edge of the evidence graph."""

    relation: Relation
    step: int
    path: str | None
    excerpt: str
    claim: "Claim | None" = None
    fact: Fact | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    explanation: str
    # The result that was misread, and the words in it that matter.
    observation: int | None = None
    observed: str | None = None


@dataclass(eq=False)
class Claim:
    step: int
    value: Value
    place: Place
    layout: Layout | None = None
    # For an argument: the call, and the name of the field.
    call: Call | None = None
    argument: str = ""
    # An operand of a sum, or a literal in code.
    operand: bool = False
    bases: list[Basis] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    fault: Fault | None = None
    # It traces to something that the agent was shown.
    checked: bool = False
    # Nothing that we can see offers it, but that alone is too weak for a fault.
    unsourced: bool = False

    @cached_property
    def spot(self) -> Spot:
        if self.layout:
            return self.layout.spot(self.value)
        return Spot((), self.argument[:_MAX_LABEL_CHARS], "", "", "", "", "", listed=False)

    @cached_property
    def about(self) -> frozenset[str]:
        unit = self.value.unit
        return words.concepts(self.spot.label) | ({unit} if unit and unit != "money" else set())

    @cached_property
    def text(self) -> str:
        if self.layout is None and self.call:
            argument = f"{self.argument}={self.value.text}" if self.argument and not self.operand else self.argument
            return words.shortened(f"{self.call.tool}({argument or self.value.text})", 160)
        sentence = self.spot.sentence if len(self.spot.sentence) <= 160 else self.spot.clause
        if len(sentence) > 160:
            sentence = f"…{self.spot.before}{self.value.text}{self.spot.after}…"
        return words.shortened(re.sub(r"\*\*|__|`", "", sentence), 160)

    @cached_property
    def approximate(self) -> bool:
        return cues.ABOUT.search(self.spot.before) is not None

    @property
    def settled(self) -> bool:
        return bool(self.bases or self.fault)

    @property
    def tainted(self) -> bool:
        return any(claim.fault for claim in self.ancestry())

    def ancestry(self) -> Iterator["Claim"]:
        """This claim and every claim that it rests on, each once."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (claim := waiting.pop())
            for basis in claim.bases:
                if basis.claim and basis.claim not in seen:
                    seen.add(basis.claim)
                    waiting.append(basis.claim)

    def rest_on_fact(self, fact: Fact, relation: Relation = "used") -> None:
        self.facts.append(fact)
        if not fact.via:
            self.bases.append(Basis(relation, fact.step, fact.path, fact.excerpt, fact=fact))
        for claim in fact.via:
            passed_on: Relation = "relayed" if same_value(claim.value, fact.value) else "derived"
            self.bases.append(
                Basis(passed_on if relation == "used" else relation, fact.step, fact.path, fact.excerpt, claim, fact)
            )

    def rest_on_claim(self, claim: "Claim", relation: Relation) -> None:
        self.bases.append(Basis(relation, claim.step, None, claim.text, claim))


def same_value(one: Value, other: Value) -> bool:
    if one.readings and other.readings:
        return abs(one.number - other.number) < 1e-9 * max(one.number, 1)
    return not set(one.keys).isdisjoint(other.keys)
