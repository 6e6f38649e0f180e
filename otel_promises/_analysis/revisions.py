"""A newer value for the same field of the same thing withdraws the older one."""

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from otel_promises._analysis import tools, words
from otel_promises._analysis.claims import same_value
from otel_promises._analysis.records import Fact, Name, Record
from otel_promises._analysis.values import of_number, values_in

if TYPE_CHECKING:
    from otel_promises._analysis.evidence import Observation

_SETS = frozenset(("set", "update", "change", "modify", "edit", "reschedule"))
_REVISABLE = ("number", "date", "time", "email", "phone")
# Words in a field's name that do not say which field it is.
_FILLER = frozenset(("new", "unit", "current", "usd", "eur", "gbp", "level", "updated", "per"))
_HISTORY = frozenset(("old", "previous", "former", "original", "prior", "before"))


def respelled(one: str, other: str) -> bool:
    """The same name but for case, spacing, plurals or two letters swapped. One letter more or less is another name."""
    first, second = ("".join(words.tokens(text)) for text in (one, other))
    if first == second or sorted(words.tokens(one)) == sorted(words.tokens(other)):
        return True
    differing = [n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b]
    swapped = len(first) == len(second) and len(differing) == 2 and differing[1] - differing[0] == 1
    return swapped and first[differing[0] : differing[1] + 1].isalpha() and sorted(first) == sorted(second)


class Revisions:
    def __init__(self) -> None:
        self._by_place: dict[tuple[object, ...], list[Fact]] = {}
        self._by_subject: dict[Name, list[Record]] = defaultdict(list)
        self._conditions: dict[int, set[tuple[str, str]]] = {}

    def note(self, observation: "Observation") -> list[Fact]:
        """Mark what this result replaces. Returns the values that a write set without repeating them."""
        request = (tools.name_of(observation.call), repr(sorted(tools.scalars(observation.call.arguments), key=str)))
        if observation.effect != "writes" and observation.call.arguments is not None:
            self._note_reread(observation, request)
        root = observation.shown.root
        written = self._written(observation)
        subject = next((name for name, identifies in root.names.items() if identifies), None)
        subject = subject or next(
            (name for text in observation.subjects.values() if (name := words.tokens(text))), None
        )
        if subject is None:
            return written
        own = [root, *(child for child in root.children if child.prose)]
        if observation.effect in ("writes", "unknown"):
            for fact in (fact for record in own for fact in record.facts):
                self._replace_elsewhere(fact, subject, observation, was_set=fact in written)
        if observation.effect != "writes" or not _SETS.isdisjoint(tools.verbs_of(observation.call)) or root.fields:
            self._by_subject[subject] += own
        return written

    def _note_reread(self, observation: "Observation", request: tuple[str, str]) -> None:
        """The same request gave another answer."""
        seen: dict[tuple[object, ...], list[Fact]] = defaultdict(list)
        places: dict[Record, object] = {}
        for record in observation.shown.records:
            identity = tuple(name for name, identifies in record.names.items() if identifies)
            wording = re.sub(r"[\d.,]+", "", record.facts[0].within) if record.prose and record.facts else None
            places[record] = (places.get(record.parent) if record.parent else None, wording or identity or record.path)
            counts: Counter[str] = Counter()
            for fact in record.facts:
                if fact.value.kind in _REVISABLE:
                    counts[fact.field] += 1
                    seen[request, places[record], fact.field, counts[fact.field]].append(fact)
        for place, facts in seen.items():
            earlier = self._by_place.setdefault(place, [])
            if len(facts) == 1:
                for old in earlier:
                    old.replaced_by = None if same_value(old.value, facts[0].value) else facts[0]
                earlier += facts

    def _written(self, observation: "Observation") -> list[Fact]:
        if observation.effect != "writes" or _SETS.isdisjoint(tools.verbs_of(observation.call)):
            return []
        root, facts = observation.shown.root, []
        arguments = observation.call.arguments if isinstance(observation.call.arguments, dict) else {}
        for name, given in arguments.items():
            is_number = isinstance(given, int | float) and not isinstance(given, bool)
            value = of_number(given) if is_number else next(values_in(given), None) if isinstance(given, str) else None
            if value and value.kind in _REVISABLE and value.text == str(given):
                about = (words.concepts(name) - _FILLER - {"amount"}) or observation.topic - _SETS
                facts.append(Fact(value, root, name, about))
        root.facts += facts
        return facts

    def _replace_elsewhere(self, new: Fact, subject: Name, observation: "Observation", *, was_set: bool) -> None:
        """A write's result, or the value that it set, against earlier reads of the same thing."""
        about = new.about - _FILLER
        if new.value.kind not in _REVISABLE or not about or about & _HISTORY or (new.record.prose and not was_set):
            return
        # An order's quantity is the order's own, and says nothing new about the quantity in stock.
        repeats_argument = any(str(given) == new.value.text for _, given in tools.scalars(observation.call.arguments))
        if repeats_argument and not was_set:
            return
        for record in self._by_subject.get(subject, ()):
            olds = [
                old for old in record.facts if old.value.kind == new.value.kind and _same_field(old, about, was_set)
            ]
            if record.prose:
                olds = [old for old in olds if old.value.text.lower() not in "".join(subject)]
            for old in olds if len(olds) == 1 else ():
                old.replaced_by = None if same_value(old.value, new.value) else new


def _same_field(old: Fact, about: frozenset[str], was_set: bool) -> bool:
    return about <= old.about if was_set else not old.record.prose and about == old.about - _FILLER
