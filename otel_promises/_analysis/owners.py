"""Which record, and which field of it, a claim is about."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from otel_promises._analysis import tools, units, words
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.evidence import Evidence
from otel_promises._analysis.layout import Layout, Range
from otel_promises._analysis.records import Fact, Record

# What in a stretch of text points at each record: its names, and exact figures that it holds.
Pointers = dict[Record, set[Hashable]]

# A word that points at more records than this tells none of them apart.
_MAX_RECORDS_PER_POINTER = 200
_VAGUE = frozenset(("number", "unit", "current", "new", "time", "status", "type", "name", "id", "all", "each", "one", "per"))


class Pointing:
    """Pointers by stretch of text, kept for one step because the claims of a message share most of their scopes."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._known: dict[tuple[Layout, Range], Pointers] = {}

    def within(self, layout: Layout, stretch: Range) -> Pointers:
        if (layout, stretch) not in self._known:
            pointers = self.named(layout.text[stretch[0] : stretch[1]])
            for value in layout.values_within(*stretch):
                if value.kind == "id" or (value.kind == "number" and value.digits >= 3):
                    holders = [fact.record for fact in self.evidence.matching(value) if self.evidence.from_tool(fact) and self.evidence.is_sound(fact)]
                    for record in holders if len(holders) <= _MAX_RECORDS_PER_POINTER else ():
                        if value.kind == "number" or words.tokens(value.text) not in record.names:
                            pointers[record].add(value.start)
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
            self._levels = [[pointing.within(claim.layout, stretch) for stretch in scope] for scope in claim.spot.scopes]
        elif claim.call and isinstance(claim.call.arguments, dict) and not claim.operand:
            beside = [str(given) for given in claim.call.arguments.values() if isinstance(given, str)]
            self._levels = [[pointing.named(text[:200]) for text in beside]]
        # A value does not vouch for its own owner.
        self._own = {claim.value.start, words.tokens(claim.value.text)}

    def marks(self, record: Record) -> tuple[frozenset[Hashable], ...]:
        """For each scope from the nearest outwards, what in it points at the record or at one that holds it."""
        if record not in self._marks:
            inherited = self.marks(record.parent) if record.parent else [frozenset()] * len(self._levels)
            self._marks[record] = tuple(
                above.union(*(pointers[record] for pointers in level if record in pointers)) - self._own
                for level, above in zip(self._levels, inherited, strict=True)
            )
        return self._marks[record]

    def rank(self, record: Record) -> tuple[int, ...]:
        return tuple(map(len, self.marks(record)))

    def is_named(self, record: Record) -> bool:
        return any(self.marks(record))

    def identified(self, record: Record, marks: Iterable[Hashable]) -> bool:
        return any(holder.names.get(mark) for holder in record.lineage() for mark in marks if isinstance(mark, tuple))

    @cached_property
    def pointed_at(self) -> list[Record]:
        """The records that the text around the claim points at, the likeliest owner first."""
        found = {record: None for level in self._levels for pointers in level for record in pointers}
        for record in list(found):
            found.update(dict.fromkeys(record.children if len(record.children) <= 30 else ()))
        named = (record for record in found if self.is_named(record))
        return sorted(named, key=lambda record: (self.rank(record), record.step), reverse=True)

    def overlap(self, fact: Fact) -> int:
        """How many words the claim's label shares with the fact's field."""
        shared = (fact.about | {fact.value.unit or ""}) & self._claim.about - _VAGUE
        return len(shared) + (self._claim.value.unit == "money" and is_money(fact))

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
            best += (fact for fact in record.facts if self.could_fill(fact) and self.overlap(fact))
        top = max(map(self.overlap, best), default=0)
        best = [fact for fact in best if self.overlap(fact) == top and not fact.replaced_by]
        if len({fact.value.keys or fact.value.number for fact in best}) != 1:
            return None
        marks = [mark for level in self.marks(best[0].record) for mark in level]
        return best[0] if self.identified(best[0].record, marks) or len(marks) > 1 or isinstance(marks[0], int) else None

    def could_fill(self, fact: Fact) -> bool:
        mine, theirs = self._claim.value, fact.value
        if mine.kind != theirs.kind or not self._evidence.is_sound(fact):
            return False
        return mine.unit == theirs.unit or (mine.unit in (None, "money") and not theirs.unit) or (not mine.unit and theirs.unit == "money")

    @property
    def is_in_call(self) -> bool:
        return self._claim.layout is None and bool(tools.scalars(self._claim.call and self._claim.call.arguments))


def is_money(fact: Fact) -> bool:
    return fact.value.unit == "money" or (not fact.value.unit and not fact.record.prose and not fact.about.isdisjoint(words.MONEY))
