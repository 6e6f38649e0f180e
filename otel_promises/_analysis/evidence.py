"""Everything that the agent has been shown so far, indexed by value and by name."""

import re
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any

from otel_promises._analysis import records, revisions, tools, words
from otel_promises._analysis.failures import Failure
from otel_promises._analysis.records import Collection, Fact, Name, Record, Shown
from otel_promises._analysis.values import Value, plain, shape
from otel_promises._model.run import Call, Step

_NUMBER = itemgetter(0)


@dataclass(eq=False)
class Observation:
    """One step that offered the agent something: a tool's result, the user's words, a prompt."""

    step: Step
    shown: Shown
    effect: tools.Effect | None = None
    failure: Failure | None = None
    # The later result that made this failure good.
    recovered_by: "Observation | None" = None
    # What the call asked about, by the name of the argument.
    subjects: dict[str, str] = field(default_factory=dict)

    @property
    def call(self) -> Call:
        return self.step.call or Call("")

    @property
    def broken(self) -> bool:
        return self.failure in ("error", "missing")

    @cached_property
    def topic(self) -> frozenset[str]:
        return words.concepts(tools.name_of(self.call))

    @cached_property
    def asked(self) -> frozenset[str]:
        """The roots of the words in the call's arguments."""
        given = (value[:2000] for _, value in tools.scalars(self.call.arguments) if isinstance(value, str))
        return frozenset(root for root in words.roots(" ".join(given)) if len(root) > 2)

    @cached_property
    def plain_text(self) -> str:
        return plain(self.step.text.replace("\\n", " "))

    @cached_property
    def _words(self) -> tuple[str, ...]:
        return words.tokens(self.step.text.replace("\\n", " "))

    def mentions(self, name: str) -> bool:
        return words.contains(self._words, words.tokens(name))

    @cached_property
    def said(self) -> str:
        return words.shortened(self.step.text, 200) or "nothing"

    @cached_property
    def described(self) -> str:
        given = [str(value) for _, value in tools.scalars(self.call.arguments)]
        return f"{self.call.tool or 'the tool'}({words.shortened(', '.join(given), 60)})"


class Evidence:
    def __init__(self) -> None:
        self.observations: dict[int, Observation] = {}
        self.results: list[Observation] = []
        self.collections: list[Collection] = []
        # Numbers from tools' sound results, by the field that held them.
        self.columns: dict[tuple[str, str], list[Fact]] = defaultdict(list)
        self.by_concept: dict[str, list[Fact]] = defaultdict(list)
        self.amounts: list[Fact] = []
        # What the true-or-false fields are about.
        self.flags: set[str] = set()
        self.id_shapes: dict[str, list[Fact]] = defaultdict(list)
        self._failures: list[Observation] = []
        # In order, and those that have come since the last look.
        self._numbers: list[tuple[float, Fact]] = []
        self._new_numbers: list[tuple[float, Fact]] = []
        self._ids_by_length: dict[int, dict[str, Fact]] = defaultdict(dict)
        self._by_key: dict[str, list[Fact]] = defaultdict(list)
        self._named: dict[Name, list[Record]] = defaultdict(list)
        self._name_lengths: dict[str, set[int]] = defaultdict(set)
        self._revisions = revisions.Revisions()

    def add(self, observation: Observation) -> None:
        self.observations[observation.step.number] = observation
        is_result = observation.step.role == "tool"
        for fact in observation.shown.facts():
            self._index(fact)
        if not is_result:
            return
        if not observation.failure:
            for earlier in self._failures:
                if not earlier.recovered_by and _retries(observation, earlier):
                    earlier.recovered_by = observation
        self.results.append(observation)
        self.collections += observation.shown.collections if not observation.broken else ()
        if observation.failure:
            self._failures.append(observation)
            return
        root = observation.shown.root
        own_names = {name for record in observation.shown.records for name in record.names}
        is_about_one = not any(root.names.values())
        for subject in observation.subjects.values():
            if is_about_one or records.name_of(subject) in own_names:
                records.give_name(root, subject, identifies=is_about_one and len(observation.subjects) == 1)
        for record in observation.shown.records:
            for name in record.names:
                self._named[name].append(record)
                self._name_lengths[name[0]].add(len(name))
            for fact in record.facts:
                self._index_result(fact)
            for key, given in record.fields.items():
                if type(given) is bool:
                    self.flags |= words.concepts(key)
        for written in self._revisions.note(observation):
            self._index(written)

    def matching(self, value: Value, tolerance: float = 0) -> list[Fact]:
        """The facts that the value could be a copy or a rounding of."""
        found = [fact for key in value.keys for fact in self._by_key.get(key, ())]
        if value.kind == "date":  # the year may be left out on either side
            found += (f for key in value.keys for f in self._by_key.get(key[4:], ()) if f.value.keys[0][0] == "-")
        for number, precision in value.readings:
            slack = max(precision, tolerance if number == value.number else 0) if value.kind == "number" else 0
            # People also cut digits off where they should round.
            near = self.between(number - slack, number + (slack * 1.999 if precision != 0.5 else slack))
            found += (fact for fact in near if number or not fact.value.number or precision < 0.5)
            if value.unit == "percent":
                found += self.between(
                    (number - slack) / 100, (number + slack * (1.999 if precision < 0.5 else 1)) / 100
                )
        return list(dict.fromkeys(found))

    def between(self, low: float, high: float) -> list[Fact]:
        if len(self._new_numbers) * 16 > len(self._numbers):
            self._numbers = sorted(self._numbers + self._new_numbers, key=_NUMBER)
        else:
            for entry in self._new_numbers:
                insort(self._numbers, entry, key=_NUMBER)
        self._new_numbers.clear()
        margin = 1e-9 * abs(high)
        start = bisect_left(self._numbers, low - margin, key=_NUMBER)
        end = bisect_right(self._numbers, high + margin, key=_NUMBER)
        return [fact for _, fact in self._numbers[start:end]]

    def garbled_into(self, key: str) -> Fact | None:
        """A known id that differs from this one in a single character, or in two that are swapped."""
        for known, fact in self._ids_by_length.get(len(key), {}).items() if len(key) >= 5 else ():
            differing = [(a, b) for a, b in zip(known, key, strict=True) if a != b]
            if len(differing) == 1 or (len(differing) == 2 and differing[0] == differing[1][::-1]):
                return fact
        return None

    def named_in(self, text: str) -> Iterator[tuple[Name, list[Record]]]:
        said = words.tokens(text)
        for at, lengths in enumerate(map(self._name_lengths.get, said)):
            for length in lengths or ():
                if owners := self._named.get(name := said[at : at + length]):
                    yield name, owners

    def quoting(self, text: str) -> Observation | None:
        """The latest sound observation that holds these words, whatever the case and punctuation."""
        needle = f" {plain(text)} "
        sound = (o for o in reversed(self.observations.values()) if not o.broken)
        return next((o for o in sound if needle.strip() and needle in f" {o.plain_text} "), None)

    def is_sound(self, fact: Fact) -> bool:
        return not self.observations[fact.step].broken

    def from_tool(self, fact: Fact) -> bool:
        return self.observations[fact.step].step.role == "tool"

    def open_failures(self) -> list[Observation]:
        """Failed results that no retry has made good, the latest first."""
        return [result for result in reversed(self._failures) if not result.recovered_by]

    def _index(self, fact: Fact) -> None:
        value = fact.value
        for number, _ in value.readings if fact.within else value.readings[:1]:
            self._new_numbers.append((number, fact))
        for key in value.keys:
            self._by_key[key.replace("local", "abroad") if value.text[0] == "+" else key].append(fact)
            if value.kind == "date" and key[0] != "-":
                self._by_key[key[4:]].append(fact)

    def _index_result(self, fact: Fact) -> None:
        value = fact.value
        if value.kind == "id":
            self.id_shapes[shape(value.keys[0])].append(fact)
            self._ids_by_length[len(value.keys[0])].setdefault(value.keys[0], fact)
            if value.readings and fact.record.prose:  # in a terminal's output, as likely a size as an id
                self.amounts.append(fact)
        elif value.kind == "number":
            self.amounts.append(fact)
            for concept in fact.about:
                self.by_concept[concept].append(fact)
            if not fact.record.prose or len(fact.record.facts) < 8:
                position = fact.record.facts.index(fact) - len(fact.record.facts) if fact.record.prose else 0
                self.columns[
                    fact.record.shape, f"{fact.field}{len(fact.record.facts) + position if position else ''}"
                ].append(fact)


def subjects_of(arguments: Any) -> dict[str, str]:
    given = [(name, str(value)) for name, value in tools.scalars(arguments) if isinstance(value, str) or "id" in name]
    return {name: text for name, text in given if records.name_of(text) and name not in tools.ROUTING_FIELDS}


def _retries(later: Observation, failed: Observation) -> bool:
    """The same tool again, about the same thing or a respelling of it."""
    if tools.name_of(later.call) != tools.name_of(failed.call):
        return False
    if later.call.arguments == failed.call.arguments:
        return True
    if later.effect == "computes":
        # A script that sets the missing thing to zero and goes on has not made the failure good.
        zeroed = re.findall(r"\b(\w+) ?= ?0(?:\.0+)?\s*(?:#.*)?$", tools.code_of(later.call) or "", re.M)
        return failed.asked.isdisjoint(words.roots(" ".join(zeroed)))
    shared = [name for name in failed.subjects if name in later.subjects]
    return not shared or revisions.respelled(later.subjects[shared[0]], failed.subjects[shared[0]])
