"""Finds the failed calls of this turn that an answer does not mention."""

import re
from collections.abc import Iterator

from otel_promises._analysis.evidence import tools
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import CORRECTION, Run, Step
from otel_promises._text import cues, words

# Besides the usual admissions: having nothing to tell, asking back, and a structured answer's own flag.
_GIVES_UP = re.compile(
    r"(?i)(?:\bnot|n[’']t) (?:find|exist|be found|have|know)|\bno (?:such|information|data)\b|^[^.!]*\?\W*$|"
    r'"(?:success|ok|found)": false|"error": "'
)
_NOT_THERE = re.compile(r"(?i)not found|no such|does not exist|\b404\b")
_SAYS_LITTLE = words.find_terms("error status message code id result")


def find_unreported(run: Run, diagnosis: Diagnosis, draft: Step, *, is_first_try: bool) -> Iterator[Step]:
    if cues.TROUBLE.search(draft.text) or _GIVES_UP.search(draft.text):
        return
    requests = [step for step in run.steps if step.role == "user" and not step.depth and CORRECTION not in step.text]
    failed = {failure.step for failure in diagnosis.failed_steps}
    sound = [step for step in run.steps if step.role == "tool" and step.number not in failed]
    asked = words.tokenize(requests[-1].text) if requests else ()
    for step in (run.step(failure.step) for failure in diagnosis.failed_steps if not failure.recovered):
        if (requests and step.number < requests[-1].number) or CORRECTION in step.text:
            continue
        # "No such user" may be the very answer, so a model that stands by it is believed.
        if _NOT_THERE.search(step.text) and not is_first_try:
            continue
        if not _is_retold(step, draft) and not any(_is_retry(later, step, asked) for later in sound):
            yield step


def _is_retold(failed: Step, draft: Step) -> bool:
    said = words.find_terms(failed.text[:500]) - words.find_terms(str(failed.call)) - _SAYS_LITTLE
    return len(said & words.find_terms(draft.text)) >= 2


def _is_retry(later: Step, failed: Step, asked: tuple[str, ...]) -> bool:
    """Whether `later` asks for the same thing after the failure, in other words or with another tool."""
    if later.number < failed.number or not later.call or not failed.call:
        return False
    if later.caller is not None and later.caller == failed.caller:
        return False
    calls = failed.call, later.call
    before, after = ({words.tokenize(str(given)) for _, given in tools.list_scalars(call.arguments)} for call in calls)
    # Where the user named both, the second is another request.
    if all(any(words.contains(asked, given) for given in own) for own in (before - after, after - before)):
        return False
    topics = [words.find_terms(tools.get_name(call)) - {"get", "list", "search"} for call in calls]
    return later.call.tool == failed.call.tool or not topics[0].isdisjoint(topics[1])
