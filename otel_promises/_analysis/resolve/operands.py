"""The numbers that a claim may have been computed from, the nearest to it first."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

from otel_promises._analysis.evidence.entities import ID_TERMS, Collection, Entity, Fact
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import PENDING, Claim, Exempt
from otel_promises._analysis.resolve import dates
from otel_promises._analysis.resolve.bind import Binder, find_field_terms, is_money
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import units, words
from otel_promises._text.values import Value, compute_precision, format_number, is_same

_MAX_OPERANDS = 26
_MAX_ROWS = 5000
_RATES = words.find_terms("rate percent share probability discount margin ratio")
_FACTORS = _RATES | words.find_terms("quantity count weight per each unit credits")
_MULTIPLES = words.find_terms("half double twice")
# A constant is an operand only where a word calls for it.
_CONSTANTS = [
    (words.find_terms(called_for), number)
    for called_for, number in (
        ("year annual annually yearly month monthly", 12),
        ("week weekly", 7),
        ("week weekly", 52),
        ("year annual daily day", 365),
        ("day daily hour hourly", 24),
        ("hour minute second hourly", 60),
        ("month monthly", 30),
        ("half double twice both pair round mean median", 2),
        ("thousand cpm kwh", 1000),
    )
]


class Operand(NamedTuple):
    """A number that a formula may use, with the facts or claims that it comes from."""

    # Money is in whole units, and a percentage is a fraction.
    number: float
    dimension: str | None
    text: str
    sources: tuple[Fact | Claim, ...]
    # The place of its last significant digit.
    grain: float
    # Roughly, how many other operands are as plausible.
    cost: float = 1
    is_aggregate: bool = False


def normalize(value: Value) -> tuple[float, str | None]:
    """Return the number as an operand holds it, and its dimension."""
    return value.number / (100 if value.unit in ("cent", "percent") else 1), units.get_dimension(value.unit)


def find_operands(claim: Claim, message: Message) -> list[Operand]:
    found: dict[tuple[float, str | None], Operand] = {}
    for operand in _OperandFinder(claim, message).find():
        if operand.number and math.isfinite(operand.number) and not _rests_on(operand, claim.value):
            key = round(operand.number, 9), operand.text if operand.is_aggregate else None
            found.setdefault(key, operand._replace(cost=operand.cost * (1 + len(found) / 2)))
        if len(found) == _MAX_OPERANDS:
            break
    return list(found.values())


def _rests_on(operand: Operand, value: Value) -> bool:
    """A number does not explain itself, not even by way of another that was computed from it."""
    beneath = (edge.fact for s in operand.sources if isinstance(s, Claim) for edge in s.resolution.edges if edge.fact)
    sources: Iterable[Fact | Claim] = chain(operand.sources, beneath)
    return any(is_same(source.value, value) for source in sources if source.value.readings)


class _OperandFinder:
    def __init__(self, claim: Claim, message: Message) -> None:
        self._claim = claim
        self._message = message
        self._binder = Binder(claim, message)
        self._terms = (
            words.find_terms(claim.context.sentence) | claim.context.label | words.find_terms(claim.value.unit or "")
        )
        self._terms |= words.find_terms(message.request) & _MULTIPLES if claim.call else frozenset()
        at = message.claims.index(claim)
        nearby = enumerate(message.claims[max(at - 60, 0) : at + 60], max(at - 60, 0))
        by_distance = sorted(nearby, key=lambda pair: (not self._is_beside(pair[1]), abs(pair[0] - at + 0.25)))
        self._stated = [
            c for _, c in by_distance if c.resolution is not PENDING and not isinstance(c.resolution, Exempt)
        ]

    def find(self) -> Iterator[Operand]:
        numbers = list(filter(_states_a_quantity, self._stated))
        beside = [claim for claim in numbers if self._is_beside(claim)]
        yield from self._make_value_operands(beside)
        yield from self._sum_stated(numbers)
        yield from self._make_duration_operands()
        yield from islice(self._make_value_operands(numbers[len(beside) :]), 8)
        yield from islice(self._aggregate_results(), 8)
        facts = self._rank_facts()
        yield from self._make_value_operands(facts[:6])
        for called_for, number in _CONSTANTS:
            if not called_for.isdisjoint(self._terms):
                yield Operand(number, None, str(number), (), 1)
        earlier = (c for c in self._message.state.recent_numbers if _states_a_quantity(c))
        yield from self._make_value_operands(islice(earlier, 4))
        yield from self._make_value_operands(facts[6:])

    def _is_beside(self, other: Claim) -> bool:
        own = self._claim
        return other.context.source is own.context.source and other.call is own.call

    def _make_value_operands(self, sources: Iterable[Fact | Claim]) -> Iterator[Operand]:
        target = self._claim.value.unit
        for source in sources:
            value = source.value
            number, dimension = normalize(value)
            text = format_number(number) if dimension != "percent" else f"{format_number(value.number)}%"
            if isinstance(source, Fact) and not dimension:
                dimension = "money" if is_money(source) and (source.currency or target == "money") else None
                if not _RATES.isdisjoint(source.label) and 1 < number <= 100:
                    yield Operand(number / 100, "percent", f"{text}%", (source,), compute_precision(number) / 100, 1.5)
            if target and value.unit and dimension not in ("money", "percent") and value.unit != target:
                for converted in units.convert(number, value.unit, target):
                    yield Operand(
                        converted,
                        units.get_dimension(target),
                        f"{text} {value.unit}s",
                        (source,),
                        compute_precision(converted),
                    )
                    dimension = value.unit  # as it stands, it cannot be added to one in the claim's unit
            yield Operand(number, dimension, text, (source,), compute_precision(number))

    def _make_duration_operands(self) -> Iterator[Operand]:
        for number, text, sources in dates.find_durations(self._claim, self._stated, self._message):
            yield Operand(number, "time", text, sources, compute_precision(number), is_aggregate=True)

    def _sum_stated(self, numbers: list[Claim]) -> Iterator[Operand]:
        """Sum the values of one sentence, and those of one list or table column."""
        groups: dict[object, list[Claim]] = defaultdict(list)
        for other in sorted(numbers, key=lambda claim: claim.value.start):
            sentence, unit = other.context.source, other.value.unit
            if sentence is None:
                groups[other.context.argument, other.call and other.call.tool].append(other)
                continue
            groups[id(sentence), unit].append(other)
            if sentence.list_id is not None:
                column = sentence.text.count("|", 0, other.value.start - sentence.start)
                groups[sentence.list_id, column, unit].append(other)
                if sentence.parents:
                    groups[sentence.parents[-1], other.context.label, unit].append(other)
        for group in groups.values():
            # Of several values in a line, the last is the line's amount.
            last_of_each = list({id(claim.context.source): claim for claim in group}.values())
            for members in (group, last_of_each) if len(last_of_each) < len(group) else (group,):
                fits = units.get_dimension(members[0].value.unit) == units.get_dimension(self._claim.value.unit)
                if len(members) > 2 and (fits or self._claim.value.unit == "percent"):
                    yield from self._sum(members)

    def _sum(self, members: Sequence[Fact | Claim], cost: float = 1) -> Iterator[Operand]:
        signed = [normalize(member.value)[0] * (-1 if member.value.negative else 1) for member in members]
        text = " + ".join(map(format_number, signed[:6])) + (f" + … ({len(signed)} values)" if len(signed) > 6 else "")
        dimension, grain = normalize(members[0].value)[1], min(map(compute_precision, signed[:50]))
        total = Operand(abs(sum(signed)), dimension, f"({text})", tuple(members[:20]), grain, cost, True)
        yield total
        if "mean" in self._terms or "per" in self._claim.context.clause:
            yield total._replace(number=total.number / len(signed), text=f"({text}) / {len(signed)}", grain=1e-9)

    def _aggregate_results(self) -> Iterator[Operand]:
        """Sum the columns of the lists at hand: whole, filtered by a word of the message, and times another column."""
        results = self._message.latest_results
        used = {edge.step for c in self._stated for edge in c.resolution.edges} | {
            e.step for e in self._binder.named_entities[:3]
        }
        results = [
            *results,
            *(
                o
                for n in sorted(used, reverse=True)
                if (o := self._message.evidence.observations.get(n)) and o not in results
            ),
        ]
        tables = [_list_rows(collection) for result in results[:6] for collection in result.parsed.collections[:20]]
        by_tool: dict[str, list[Entity]] = defaultdict(list)
        for result in self._message.state.turn_results[-_MAX_ROWS:] or results[::-1]:
            by_tool[result.call.tool] += [] if result.has_failed else [result.parsed.root]
        # Pages of one list are one list.
        pages: dict[str, list[Entity]] = defaultdict(list)
        for rows in reversed(tables):
            pages[rows[0].shape if rows else ""] += rows
        tables += [rows for rows in pages.values() if rows not in tables]
        columns = [column for rows in (*tables, *by_tool.values()) if len(rows) > 1 for column in _list_columns(rows)]
        columns += [column for roots in by_tool.values() if (column := _find_first_numbers(roots, self._message))]
        columns += [group for result in results[:4] for group in _list_sibling_fields(result.parsed.root)]
        columns += [column for result in results[:4] for column in _find_line_amounts(result)]
        columns.sort(key=self._rank_column, reverse=True)
        for column in columns[:3]:
            yield from self._sum(column)
        for one, other in combinations(columns[:6], 2):
            if [fact.entity for fact in one] == [fact.entity for fact in other] and one[0].entity is not one[1].entity:
                yield from self._sum_products(one, other)
        for column in columns[:2]:
            for subset in islice(self._filter(column), 3):
                yield from self._sum(subset)

    def _rank_column(self, column: list[Fact]) -> float:
        is_alike = self._binder.is_comparable(column[0]) and bool(self._claim.value.unit)
        return self._binder.rank(column[0]) + is_alike + (not column[0].label.isdisjoint(self._message.terms))

    def _sum_products(self, one: list[Fact], other: list[Fact]) -> Iterator[Operand]:
        # A product of two columns means something where each is an amount, a rate or a quantity, or is spoken of.
        meant = _FACTORS | self._message.terms
        is_meant = all(is_money(f) or f.value.unit == "percent" or f.label & meant for f in (one[0], other[0]))
        if is_meant and not (is_money(one[0]) and is_money(other[0])):
            total = sum(normalize(a.value)[0] * normalize(b.value)[0] for a, b in zip(one, other, strict=True))
            text = f"sum({one[0].field} × {other[0].field})"
            yield Operand(total, None, text, (*one[:10], *other[:10]), compute_precision(total), 1, True)

    def _filter(self, column: list[Fact]) -> Iterator[list[Fact]]:
        groups: dict[tuple[str, object], list[Fact]] = defaultdict(list)
        for fact in column:
            for name, given in fact.entity.fields.items():
                if isinstance(given, str | bool) and len(str(given)) < 30:
                    groups[name, given].append(fact)
        said = self._terms | self._message.terms | words.find_terms(self._message.request)
        subsets = [
            (words.find_terms(name if isinstance(given, bool) else str(given)), group)
            for (name, given), group in groups.items()
        ]
        for terms, group in sorted(subsets, key=lambda subset: not subset[0] & self._terms):
            if not terms.isdisjoint(said):
                rest = [fact for fact in column if fact not in group] if len(column) < 200 else []
                yield from (subset for subset in (group, rest) if 1 < len(subset) < len(column))

    def _rank_facts(self) -> list[Fact]:
        message, evidence = self._message, self._message.evidence
        used = (edge.fact.entity for claim in self._stated[:12] for edge in claim.resolution.edges if edge.fact)
        near = dict.fromkeys(chain(used, self._binder.named_entities[:8]))
        shown = (*evidence.requests[-2:], *message.latest_results, *evidence.results[-4:], *evidence.prompts[-2:])
        entities = (entity for o in shown if not o.has_failed for entity in o.parsed.entities[:12])
        said = message.terms | words.find_terms(message.request)

        def score(fact: Fact) -> float:
            source = evidence.get_source(fact)
            is_at_hand = source.number >= message.state.turn_start
            is_alike = bool(self._claim.value.unit) and self._binder.is_comparable(fact) and bool(fact.value.unit)
            ties = (
                fact.entity in near,
                is_at_hand,
                source.step.role == "user",
                is_alike,
                not said.isdisjoint(fact.label),
            )
            return min(self._binder.rank(fact), 3) + sum(ties)

        facts = (fact for entity in dict.fromkeys(chain(near, entities)) for fact in entity.facts[:30])
        # An echo of the agent's own doubtful value would let that value explain its parts.
        own = (
            fact
            for fact in facts
            if _is_quantity(fact) and not any(c.is_doubted for c in message.state.find_relayed_claims(fact))
        )
        return sorted(own, key=score, reverse=True)[: 2 * _MAX_OPERANDS]


def _states_a_quantity(claim: Claim) -> bool:
    copied = (edge.fact for edge in claim.resolution.edges if edge.fact and edge.relation == "used")
    is_a_number = (
        claim.value.kind == "number"
        and not claim.value.is_year
        and not claim.context.is_in_a_name
        and "end" not in words.find_terms(claim.context.before[-12:])
    )
    return (
        is_a_number
        and not isinstance(claim.resolution, Exempt)
        and (bool(claim.value.unit) or all(map(_is_quantity, copied)))
    )


def _is_quantity(fact: Fact) -> bool:
    value = fact.value
    is_an_id = not value.unit and fact.is_whole_field and not ID_TERMS.isdisjoint(find_field_terms(fact))
    is_in_a_name = not value.unit and not fact.is_whole_field and not fact.entity.is_prose and len(fact.within) < 30
    return value.kind == "number" and not is_an_id and not is_in_a_name and not value.is_year and value.number < 1e9


def _list_rows(collection: Collection) -> list[Entity]:
    return collection.members if len(collection.members) <= _MAX_ROWS else []


def _list_columns(rows: list[Entity]) -> list[list[Fact]]:
    columns: dict[str, list[Fact]] = defaultdict(list)
    for row in rows:
        for fact in row.facts:
            if fact.is_whole_field and _is_quantity(fact):
                columns[fact.field].append(fact)
    return [column for column in columns.values() if len(column) > 1]


def _list_sibling_fields(entity: Entity) -> list[list[Fact]]:
    """Return the numbers that one nested object holds, as in `{"costs": {"snow": 11200, "security": 36000}}`."""
    groups: dict[tuple[str, str | None], list[Fact]] = defaultdict(list)
    for fact in entity.facts[:_MAX_ROWS]:
        if _is_quantity(fact):
            groups[fact.field.rpartition(".")[0], fact.value.unit].append(fact)
    return [group for group in groups.values() if len(group) > 2]


def _find_first_numbers(roots: list[Entity], message: Message) -> list[Fact]:
    """Where a tool answers each call with a sentence, its first number is the answer."""
    texts = (message.evidence.observations[root.step].parsed.entities[1:2] for root in roots)
    firsts = [fact for text in texts for e in text if e.is_prose for fact in [*filter(_is_quantity, e.facts)][:1]]
    return firsts if 1 < len(firsts) == len(roots) else []


def _find_line_amounts(result: Observation) -> list[list[Fact]]:
    """In lines of text, such as a receipt's, the last number of each is the line's amount."""
    groups: dict[str | None, list[Fact]] = defaultdict(list)
    for entity in result.parsed.entities[:200]:
        for fact in [fact for fact in entity.facts if entity.is_prose and _is_quantity(fact)][-1:]:
            groups[fact.value.unit].append(fact)
    return [group for group in groups.values() if len(group) > 2]
