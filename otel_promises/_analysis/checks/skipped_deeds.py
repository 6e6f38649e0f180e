"""The user asked for several things, the agent did some of them, and it reports another as done too."""

import re

from otel_promises._analysis import cues, tools, words
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Claim, Fault
from otel_promises._analysis.evidence import Observation

# The words of one line name one deed. The first says what was done all by itself.
_SPECIFIC = (
    "refund reimburse credit return reverse", "push", "commit", "merge", "deploy release rollout apply ship promote",
    "restart reboot bounce rollout start", "delete remove drop purge rm erase destroy terminate prune clear",
    "cancel void terminate delete", "silence mute snooze suppress",
    "revoke remove delete", "save write csv dump export store parquet excel open tee", "archive",
    "email mail send notify message forward reply", "notify send post message mail page alert comment invite",
    "page notify alert escalate", "forward send", "invite send attendee event", "upload put cp sync attach",
    "publish release post deploy", "assign owner", "unlock", "waive fee credit", "escalate transfer handoff priority",
    "close resolve status state", "tag label", "rotate renew", "lock block freeze",
    "freeze block lock", "attach upload",
)  # fmt: skip
_MEANS = {words.root(line.split()[0]): {words.root(word) for word in line.split()} for line in _SPECIFIC}
# These say little without their object.
_GENERAL = words.roots(
    "submit create open file add send book schedule place issue set log raise request reserve update enable disable"
)
_IRREGULAR = {"sent": "send", "set": "set", "frozen": "freeze", "froze": "freeze"}
_VERB = rf"(?P<verb>[a-z]+ed|{'|'.join(_IRREGULAR)})\b"
_ADVERBS = r"(?:(?:now|just|also|then|successfully) )*"
_OWN = re.compile(r"\b(?:I|we)(?:[’']ve| have)? (?:\w+ )?(?:\w+ed|sent|set|made|put|ran|wrote|froze)\b", re.IGNORECASE)
_ACTIVE = re.compile(rf"(?:\b(?:I|we)(?:[’']ve| have)? |^\W*|, | and ){_ADVERBS}\**{_VERB}", re.IGNORECASE)
_PASSIVE = re.compile(rf"\b(?:has|have) {_ADVERBS}been {_ADVERBS}\**{_VERB}", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;(]| (?:and|so|for|to|with|on|at|in|from|as|because) ")


def find(speech: Speech, sentence: Speech.Sentence) -> Claim | None:
    case, text = speech.case, sentence.text
    if not speech.is_answer or case.is_blind(speech.step.number) or case.has_inherited_steps:
        return None
    doers = [r for r in case.evidence.results if r.effect != "reads" and r.effect != "notes"]
    if not doers or any(r.effect == "delegates" or r.step.relays for r in doers):
        return None
    is_own = _OWN.search(text) is not None
    active = (m for m in _ACTIVE.finditer(text) if is_own or (m.start() == 0 and m["verb"][0].isupper()))
    for match in (*active, *_PASSIVE.finditer(text)):
        lead = text[: match.end()]
        if cues.NEGATED.search(lead) or cues.NOT_YET.search(lead) or re.search(r"(?i)already|earlier|previous", text):
            continue
        verb = words.root(_IRREGULAR.get(match["verb"].lower(), match["verb"]))
        is_passive = match.re is _PASSIVE
        phrase = (
            _CLAUSE_END.split(text[: match.start()])[-1]
            if is_passive
            else re.split(r"[,;(.]| and ", text[match.end() :])[0]
        )
        if _was_skipped(verb, words.roots(phrase), doers, speech, is_passive=is_passive):
            claim = speech.claim(sentence, match)
            explanation = f"The agent says “{match['verb']}”, but no call before step {claim.step} did that."
            claim.fault = Fault("unperformed_action", explanation)
            return claim
    return None


def _was_skipped(
    verb: str, what: frozenset[str], doers: list[Observation], speech: Speech, *, is_passive: bool
) -> bool:
    requested = words.roots(" ".join(speech.case.user_words[-150:]))
    if verb not in _MEANS and verb not in _GENERAL:
        return False
    witnesses = speech.case.evidence.results if is_passive else doers
    done = set[str]().union(*(_account_of(result, verb) for result in witnesses))
    if verb in _MEANS:
        # One word cannot stand for two deeds that the user told apart, as in "cancel it and delete the account".
        means = _MEANS[verb] - (requested & _MEANS.keys() - {verb} if verb in requested else set())
        redirects = any(">" in (tools.code_of(r.call) or "") for r in doers)
        return not means.isdisjoint(requested) and means.isdisjoint(done) and not (redirects and "tee" in means)
    asked_for = what & requested - _GENERAL
    return bool(asked_for) and what.isdisjoint(done - _GENERAL) and _is_outnumbered(verb, doers)


def _is_outnumbered(verb: str, doers: list[Observation]) -> bool:
    """No call bears the verb's own name. One that does may have done it under other words."""
    return not any(verb in words.roots(tools.name_of(r.call)) or tools.code_of(r.call) for r in doers)


def _account_of(result: Observation, verb: str) -> frozenset[str]:
    """All that a call and its result say was done. A hint at what else could be done is no part of that."""
    if result.broken and verb in words.roots(result.step.text[-300:]) and tools.code_of(result.call):
        return frozenset()  # the command got as far as this deed, and failed at it
    text = re.sub(r"""(?i)["'](?:hint|note|next\w*|tip)["']: ?["'][^"']*""", "", result.step.text[:6000])
    names = " ".join(name for name, _ in tools.scalars(result.call.arguments))
    return result.asked | words.roots(f"{result.call.tool} {names} {text} {result.call.arguments}"[:12000])
