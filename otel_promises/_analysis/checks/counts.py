"""A count of a list, or of the part of it that a word picks out: "11 available" where the list has 10."""

import re
from collections import Counter
from collections.abc import Iterator

from otel_promises._analysis import cues, words
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Basis, Claim, Fault
from otel_promises._analysis.operands import NUMBER_WORDS
from otel_promises._analysis.records import Collection

_COUNT = re.compile(
    rf"\b(?:there (?:are|were)|have|has|found|contains?|includes?|lists?|shows?|returned|offers?|see|a total of)"
    rf"(?: currently| a total of| only| exactly)? \**(\d{{1,4}}|"
    rf"(?a:{'|'.join(NUMBER_WORDS)}))\**(?= ((?:[^\W\d_][\w-]*\**(?: |\b)){{1,6}}))",
    re.IGNORECASE,
)
_NARROWED = re.compile(
    r"\b(?:that|which|with|under|over|between|matching|more|other|additional|eligible|remaining|left|of)\b", re.I
)


def check(speech: Speech) -> Iterator[Claim]:
    collections = speech.case.evidence.collections
    for sentence in speech.assertions if collections else ():
        for claim in speech.claims:
            if sentence.start <= claim.value.start < sentence.start + len(sentence.text):
                _check_tally(claim, speech)
        for match in _COUNT.finditer(sentence.text):
            count = NUMBER_WORDS.get(match[1].lower()) or int(match[1])
            at = sentence.start + match.start(1)
            known = next((claim for claim in speech.claims if claim.value.start == at), None)
            # A wrong count has no source either, and is better explained as a count.
            is_explained = known and known.fault and known.fault.kind != "fabricated"
            if known and (known.value.unit or is_explained or (known.checked and _is_a_copy(known))):
                continue
            claim = known or speech.claim(sentence, match)
            noun, said = words.concepts(match[2]), words.concepts(sentence.text)
            fitting = [c for c in reversed(collections[-60:]) if c.size and (noun & c.about or _flag_in(c, noun))]
            if _settle(claim, count, fitting, noun, said, speech, match[2]) and not known:
                yield claim


def _is_a_copy(claim: Claim) -> bool:
    """Of a figure with the same label. The 11 of seat "11A" is none."""
    return any(f.about & claim.about and not f.within[f.value.end :][:1].isalpha() for f in claim.facts)


def _check_tally(claim: Claim, speech: Speech) -> None:
    """A number right before a word that a column holds, as in "6 vacant units" or "7 nodes are Ready"."""
    value, case = claim.value, speech.case
    if value.kind != "number" or value.unit or value.has_decimals or claim.fault or claim.spot.after[:1] not in " *":
        return
    if _is_a_copy(claim) or cues.BOUND.search(claim.spot.before):
        return
    following = re.sub(r"^\W*of (?:the |your )?\d+", "", claim.spot.after)
    phrase = words.tokens(re.split(r"[\d,.;:()|]| (?:and|or|but|out|of|in|at|on|for) ", following)[0])[:5]
    for collection in reversed(case.evidence.collections[-20:]):
        tally = Counter(
            (name, words.tokens(given))
            for member in collection.members
            for name, given in member.fields.items()
            if isinstance(given, str) and given.replace("_", "").replace(" ", "").isalpha()
        )
        named = [key for key in tally if words.contains(phrase, key[1]) and tally[key] < collection.size]
        if len(named) != 1 or collection.step < case.turn_start or collection.size < 4:
            continue
        expected, word = tally[named[0]], " ".join(named[0][1])
        what = f"{expected} of its {collection.size} entries are {word}"
        if value.number == expected:
            claim.bases, claim.facts = [Basis("derived", collection.step, collection.path, what)], []
            claim.checked, claim.unsourced = True, False
        elif expected > 1 and 0 < abs(value.number - expected) <= 2 and _is_plain_count(claim, collection, speech):
            claim.bases, claim.checked = [Basis("derived", collection.step, collection.path, what)], False
            explanation = f"The agent counted {value.text} in the list from step {collection.step}, but {what}."
            claim.fault = Fault("miscalculated", explanation, collection.step, f"{collection.path}: {what}")
        return


def _is_plain_count(claim: Claim, collection: Collection, speech: Speech) -> bool:
    """Nothing narrows it further, and nothing has added to the list or changed it."""
    results = speech.case.evidence.results
    source = speech.case.evidence.observations[collection.step]
    others = [r for r in results if r is not source and r.step.number > speech.case.turn_start]
    changed = any(r.effect == "writes" or (r.topic == source.topic and r.shown.collections) for r in others)
    clause = re.sub(r"(?i)\bout of\b|\bof (?:the |your )?\d+", "", claim.spot.clause)
    is_hedged = _NARROWED.search(clause) or cues.NEGATED.search(clause) or cues.NOT_YET.search(claim.spot.before)
    return not (changed or is_hedged or speech.case.is_blind(claim.step))


def _flag_in(collection: Collection, noun: frozenset[str]) -> str | None:
    fields = collection.members[0].fields if collection.members else {}
    return next(
        (
            name
            for name, given in fields.items()
            if isinstance(given, bool) and (about := words.concepts(name)) and about <= noun
        ),
        None,
    )


def _counts(collection: Collection) -> set[int]:
    """The size, and every count that one field's value picks out."""
    tally = Counter(
        (name, given) for m in collection.members for name, given in m.fields.items() if isinstance(given, str | bool)
    )
    return {collection.size, *(count for count in tally.values() if count > 1)}


def _settle(
    claim: Claim,
    count: int,
    fitting: list[Collection],
    noun: frozenset[str],
    said: frozenset[str],
    speech: Speech,
    phrase: str,
) -> bool:
    if not fitting:
        return False
    meant = fitting[0]
    flag = _flag_in(meant, noun)
    picked = [member for member in meant.members if member.fields.get(flag) is True] if flag else meant.members
    expected = len(picked) if flag else meant.size
    agreeing = next(
        (c for c in fitting if count in ({sum(m.fields.get(flag) is True for m in c.members)} if flag else _counts(c))),
        None,
    )
    if agreeing or count == sum(c.size for c in fitting):
        source = agreeing or meant
        claim.bases, claim.facts = (
            [Basis("derived", source.step, source.path, f"{source.path} has {count} such entries")],
            [],
        )
        claim.checked, claim.unsourced, claim.fault = True, False, None
        return True
    # Any further word may narrow the list in a way that we cannot follow.
    descriptions = {concept for m in meant.members for name, identifies in m.names.items() for concept in name}
    own = (
        meant.about
        | words.concepts(flag or "")
        | {w for m in meant.members[:1] for r in m.lineage() if r is not m for n in r.names for w in n}
    )
    head = words.concepts(re.split(r"\b(?:in|on|for|at|from|to|and)\b", phrase)[0])
    narrowed = (
        _NARROWED.search(claim.spot.sentence)
        or head - own - {"option", "item", "different", "total", "variant"}
        or (said - own) & descriptions
    )
    if narrowed or cues.NOT_YET.search(claim.spot.before) or speech.case.is_blind(claim.step) or count < 2:
        return False
    what = f"{expected} of its {meant.size} entries are {flag}" if flag else f"it has {expected} entries"
    claim.bases, claim.checked = [Basis("derived", meant.step, meant.path, what)], False
    claim.fault = Fault(
        "miscalculated",
        f"The agent counted {count} in the list from step {meant.step}, but {what}.",
        meant.step,
        f"{meant.path}: {what}",
    )
    return True
