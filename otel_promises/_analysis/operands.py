"""The numbers that a claim could have been worked out from, in circles of widening distance."""

import re
from dataclasses import dataclass
from functools import cached_property

from otel_promises._analysis import words
from otel_promises._analysis.case import Case
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.owners import Ownership, is_money
from otel_promises._analysis.records import Fact

NUMBER_WORDS = {word: int(number) for number, word in words.SPELLED.items() if 2 <= number <= 12}
_COUNT_WORDS = NUMBER_WORDS | {"both": 2, "twice": 2, "double": 2, "half": 2, "pair": 2, "dozen": 12}
_NEAREST = 10
_RECENT = 16
# With this few numbers in all the results together, every one of them is near.
_SMALL_RUN = 12


@dataclass(frozen=True, slots=True, eq=False)
class Operand:
    number: float
    unit: str | None = None
    source: Fact | Claim | None = None
    # For a subtotal, what it adds up.
    parts: tuple["Operand", ...] = ()

    @property
    def is_withdrawn(self) -> bool:
        return isinstance(self.source, Fact) and self.source.replaced_by is not None

    @property
    def text(self) -> str:
        return self.source.value.text if self.source else f"{self.number:g}"


def of_fact(fact: Fact) -> Operand:
    return Operand(fact.value.number, fact.value.unit or ("money" if is_money(fact) else None), fact)


def of_claim(claim: Claim) -> Operand:
    return Operand(claim.value.number, claim.value.unit, claim)


class Operands:
    def __init__(self, claim: Claim, fellows: list[Claim], ownership: Ownership, case: Case) -> None:
        self._claim = claim
        self._fellows = fellows
        self._ownership = ownership
        self._case = case

    @cached_property
    def beside(self) -> list[Operand]:
        """Other numbers of the same message that have been settled, the nearest first."""
        mine = self._claim
        usable = (c for c in self._fellows if c is not mine and c.value.kind == "number" and (c.settled or c.unsourced))
        nearest = sorted(usable, key=lambda c: (c.layout is not mine.layout, abs(c.value.start - mine.value.start)))
        return [of_claim(claim) for claim in nearest if claim.value.number][: _NEAREST * 2]

    @cached_property
    def in_line(self) -> list[Operand]:
        """Those of them that share the claim's line or row."""
        layout, start = self._claim.layout, self._claim.value.start
        beside = (o for o in self.beside if isinstance(o.source, Claim) and layout and o.source.layout is layout)
        # A count that the agent chose, as in "over 12 days", needs no source to be an operand.
        loose = (c for c in self._fellows if c is not self._claim and c.layout is layout and not c.settled)
        counts = [
            of_claim(c)
            for c in loose
            if c.value.kind == "number"
            and c.value.unit != "money"
            and 1 < c.value.number <= 60
            and not c.value.has_decimals
            and c.value.unit != self._claim.value.unit
        ]
        return merged(
            [o for o in (*beside, *counts) if layout and o.source and layout.on_one_line(start, o.source.value.start)]
        )

    @cached_property
    def line_ends(self) -> list[Operand]:
        """The last amount of each line, which is the column that a list or a table adds up."""
        layout, unit = self._claim.layout, self._claim.value.unit
        alike = [o.source for o in self.beside if isinstance(o.source, Claim) and o.unit == unit]
        return [
            of_claim(claim)
            for claim in alike
            if layout and claim.layout is layout
            if not any(
                c.value.start > claim.value.start and layout.on_one_line(c.value.start, claim.value.start)
                for c in alike
            )
        ]

    @cached_property
    def moments(self) -> list[Operand]:
        """Dates and times: those of the message, the nearest first, then the latest that were shown."""
        said = (c for c in self._fellows if c.value.kind in ("date", "time") and c.settled)
        nearest = sorted(said, key=lambda c: abs(c.value.start - self._claim.value.start))
        observations = list(self._case.evidence.observations.values())
        recent = dict.fromkeys([*observations[:2], *observations[-6:]])
        shown = [f for o in recent if not o.broken for f in o.shown.facts() if f.value.kind in ("date", "time")]
        sources: list[Fact | Claim] = [*nearest[:6], *shown[:1], *shown[-10:]]
        return [Operand(0, None, source) for source in sources]

    @cached_property
    def asked(self) -> list[Operand]:
        """Numbers from the user's messages, the latest first."""
        observations = reversed(self._case.evidence.observations.values())
        depth = self._case.run.step(self._claim.step).depth
        facts = (
            fact for o in observations if o.step.role == "user" and o.step.depth <= depth for fact in o.shown.facts()
        )
        return _distinct([of_fact(fact) for fact in facts if fact.value.kind == "number"])[:8]

    @cached_property
    def prompted(self) -> list[Operand]:
        """The rates and limits in a short system prompt."""
        prompts = (o for o in self._case.evidence.observations.values() if o.step.role == "system")
        numbers = [of_fact(fact) for o in prompts for fact in o.shown.facts() if fact.value.kind == "number"]
        return _distinct(numbers) if len(numbers) <= _SMALL_RUN else []

    @cached_property
    def close(self) -> list[Operand]:
        amounts = self._case.evidence.amounts
        everything = amounts if len(amounts) <= _SMALL_RUN else []
        # A sound value comes before its withdrawn twin, so that only what needs the old one is called stale.
        facts = sorted(everything, key=lambda fact: (fact.replaced_by is not None, -fact.step))
        return _distinct([*self.beside[:_NEAREST], *map(of_fact, facts), *self.asked[:4]], twice=True)

    @cached_property
    def owned(self) -> list[Operand]:
        """Numbers of the records that the text around the claim names."""
        facts = (fact for record in self._ownership.pointed_at[:12] for fact in record.facts)
        fitting = (fact for fact in facts if fact.value.kind == "number" and fact.value.number)
        return _distinct([of_fact(fact) for fact in fitting])[:_RECENT]

    @cached_property
    def earlier(self) -> list[Operand]:
        """Numbers that the agent has said or used before, the latest first."""
        claims = self._case.claims_at
        said = (c for step in sorted(claims, reverse=True)[:40] for c in claims[step] if c.value.kind == "number")
        alike = (
            c
            for c in said
            if c.settled and c.value.number and (c.value.unit or self._claim.value.unit) == self._claim.value.unit
        )
        return _distinct([of_claim(claim) for claim in alike])[: _RECENT * 2]

    @cached_property
    def labelled(self) -> list[Operand]:
        """The latest numbers whose field is about what the claim's sentence is about."""
        about = words.concepts(self._claim.spot.sentence) | self._claim.about
        facts = [fact for concept in about for fact in self._case.evidence.by_concept.get(concept, ())[-_RECENT:]]
        facts.sort(key=lambda fact: (-len(fact.about & about), -fact.step, fact.path or ""))
        return _distinct([of_fact(fact) for fact in facts if fact.value.number])[:_RECENT]

    @cached_property
    def counts(self) -> list[Operand]:
        """How many of a thing the user wants, where the message speaks of more than one."""
        return [o for o in self.multipliers if not isinstance(o.source, Claim) and o.number < 10][:3]

    @cached_property
    def multipliers(self) -> list[Operand]:
        """Small whole numbers in play: "two passengers", "4 nights", the length of a short list."""
        said = f"{self._claim.layout.text if self._claim.layout else ''} {' '.join(self._case.user_words[-200:])}"
        spelled = [_COUNT_WORDS[word] for word in re.findall(r"[a-z]+", said.lower()) if word in _COUNT_WORDS]
        sizes = [c.size for c in self._case.evidence.collections[-12:] if 1 < c.size < 7]
        whole = [
            o
            for o in (*self.beside, *self.asked)
            if o.number.is_integer() and 1 < o.number < 1000 and o.unit != "money"
        ]
        return _distinct([*whole, *(Operand(float(count)) for count in (*spelled, *sizes))])[:6]


def _distinct(operands: list[Operand], *, twice: bool = False) -> list[Operand]:
    """One operand for each number. With `twice`, a second one where two things in the message cost the same."""
    seen: dict[float, int] = {}
    kept = []
    for operand in operands:
        seen[operand.number] = seen.get(operand.number, 0) + 1
        if seen[operand.number] <= (2 if twice and isinstance(operand.source, Claim) else 1):
            kept.append(operand)
    return kept


def merged(*circles: list[Operand]) -> list[Operand]:
    return _distinct([operand for circle in circles for operand in circle], twice=True)
