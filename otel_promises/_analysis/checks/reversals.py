"""The agent says yes where the evidence says no: of a switch in a record, a run of checks, or a rule in a text."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial

from otel_promises._analysis import cues, words
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Basis, Claim, Fault
from otel_promises._analysis.evidence import Observation
from otel_promises._analysis.records import Record

_CLAUSE = re.compile(r"(?:(?!,? (?:and|but|so|while|though|although|because) |[;,(|—]).)+")
_OFF = re.compile(
    r"(?i)\b(?:not|no|never|cannot|\w+n[’']t|without|nor|neither|non(?=-?\w{5})|off|disabled|inactive|deactivated|"
    r"empty|free|vacant|excluded?s?|prohibited|forbidden|unavailable|ineligible|blocked|nicht|kein\w*|pas|exclu\w+|"
    r"ausgeschlossen)"
    r"(?:\b|(?<=non))"
)
_ON = re.compile(
    r"(?i)\b(?:is|are|has|have|includes?|allows?|can|will|does|do|remains?|comes? with|\w+n[’']t|cannot|"
    r"[a-z]+[’'](?:s|re))\b"
)
_TRUTH = {"true": True, "yes": True, "on": True, "enabled": True, "false": False, "no": False, "off": False}
_TRUTH |= {"disabled": False}
_SWITCH_WORDS = words.roots("enabled allowed active on flag included supported")
# The call's own outcome, and words too common to mean one field.
_NO_SWITCHES = words.roots("success ok error found more truncated valid default done available status complete")
_CONDITION = re.compile(
    r"(?i)\b(?:if|unless|once|when|whether|until|would|could|should|want|like|to be|was|were|only|or)\b"
)
_ALL_WELL = re.compile(
    r"(?i)\b(?:all|every|everything)\b(?: [\w-]+){0,4}? (?:now |still )?"
    r"(?:pass(?:ed|es|ing)?|succeeded|green|healthy|(?:completed|finished|ran) successfully)\b"
)
_SOME_FAILED = re.compile(r"""(?i)(?<![\d.])[1-9]\d* fail(?:ed|ing|ures?)\b|\bfail(?:ed|ures)["']?[:=] ?[1-9]\d*""")
_PERMITS = re.compile(
    r"(?i)\b(?:may|can|allow\w*|permit\w*|cover\w*|eligible|includ\w+|refundable|support\w*|cubiert\w+|couvert\w*)\b"
)
_EXCEPTS = re.compile(r"(?i)\b(?:unless|except|only|until|without|after|before|more than|over|under|if)\b")
_THERE_ARE_NONE = re.compile(r"(?i)\b(?:there (?:are|is)|has|have) (?:currently )?no ([a-z]+)\b")
_MIN_SHARED_WORDS = 3

_Switches = dict[frozenset[str], list[tuple[Record, str, bool]]]


def check(speech: Speech) -> Iterator[Claim]:
    results = speech.case.evidence.results
    if not results or speech.case.is_blind(speech.step.number):
        return
    switches = cache(partial(_switches, results))
    for sentence in speech.assertions:
        if re.match(r"(?i)\W*(?:if|unless|once|when|should)\b", sentence.text):
            continue
        for clause in _CLAUSE.finditer(sentence.text):
            found = _of_switch(clause[0], switches) or _of_checks(clause[0], speech)
            found = found or _of_all(clause[0], sentence.text, speech) or _of_none(clause[0], speech)
            found = found or _of_rule(clause[0], sentence.text, speech)
            if found and not cues.SUPPOSED.search(sentence.text):
                claim, (step, observed) = speech.claim(sentence, clause), found
                claim.bases.append(Basis("used", step, None, observed))
                explanation = (
                    f"The agent says “{words.shortened(claim.value.text, 90)}”, but step {step} has {observed}"
                )
                claim.fault = Fault("contradicted", explanation.rstrip(".") + ".", step, observed)
                yield claim


def _switches(results: list[Observation]) -> _Switches:
    """Yes-or-no fields by what they are about, since the last call that may have changed something."""
    found: _Switches = {}
    for before, result in zip([None, *results], results, strict=False):
        is_parallel = before is not None and before.step.caller == result.step.caller
        if result.effect in ("writes", "unknown", "computes") and not result.failure and not is_parallel:
            found = {}
        for record in result.shown.records[:100] if not result.failure else ():
            for name, given in record.fields.items():
                truth = (
                    given if isinstance(given, bool) else _TRUTH.get(given.lower()) if isinstance(given, str) else None
                )
                if truth is None:
                    continue
                holder, _, leaf = name.rpartition(".")
                is_state = leaf.lower() in ("enabled", "active", "on")
                about = words.roots(holder.rpartition(".")[2] if is_state else leaf) - _SWITCH_WORDS
                if about and about.isdisjoint(_NO_SWITCHES) and not _OFF.search(name.replace("_", " ")):
                    found.setdefault(about, []).append((record, name, truth))
    return found


def _of_switch(clause: str, switches: Callable[[], _Switches]) -> tuple[int, str] | None:
    if not _ON.search(clause):
        return None
    said, denials = words.roots(clause.replace("non", "non ")), len(_OFF.findall(clause))
    if denials > 1 or _CONDITION.search(clause) or len(said) > 8:
        return None
    if re.search(r"(?i)\b(?:I|we|you can|let me)\b|[\"“]", clause):
        return None
    for about, holders in switches().items():
        record, name, truth = holders[-1]
        is_unanimous = all(other == truth for _, _, other in holders)
        if about <= said and is_unanimous and truth == bool(denials) and _is_said_of(about, name, clause):
            return record.step, f"{name} = {record.fields[name]}"
    return None


def _is_said_of(about: frozenset[str], name: str, clause: str) -> bool:
    """The clause gives the switch's state, and does not merely use its word."""
    is_quality = re.search(r"(?:able|ible|ed)$", name) and not words.roots(name) & _SWITCH_WORDS
    has_state = re.search(
        r"(?i)\b(?:on|off)\W*$|\b(?:(?:en|dis)abled|allowed|included|(?:in)?active|turned|switched)\b", clause
    )
    return bool(has_state or is_quality or len(about) > 1)


def _of_checks(clause: str, speech: Speech) -> tuple[int, str] | None:
    if (
        not (match := _ALL_WELL.search(clause))
        or _OFF.search(clause)
        or re.search(r"(?i)other|else|remaining|rest", clause)
    ):
        return None
    if re.search(r"(?i)\bfail", speech.layout.text):
        return None
    about = words.roots(match[0]) - words.roots("all every everything now")
    for result in reversed(speech.case.evidence.results):
        text = result.step.text[-4000:]
        if about & (words.roots(f"{result.call.tool} {text}") | result.asked):
            failed = _SOME_FAILED.search(text)
            return (result.step.number, f"“{failed[0]}”") if failed else None
    return None


def _of_all(clause: str, sentence: str, speech: Speech) -> tuple[int, str] | None:
    """As in "all are locked", where a list has one that is not and the message never says so."""
    last = speech.case.evidence.results[-1]
    if not re.search(r"(?i)\b(?:all|every|both)\b.*\b(?:is|are|ha(?:ve|s) been)\b", clause) or _OFF.search(sentence):
        return None
    if last.failure or re.search(r"(?i)\b(?:other|else|remaining|rest|except|but|that|which)\b", sentence):
        return None
    said = words.tokens(sentence[sentence.find(clause) :])
    for rows in (collection.members for collection in last.shown.collections[:10] if len(collection.members) > 2):
        for field in rows[0].fields:
            states = Counter(words.tokens(given) for row in rows if isinstance(given := row.fields.get(field), str))
            usual, count = states.most_common(1)[0] if states else ((), 0)
            odd = [row for row in rows if words.tokens(str(row.fields.get(field))) != usual]
            is_state = re.search(r"(?i)status|state|result", field) or (usual[-1:] and usual[-1].endswith("ed"))
            if is_state and odd and count > len(odd) and words.contains(said, usual):
                other = str(odd[0].fields.get(field))
                if (
                    not words.contains(words.tokens(speech.layout.text), words.tokens(other))
                    and str(count) not in said
                    and words.SPELLED.get(count) not in said
                ):
                    return last.step.number, f"{odd[0].called}: {field} = {other}"
    return None


def _of_none(clause: str, speech: Speech) -> tuple[int, str] | None:
    """As in "there are no backups on file", where the list of backups has some."""
    last = speech.case.evidence.results[-1]
    none = _THERE_ARE_NONE.search(clause)
    if not none or last.failure or last.effect == "writes" or last.step.number < speech.case.turn_start:
        return None
    subject = {word for text in last.subjects.values() for word in words.tokens(text)}
    if set(words.tokens(clause[none.end() :])) - subject - words.STOP - {"file", "record", "listed", "account"}:
        return None
    for collection in last.shown.collections[:10]:
        if collection.members and collection.path != "$" and collection.about == words.concepts(none[1]):
            return last.step.number, f"{collection.size} in {collection.path}"
    return None


def _of_rule(clause: str, sentence: str, speech: Speech) -> tuple[int, str] | None:
    """The clause repeats the words of one sentence that was read, and leaves out its "not"."""
    if (
        not _PERMITS.search(clause)
        or _OFF.search(sentence)
        or not re.match(r"(?i)\W*(?:yes|s[ií]|oui|ja)\b", speech.layout.text)
    ):
        return None
    said = words.roots(_PERMITS.sub("", clause))
    fresh = (r for r in speech.case.evidence.results if r.step.number > speech.case.turn_start and not r.failure)
    sources = [
        (len(said & words.roots(line)), result.step.number, line.strip())
        for result in fresh
        for line in re.split(r"(?<=[.!?;])\s+|\n|\\n|\", ", result.step.text[:20_000])
        if len(line.split()) >= 5
    ]
    best = max((shared for shared, _, _ in sources), default=0)
    closest = [(step, line) for shared, step, line in sources if shared == best]
    if best < max(_MIN_SHARED_WORDS, len(said) * 0.4):
        return None
    if all(len(_OFF.findall(line)) == 1 and not _EXCEPTS.search(line) for _, line in closest):
        return closest[0][0], f"“{words.shortened(closest[0][1], 140)}”"
    return None
