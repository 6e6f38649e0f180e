"""What the rules accused or left open, as questions for the judge."""

from dataclasses import dataclass

from otel_promises._judge.scrubbing import Scrubber
from otel_promises._model.diagnosis import Claim, Diagnosis
from otel_promises._model.run import Run
from otel_promises._text.quoting import format_call

_QUOTE_CHARS = 160
_WHY_CHARS = 240


@dataclass(frozen=True, slots=True)
class Question:
    """One claim that the rules accused or left open."""

    step: int
    quote: str
    # Empty for a value that has no source, of which there is no more to say.
    why: str
    is_accused: bool


def list_questions(run: Run, by_rules: Diagnosis, scrubber: Scrubber) -> list[Question]:
    """Accusations first, then the open items."""
    claims = [claim for claim in _list_reached(run, by_rules) if claim.kind or claim.open]
    questions = {
        Question(
            claim.step.step,
            _shorten(scrubber.scrub(_get_quotable_words(run, claim)), _QUOTE_CHARS),
            "" if claim.reason == "no_source" else _shorten(scrubber.scrub(claim.explanation), _WHY_CHARS),
            claim.kind is not None,
        ): None
        for claim in claims
    }
    return sorted(questions, key=lambda question: not question.is_accused)


def _list_reached(run: Run, diagnosis: Diagnosis) -> list[Claim]:
    """The claims that reached the user or a write, and those that they rest on."""
    by_id = {claim.id: claim for claim in diagnosis.claims}
    delivered = (claim for claim in diagnosis.claims if claim.place in ("answer", "message", "action"))
    waiting = [claim.id for claim in delivered if not run.step(claim.step.step).inherited]
    reached = set(waiting)
    while waiting:
        fresh = {source.claim_id for source in by_id[waiting.pop()].sources if source.claim_id} - reached
        reached |= fresh
        waiting += fresh
    return [claim for claim in diagnosis.claims if claim.id in reached]


def _get_quotable_words(run: Run, claim: Claim) -> str:
    """Words that stand in the claim's step as they are, so that the judge can quote them."""
    step, anchor = run.step(claim.step.step), claim._anchor
    text = step.text if anchor.call is None else format_call(step.calls[anchor.call])
    return anchor.words if anchor.words and anchor.words in text else text


def _shorten(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[:limit].rpartition(" ")[0] or line[:limit]
