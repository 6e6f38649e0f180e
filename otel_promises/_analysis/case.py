"""The state of one analysis, as it moves forwards through a run."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from otel_promises._analysis import cues, payloads, records, tools, words
from otel_promises._analysis.claims import Claim, same_value
from otel_promises._analysis.evidence import Evidence, Observation, subjects_of
from otel_promises._analysis.failures import Failure, command_gave_up, failure_of, was_not_applied
from otel_promises._analysis.values import Value
from otel_promises._model.diagnosis import Finding, StepRef, locate
from otel_promises._model.promises import Severity
from otel_promises._model.run import CORRECTION, Call, Run, Step
from otel_promises._model.settings import Settings


class Case:
    def __init__(self, run: Run, settings: Settings) -> None:
        self.run = run
        self.settings = settings
        self.evidence = Evidence()
        self.claims_at: dict[int, list[Claim]] = defaultdict(list)
        self.has_inherited_steps = any(step.inherited for step in run.steps)
        self.overfull_steps: list[int] = []
        self.findings: list[Finding] = []
        # The user's latest message. What follows it is the current turn.
        self.turn_start = 0
        self.user_words: tuple[str, ...] = ()
        self._claims_by_value: dict[object, list[Claim]] = defaultdict(list)
        self._blind_from = min((b.hides_from for b in run.blanks if b.hides_from is not None), default=None)

    @property
    def claims(self) -> Iterator[Claim]:
        return (claim for step in sorted(self.claims_at) for claim in self.claims_at[step])

    def ref(self, number: int) -> StepRef:
        return StepRef(*locate(self.run.step(number)))

    def warn(self, code: str, severity: Severity, steps: list[int], message: str, fix: str) -> None:
        self.findings.append(Finding(code, severity, tuple(map(self.ref, steps)), message, fix))

    def is_blind(self, number: int) -> bool:
        """Whether the step may have been shown something that the trace does not hold."""
        if self._blind_from is not None and number >= self._blind_from:
            return True
        # An application often keeps an earlier turn's answer and throws its tool results away.
        return self.run.step(number).inherited and not any(r.step.inherited for r in self.evidence.results)

    def owned_up(self, after: int, until: int) -> bool:
        """Whether the agent told of some trouble in the steps after one number, up to and with another."""
        return any(self._admissions[after:until])

    @cached_property
    def _admissions(self) -> list[bool]:
        return [step.role == "model" and cues.ADMITTED.search(step.text) is not None for step in self.run.steps]

    def remember(self, claims: list[Claim]) -> None:
        for claim in claims:
            self.claims_at[claim.step].append(claim)
            for key in _keys(claim.value):
                self._claims_by_value[key].append(claim)

    def said_before(self, value: Value) -> list[Claim]:
        """Earlier claims of the same value, the latest first."""
        found = {claim: None for key in _keys(value) for claim in self._claims_by_value.get(key, ())}
        return sorted(found, key=lambda claim: -claim.step)

    def observe(self, step: Step) -> None:
        """Take in a step that offers facts: a prompt, the user's words or a tool's result."""
        if step.role == "user" and CORRECTION in step.text:
            self._retract_draft(step)
            return
        if step.role != "tool":
            if step.role == "user" and not step.depth and not step.aside:
                self.turn_start = step.number
                self.user_words += ("", *words.tokens(step.text))
            definitions = "\n".join(self.run.tool_definitions.values()) if not self.evidence.observations else ""
            observation = Observation(step, records.read(f"{step.text}\n{definitions}", step.number, ""))
        else:
            observation = self._result(step, step.call or Call(""))
        relayed = self.claims_at.get(step.relays or 0, [])
        given = self.claims_of_call(step) if step.role == "tool" else []
        for fact in observation.shown.facts() if relayed or given else ():
            fact.via = _carried_by(fact.value, observation, relayed, given)
        self.evidence.add(observation)
        # A write adds the values that it set.
        for fact in observation.shown.root.facts:
            fact.via = fact.via or _carried_by(fact.value, observation, relayed, given)

    def claims_of_call(self, step: Step) -> list[Claim]:
        return [claim for claim in self.claims_at.get(step.caller or 0, ()) if claim.call == step.call]

    def _retract_draft(self, correction: Step) -> None:
        """The guard sent the reply before this back, so the user never saw it."""
        draft = next((step for step in reversed(self.run.steps[: correction.number]) if step.role == "model"), None)
        for claim in self.claims_at.get(draft.number, ()) if draft else ():
            claim.place = "retracted" if claim.place == "message" else claim.place

    def _result(self, step: Step, call: Call) -> Observation:
        data, effect = payloads.opened(step.text), tools.effect_of(call, self.settings)
        shown = records.read(data, step.number, tools.name_of(call))
        last = shown.records[-1].facts[-1:] if step.content == "cut" else []
        if last and step.text.rstrip().endswith(last[0].value.text):
            shown.records[-1].facts.pop()  # the rest of its digits may be gone
        observation = Observation(
            step, shown, effect, self._failure(step, call, data, effect), subjects=subjects_of(call.arguments)
        )
        if observation.broken:
            for claim in self.claims_of_call(step):
                claim.place = "working"
        return observation

    def _failure(self, step: Step, call: Call, data: object, effect: tools.Effect) -> Failure | None:
        configured = self.settings.tool(call.tool)
        if any(pattern.search(step.text) for pattern in configured.not_failure):
            return None
        if any(pattern.search(step.text) for pattern in configured.failure):
            return "error"
        shown = None if step.content == "missing" or step.relays else failure_of(data, call.arguments)
        gave_up = effect == "computes" and command_gave_up(tools.code_of(call) or "", step.text)
        if step.error or gave_up or CORRECTION in step.text[:200] or (effect == "writes" and was_not_applied(data)):
            return "missing" if shown == "missing" else "error"
        # Only a lookup is expected to come back with something.
        return None if shown == "empty" and effect not in ("reads", "unknown") else shown


def _carried_by(value: Value, result: Observation, relayed: list[Claim], given: list[Claim]) -> tuple[Claim, ...]:
    """The agent's own claims that come back to it in this value: repeated, echoed or computed with."""
    for repeated in relayed:
        if same_value(repeated.value, value):
            return (repeated,)
    for echoed in given:
        if same_value(echoed.value, value):
            # Less a zero, a figure comes back as it went in.
            others = (c for c in given if c is not echoed and c.fault and result.effect == "computes")
            return (echoed, *others) if echoed.tainted or result.effect != "reads" else ()
    if value.kind == "number" and result.effect in ("computes", "writes"):
        numbers = (claim for claim in given if claim.value.kind == "number")
        return tuple(claim for claim in numbers if claim.operand or claim.tainted)
    return ()


def _keys(value: Value) -> tuple[object, ...]:
    return (round(value.number, 6),) if value.readings else value.keys
