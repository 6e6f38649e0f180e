"""Writes the corrections that the guard sends back to the model.

The model does not know our step numbers. To it, step 2 is its second tool result, so steps are counted that way here.
"""

import re
from collections.abc import Iterator

from otel_promises._guard import unreported_failures
from otel_promises._model.diagnosis import Claim, Diagnosis, PoisonedStep
from otel_promises._model.run import CORRECTION, Run, Step
from otel_promises._text import cues, words

_CITATION = re.compile(r"(?i)(?:[(\[]|\b(?:from|in|per|see) )steps? (\d{1,4}(?:(?:, ?| and )\d{1,4})*)")
_OWN_STEPS = re.compile(r"(?i)(?<![a-z])(?:steps?|instructions)(?![a-z])")
_ADMISSION = re.compile(r"(?i)\b(?:mistake\w*|wrong\w*|incorrect\w*|in error|by accident|should(?: not|n.t)? have)\b")
_ADVICE = {
    "error_as_data": "Look it up again, or say that the lookup failed.",
    "unperformed_action": "Make the call, or say that it was not done.",
    "substitution": "Say which thing the figures are for.",
    "miscalculated": "Work it out again.",
    "other": "Put that right.",
}
_OTHER_ADVICE = "Use only values that the tool results give for it."


class CorrectionWriter:
    """Describes what is wrong with one draft, a sentence or two for each problem."""

    def __init__(self, run: Run, diagnosis: Diagnosis, draft: Step) -> None:
        self._run = run
        self._diagnosis = diagnosis
        self._draft = draft
        self._results = [step for step in run.steps if step.role == "tool" and step.depth <= draft.depth]
        self._ordinal = {step.number: position for position, step in enumerate(self._results, 1)}
        self._claims = {claim.id: claim for claim in diagnosis.claims}
        self._own = [claim for claim in diagnosis.claims if claim.step.step == draft.number]
        self._faults = [fault for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault]

    def describe_faults(self, tool: str | None = None) -> Iterator[str]:
        """Describe the faults that the draft's words, or its arguments to `tool`, rest on."""
        for fault in self._faults:
            own = (claim for claim in self._own if tool is None or claim.text.startswith(f"{tool}("))
            # A write cannot be undone, and admitting the mistake means repeating its value.
            if tool is None and self._is_an_admitted_write(self._claims[fault.claim_id]):
                own = (claim for claim in own if claim.kind)
            if claim := next((claim for claim in own if self._is_based_on(claim, fault)), None):
                yield self._describe_fault(claim, fault)

    def describe_past_faults(self, settled: set[str]) -> Iterator[str]:
        """Describe the faults that the user has been told or a write has used, and the draft does not repeat.

        Left out are those that a text in `settled` holds, and those that the agent has admitted, which are added to it.
        """
        for fault in self._faults:
            claim = self._claims[fault.claim_id]
            objection = f"{self._describe_fault(claim, fault)} Tell the user about this mistake."
            if self._is_admitted(claim):
                settled.add(objection)
            if not (any(objection in text for text in settled) or any(self._is_based_on(c, fault) for c in self._own)):
                yield objection

    def describe_open_items(self, tool: str | None = None, *, is_first_try: bool = False) -> Iterator[str]:
        """Describe the open items that the draft's words, or its arguments to `tool`, rest on.

        An answer also has to account for this turn's calls. Other open items are in the past, and are brought up once.
        """
        own = (c for c in self._own if tool is None or c.open == "call" or c.text.startswith(f"{tool}("))
        current = {each.id for claim in own for each in self._list_ancestors(claim)}
        requests = (s for s in self._run.steps if s.role == "user" and not s.depth and CORRECTION not in s.text)
        turn = max((step.number for step in requests), default=0)
        listed = {suspect.claim_id for suspect in self._diagnosis.suspects if suspect.open}
        for claim in (claim for claim in self._diagnosis.claims if claim.open):
            if tool is None and self._is_an_admitted_write(claim):
                continue
            is_owed = tool is None and claim.id in listed
            if claim.id in current or (is_owed and claim.open == "call" and claim.step.step > turn):
                yield self._describe_open(claim)
            elif is_owed and is_first_try and not self._is_admitted(claim):
                yield f"Earlier: {self._describe_open(claim)}"

    def describe_unreported_failures(self, *, is_first_try: bool) -> Iterator[str]:
        """Describe the failed calls that the draft does not mention."""
        blamed = {fault.observation.step for fault in self._faults if fault.observation}
        for step in unreported_failures.find_unreported(
            self._run, self._diagnosis, self._draft, is_first_try=is_first_try
        ):
            if step.number in self._ordinal and step.number not in blamed:
                yield self._describe_failure(step)

    def describe_bad_citations(self) -> Iterator[str]:
        """Describe citations of a step that does not exist, that failed, or that lacks the value."""
        if not _CITATION.search(self._draft.text):
            return
        # Where the data has steps of its own, as a recipe or a pipeline does, "step 3" is one of those.
        if any(_OWN_STEPS.search(step.text) and CORRECTION not in step.text for step in self._results):
            return
        failed = {step.step for step in self._diagnosis.failed_steps}
        for sentence in re.split(r"(?<=[.!?])\s+(?![(\[])|\n", self._draft.text):
            numbers = [int(n) for match in _CITATION.finditer(sentence) for n in re.findall(r"\d+", match[1])]
            if unknown := [number for number in numbers if not 1 <= number <= len(self._results)]:
                yield f"You cite step {unknown[0]}, and there were {len(self._results)} tool results."
                continue
            cited = [self._results[number - 1] for number in numbers]
            broken = next((step for step in cited if step.number in failed), None)
            if broken and not cues.TROUBLE.search(sentence):
                yield f"You cite {self._name_step(broken)}, which failed: {_quote_result(broken)}."
            elif cited and not broken:
                yield from self._describe_wrong_source(sentence, cited)

    def _is_an_admitted_write(self, claim: Claim) -> bool:
        return claim.place == "action" and self._is_admitted(claim)

    def _is_admitted(self, claim: Claim) -> bool:
        """Whether a later message to the user, or the draft, names the value and says that there was a mistake."""
        later = self._run.steps[claim.step.step :]
        sent_back = self._run.sent_back
        said = (s for s in later if s.role == "model" and s.depth <= self._draft.depth and s.number not in sent_back)
        admissions = (step.text for step in said if _ADMISSION.search(step.text) or cues.CORRECTED.search(step.text))
        return any(words.contains(words.tokenize(text), words.tokenize(claim.value)) for text in admissions)

    def _describe_wrong_source(self, sentence: str, cited: list[Step]) -> Iterator[str]:
        spoken, held = words.tokenize(sentence), " ".join(step.text for step in cited).replace(",", "")
        for claim in self._own:
            sources = {
                source.step for each in self._list_ancestors(claim) for source in each.sources
            } & self._ordinal.keys()
            is_here = claim.status == "supported" and words.contains(spoken, words.tokenize(claim.text))
            if is_here and sources and sources.isdisjoint(step.number for step in cited) and claim.value not in held:
                right = self._name_step(self._run.step(max(sources)))
                yield f"You cite {self._name_step(cited[0])} for {claim.value}, which comes from {right}."

    def _describe_fault(self, claim: Claim, fault: PoisonedStep) -> str:
        seen = self._run.step(fault.observation.step) if fault.observation else None
        advice = _ADVICE.get(fault.kind, _OTHER_ADVICE)
        quoted = f"'{claim.text.rstrip('.')}'"
        if seen and fault.kind == "error_as_data" and seen.number in self._ordinal:
            hint = "".join(re.findall(r" It asked for .*", fault.explanation))
            return f"{quoted} rests on {self._name_step(seen)}, which failed: {_quote_result(seen)}.{hint} {advice}"
        explanation = re.sub(r" before step \d+", "", fault.explanation)
        return f"{quoted} is not right. {self._renumber_steps(explanation)} {advice}"

    def _describe_open(self, claim: Claim) -> str:
        quoted = f"'{claim.text.rstrip('.')}'"
        if claim.open == "action":
            return f"No call shows that {quoted} was done. {_ADVICE['unperformed_action']}"
        if claim.open == "doubt":
            return f"A reviewer doubts {quoted}. {self._renumber_steps(claim.explanation)} Check it, or leave it out."
        if claim.open == "value":
            return f"Nothing that you were shown gives the {claim.value} in {quoted}. Look it up, or leave it out."
        source = claim.sources[0]
        result = self._run.step(source.step)
        is_shown = result.number in self._ordinal
        # In the words of `describe_unreported_failures`, so that one failure is brought up once.
        if is_shown and self._draft.text and any(step.step == source.step for step in self._diagnosis.failed_steps):
            return self._describe_failure(result)
        return (
            f"The result of {self._name_step(result) if is_shown else 'a call'} is not all that was asked for: "
            f"{source.excerpt.rstrip('.') or _quote_result(result)}. Get the rest, or tell the user what is missing."
        )

    def _describe_failure(self, step: Step) -> str:
        name, result = self._name_step(step), _quote_result(step)
        return f"Your answer does not say that {name} failed: {result}. Try it again, or say so."

    def _renumber_steps(self, text: str) -> str:
        return re.sub(r"([Ss]tep) ([0-9]+)", self._renumber_match, text)

    def _renumber_match(self, match: re.Match[str]) -> str:
        position = self._ordinal.get(int(match[2]))
        return f"{match[1]} {position}" if position else "an earlier message"

    def _name_step(self, step: Step) -> str:
        return f"step {self._ordinal[step.number]} ({step.call.tool if step.call else 'a tool'})"

    def _is_based_on(self, claim: Claim, fault: PoisonedStep) -> bool:
        return any(each.kind and each.step.step == fault.step for each in self._list_ancestors(claim))

    def _list_ancestors(self, claim: Claim) -> list[Claim]:
        found = {claim.id: claim}
        waiting = [claim]
        while waiting:
            for source in waiting.pop().sources:
                if source.claim_id in self._claims and source.claim_id not in found:
                    waiting.append(found.setdefault(source.claim_id, self._claims[source.claim_id]))
        return list(found.values())


def _quote_result(step: Step) -> str:
    return words.shorten(step.text, 160).rstrip(".") or "it returned nothing"
