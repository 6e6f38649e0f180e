"""The agent says the opposite of what a record says: another status, or that something is absent when it is there."""

import re
from collections.abc import Iterator

from otel_promises._analysis import cues, words
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Basis, Claim, Fault
from otel_promises._analysis.owners import Ownership
from otel_promises._analysis.records import Record
from otel_promises._analysis.values import shape

# Words in one group say the same thing. A later stage of a delivery implies the earlier ones.
_STATUS_GROUPS = (
    "delivered arrived", "shipped dispatched transit", "pending waiting queued", "processed processing",
    "cancelled canceled void", "returned", "refunded", "active enabled running online healthy up",
    "inactive disabled suspended stopped offline down", "paid settled", "unpaid overdue", "open reopened unresolved",
    "closed resolved", "approved accepted granted", "rejected denied declined", "failed failing failure error",
    "passed succeeded successful success completed complete finished done", "expired", "delayed", "merged", "confirmed",
)  # fmt: skip
_GROUP_OF = {word: group.split()[0] for group in _STATUS_GROUPS for word in group.split()}
_GROUP_OF |= {"on time": "on time", "on schedule": "on time"}
_IMPLIED = {
    "delivered": {"shipped", "processed", "paid", "passed", "confirmed"},
    "shipped": {"processed", "paid", "confirmed"},
    "processed": {"paid", "confirmed", "passed"},
    "passed": {"processed", "closed", "approved", "paid", "confirmed", "delivered"},
    "confirmed": {"processed", "passed", "approved", "active"},
    "cancelled": {"refunded", "closed", "inactive", "processed"},
    "merged": {"closed", "approved"},
    "pending": {"open", "active", "processed", "unpaid", "confirmed"},
    "open": {"active", "pending", "unpaid"},
    "unpaid": {"open", "pending"},
    "expired": {"inactive"},
}
_LINK = r"\b(?:is|are|was|were|has|have|remains?|shows? as|marked as|status(?: is| of)?:?)\**"
_FILL = r"(?: (?:been|now|currently|already|still|in|successfully))*"
_STATUS = re.compile(
    rf"{_LINK}{_FILL} [*\"“'`]*({'|'.join(w for w in _GROUP_OF if w not in ('up', 'down', 'error'))})\b(?! (?:to|by|"
    r"for) (?:you|be)\b)",
    re.I,
)
_STATE = re.compile(
    rf"\b(?:is|are)(?P<short>n[’']t)?{_FILL}(?P<not> not)?{_FILL} \**(?P<word>out of stock|stock|[a-z]+)\b", re.I
)
_ABSENT = re.compile(
    r"\b(?:(?:is|are|has|have|was|with) no|(?:does|do|did) ?n[o’']t (?:yet )?(?:have|include|list|show)(?: an?| any)?) "
    r"((?:[a-z][\w-]* ?){1,3})",
    re.IGNORECASE,
)
_KIND_OF_FIELD = frozenset(("id", "number", "address", "code"))


def check(speech: Speech) -> Iterator[Claim]:
    for sentence in speech.assertions if speech.case.evidence.results else ():
        for pattern, judge in ((_STATUS, _status), (_STATE, _flag), (_ABSENT, _absence)):
            for match in pattern.finditer(sentence.text):
                lead = sentence.text[: match.start()]
                if cues.NOT_YET.search(lead) or cues.SUPPOSED.search(lead):
                    continue
                claim = speech.claim(sentence, match)
                if judge(claim, match, speech):
                    yield claim


def _subjects(claim: Claim, speech: Speech, *, own_line_only: bool = False) -> list[Record]:
    """The records that the nearest naming scope identifies, the latest first. None where it names several things."""
    owner = Ownership(claim, speech.pointing)
    found = [r for r in owner.pointed_at if not r.prose]
    for depth in range(1 if own_line_only else len(claim.spot.scopes)):
        named = [
            r for r in found if any(isinstance(mark, tuple) and r.names.get(mark) for mark in owner.marks(r)[depth])
        ]
        if named:
            return sorted(named, key=lambda record: -record.step)
    return []


def _the_one_with(
    field_test: "re.Pattern[str] | frozenset[str]", records: list[Record], kind: type
) -> tuple[Record, str] | None:
    def fits(name: str) -> bool:
        return (
            bool(field_test.fullmatch(name))
            if isinstance(field_test, re.Pattern)
            else words.concepts(name) == field_test
        )

    holders = [(r, name) for r in records for name, given in r.fields.items() if isinstance(given, kind) and fits(name)]
    return (
        holders[0]
        if len({record.called for record, _ in holders}) == 1
        and len({r for r, _ in holders if r.step == holders[0][0].step}) == 1
        else None
    )


def _written_since(record: Record, speech: Speech) -> bool:
    """A later write may have changed what the record says, unless it was plainly about another of its kind."""
    names = {name for holder in record.lineage() for name in holder.names}
    shapes = {shape("".join(name)) for name in names}

    def could_touch(subjects: list[tuple[str, ...]]) -> bool:
        return not names.isdisjoint(subjects[:1]) or not any(
            shape("".join(subject)) in shapes for subject in subjects[:1]
        )

    later = (r for r in speech.case.evidence.results if r.step.number > record.step and not r.failure)
    return any(
        r.effect in ("writes", "unknown") and could_touch(list(map(words.tokens, r.subjects.values()))) for r in later
    )


def _conclude(claim: Claim, record: Record, field: str, agrees: bool, speech: Speech) -> bool:
    observed = words.shortened(f"{record.called + ': ' if record.called else ''}{field} = {record.fields[field]}", 140)
    if not agrees and (_written_since(record, speech) or speech.case.is_blind(claim.step)):
        return False
    claim.bases.append(Basis("used", record.step, f"{record.path}.{field}", observed))
    claim.checked = agrees
    if not agrees:
        claim.fault = Fault(
            "contradicted",
            f"The agent says “{claim.value.text}”, but step {record.step} has {observed}.",
            record.step,
            observed,
        )
    return True


def _status(claim: Claim, match: re.Match[str], speech: Speech) -> bool:
    holder = _the_one_with(re.compile(r"(?i)(?:\w+_)?(?:status|state)"), _subjects(claim, speech), str)
    # In "roaming is disabled on line 7" the subject is one of the record's switches, and not the record.
    subject_words = words.concepts(" ".join(claim.spot.before.split()[-1:]))
    if holder is None or not subject_words.isdisjoint(
        speech.case.evidence.flags - words.concepts(f"{holder[0].shape} {holder[1]}")
    ):
        return False
    record, field = holder
    # "Success" at the top of a result is the call's status, and after a write "completed" tells of the deed.
    is_envelope = record.parent is None and record.fields[field].lower() in ("success", "ok")
    after_write = speech.case.evidence.observations[record.step].effect == "writes"
    if is_envelope or (after_write and _GROUP_OF[match[1].lower()] in ("passed", "processed", "confirmed")):
        return False
    actual_words = re.findall(r"[a-z]+", record.fields[field].lower())
    actual, said = {_GROUP_OF[w] for w in actual_words if w in _GROUP_OF}, _GROUP_OF[match[1].lower()]
    actual |= {"on time"} if actual_words[:2] in (["on", "time"], ["on", "schedule"], ["ontime"]) else set()
    if said == "on time" and actual.isdisjoint(("on time", "delayed", "cancelled")):
        return False
    if said in actual or any(said in _IMPLIED.get(group, ()) for group in actual):
        return _conclude(claim, record, field, True, speech)
    # The subject has to be the record itself: in "the refund for order 7 is pending" it is not.
    subject = words.tokens(claim.spot.sentence.partition(match[0])[0])
    about_it = match[0].lower().startswith("status") or not set(subject) & {
        "refund",
        "payment",
        "request",
        "return",
        "exchange",
        "line",
    } - set(words.tokens(record.shape))
    mentions_actual = not set(actual_words).isdisjoint(words.tokens(claim.spot.sentence))
    elsewhere = any(
        re.search(rf"(?<![a-z]){match[1].lower()}", given.lower())
        for r in (record, *record.children)
        for given in r.fields.values()
        if isinstance(given, str)
    )
    named_here = bool(_subjects(claim, speech, own_line_only=True)) or match[0].lower().startswith("status")
    return (
        bool(actual)
        and about_it
        and named_here
        and not mentions_actual
        and not elsewhere
        and _conclude(claim, record, field, False, speech)
    )


def _flag(claim: Claim, match: re.Match[str], speech: Speech) -> bool:
    word, denied = match["word"].lower(), bool(match["not"] or match["short"])
    if word in ("out of stock", "unavailable"):
        word, denied = "stock" if "stock" in word else "available", not denied
    about = words.concepts(word)
    if not about or about.isdisjoint(speech.case.evidence.flags):
        return False
    holder = _the_one_with(about, _subjects(claim, speech, own_line_only=True), bool)
    if holder is None or re.match(r" (?:for|to|in|with|on|at|as)\b", claim.spot.after):
        return False
    return _conclude(claim, *holder, holder[0].fields[holder[1]] != denied, speech)


def _absence(claim: Claim, match: re.Match[str], speech: Speech) -> bool:
    phrase = re.split(
        r"\b(?:available|associated|for|on|in|yet|listed|provided|assigned|because|as|since|to|at)\b", match[1]
    )[0]
    wanted = words.concepts(phrase) - _KIND_OF_FIELD
    if not wanted or re.search(r"(?i)\b(?:i|we)\W*$", claim.spot.before):
        return False
    results = speech.case.evidence.results
    subjects = _subjects(claim, speech) or (
        [results[0].shown.root] if len(results) == 1 and not results[0].failure else []
    )
    for subject in (s for s in subjects if s.step == subjects[0].step):
        for record in (subject, *subject.children):
            for fact in record.facts:
                leaf = words.concepts(fact.field.rpartition(".")[2]) - _KIND_OF_FIELD
                if (
                    leaf == wanted
                    and not record.prose
                    and (fact.value.kind != "number" or fact.value.number)
                    and fact.field in record.fields
                ):
                    return _conclude(claim, record, fact.field, False, speech)
    return False
