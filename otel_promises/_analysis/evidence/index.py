"""Everything that the agent has been shown so far, indexed by value and by name."""

import re
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from otel_promises._analysis.evidence import declared_fields, payloads, tools
from otel_promises._analysis.evidence.entities import Entity, Fact, ParsedResult, read_entities, read_name
from otel_promises._analysis.evidence.outcomes import Shortfall, acknowledges_a_write, find_shortfall
from otel_promises._model.run import Call, Step
from otel_promises._model.settings import Settings
from otel_promises._text import words
from otel_promises._text.values import Value, compute_shape
from otel_promises._text.words import Name, Terms

# Of many equal values, or things of one name, only the latest are weighed. This keeps a long run's cost linear.
MAX_CANDIDATES = 40
_MAX_STEPS_SEARCHED = 300
_HINTS = ("hint", "next", "next_step", "suggestion", "help")
_SCALE = re.compile(r"(?i)(?:\bin |[(\"_]|\b(?:usd|eur|gbp) |[$€£] ?)(thousands|millions)\b(?! of (?!usd|dollars|eur))")


@dataclass(eq=False)
class Observation:
    """One step that offered the agent something: a tool's result, the user's words or a prompt."""

    step: Step
    parsed: ParsedResult
    effect: tools.Effect | None = None
    shortfall: Shortfall | None = None
    # The later result that made the shortfall good.
    recovered_by: "Observation | None" = None
    # The earlier write whose progress this lookup asks about.
    polls: "Observation | None" = None

    @property
    def number(self) -> int:
        return self.step.number

    @property
    def call(self) -> Call:
        return self.step.call or Call("")

    @property
    def has_failed(self) -> bool:
        return self.shortfall is not None and self.shortfall.kind in ("error", "missing")

    @cached_property
    def code(self) -> str:
        return tools.find_code(self.call) or ""

    @cached_property
    def topic(self) -> Terms:
        """The terms of the tool's name and, for a shell, of the command."""
        return words.find_terms(" ".join((tools.get_name(self.call), *tools.list_command_words(self.code))))

    @cached_property
    def argument_terms(self) -> Terms:
        given = (value[:500] for _, value in tools.list_scalars(self.call.arguments) if isinstance(value, str))
        return frozenset(term for term in words.find_terms(" ".join(given)) if len(term) > 2)

    @cached_property
    def subjects(self) -> dict[str, str]:
        """What the call asked about, by the name of the argument."""
        given = (
            (key, value) for key, value in tools.list_scalars(self.call.arguments) if key not in tools.ROUTING_FIELDS
        )
        texts = ((key, str(value)) for key, value in given if isinstance(value, str) or "id" in key)
        return {key: text for key, text in texts if read_name(text) and text != self.code}

    @cached_property
    def given(self) -> dict[str, object]:
        return dict(tools.list_scalars(self.call.arguments))

    @cached_property
    def fields_by_name(self) -> dict[str, list[tuple[Entity, str]]]:
        """Each entity's fields, under the last part of their names."""
        found = defaultdict(list)
        for entity in self.parsed.entities[:50]:
            for name in entity.fields:
                found[re.sub(r"^(?:new|revised|updated)_", "", name.rpartition(".")[2])].append((entity, name))
        return found

    @cached_property
    def arguments(self) -> ParsedResult:
        return read_entities(self.call.arguments, self.number, self.call.tool)

    @cached_property
    def request(self) -> str:
        """The same for two calls that ask the same thing."""
        return f"{tools.get_name(self.call)}{sorted(tools.list_scalars(self.call.arguments), key=str)}"

    @cached_property
    def normalized_text(self) -> str:
        return f" {words.normalize(self.step.text.replace(chr(92) + 'n', ' '))} "

    @cached_property
    def stated_terms(self) -> Terms:
        """The terms that the result states: those of its short strings, and the names of its fields that are set."""
        entities = self.parsed.entities[:100]
        fields = ((name, given) for entity in entities for name, given in entity.fields.items() if given)
        # A hint says what else could be done.
        said = (f"{name} {text[:300] * (name not in _HINTS) if isinstance(text, str) else ''}" for name, text in fields)
        return frozenset().union(*map(words.find_terms, said))

    @cached_property
    def scale(self) -> str | None:
        """The word of a heading such as "(USD thousands)", which holds for every amount below it."""
        found = _SCALE.search(self.step.text[:1000])
        return found[1].lower() if found else None

    @cached_property
    def description(self) -> str:
        given = [str(value) for _, value in tools.list_scalars(self.call.arguments)]
        return f"{self.call.tool or 'the tool'}({words.shorten(', '.join(given), 60)})"

    @property
    def excerpt(self) -> str:
        return self.shortfall.marker if self.shortfall else words.shorten(self.step.text, 200) or "nothing"


def observe(step: Step, settings: Settings, definitions: str = "") -> Observation:
    """Read a step that is not the model's. `definitions` are the tools' descriptions, which the model was shown too."""
    if step.role != "tool":
        return Observation(step, read_entities([step.text, definitions], step.number, ""))
    call = step.call or Call("")
    data, effect = payloads.parse_payload(step.text), tools.classify_effect(call, settings)
    parsed = read_entities(data, step.number, tools.get_name(call))
    last = parsed.entities[-1].facts
    if step.content == "cut" and last and step.text.rstrip().endswith(last[-1].value.text):
        last.pop()  # the rest of its digits may be gone
    effect = "writes" if effect == "unknown" and acknowledges_a_write(parsed) else effect
    observation = Observation(
        step, parsed, effect, find_shortfall(step, effect, data, parsed, settings.tool(call.tool))
    )
    if fields := settings.list_fields(call.tool):
        declared_fields.apply_to_result(parsed, fields)
        declared_fields.apply_to_result(observation.arguments, fields)
    # A result with no name of its own is about what the call asked for.
    is_nameless = not any(parsed.root.names.values())
    for subject in observation.subjects.values():
        name = read_name(subject)
        if name and not any(entity.names.get(name) for entity in parsed.entities[1:] if not entity.is_prose):
            parsed.root.add_name(subject, name, identifies=is_nameless and len(observation.subjects) == 1)
    return observation


class Evidence:
    """The observations so far, with their facts indexed by value and their entities by name."""

    def __init__(self) -> None:
        self.observations: dict[int, Observation] = {}
        self.results: list[Observation] = []
        self.requests: list[Observation] = []
        self.prompts: list[Observation] = []
        self.by_request: dict[str, list[Observation]] = defaultdict(list)
        self.by_kind: dict[str, list[Fact]] = defaultdict(list)
        self.units: set[str | None] = set()
        self._sorted_numbers: list[float] = []
        self._new_numbers: list[float] = []
        self._by_number: dict[float, list[Fact]] = {}
        self._by_key: dict[str, list[Fact]] = defaultdict(list)
        self._by_name: dict[Name, list[Entity]] = defaultdict(list)
        self._name_lengths: dict[str, set[int]] = defaultdict(set)

    def add(self, observation: Observation) -> None:
        self.observations[observation.number] = observation
        role = observation.step.role
        (self.results if role == "tool" else self.requests if role == "user" else self.prompts).append(observation)
        is_sound_result = role == "tool" and not observation.has_failed
        if is_sound_result:
            self.by_request[observation.request].append(observation)
        for entity in observation.parsed.entities:
            for fact in entity.facts:
                self._add_fact(fact)
            for name in entity.names if is_sound_result else ():
                self._by_name[name].append(entity)
                self._name_lengths[name[0]].add(len(name))

    def get_source(self, fact: Fact) -> Observation:
        return self.observations[fact.step]

    def find_between(self, low: float, high: float) -> Iterator[Fact]:
        """Find the facts whose number, without its sign, lies in the range."""
        if len(self._new_numbers) * 16 > len(self._sorted_numbers):
            self._sorted_numbers = sorted(self._sorted_numbers + self._new_numbers)
        else:
            for number in self._new_numbers:
                insort(self._sorted_numbers, number)
        self._new_numbers.clear()
        margin = 1e-9 * abs(high)
        start = bisect_left(self._sorted_numbers, low - margin)
        end = bisect_right(self._sorted_numbers, high + margin)
        for number in self._sorted_numbers[start : min(end, start + MAX_CANDIDATES)]:
            yield from self._by_number[number][-MAX_CANDIDATES:]

    def find_by_key(self, value: Value) -> list[Fact]:
        found = [fact for key in value.keys for fact in self._by_key.get(key, ())[-MAX_CANDIDATES:]]
        if value.kind == "date":  # the year may be left out on either side
            same_day = (fact for key in value.keys for fact in self._by_key.get(key[4:], ())[-MAX_CANDIDATES:])
            found += (fact for fact in same_day if fact.value.keys[0][0] == "-")
        return list(dict.fromkeys(found))

    def find_equal(self, value: Value) -> list[Fact]:
        return list(self.find_between(value.number, value.number)) if value.readings else self.find_by_key(value)

    def find_ids_like(self, key: str) -> list[Fact]:
        """Find the known ids with the same pattern of letters and digits."""
        shape = compute_shape(key)
        known = self.by_kind["id"][-100 * MAX_CANDIDATES :]
        return [
            fact for fact in known if len(other := fact.value.keys[0]) == len(key) and compute_shape(other) == shape
        ]

    def find_named(self, name: Name) -> list[Entity]:
        return self._by_name.get(name, [])[-MAX_CANDIDATES:]

    def find_names_in(self, text: str) -> frozenset[Name]:
        said = words.tokenize(text)
        return frozenset(
            name
            for at, lengths in enumerate(map(self._name_lengths.get, said))
            if lengths
            for length in lengths
            if (name := said[at : at + length]) in self._by_name
        )

    def find_text(self, text: str, *, whole_words: bool = True) -> Observation | None:
        """Find these words, whatever their case and punctuation: in a request, else a prompt, else a result."""
        needle = words.normalize(text)
        latest = (*self.results[-_MAX_STEPS_SEARCHED:], *self.prompts[:3], *self.requests[-_MAX_STEPS_SEARCHED:])
        wanted = f" {needle} " if whole_words else needle
        return next((o for o in reversed(latest) if needle and wanted in o.normalized_text and not o.has_failed), None)

    def _add_fact(self, fact: Fact) -> None:
        value = fact.value
        self.by_kind[value.kind].append(fact)
        for number, _ in value.readings:
            if (same := self._by_number.get(number)) is None:
                self._by_number[number] = [fact]
                self._new_numbers.append(number)
            else:
                same.append(fact)
            self.units.add(value.unit)
        for key in value.keys:
            self._by_key[key].append(fact)
            if value.kind == "date" and key[0] != "-":
                self._by_key[key[4:]].append(fact)
                self._by_key[key[:4]].append(fact)
