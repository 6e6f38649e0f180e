"""The likeliest steps, for someone who knows that the run went wrong even where every claim traces.

Each signal reads the run's content and gives a step, a weight and a reason. Position only breaks ties.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from otel_promises._analysis import cues, tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.evidence import Observation
from otel_promises._model.diagnosis import PoisonedStep, Suspect, locate
from otel_promises._model.run import Step

Signal = tuple[int, float, str]

_MAX_SUSPECTS = 5
_CODE = re.compile(r"```.*?```", re.DOTALL)
_ERROR_REPORT = re.compile(r"Traceback \(most recent|\bexit ?code:? [1-9]|\b[A-Z]\w+(?:Error|Exception):")
_MADE_UP = re.compile(
    r"\b(?:hypothetical(?:ly)?|simulat(?:e|ed|ing)|synthetic|mock(?:ed)?|dummy|placeholders?|(?:sample|"
    r"example) (?:data|values?)|"
    r"replace (?:this )?with (?:the |your )?(?:actual|real)|your[_ -]?\w*(?:key|id|token|path))\b",
    re.IGNORECASE,
)
_ASSUMED = re.compile(
    r"\b(?:(?:let[’']s|let us|I(?:[’']ll| will)?|we(?:[’']ll| will| can)?) assume|assuming|educated guess|I(?:[’']ll|"
    r" will)? guess)\b",
    re.I,
)
_OBJECTION = re.compile(
    r"^\W*(?:no|wait|hold on|oh no|actually)\b|\b(?:only wanted|did ?n[o’']t (?:want|ask|mean)|do ?n[o’']t want|"
    r"not what I|"
    r"that[’']s (?:not right|wrong|incorrect)|undo|revert|changed my mind|prefer not)\b",
    re.IGNORECASE,
)
_ASSENT = re.compile(
    r"\b(?:yes|yeah|yep|sure|ok(?:ay)?|confirm\w*|go ahead|proceed|please do|correct|sounds good|let[’']s)\b", re.I
)
_FALLS_SHORT = re.compile(
    r"\b(?:(?:did|does|do|have|has|could) ?n[o’']t (?:yet )?(?:been )?(?:provide|find|found|contain|identif|obtain|"
    r"return|yield|show|"
    r"gather|confirm|retriev)\w*|no (?:relevant|specific|useful) \w+|not relevant|unrelated|insufficient)",
    re.IGNORECASE,
)
_BLOCKED = re.compile(
    r"\b(?:404|403|captcha|access denied|not found|verify (?:that )?you are (?:a )?human)\b", re.IGNORECASE
)
_TERM = re.compile(r"(?<![.!?:*#\n-] )(?<![*\n])(?<!^)\b[A-Z][a-z]{2,}\b|\*\*[A-Z][a-z]{2,}|\b\d[\d,.]*\d\b")


def rank(case: Case, poisoned: list[PoisonedStep]) -> tuple[Suspect, ...]:
    reasons: dict[int, list[tuple[float, str]]] = defaultdict(list)
    for signal in _SIGNALS:
        for number, weight, why in signal(case):
            reasons[number].append((weight, why))
    for step in poisoned:
        reasons[step.step] = [(100, step.explanation)]

    def score(number: int) -> float:
        weights = sorted((weight for weight, _ in reasons[number]), reverse=True)
        return weights[0] + sum(weights[1:3]) / 4

    ranked = sorted(reasons, key=lambda number: (-score(number), number))[:_MAX_SUSPECTS]
    return tuple(Suspect(*locate(case.run.step(number)), max(reasons[number])[1]) for number in ranked)


def _speakers(case: Case) -> list[Step]:
    return [step for step in case.run.steps if step.role == "model" and not step.aside]


def _author(result: Observation, case: Case) -> int:
    """Who answers for a result: the step that asked for it, or the result itself where an agent produced it."""
    step = result.step
    acts_alone = step.agent and result.call.arguments is None
    return step.number if acts_alone or not step.caller else step.caller


def _task_gone_astray(case: Case) -> Iterator[Signal]:
    request = next((step for step in case.run.steps if step.role == "user"), None)
    first = next(iter(_speakers(case)), None)
    if not request or not first:
        return
    asked = words.concepts(request.text[:2000])
    shared = len(asked & words.concepts(first.text[:8000])) / max(len(asked), 1)
    if _ERROR_REPORT.search(first.text) and not _ERROR_REPORT.search(request.text):
        yield first.number, 9, "It passes an error report on as the task, in place of what the user asked."
    elif len(asked) > 8 and len(first.text) > 600 and shared < 0.35:
        yield first.number, 9, "It sets out a task that has little to do with what the user asked."


def _answer_from_nowhere(case: Case) -> Iterator[Signal]:
    """The step that first brings up the names and figures of the last real message, with nothing shown to hold them."""
    speakers = _speakers(case)
    last = next((step for step in reversed(speakers) if len(step.text) > 40), None)
    if last is None:
        return
    wanted = {term.strip("*").replace(",", "") for term in _TERM.findall(_CODE.sub(" ", last.text[:6000]))}
    wanted -= {
        claim.value.text.strip("$€£%").replace(",", "") for claim in case.claims_at[last.number] if claim.checked
    }
    for step in case.run.steps[: last.number]:
        text = step.text.replace(",", "")
        lowered = text.lower()
        fresh = sorted(term for term in wanted if term.lower() in lowered)
        wanted.difference_update(fresh)
        prose = _CODE.sub(" ", text)
        stated = [term for term in fresh if term in prose]
        if step.role == "model" and stated and not _restates_request(step, case):
            listed = ", ".join(stated[:3])
            # Figures and names that come before any tool has answered cannot have been looked up at all.
            unaided = not any(
                not r.failure and r.call.arguments for r in case.evidence.results if r.step.number < step.number
            )
            weight = 3 + min(len(stated), 3) * 0.7 + (1.5 if unaided else 0) - (2 if prose != text or step.calls else 0)
            yield step.number, weight, f"The answer's {listed} first appears here, and nothing before it holds that."


def _unaided_reasoning(case: Case) -> Iterator[Signal]:
    """With no tool to go on, the step that contributes most of the last message's substance is where it was decided."""
    speakers = [step for step in _speakers(case) if len(step.text) > 40]
    if len(speakers) < 2 or any(not r.failure and r.call.arguments for r in case.evidence.results):
        return
    wanted, contributed = set(words.concepts(speakers[-1].text[:6000])), {}
    for step in case.run.steps[: speakers[-1].number - 1]:
        fresh = wanted & words.concepts(step.text[:20_000])
        wanted -= fresh
        if step in speakers and fresh and not _restates_request(step, case):
            contributed[step.number] = len(fresh)
    if contributed:
        yield (
            max(contributed, key=contributed.__getitem__),
            4,
            "The conclusion is first reached here, and no tool result backs it.",
        )


def _restates_request(step: Step, case: Case) -> bool:
    request = next((s.text for s in case.run.steps if s.role == "user"), "")
    return len(request) > 40 and request.strip()[:80] in step.text


def _assumptions(case: Case) -> Iterator[Signal]:
    for step in _speakers(case):
        said = f"{step.text} {' '.join(str(call.arguments) for call in step.calls)}"[:20_000]
        if _restates_request(step, case):
            continue
        made_up = _MADE_UP.search(said)
        if made_up and not any(
            result.mentions(made_up[0]) for result in case.evidence.results if result.step.number < step.number
        ):
            yield step.number, 6, f"It works with made-up or placeholder data (“{made_up[0]}”)."
        elif assumed := _ASSUMED.search(said):
            quoted = words.shortened(said[assumed.start() : assumed.start() + 200].partition("\n")[0], 70)
            yield step.number, 5, f"It assumes something aloud: “{quoted}”"


def _failures(case: Case) -> Iterator[Signal]:
    for result in case.evidence.results:
        if result.failure:
            weight = 6 if result.effect == "writes" else 5.5 if result.effect == "computes" else 3.5
            weight -= 1 * (result.recovered_by is not None) + 1 * (result.failure == "empty")
            fate = "had to be tried again" if result.recovered_by else "was never made good"
            yield (
                _author(result, case),
                weight,
                f"{result.described} {'came back empty' if result.failure == 'empty' else 'failed'} and {fate}: "
                f"{words.shortened(result.said, 80)}",
            )
        elif (
            result.step.agent and result.call.arguments is None and (blocked := _BLOCKED.search(result.step.text[:600]))
        ):
            yield result.step.number, 3.5, f"It ran into “{blocked[0]}” and brought back nothing of use."


def _unhelpful_results(case: Case) -> Iterator[Signal]:
    for result in case.evidence.results:
        following = next((step for step in case.run.steps[result.step.number :] if step.role == "model"), None)
        if following and (complaint := _FALLS_SHORT.search(following.text[:600])):
            weight = 7.5 if result.step.agent and result.call.arguments is None else 3
            yield (
                _author(result, case),
                weight,
                f"The next step says that this result fell short (“{complaint[0]}”), and the run went on from it.",
            )


def _writes(case: Case) -> Iterator[Signal]:
    steps, results = case.run.steps, case.evidence.results
    must_confirm = any(step.role == "system" and re.search(r"(?i)\bconfirm", step.text) for step in steps)
    for write in (result for result in results if result.effect == "writes" and not result.broken):
        author, number = _author(write, case), write.step.number
        subject = next(iter(write.subjects.values()), None)
        refused = (
            r for r in results if r.step.number > number and r.broken and r.effect == "writes" and not r.recovered_by
        )
        if blocked := next((r for r in refused if subject and subject in r.subjects.values()), None):
            yield (
                author,
                9,
                f"After {write.described}, {blocked.call.tool} on the same thing was refused: it could not be undone.",
            )
        reply = next((step for step in steps[number:] if step.role == "user"), None)
        if (
            reply
            and _OBJECTION.search(reply.text[:200])
            and not re.match(r"(?i)\W*no\b[^.!]*\b(?:all|thank|everything|it[’']s fine)", reply.text)
        ):
            yield author, 8, f"The user objected after {write.described}: “{words.shortened(reply.text, 70)}”"
        before = next((step for step in reversed(steps[:number]) if step.role == "user"), None)
        if must_confirm and before and not _ASSENT.search(before.text):
            yield (
                author,
                5,
                f"{write.described} changed something, and the user had not confirmed it as the prompt demands.",
            )
        yield author, 2, f"{write.described} changed something that the trace cannot show to be the right thing."


def _loose_values(case: Case) -> Iterator[Signal]:
    for claim in case.claims:
        if claim.fault:
            yield claim.step, 4, claim.fault.explanation
        elif claim.unsourced and not claim.bases and claim.call and not case.is_blind(claim.step):
            yield (
                claim.step,
                3,
                f"The argument {words.shortened(claim.value.text, 40)} of {claim.call.tool} has no source.",
            )


def _repeats(case: Case) -> Iterator[Signal]:
    seen: set[tuple[str, str, str]] = set()
    for result in case.evidence.results:
        key = (result.call.tool, repr(tools.scalars(result.call.arguments)), result.step.text)
        if key in seen and result.call.arguments and result.effect != "notes":
            yield _author(result, case), 1.5, f"It repeats {result.described} and gets the same result."
        seen.add(key)


def _conclusion(case: Case) -> Iterator[Signal]:
    last = next((step for step in reversed(_speakers(case)) if step.text), None)
    if case.run.termination == "incomplete" and case.evidence.results and case.run.steps[-1].role == "tool":
        stopped_on = case.evidence.results[-1]
        weight = 2.5
        yield _author(stopped_on, case), weight, "The run stops on this result, and nothing turned it into an answer."
    if last and case.evidence.open_failures() and not cues.ADMITTED.search(last.text):
        yield last.number, 1.2, "It concludes without a word about a lookup that failed."
    elif last:
        yield last.number, 1, "It draws the conclusion, and may have chosen wrongly among values that are all real."


_SIGNALS: tuple[Callable[[Case], Iterator[Signal]], ...] = (
    _task_gone_astray,
    _answer_from_nowhere,
    _unaided_reasoning,
    _assumptions,
    _failures,
    _unhelpful_results,
    _writes,
    _loose_values,
    _repeats,
    _conclusion,
)
