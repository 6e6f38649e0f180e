"""Says which entity and field a claim is about."""

from collections.abc import Iterator
from functools import cached_property

from otel_promises._analysis.evidence.entities import AMOUNT_TERMS, ID_TERMS, MONEY_TERMS, Entity, Fact
from otel_promises._analysis.graph import Claim
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import units, words
from otel_promises._text.words import Name, Terms

_FILLER = words.load_terms("filler")
_CURRENT = words.find_terms("current")
_NOT_MENTIONED = 99
_MAX_FIELDS = 200


def is_money(fact: Fact) -> bool:
    return fact.value.unit in ("money", "cent") or (not fact.value.unit and not AMOUNT_TERMS.isdisjoint(fact.label))


def find_field_terms(fact: Fact) -> Terms:
    """Return the terms of the last part of the field's name, without those that only give its unit."""
    terms = words.find_terms(fact.field.rpartition(".")[2])
    return frozenset(term for term in terms if term not in units.SPELLINGS and term not in units.CURRENCIES) or terms


def find_entity_terms(entity: Entity) -> Terms:
    """Return the terms of every phrase that names or describes the entity."""
    return words.find_terms(
        " ".join(given for given in entity.fields.values() if isinstance(given, str) and len(given) < 80)
    )


def _is_in_words(fact: Fact) -> bool:
    return fact.entity.is_prose or fact.within.count(" ") > 4


def _is_abbreviation(term: str) -> bool:
    return len(term) < 3 and term.isalpha()


def _find_same_field(entity: Entity, matches: list[Fact]) -> Fact | None:
    places = {(match.field, match.value.kind) for match in matches if match.entity.shape == entity.shape}
    rivals = [fact for fact in entity.facts[:_MAX_FIELDS] if (fact.field, fact.value.kind) in places]
    return rivals[0] if rivals and not any(match.entity is entity for match in matches) else None


def _find_same_field_below(entity: Entity, matches: list[Fact]) -> Fact | None:
    """Find the field in the only member of a list that the entity holds, such as a customer's one order."""
    lists = (given for given in entity.fields.values() if isinstance(given, list) and len(given) == 1)
    rivals = (_find_same_field(member, matches) for (member,) in lists if isinstance(member, Entity))
    return next(filter(None, rivals), None)


class Binder:
    """Scores how well the words around one claim fit a fact, and finds the fact that they name."""

    def __init__(self, claim: Claim, message: Message) -> None:
        self._claim = claim
        self._message = message
        self._evidence = message.evidence
        self._label = claim.context.label

    @cached_property
    def mentions(self) -> dict[Name, int]:
        """Each name around the claim, with the number of the nearest scope that holds it."""
        own = words.tokenize(self._claim.value.text)
        scopes = reversed(list(enumerate(self._claim.context.scopes)))
        named = {name: level for level, scope in scopes for name in self._message.find_names(scope) if name != own}
        return {**self._find_aliases(named, own), **named}

    def _find_aliases(self, named: dict[Name, int], own: Name) -> dict[Name, int]:
        """A row of a listing ties a name to the id under which later results speak of the thing."""
        aliases: dict[Name, int] = {}
        for name, level in named.items():
            if len(rows := self._evidence.find_named(name)) == 1 and rows[0].parent and not rows[0].is_prose:
                ids = (other for other, identifies in rows[0].names.items() if identifies and other != own)
                aliases |= {other: level for other in ids if self._heads_another_record(other, rows[0])}
        return aliases

    def _heads_another_record(self, name: Name, row: Entity) -> bool:
        firsts = (next(iter(e.fields.values()), "") for e in self._evidence.find_named(name) if e is not row)
        return any(words.tokenize(str(first)[:80]) == name for first in firsts)

    @cached_property
    def named_entities(self) -> list[Entity]:
        """The entities that are identified by a name around the claim, the nearest and latest first."""
        nearest_first = sorted(self.mentions, key=lambda name: (self.mentions[name], name))
        named = (e for name in nearest_first for e in reversed(self._evidence.find_named(name)) if e.names[name])
        return list(dict.fromkeys(named))[:_MAX_FIELDS]

    def rank(self, fact: Fact) -> float:
        """Score how well the claim's words fit the fact's entity and field."""
        source = self._evidence.get_source(fact)
        score = 2.0 * min(len(self._label & fact.label), 2)
        if not score:
            around = words.find_terms(self._claim.context.sentence)
            score = float(not around.isdisjoint(fact.label) or not around.isdisjoint(source.topic))
            score += fact.entity.is_prose and len(around & words.find_terms(fact.within[:300])) > 1
        levels = [self.mentions[n] for e in fact.entity.walk_up() for n in e.names if n in self.mentions]
        return score + sum(2 / (1 + max(level - 1, 0)) / place for place, level in enumerate(sorted(levels), 1))

    def is_comparable(self, fact: Fact) -> bool:
        """Whether the fact holds the same type of value as the claim."""
        value, other = self._claim.value, fact.value
        if value.kind != other.kind:
            return False
        if value.kind != "number":
            return True
        if value.unit in ("money", "cent"):
            return is_money(fact)
        is_an_id = not ID_TERMS.isdisjoint(fact.label) and fact.is_whole_field and fact.label - ID_TERMS <= _FILLER
        fits = not value.unit or not other.unit or units.get_dimension(value.unit) == units.get_dimension(other.unit)
        return fits and not is_an_id

    def find_rival_entity(self, matches: list[Fact]) -> Fact | None:
        """Find the same field of the entity that the claim names, where every equal value belongs to another."""
        if not all(match.is_whole_field and not match.field.strip().isdigit() for match in matches):
            return None
        for entity in self.named_entities:
            rival = _find_same_field(entity, matches) or _find_same_field_below(entity, matches)
            if rival and all(self._prefers(entity, match) for match in matches):
                return rival
        return self._find_rival_by_word(matches[0]) if len({match.entity.path for match in matches}) == 1 else None

    def _find_rival_by_word(self, match: Fact) -> Fact | None:
        """A row may be named by one word of its title, as "the kettle" names `Gooseneck Kettle`."""
        rows = self._evidence.get_source(match).parsed.entities
        siblings = [
            row for row in rows[:_MAX_FIELDS] if row.shape == match.entity.shape and row.parent is match.entity.parent
        ]
        scopes = self._claim.context.scopes
        said = words.find_terms(scopes[0]) - match.label if scopes else frozenset()
        named = [
            row
            for row in siblings
            if not (words.find_terms(row.title) - find_entity_terms(match.entity)).isdisjoint(said)
        ]
        if len(named) != 1:
            return None
        around = words.find_terms(" ".join(scopes[1:]))
        return (
            _find_same_field(named[0], [match])
            if (find_entity_terms(match.entity) - find_entity_terms(named[0])).isdisjoint(around)
            else None
        )

    def find_rival_field(self, matches: list[Fact]) -> Fact | None:
        """Find the field that the claim's label names, where every equal value stands in another field."""
        if not self._label or not all(match.is_whole_field and match.field for match in matches):
            return None
        match = matches[0]
        for rival in match.entity.facts[:_MAX_FIELDS]:
            own = rival.label - match.label - _FILLER
            is_single = rival.is_whole_field and not isinstance(rival.entity.fields.get(rival.field), list)
            # A percentage that is given as one cannot have been meant for a field of bare numbers.
            lacks_unit = match.value.unit == self._claim.value.unit == "percent" and not rival.value.unit
            if own and own <= self._label and is_single and not lacks_unit and self.is_comparable(rival):
                around = words.find_terms(" ".join(self._claim.context.scopes[1:])) | self._label
                others = [other.label - rival.label - (_FILLER - _CURRENT) for other in matches]
                # An abbreviation in the field's name, such as "PE", may be spelled another way in the sentence.
                if all(
                    other and other.isdisjoint(around) and not any(map(_is_abbreviation, other)) for other in others
                ):
                    return rival
        return None

    def find_expected(self) -> Fact | None:
        """Find the one fact that the claim is plainly about, whatever its value."""
        ranked = [(fit + self.rank(fact), fact.step, fact) for fit, fact in self._find_fitting()]
        if not ranked:
            return None
        best, step, fact = max(ranked, key=lambda entry: entry[:2])
        tied = {other.value.text for score, at, other in ranked if score == best and at == step}
        return fact if len(tied) == 1 else None

    def _find_fitting(self) -> Iterator[tuple[int, Fact]]:
        named = [entity for entity in self.named_entities if not entity.is_prose]
        latest = (e for result in self._message.latest_results for e in result.parsed.entities[:_MAX_FIELDS])
        unit = self._claim.value.unit
        for entity in dict.fromkeys(
            (*named, *(e for e in latest if e.parent is None or any(map(_is_in_words, e.facts[:20]))))
        ):
            facts = [fact for fact in entity.facts[:_MAX_FIELDS] if self.is_comparable(fact)]
            for fact in facts:
                terms = find_field_terms(fact) or self._evidence.get_source(fact).topic
                if entity.is_prose or (_is_in_words(fact) and not self._is_subject(entity)):
                    is_code = not unit and self._evidence.get_source(fact).code
                    if len(fact.label & self._label) > 1 and fact.value.unit == unit and not is_code:
                        yield 0, fact
                elif entity.parent and entity not in named:
                    continue
                elif fact.is_whole_field and terms and (terms - _FILLER or terms) <= self._label:
                    yield 2, fact
                elif (
                    unit
                    and self._is_subject(entity)
                    and (fact.value.unit or unit == "money")
                    and (len(facts) == 1 or self._fits_part(fact))
                ):
                    yield 0, fact

    def _is_subject(self, entity: Entity) -> bool:
        """Whether the claim's sentence or a heading names the entity. Its line's other sentences do not."""
        context = self._claim.context
        levels = (
            self.mentions[name] for name, identifies in entity.names.items() if identifies and name in self.mentions
        )
        return any(level < 2 or context.sentence not in context.scopes[level] for level in levels)

    def _fits_part(self, fact: Fact) -> bool:
        """In `prices.economy`, the label may name the first part and the sentences around it the second."""
        return not fact.label.isdisjoint(self._label) and fact.label <= self._label | self._message.terms

    def _prefers(self, named: Entity, match: Fact) -> bool:
        """Whether a name that only this entity has stands nearer to the claim than any that only the match's has."""
        ours, theirs = (
            {name: i for e in one.walk_up() for name, i in e.names.items()} for one in (named, match.entity)
        )
        identifying = (name for name, identifies in ours.items() if identifies and name not in theirs)
        level = min((self.mentions.get(name, _NOT_MENTIONED) for name in identifying), default=_NOT_MENTIONED)
        other_level = min((self.mentions.get(name, _NOT_MENTIONED) for name in theirs if name not in ours), default=99)
        # Within one sentence, the order of names and values is too free to go by.
        is_nearer = max(level, 1) < other_level and level < _NOT_MENTIONED
        # A later clause is about something else.
        context = self._claim.context
        if level == 1 and context.source and not context.source.columns:
            lead = self._message.find_names(context.sentence[: context.sentence.find(context.clause)])
            is_nearer = is_nearer and not lead.isdisjoint(ours.keys() - theirs.keys())
        # Under a heading, a line with a label of its own may name a thing in words that we do not know.
        return is_nearer and (level < 2 or not self._label.isdisjoint(match.label | AMOUNT_TERMS | MONEY_TERMS))
