"""A newer value for the same field of the same thing withdraws the older one."""

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from otel_promises._analysis import tools, words
from otel_promises._analysis.claims import same_value
from otel_promises._analysis.records import Fact, Name, Record
from otel_promises._analysis.values import of_number, values_in
from otel_promises._model.run import Call

if TYPE_CHECKING:
    from otel_promises._analysis.evidence import Observation

_SETS = frozenset(("set", "update", "change", "modify", "edit", "reschedule"))
_REVISABLE = ("number", "date", "time", "email", "phone")
# Words in a field's name that do not say which field it is.
_FILLER = frozenset(("new", "unit", "current", "usd", "eur", "gbp", "level", "updated", "per"))
_HISTORY = frozenset(("old", "previous", "former", "original", "prior", "before"))
_CHANGED = re.compile(r"(?i)(?<![a-z])(?:replaces|supersed|revis(?:ed|ion)|amend|corrected|rescheduled|change[d\W])")
_STARTS_OF_CHANGED = ("replaces", "supersed", "revis", "amend", "corrected", "rescheduled", "change")
_SLICE = re.compile(r"(?i)period|month|year|quarter|week|currency")
_MAX_RECORDS = 500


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
        self._by_id: dict[tuple[Name, str], list[Fact]] = defaultdict(list)
        self._tools_seen: set[str] = set()

    def note(self, observation: "Observation") -> list[Fact]:
        """Mark what this result replaces. Returns the values that a write set without repeating them."""
        if observation.effect != "writes" and observation.call.arguments is not None:
            self._note_reread(observation, _request(observation.call))
        if observation.effect == "computes":
            return []
        self._note_same_id(observation)
        self._note_named_fields(observation)
        root = observation.shown.root
        written = self._written(observation)
        subject = next((name for name, identifies in root.names.items() if identifies), None)
        subject = subject or next(
            (name for text in observation.subjects.values() if (name := words.tokens(text))), None
        )
        if subject is None:
            return written
        own = [root, *(child for child in root.children if child.prose)]
        # With no verb in its name, a tool that was called before with other arguments is a lookup.
        is_lookup = observation.effect == "unknown" and observation.call.tool in self._tools_seen
        self._tools_seen.add(observation.call.tool)
        if observation.effect in ("writes", "unknown") and not is_lookup:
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
                if fact.value.kind in _REVISABLE or _is_version(fact):
                    counts[fact.field] += 1
                    seen[request, places[record], fact.field, counts[fact.field]].append(fact)
        for place, facts in seen.items():
            earlier = self._by_place.setdefault(place, [])
            if len(facts) == 1:
                for old in earlier:
                    old.replaced_by = None if same_value(old.value, facts[0].value) else facts[0]
                earlier += facts

    def _note_same_id(self, observation: "Observation") -> None:
        """A write, or a notice of a change, gives a field anew for a thing whose id an earlier result held."""
        lowered = observation.step.text[:4000].lower()
        announces = any(word in lowered for word in _STARTS_OF_CHANGED) and _CHANGED.search(lowered) is not None
        changes = observation.effect == "writes" or announces
        asked = list(map(words.tokens, observation.subjects.values()))
        for record in observation.shown.records[:_MAX_RECORDS]:
            ids = [name for name, identifies in record.names.items() if identifies and _is_id(name)]
            # A result that announces a change is about what the call named, whatever ids of its own it has.
            is_notice = record.parent is None and announces
            ids = [*(name for name in asked[:1] if _is_id(name) and is_notice), *ids]
            if record.prose or not ids:
                continue
            for fact in (fact for fact in record.facts if fact.value.kind in _REVISABLE):
                earlier = self._by_id[ids[0], f"{fact.field} {fact.value.kind}"]
                olds = [old for old in earlier if old.step < fact.step]
                is_single = sum(old.step == olds[-1].step for old in olds) == 1
                is_settable = ids[0] in asked[:1] and (
                    fact.value.kind != "number" or not _is_argument(fact, observation)
                )
                if changes and is_single and is_settable and (is_notice or _is_same_slice(olds[-1].record, record)):
                    for old in olds:
                        old.replaced_by = None if same_value(old.value, fact.value) else fact
                earlier.append(fact)

    def _note_named_fields(self, observation: "Observation") -> None:
        """A write gives a figure under the name of a thing that was looked up, as in `balances.checking`."""
        for fact in observation.shown.root.facts if observation.effect == "writes" else ():
            records = self._by_subject.get(words.tokens(fact.field.rpartition(".")[2]), [])
            for record in records if fact.value.kind == "number" else ():
                olds = [old for old in record.facts if old.value.kind == "number"]
                if len(olds) == 1 and not same_value(olds[0].value, fact.value):
                    olds[0].replaced_by = fact

    def _written(self, observation: "Observation") -> list[Fact]:
        if observation.effect != "writes" or _SETS.isdisjoint(tools.verbs_of(observation.call)):
            return []
        root, facts = observation.shown.root, []
        arguments = observation.call.arguments if isinstance(observation.call.arguments, dict) else {}
        for position, (name, given) in enumerate(arguments.items()):
            is_number = isinstance(given, int | float) and not isinstance(given, bool)
            value = of_number(given) if is_number else next(values_in(given), None) if isinstance(given, str) else None
            # An id after the first, such as a new assignee, is set too. One called an id says what to change.
            is_set_id = value and value.kind == "id" and position > 0 and not re.search(r"(?i)id$|number$|key$", name)
            if value and (value.kind in _REVISABLE or is_set_id) and value.text == str(given):
                about = (words.concepts(name) - _FILLER - {"amount"}) or observation.topic - _SETS
                facts.append(Fact(value, root, name, about))
        root.facts += facts
        return facts

    def _replace_elsewhere(self, new: Fact, subject: Name, observation: "Observation", *, was_set: bool) -> None:
        """A write's result, or the value that it set, against earlier reads of the same thing."""
        about = new.about - _FILLER
        if (
            (new.value.kind not in _REVISABLE and not was_set)
            or not about
            or about & _HISTORY
            or (new.record.prose and not was_set)
        ):
            return
        # An order's quantity is the order's own, and says nothing new about the quantity in stock.
        if _is_argument(new, observation) and not was_set:
            return
        for record in self._by_subject.get(subject, ()):
            olds = [
                old for old in record.facts if old.value.kind == new.value.kind and _same_field(old, about, was_set)
            ]
            if record.prose:
                olds = [old for old in olds if old.value.text.lower() not in "".join(subject)]
            for old in olds if len(olds) == 1 else ():
                old.replaced_by = None if same_value(old.value, new.value) else new


def _request(call: Call) -> tuple[str, str]:
    """Two queries over the same rows are one request, whichever columns they ask for."""
    rows = re.search(r"(?is)^\s*select\b(?!.*\bselect\b).*?\b(from\b.*)", tools.code_of(call) or "")
    return tools.name_of(call), rows[1] if rows else repr(sorted(tools.scalars(call.arguments), key=str))


def _is_argument(fact: Fact, observation: "Observation") -> bool:
    return any(str(given) == fact.value.text for _, given in tools.scalars(observation.call.arguments))


def _is_id(name: Name) -> bool:
    return any(map(str.isdigit, "".join(name))) and len(name) <= 3


def _is_version(fact: Fact) -> bool:
    return fact.value.kind == "id" and re.fullmatch(r"v?\d+(?:\.\d+){2}", fact.value.text) is not None


def _is_same_slice(old: Record, new: Record) -> bool:
    """Two payments of one account, or two months of one meter, share an id and are not one thing."""
    ids = [{name for name, identifies in r.names.items() if identifies and _is_id(name)} for r in (old, new)]
    slices = (key for key in old.fields.keys() & new.fields.keys() if _SLICE.search(key))
    return ids[1] <= ids[0] and all(old.fields[key] == new.fields[key] for key in slices)


def _same_field(old: Fact, about: frozenset[str], was_set: bool) -> bool:
    return about <= old.about if was_set else not old.record.prose and about == old.about - _FILLER
