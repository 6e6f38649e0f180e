"""The likeliest steps, for someone who knows that the run went wrong even where every claim traces.

Each signal reads the run's content and gives a step, a weight and a reason. Position only breaks ties.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import PoisonedStep, Suspect
from otel_promises._model.run import Step
from otel_promises._queries import locate
from otel_promises._text import cues, words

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


def rank_open(claims: list[Claim], graph: Graph) -> list[Claim]:
    """Return one open claim for each step: firm leads before those that may well be sound, and the earliest first."""

    def is_weak(claim: Claim) -> bool:
        value = claim.value
        is_vague = value.kind == "number" and value.digits < 2 and value.unit != "money" and not claim.call
        is_a_lookup = graph.places[claim] == "working" and value.kind == "id"
        return is_vague or is_a_lookup

    firsts: dict[int, Claim] = {}
    for claim in sorted(claims, key=lambda claim: (is_weak(claim), claim.step, claim.value.kind != "statement")):
        firsts.setdefault(claim.step, claim)
    return list(firsts.values())


def rank(
    state: AnalysisState, graph: Graph, poisoned: list[PoisonedStep], open_items: list[Suspect]
) -> tuple[Suspect, ...]:
    """Faults come first, then open items, then the steps that the signals point at."""
    found = {step.step: Suspect(*locate(state.run.step(step.step)), step.explanation) for step in poisoned}
    for item in open_items:
        found.setdefault(item.step, item)
    reasons: dict[int, list[tuple[float, str]]] = defaultdict(list)
    for number, weight, why in chain(_flag_slips(graph), *(signal(state) for signal in _SIGNALS)):
        reasons[number].append((weight, why))

    def score(number: int) -> float:
        weights = sorted((weight for weight, _ in reasons[number]), reverse=True)
        return weights[0] + sum(weights[1:3]) / 4

    for number in sorted(reasons, key=lambda number: (-score(number), number))[:_MAX_SUSPECTS]:
        found.setdefault(number, Suspect(*locate(state.run.step(number)), max(reasons[number])[1]))
    return tuple(found.values())[:_MAX_SUSPECTS]


def _list_model_steps(state: AnalysisState) -> list[Step]:
    return [step for step in state.run.steps if step.role == "model" and not step.aside]


def _find_author(result: Observation, state: AnalysisState) -> int:
    """Who answers for a result: the step that asked for it, or the result itself where an agent produced it."""
    step = result.step
    acts_alone = step.agent and result.call.arguments is None
    return step.number if acts_alone or not step.caller else step.caller


def _flag_garbled_task(state: AnalysisState) -> Iterator[Signal]:
    request = next((step for step in state.run.steps if step.role == "user"), None)
    first = next(iter(_list_model_steps(state)), None)
    if not request or not first:
        return
    asked = words.find_terms(request.text[:2000])
    shared = len(asked & words.find_terms(first.text[:8000])) / max(len(asked), 1)
    if _ERROR_REPORT.search(first.text) and not _ERROR_REPORT.search(request.text):
        yield first.number, 9, "It passes an error report on as the task, in place of what the user asked."
    elif len(asked) > 8 and len(first.text) > 600 and shared < 0.35:
        yield first.number, 9, "It sets out a task that has little to do with what the user asked."


def _flag_unsourced_answer(state: AnalysisState) -> Iterator[Signal]:
    """The step that first brings up the names and figures of the last real message, with nothing shown to hold them."""
    speakers = _list_model_steps(state)
    last = next((step for step in reversed(speakers) if len(step.text) > 40), None)
    if last is None:
        return
    wanted = {term.strip("*").replace(",", "") for term in _TERM.findall(_CODE.sub(" ", last.text[:6000]))}
    for step in state.run.steps[: last.number]:
        text = step.text.replace(",", "")
        lowered = text.lower()
        fresh = sorted(term for term in wanted if term.lower() in lowered)
        wanted.difference_update(fresh)
        prose = _CODE.sub(" ", text)
        stated = [term for term in fresh if term in prose]
        if step.role == "model" and stated and not _restates_request(step, state):
            listed = ", ".join(stated[:3])
            # Figures and names that come before any tool has answered cannot have been looked up at all.
            unaided = not any(
                not r.shortfall and r.call.arguments for r in state.evidence.results if r.step.number < step.number
            )
            weight = 3 + min(len(stated), 3) * 0.7 + (1.5 if unaided else 0) - (2 if prose != text or step.calls else 0)
            yield step.number, weight, f"The answer's {listed} first appears here, and nothing before it holds that."


def _flag_reasoning_without_tools(state: AnalysisState) -> Iterator[Signal]:
    """With no tool to go on, the step that contributes most of the last message's substance is where it was decided."""
    speakers = [step for step in _list_model_steps(state) if len(step.text) > 40]
    if len(speakers) < 2 or any(not r.shortfall and r.call.arguments for r in state.evidence.results):
        return
    wanted, contributed = set(words.find_terms(speakers[-1].text[:6000])), {}
    for step in state.run.steps[: speakers[-1].number - 1]:
        fresh = wanted & words.find_terms(step.text[:20_000])
        wanted -= fresh
        if step in speakers and fresh and not _restates_request(step, state):
            contributed[step.number] = len(fresh)
    if contributed:
        yield (
            max(contributed, key=contributed.__getitem__),
            4,
            "The conclusion is first reached here, and no tool result backs it.",
        )


def _restates_request(step: Step, state: AnalysisState) -> bool:
    request = next((s.text for s in state.run.steps if s.role == "user"), "")
    return len(request) > 40 and request.strip()[:80] in step.text


def _flag_assumptions(state: AnalysisState) -> Iterator[Signal]:
    for step in _list_model_steps(state):
        said = f"{step.text} {' '.join(str(call.arguments) for call in step.calls)}"[:20_000]
        if _restates_request(step, state):
            continue
        made_up = _MADE_UP.search(said)
        if made_up and not any(
            made_up[0].lower() in result.step.text.lower()
            for result in state.evidence.results
            if result.step.number < step.number
        ):
            yield step.number, 6, f"It works with made-up or placeholder data (“{made_up[0]}”)."
        elif assumed := _ASSUMED.search(said):
            quoted = words.shorten(said[assumed.start() : assumed.start() + 200].partition("\n")[0], 70)
            yield step.number, 5, f"It assumes something aloud: “{quoted}”"


def _flag_failures(state: AnalysisState) -> Iterator[Signal]:
    for result in state.evidence.results:
        if result.shortfall:
            weight = 6 if result.effect == "writes" else 5.5 if result.effect == "computes" else 3.5
            weight -= (result.recovered_by is not None) + (result.shortfall.kind == "empty")
            fate = "had to be tried again" if result.recovered_by else "was never made good"
            yield (
                _find_author(result, state),
                weight,
                f"{result.description} did not deliver, and {fate}: {words.shorten(result.excerpt, 80)}",
            )
        elif (
            result.step.agent and result.call.arguments is None and (blocked := _BLOCKED.search(result.step.text[:600]))
        ):
            yield result.step.number, 3.5, f"It ran into “{blocked[0]}” and brought back nothing of use."


def _flag_unhelpful_results(state: AnalysisState) -> Iterator[Signal]:
    for result in state.evidence.results:
        following = next((step for step in state.run.steps[result.step.number :] if step.role == "model"), None)
        if following and (complaint := _FALLS_SHORT.search(following.text[:600])):
            weight = 7.5 if result.step.agent and result.call.arguments is None else 3
            yield (
                _find_author(result, state),
                weight,
                f"The next step says that this result fell short (“{complaint[0]}”), and the run went on from it.",
            )


def _flag_writes(state: AnalysisState) -> Iterator[Signal]:
    steps, results = state.run.steps, state.evidence.results
    must_confirm = any(step.role == "system" and re.search(r"(?i)\bconfirm", step.text) for step in steps)
    for write in (result for result in results if result.effect == "writes" and not result.has_failed):
        author, number = _find_author(write, state), write.step.number
        subject = next(iter(write.subjects.values()), None)
        refused = (
            r
            for r in results
            if r.step.number > number and r.has_failed and r.effect == "writes" and not r.recovered_by
        )
        if blocked := next((r for r in refused if subject and subject in r.subjects.values()), None):
            yield (
                author,
                9,
                f"After {write.description}, {blocked.call.tool} on it was refused: it could not be undone.",
            )
        reply = next((step for step in steps[number:] if step.role == "user"), None)
        if (
            reply
            and _OBJECTION.search(reply.text[:200])
            and not re.match(r"(?i)\W*no\b[^.!]*\b(?:all|thank|everything|it[’']s fine)", reply.text)
        ):
            yield author, 8, f"The user objected after {write.description}: “{words.shorten(reply.text, 70)}”"
        before = next((step for step in reversed(steps[:number]) if step.role == "user"), None)
        if must_confirm and before and not _ASSENT.search(before.text):
            yield (
                author,
                5,
                f"{write.description} changed something, and the user had not confirmed it as the prompt demands.",
            )
        yield author, 2, f"{write.description} changed something that the trace cannot show to be the right thing."


def _flag_slips(graph: Graph) -> Iterator[Signal]:
    """Faults and guessed arguments that nothing delivered rests on."""
    for claim in graph.claims:
        if graph.is_refuted(claim) or (graph.is_open(claim) and claim.call):
            yield claim.step, 3 + graph.is_refuted(claim), graph.resolutions[claim].explanation


def _repeats(state: AnalysisState) -> Iterator[Signal]:
    seen: set[tuple[str, str, str]] = set()
    for result in state.evidence.results:
        key = (result.call.tool, repr(tools.list_scalars(result.call.arguments)), result.step.text)
        if key in seen and result.call.arguments and result.effect != "notes":
            yield _find_author(result, state), 1.5, f"It repeats {result.description} and gets the same result."
        seen.add(key)


def _flag_conclusion(state: AnalysisState) -> Iterator[Signal]:
    last = next((step for step in reversed(_list_model_steps(state)) if step.text), None)
    if state.run.termination == "incomplete" and state.evidence.results and state.run.steps[-1].role == "tool":
        stopped_on = state.evidence.results[-1]
        weight = 2.5
        yield (
            _find_author(stopped_on, state),
            weight,
            "The run stops on this result, and nothing turned it into an answer.",
        )
    if last and state.shortfalls and not cues.TROUBLE.search(last.text):
        yield last.number, 1.2, "It concludes without a word about a lookup that failed."
    elif last:
        yield last.number, 1, "It draws the conclusion, and may have chosen wrongly among values that are all real."


_SIGNALS: tuple[Callable[[AnalysisState], Iterator[Signal]], ...] = (
    _flag_garbled_task,
    _flag_unsourced_answer,
    _flag_reasoning_without_tools,
    _flag_assumptions,
    _flag_failures,
    _flag_unhelpful_results,
    _flag_writes,
    _repeats,
    _flag_conclusion,
)
