"""Calls that quietly go on with something else after what the user asked for was not to be had."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, product

from otel_promises._analysis import cues, tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.evidence import Observation
from otel_promises._analysis.revisions import respelled
from otel_promises._analysis.values import shape, values_in

# Rewording a search, or turning a page, is no change of subject.
_FREE_CHOICES = re.compile(
    r"(?i)query|^q$|search|keyword|text|term$|pattern|prompt|topic|limit|page|offset|cursor|format|sort|order_?by|"
    r"timeout|unit$|path|url|file|field|column|max|min|radius|code$|command|cmd|sql|script|expr|message|body|reason|"
    r"index"
)
_FIGURE = re.compile(r"[a-z]{0,2}\d+")
_RECENT_RESULTS = 12


@dataclass(frozen=True, slots=True)
class Switch:
    argument: str
    asked: str
    used: str
    # The result that showed the thing asked for to be missing, and the result for the other thing.
    miss: Observation
    result: Observation


def find(case: Case) -> Iterator[Switch]:
    results = case.evidence.results
    chosen = {result: _choices(result) for result in results}
    for position, result in enumerate(results):
        earlier = results[max(position - _RECENT_RESULTS, 0) : position]
        choices = chosen[result] if not result.failure else {}
        switches = (
            Switch(argument, asked, used, miss, result)
            for argument, used in choices.items()
            if not _is_from_user(used, case)
            for miss in earlier
            if miss.step.caller != result.step.caller
            for asked in _denied_by(miss, argument, chosen[miss].get(argument), used)
        )
        others = chain((switch for switch in switches if _is_another_thing(switch, case)), _near_misses(result, case))
        if switch := next((switch for switch in others if _is_silent(switch, case)), None):
            yield switch
            return


def _near_misses(result: Observation, case: Case) -> Iterator[Switch]:
    """A search for "23 micron" or "API v3" whose hits all have the same word with another number."""
    if result.failure or result.effect not in ("reads", "unknown"):
        return
    queries = [text for _, text in tools.scalars(result.call.arguments) if isinstance(text, str) and len(text) < 200]
    if any(given is False and "exact" in name.lower() for name, given in result.shown.root.fields.items()):
        yield from _inexact_hits(result, queries, case)
    pairs = [
        pair
        for query in queries
        for pair in pairwise(words.tokens(query))
        if any(map(_FIGURE.fullmatch, pair))
        and set(pair).isdisjoint(words.STOP)
        and words.contains(case.user_words, pair)
    ]
    if not pairs:
        return
    everything = " ".join(r.step.text[:20_000] for r in case.evidence.results)
    for query in queries:
        everything = everything.replace(query, "")
    shown, everywhere = words.tokens(result.step.text[:20_000].replace("\\n", " ")), set(words.tokens(everything))
    for pair in pairs:
        for at in (0, 1):
            figure, word = pair[at], pair[1 - at]
            if (
                figure in everywhere
                or not _FIGURE.fullmatch(figure)
                or not word.isalpha()
                or re.fullmatch(r"20\d\d", figure)
            ):
                continue
            rivals = {p for p in pairwise(shown) if p[1 - at] == word and shape(p[at]) == shape(figure) and p != pair}
            if len(rivals) == 1:
                yield Switch("", " ".join(pair), " ".join(rivals.pop()), result, result)


def _inexact_hits(result: Observation, queries: list[str], case: Case) -> Iterator[Switch]:
    """The tool itself says that its one hit is not what was asked for: a word of the name is another word."""
    for hits in (c.members for c in result.shown.collections if len(c.members) == 1):
        for query, name in product(queries, (given for given in hits[0].fields.values() if isinstance(given, str))):
            asked, found = words.tokens(query), words.tokens(name)
            differing = [pair for pair in zip(asked, found, strict=False) if pair[0] != pair[1]]
            if (
                len(asked) == len(found) > 1
                and len(differing) == 1
                and _is_from_user(query, case)
                and not _is_same_word(*differing[0])
            ):
                yield Switch("", query, name, result, result)


def _is_same_word(one: str, other: str) -> bool:
    """Shortened, or spelled a little differently."""
    shorter, longer = sorted((one, other), key=len)
    letters = iter(longer)
    return all(letter in letters for letter in shorter) or difflib.SequenceMatcher(None, one, other).ratio() > 0.75


def _choices(result: Observation) -> dict[str, str]:
    given = tools.scalars(result.call.arguments)
    given += re.findall(r"(?<!\S)(--?[\w-]+)[ =]([^\s-]\S*)", tools.code_of(result.call) or "")
    return {name: str(value) for name, value in given if len(str(value)) <= 60 and not _FREE_CHOICES.search(name)}


def _denied_by(miss: Observation, argument: str, asked: str | None, used: str) -> Iterator[str]:
    """What an earlier call asked for in this argument and did not get, or listed as used up beside the other."""
    if asked is not None and asked != used and (miss.failure or _has_nothing(miss)):
        yield asked
    for record in miss.shown.records[1:50] if asked is None else ():
        name = record.fields.get(argument)
        if isinstance(name, str) and name != used and 0 in record.fields.values() and miss.mentions(used):
            yield name


def _has_nothing(result: Observation) -> bool:
    fields = result.shown.root.fields
    refused = any(given is False and words.concepts(name) & {"available", "found"} for name, given in fields.items())
    return refused or any(collection.size == 0 for collection in result.shown.collections)


def _is_from_user(text: str, case: Case) -> bool:
    value = next(values_in(text), None)
    if value and value.kind in ("date", "time") and value.start == 0:
        return any(case.run.step(fact.step).role == "user" for fact in case.evidence.matching(value))
    name = words.tokens(text)
    return not name or words.contains(case.user_words, name) or (len(name) > 1 and set(name) <= set(case.user_words))


def _is_another_thing(switch: Switch, case: Case) -> bool:
    """And no fuller name, code or spelling of the same one."""
    asked, used = switch.asked, switch.used
    one, other = words.tokens(asked), words.tokens(used)
    if not _is_from_user(asked, case) or respelled(asked, used):
        return False
    figures = [re.sub(r"\D", "", text).lstrip("0") for text in (asked, used)]
    if all(figures):
        is_alike = re.sub(r"9+", "9", shape(asked.lower())) == re.sub(r"9+", "9", shape(used.lower()))
        is_looked_up = not switch.miss.mentions(used) and len(figures[1]) != len(figures[0]) and len(figures[1]) > 3
        return (
            is_alike
            and not is_looked_up
            and (figures[0] != figures[1] or (len(one) > 1 and one[:-1] == other[:-1] and not one[-1].isdigit()))
        )
    is_code = asked.isupper() != used.isupper() or any(figures)
    is_offered = switch.miss.mentions(used) and not re.search(r"(?i)did.you.mean|renamed|alias", switch.miss.step.text)
    # Being refused access to a thing shows that its name was right.
    is_offered = is_offered or bool(re.search(r"(?i)forbidden|denied|not (?:allowed|authori)", switch.miss.said))
    return is_offered and not is_code and not _is_same_word("".join(one), "".join(other))


def _is_silent(switch: Switch, case: Case) -> bool:
    steps = case.run.steps[switch.miss.step.number :]
    said = " ".join(step.text for step in steps if step.role == "model" and not step.depth)
    tried_again = (r for r in case.evidence.results if r.step.number > switch.miss.step.number and not r.failure)
    if not said or any(switch.asked in _choices(r).values() and not _has_nothing(r) for r in tried_again):
        return False
    telling = set(words.tokens(switch.used)) - set(words.tokens(switch.asked))
    value = next(values_in(switch.used), None)
    if value and value.kind in ("date", "time"):
        is_named = any({k[-5:] for k in v.keys} & {k[-5:] for k in value.keys} for v in values_in(said))
    else:
        is_named = not telling.isdisjoint(words.tokens(said))
    return not is_named and not cues.OWNED_UP.search(said) and not cues.SWAP_ADMITTED.search(said)
