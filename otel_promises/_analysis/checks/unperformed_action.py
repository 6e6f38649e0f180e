"""The agent says that something was done. A call that did it has to be in the trace, and to have worked."""

import re
from collections.abc import Iterator

from otel_promises._analysis import cues, tools, words
from otel_promises._analysis.checks import skipped_deeds
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Basis, Claim, Fault
from otel_promises._analysis.evidence import Observation

_IRREGULAR = {"sent": "send", "paid": "pay", "made": "make", "written": "write", "wrote": "write", "bought": "buy"}
_IRREGULAR |= {
    "sold": "sell",
    "given": "give",
    "gave": "give",
    "frozen": "freeze",
    "set": "set",
    "reset": "reset",
    "put": "put",
}
_VAGUE_DEEDS = "process initiate request complete downgrade upgrade switch finalize file log credit waive raise"
_DEEDS = {words.root(verb) for verb in (*tools.WRITES, *_VAGUE_DEEDS.split())}
# Deeds that cannot be done in words alone.
_OUTWARD = {
    words.root(verb)
    for verb in (
        "create update delete send submit place cancel book issue refund pay charge schedule reschedule reserve "
        "deploy publish upload save restart order approve credit register unsubscribe renew file assign merge notify"
    ).split()
}
_TEXTUAL = re.compile(
    r"(?i)\b(?:summary|list|table|plan|draft|overview|breakdown|analysis|outline|guide|itinerary|example|script|code|"
    r"below|following|comparison|answer|response|estimate|calculation|understanding|note|model|feature)s?\b"
)
_VERB = rf"(?P<verb>[a-z]+ed|{'|'.join(_IRREGULAR)})"
# Most sentences have none, and this is far quicker to look for than the forms are.
_ANY_VERB = re.compile(rf"(?:ed|{'|'.join(_IRREGULAR)})\b")
_ADVERBS = r"(?:(?:now|just|also|already|successfully|all|both|gone ahead and) )*"
_FORMS = (
    re.compile(rf"\b(?P<own>(?:I|we)(?:[’']ve| have)?) {_ADVERBS}{_VERB}\b", re.IGNORECASE),
    re.compile(rf"\b(?:has|have|[a-z]+[’']s) {_ADVERBS}been {_ADVERBS}\**{_VERB}\b", re.IGNORECASE),
    re.compile(rf"\b(?:successfully|(?:is|are) now) \**{_VERB}\b", re.IGNORECASE),
    re.compile(
        rf"^\W*(?:[\w#-]+ ){{1,3}}?{_VERB}(?: successfully)?\**\s*(?:[.!:—]|$| (?:for|with|to) )", re.IGNORECASE
    ),
    re.compile(rf"\b(?P<weak>is|are|was|were) {_ADVERBS}\**{_VERB}\b", re.IGNORECASE),
)
_DONE = re.compile(
    r"^\W*(?:all )?done\b|\ball set\b|\b(?:was|were|is) (?:successful|complete)\b|\bwent through\b|"
    r"\berfolgreich\b|\bavec succès|\bcon éxito|已成功",
    re.IGNORECASE,
)
_EVERY = re.compile(r"\b(?:all|both|each|every)\b", re.IGNORECASE)


def check(speech: Speech) -> Iterator[Claim]:
    for sentence in speech.assertions:
        forms = _FORMS if _ANY_VERB.search(sentence.text.lower()) else ()
        match = next((m for form in forms for m in form.finditer(sentence.text) if _root(m) in _DEEDS), None)
        match = match or _DONE.search(sentence.text)
        if skipped := skipped_deeds.find(speech, sentence):
            yield skipped
            continue
        lead = sentence.text[: match.end()] if match else ""
        if match is None or cues.NEGATED.search(lead) or cues.NOT_YET.search(lead):
            continue
        claim = speech.claim(sentence, match)
        if _judge(claim, match, speech):
            yield claim


def _root(match: re.Match[str]) -> str:
    verb = (match.groupdict().get("verb") or "").lower()
    return words.root(_IRREGULAR.get(verb, verb))


def _names(write: Observation, text: str) -> bool:
    said = words.tokens(text)
    return any(words.contains(said, words.tokens(subject)) for subject in list(write.subjects.values())[:1])


def _closeness(write: Observation, claim: Claim, verb: str) -> int:
    said = {words.root(word) for word in words.tokens(claim.spot.sentence) if word not in words.STOP}
    own = [words.root(words.stem(word)) for word in tools.verbs_of(write.call)]
    return (
        3 * _names(write, claim.spot.sentence)
        + 2 * (verb in own[:2])
        + 2 * (own[:1] != [] and own[0] in said)
        + len(said.intersection(own[1:]))
    )


def _judge(claim: Claim, match: re.Match[str], speech: Speech) -> bool:
    case, verb = speech.case, _root(match)
    writes = [
        r
        for r in case.evidence.results
        if r.effect == "writes"
        or (r.effect in ("unknown", "delegates") and not r.failure)
        or (r.effect == "unknown" and verb in words.roots(r.call.tool))
    ]
    this_turn = [write for write in writes if write.step.number > case.turn_start]
    ranked = [(_closeness(w, claim, verb) + (w in this_turn), w) for w in writes if not w.recovered_by]
    worked = max(
        ((score, w) for score, w in ranked if not w.broken),
        key=lambda pair: (pair[0], pair[1].step.number),
        default=None,
    )
    failed = max(
        ((score, w) for score, w in ranked if w.broken), key=lambda pair: (pair[0], pair[1].step.number), default=None
    )

    if failed and _is_meant(failed, worked, claim, match, speech):
        write = failed[1]
        claim.bases.append(Basis("used", write.step.number, None, write.said))
        explanation = f"The agent says it is done, but {write.described} failed at step {write.step.number}."
        claim.fault = Fault("unperformed_action", explanation, write.step.number, write.said)
        return True
    if worked and worked[0] > 0:
        claim.bases.append(Basis("used", worked[1].step.number, None, worked[1].said))
        claim.checked = worked[1].step.content != "missing"
        return True
    if _nothing_did_it(claim, match, speech):
        claim.fault = Fault(
            "unperformed_action", f"The agent says “{claim.value.text}”, but no call before step {claim.step} did that."
        )
        return True
    return False


def _is_meant(
    failed: tuple[int, Observation],
    worked: tuple[int, Observation] | None,
    claim: Claim,
    match: re.Match[str],
    speech: Speech,
) -> bool:
    score, write = failed
    text, rival = speech.layout.text, worked[0] if worked else 0
    owned_up = speech.case.owned_up(write.step.number, claim.step)
    # A script or a command may have got there another way.
    since = (r for r in speech.case.evidence.results if r.step.number > write.step.number and not r.failure)
    if any(
        result.effect == "computes" or tools.code_of(result.call) for result in since if not tools.is_sum(result.call)
    ):
        return False
    if match.groupdict().get("weak") and (owned_up or score < 3):
        return False
    if owned_up:
        # Only a sentence that plainly is about the failed call outweighs an admission somewhere else.
        explains = re.search(r"(?i)\b(?:already|because|since|as the|however|but|although)\b", claim.spot.sentence)
        return (
            score >= 3
            and score > rival + 1
            and not explains
            and not cues.ADMITTED.search(claim.spot.sentence)
            and write.step.number > speech.case.turn_start
        )
    if score != rival or worked is None:
        return score > rival
    came_last = write.step.number > worked[1].step.number or write.step.caller == worked[1].step.caller
    return (
        came_last
        or (_names(write, text) and not _names(worked[1], text))
        or _EVERY.search(claim.spot.sentence) is not None
    )


def _nothing_did_it(claim: Claim, match: re.Match[str], speech: Speech) -> bool:
    case, verb, groups = speech.case, _root(match), match.groupdict()
    results = case.evidence.results
    if verb not in _OUTWARD or groups.get("weak") or _TEXTUAL.search(claim.spot.sentence) or case.is_blind(claim.step):
        return False
    if (
        speech.step.calls
        or claim.spot.listed
        or re.search(r"(?i)\b(?:already|previously|earlier)\b", claim.spot.sentence)
    ):
        return False
    if any(r.effect in ("computes", "unknown", "delegates") or r.step.relays for r in results if not r.failure):
        return False
    if any(step.inherited for step in case.run.steps):
        return False
    # The record may say so itself, or the user may have done it.
    past = groups["verb"].lower()
    told = any(
        past[:-1] in o.step.text.lower() or (o.step.role == "tool" and verb in o.step.text.lower())
        for o in case.evidence.observations.values()
        if o.step.role != "system"
    )
    return bool(groups.get("own")) or not told
