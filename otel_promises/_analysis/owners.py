"""Which record, and which field of it, a claim is about."""

import re
from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from otel_promises._analysis import units, words
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.evidence import Evidence
from otel_promises._analysis.layout import Layout, Range
from otel_promises._analysis.records import Fact, Record

# What in a stretch of text points at each record: its names, and exact figures that it holds.
Pointers = dict[Record, set[Hashable]]

# A word that points at more records than this tells none of them apart.
_MAX_RECORDS_PER_POINTER = 200
_MAX_EQUAL_OWNERS = 4
_VAGUE = frozenset(
    ("number", "unit", "current", "new", "time", "status", "type", "name", "id", "all", "each", "one", "per")
)


class Pointing:
    """Pointers by stretch of text, kept for one step because the claims of a message share most of their scopes."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._known: dict[tuple[Layout, Range], Pointers] = {}

    def within(self, layout: Layout, stretch: Range) -> Pointers:
        if (layout, stretch) not in self._known:
            pointers = self.named(layout.text[stretch[0] : stretch[1]])
            for value in layout.values_within(*stretch):
                is_number = value.kind == "number"
                if value.kind not in ("id", "number") or (is_number and value.digits < (2 if value.unit else 3)):
                    continue
                facts = [
                    f for f in self.evidence.matching(value) if self.evidence.from_tool(f) and self.evidence.is_sound(f)
                ]
                for fact in facts if len(facts) <= _MAX_RECORDS_PER_POINTER else ():
                    if (is_number and (value.digits >= 3 or fact.value.unit == value.unit)) or (
                        not is_number and words.tokens(value.text) not in fact.record.names
                    ):
                        pointers[fact.record].add(value.start)
            self._known[layout, stretch] = pointers
        return self._known[layout, stretch]

    def named(self, text: str) -> Pointers:
        pointers: Pointers = defaultdict(set)
        for name, owners in self.evidence.named_in(text):
            for record in owners if len(owners) <= _MAX_RECORDS_PER_POINTER else ():
                pointers[record].add(name)
        return pointers


class Ownership:
    def __init__(self, claim: Claim, pointing: Pointing) -> None:
        self._claim = claim
        self._evidence = pointing.evidence
        self._levels: list[list[Pointers]] = []
        self._marks: dict[Record, tuple[frozenset[Hashable], ...]] = {}
        if claim.layout:
            self._levels = [
                [pointing.within(claim.layout, stretch) for stretch in scope] for scope in claim.spot.scopes
            ]
        elif claim.call and isinstance(claim.call.arguments, dict) and not claim.operand:
            beside = [str(given) for given in claim.call.arguments.values() if isinstance(given, str)]
            self._levels = [[pointing.named(text[:200]) for text in beside]]
        self.depth = len(self._levels)
        self._ranks: dict[Record, tuple[int, ...]] = {}
        self._pointed = {record: None for level in self._levels for pointers in level for record in pointers}
        # A value does not vouch for its own owner.
        self._own = {claim.value.start, words.tokens(claim.value.text)}

    def marks(self, record: Record) -> tuple[frozenset[Hashable], ...]:
        """What points at the record, or at one that holds it, in the order in which it counts.

        First what identifies it, from the nearest scope outwards; then what only describes it, likewise. So in
        "Flight 12 / Economy price: $90", "Economy" cannot pull the price over to some other economy booking.
        """
        if (known := self._marks.get(record)) is not None:
            return known
        marks = self.marks(record.parent) if record.parent else (frozenset(),) * (2 * self.depth)
        if record in self._pointed:
            grown = list(marks)
            for depth, level in enumerate(self._levels):
                for pointers in level:
                    if record in pointers:
                        found = pointers[record] - self._own
                        describing = {name for name in record.names.keys() & found if not record.names[name]}
                        grown[depth] |= found - describing
                        grown[depth + self.depth] |= describing
            marks = tuple(grown)
        self._marks[record] = marks
        return marks

    def rank(self, record: Record) -> tuple[int, ...]:
        if (known := self._ranks.get(record)) is None:
            known = self._ranks[record] = tuple(map(len, self.marks(record)))
        return known

    def is_named(self, record: Record) -> bool:
        return any(self.marks(record))

    def is_identified(self, record: Record) -> bool:
        return any(self.marks(record)[: self.depth])

    @cached_property
    def pointed_at(self) -> list[Record]:
        """The records that the text around the claim points at, the likeliest owner first."""
        found = dict(self._pointed)
        for record in self._pointed:
            found.update(dict.fromkeys(record.children if len(record.children) <= 30 else ()))
        named = filter(self.is_named, found)
        return sorted(named, key=lambda record: (self.rank(record), record.step), reverse=True)

    def overlap(self, fact: Fact) -> int:
        """How many words the claim's label shares with the fact's field."""
        label, unit = self._label, fact.value.unit
        shared = len(fact.about & label) + (unit in label and unit not in fact.about)
        return shared + (self._claim.value.unit == "money" and is_money(fact))

    @cached_property
    def _label(self) -> frozenset[str]:
        return self._claim.about - _VAGUE

    def fits(self, fact: Fact) -> bool:
        """Whether the two could be the same sort of thing at all: $5 is not 5 minutes."""
        mine, theirs = self._claim.value, fact.value
        if mine.kind != theirs.kind:
            return bool(mine.readings and theirs.readings) and not mine.unit
        return not (mine.unit and theirs.unit and units.dimension(mine.unit) != units.dimension(theirs.unit))

    def affinity(self, fact: Fact) -> tuple[object, ...]:
        exact = not fact.value.readings or any(fact.value.number == number for number, _ in self._claim.value.readings)
        return self.fits(fact), self.rank(fact.record), self.overlap(fact), exact, not fact.replaced_by, fact.step

    @cached_property
    def slot(self) -> Fact | None:
        """The one fact that the claim should have been a copy of, where its owner and its label leave no doubt."""
        best: list[Fact] = []
        for record in self.pointed_at:
            if best and self.rank(record) < self.rank(best[0].record):
                break
            best += (fact for fact in record.fields_to_compare if self.overlap(fact) and self.could_fill(fact))
        # "52-week high" names a field, and gives no value for it.
        if self._claim.layout and re.search(r"\d-[^\W\d]", self._claim.value.text):
            return None
        best = sorted((f for f in best if not f.replaced_by), key=lambda f: (-self.overlap(f), len(f.about), -f.step))
        if not best or len({fact.record for fact in best}) > _MAX_EQUAL_OWNERS:
            return None
        return best[0] if self.is_identified(best[0].record) or sum(self.rank(best[0].record)) > 1 else None

    def _lacks_only_the_unit(self, fact: Fact) -> bool:
        """A field often leaves its unit unsaid. The label then has to name most of the field."""
        return not is_money(fact) and 2 * len(fact.about & self._claim.about) >= len(fact.about - {"result"})

    def could_fill(self, fact: Fact) -> bool:
        mine, theirs = self._claim.value, fact.value
        if mine.kind != theirs.kind or not self._evidence.is_sound(fact):
            return False
        # A sentence has no fields. Two of its numbers play one part only if they count or measure the same thing.
        if fact.record.prose and mine.kind == "number":
            counted = words.tokens(fact.within[theirs.end : theirs.end + 30])[:1]
            return mine.unit == theirs.unit and (
                mine.unit is not None or counted == words.tokens(self._claim.spot.after)[:1] != ()
            )
        return (
            mine.unit == theirs.unit
            or (not theirs.unit and (mine.unit in (None, "money") or self._lacks_only_the_unit(fact)))
            or (not mine.unit and theirs.unit == "money")
        )


def is_money(fact: Fact) -> bool:
    return fact.value.unit == "money" or (
        not fact.value.unit and not fact.record.prose and not fact.about.isdisjoint(words.MONEY)
    )
