"""Everything that the review goes by: each promise with its acts, and what the run's steps show."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.promises import Act, Manifest, ManifestPromise
from otel_promises._model.review import Edge, EvidenceRef
from otel_promises._model.run import Run, Step
from otel_promises._review import delegations
from otel_promises._text import words

ANYONE = ("all", "any", "anyone", "*")
_PAST = {"offer": "offered", "accept": "accepted", "refuse": "refused", "assess": "assessed", "withdraw": "withdrew"}


@dataclass(eq=False)
class PromiseHistory:
    """An offer with its later acts, its entry in the manifest, and the promises that replaced it."""

    offer: Act
    later: list[Act] = field(default_factory=list)
    manifest_entry: ManifestPromise | None = None
    successors: list["PromiseHistory"] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.offer.promise_id

    @property
    def name(self) -> str:
        return self.offer.name or self.id[:12]

    @property
    def promiser(self) -> str:
        return self.offer.promiser or "someone"

    @property
    def title(self) -> str:
        return f"{self.promiser}'s “{self.name}”"

    def list_acts(self, kind: str) -> list[Act]:
        return [act for act in self.later if act.act == kind]

    @property
    def independent_assessments(self) -> list[Act]:
        return [act for act in self.list_acts("assess") if act.assessor != self.offer.promiser]

    @property
    def is_standing(self) -> bool:
        return not self.successors and not self.list_acts("withdraw")

    def list_lineage(self) -> list["PromiseHistory"]:
        """This promise and all that replaced it."""
        found = [self]
        for promise in found:
            found += (successor for successor in promise.successors if successor not in found)
        return found


class PromiseIndex:
    """A run's promises, delegations and diagnosis, as the checks of the review read them."""

    def __init__(self, run: Run, diagnosis: Diagnosis, manifest: Manifest | None) -> None:
        self.run = run
        self.diagnosis = diagnosis
        self.manifest = manifest
        self.delegations = delegations.find_delegations(run)
        self.guards = [act for act in run.acts if act.inferred]
        declared = [act for act in run.acts if not act.inferred]
        by_id = {act.promise_id: PromiseHistory(act) for act in reversed(declared) if act.act == "offer"}
        self.promises = list(reversed(by_id.values()))
        self.dangling = [act for act in declared if act.promise_id not in by_id]
        for act in (act for act in declared if act.act != "offer" and act.promise_id in by_id):
            by_id[act.promise_id].later.append(act)
        for promise in self.promises:
            if (replaced := by_id.get(promise.offer.supersedes or "")) and replaced is not promise:
                replaced.successors.append(promise)
        self.declares = bool(declared or manifest)
        for manifest_entry in manifest.promises if manifest else ():
            self._add_from_manifest(manifest_entry, manifest.accepts if manifest else ())

    @cached_property
    def steps_by(self) -> dict[str | None, list[Step]]:
        """What each agent or tool did. A tool can promise too."""
        steps = defaultdict(list)
        for step in self.run.steps:
            if step.role == "model" or step.call:
                steps[step.call.tool if step.call else step.agent].append(step)
        return dict(steps)

    @cached_property
    def parties(self) -> set[str | None]:
        named = (name for act in self.run.acts for name in (act.promiser, act.assessor) if not act.inferred)
        return {*self.steps_by, *named}

    @cached_property
    def poisoned_steps(self) -> set[int]:
        diagnosis = self.diagnosis
        steps = (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps, *diagnosis.contaminated_steps)
        return {step.step for step in steps if step}

    def is_relied_on(self, promise: PromiseHistory) -> bool:
        """Someone accepted it, or its promiser's work went into the run with nobody objecting."""
        is_at_work = promise.promiser in self.steps_by and not promise.list_acts("refuse")
        return bool(promise.list_acts("accept")) or is_at_work

    def find_last_step(self, party: str | None) -> Step | None:
        return next(reversed(self.steps_by.get(party, [])), None)

    def cite_act(self, act: Act) -> EvidenceRef:
        who = {"offer": act.promiser, "withdraw": act.promiser, "assess": act.assessor}.get(act.act, act.promisee)
        outcome = f" as {act.outcome}" if act.act == "assess" else ""
        detail = act.reason or (act.criterion if act.act == "assess" else act.body)
        what = f" “{act.name}”" if act.name else ""
        said = f"{who or 'someone'} {_PAST[act.act]}{what}{outcome}" + (
            f": {words.shorten(detail, 120)}" if detail else ""
        )
        if act.span_id is None:
            return EvidenceRef(f"the manifest says that {said}")
        before = (step.number for step in reversed(self.run.steps) if 0 < step.end_ns <= act.time_ns)
        return EvidenceRef(said, next(before, None), act.trace_id, act.span_id)

    def cite_step(self, step: Step) -> EvidenceRef:
        who = step.call.tool if step.call else step.agent or "the agent"
        said = words.shorten(step.text or ", ".join(f"calls {call.tool}" for call in step.calls), 120) or "(nothing)"
        return EvidenceRef(f"{who}: {said}", step.number, step.trace_id, step.span_id)

    def list_edges(self) -> tuple[Edge, ...]:
        declared = [
            Edge(
                p.id,
                p.name,
                p.promiser,
                promisee,
                "declared" if p.offer.span_id else "manifest",
                _get_state(p),
                p.offer.body,
            )
            for p in self.promises
            for promisee in dict.fromkeys(a.promisee for a in (p.offer, *p.later) if a.promisee) or ["anyone"]
        ]
        covered = {edge.promiser for edge in declared}
        inferred = delegations.infer_edges(self.run, self.delegations, self.diagnosis)
        return (*declared, *(edge for edge in inferred if edge.promiser not in covered))

    def _add_from_manifest(self, manifest_entry: ManifestPromise, accepts: tuple[tuple[str, str], ...]) -> None:
        """A promise of the manifest stands from the start, unless the run offers it itself."""
        acceptors = [agent for agent, promise_id in accepts if promise_id == manifest_entry.id]
        expires_ns = manifest_entry.expires_ns or (
            manifest_entry.lasts_ns and self.run.start_ns and self.run.start_ns + manifest_entry.lasts_ns
        )
        offered = [promise for promise in self.promises if promise.name == manifest_entry.id]
        if not offered and self.parties.isdisjoint((manifest_entry.promiser, *acceptors)):
            return
        if not offered:
            target = None if manifest_entry.target in ANYONE else manifest_entry.target
            offered = [
                PromiseHistory(
                    Act(
                        "offer",
                        manifest_entry.id,
                        name=manifest_entry.id,
                        promiser=manifest_entry.promiser,
                        promisee=target,
                    )
                )
            ]
            offered[0].later = [act for act in self.dangling if manifest_entry.id in (act.promise_id, act.name)]
            self.dangling = [act for act in self.dangling if act not in offered[0].later]
            self.promises += offered
        for promise in offered:
            offer, promise.manifest_entry = promise.offer, manifest_entry
            promise.offer = replace(
                offer,
                body=offer.body or manifest_entry.body,
                constraint=offer.constraint or manifest_entry.constraint,
                expires_ns=offer.expires_ns or expires_ns or None,
            )
            answered = {act.promisee for act in promise.later if act.act in ("accept", "refuse")}
            standing = (
                Act("accept", promise.id, name=manifest_entry.id, promisee=a) for a in acceptors if a not in answered
            )
            promise.later[:0] = standing


def _get_state(promise: PromiseHistory) -> str:
    judged = [act.outcome for act in promise.independent_assessments if act.outcome in ("kept", "broken")]
    if promise.successors:
        return "superseded"
    if judged or promise.list_acts("withdraw"):
        return judged[-1] if judged else "withdrawn"
    if promise.list_acts("assess") and not promise.independent_assessments:
        return "self-assessed"
    return "accepted" if promise.list_acts("accept") else "refused" if promise.list_acts("refuse") else "offered"
