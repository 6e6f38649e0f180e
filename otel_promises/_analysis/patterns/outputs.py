"""What the model wrote: far too much, a stand-in for a value, or data that nobody asked about."""

import re
from collections import Counter
from collections.abc import Iterator

from otel_promises._analysis import tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.patterns.catalogue import Hit
from otel_promises._analysis.records import Fact

_RUNAWAY_CHARS = 32_000
_RUNAWAY_REPEATS = 20
_PLACEHOLDER = re.compile(
    r"(?i:[<\[{](?:your|insert|enter)[ _][\w ]{2,30}[>\]}]|lorem ipsum)|\bYOUR_[A-Z_]{2,}\b|\{\{ ?\w+ ?\}\}|"
    r"^(?:<\w{2,30}>|TODO|TBD|[xX]{3,}|placeholder)$"
)
# Labels that come in series, of which a question usually picks one.
_SERIES = re.compile(r"q[1-4]|h[12]|(?:fy)?20\d\d|w\d\d?")


def runaway(case: Case) -> Iterator[Hit]:
    for step in (step for step in case.run.steps if step.role == "model"):
        given = (text for call in step.calls for _, text in tools.scalars(call.arguments) if isinstance(text, str))
        written = "\n".join((step.text, *given))
        pieces = Counter(piece.strip() for piece in re.split(r"[\n.!?]", written) if len(piece.split()) >= 4)
        piece, count = pieces.most_common(1)[0] if pieces else ("", 0)
        if count >= _RUNAWAY_REPEATS:
            message = f"One reply repeats “{words.shortened(piece, 50)}” {count} times."
            yield Hit("runaway_output", "warning", [step.number], message)
        elif len(written) > _RUNAWAY_CHARS:
            yield Hit("runaway_output", "warning", [step.number], f"One reply runs to {len(written):,} characters.")


def placeholders(case: Case) -> Iterator[Hit]:
    for step in (step for step in case.run.steps if step.role == "model"):
        texts = [text for call in step.calls for _, text in tools.scalars(call.arguments) if isinstance(text, str)]
        # In a code sample, a placeholder is for the reader to fill in.
        texts += [re.sub(r"(?s)```.*?```|`[^`\n]*`", "", step.text)] if step.number == case.run.answer else []
        for match in filter(None, (_PLACEHOLDER.search(text[:20_000]) for text in texts)):
            if not any(
                match[0] in o.step.text for o in case.evidence.observations.values() if o.step.number < step.number
            ):
                yield Hit("placeholder_value", "warning", [step.number], f"“{match[0]}” stands where a value should.")


def distractors(case: Case) -> Iterator[Hit]:
    """Asked about Q4, the answer's figure for it adds in Q3."""
    asked = {word for word in case.user_words if _SERIES.fullmatch(word)}
    for claim in case.claims_at.get(case.run.answer or 0, ()) if len(asked) == 1 else ():
        said = {word for word in words.tokens(claim.spot.sentence) if _SERIES.fullmatch(word)}
        facts = [fact for ancestor in claim.ancestry() for fact in ancestor.facts if fact.value.kind == "number"]
        used = {label for fact in facts for label in _labels(fact) if label[0] == min(asked)[0]}
        is_comparison = re.search(
            r"(?i)\b(?:up|down|than|versus|vs|gr[eo]w\w*|chang\w+|from|share|of)\b|%", claim.spot.sentence
        )
        if said == asked and used - asked and not is_comparison and not claim.tainted:
            others = ", ".join(sorted(used - asked)).upper()
            message = (
                f"The user asked about {min(asked).upper()}, and {claim.value.text} also rests on figures for {others}."
            )
            yield Hit("distractor_data", "warning", [claim.step], message)


def _labels(fact: Fact) -> set[str]:
    cells = (str(given) for given in fact.record.fields.values() if isinstance(given, str) and len(given) < 12)
    return {word for word in words.tokens(" ".join((fact.field, *cells))) if _SERIES.fullmatch(word)}
