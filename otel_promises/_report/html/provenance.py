"""A diagnosis as a graph: each claim, and each place in a result or a prompt that one rests on."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from otel_promises._model.diagnosis import Anchor, Claim, Diagnosis, PoisonedStep, Source, Suspect
from otel_promises._model.run import Run
from otel_promises._queries import list_open_items
from otel_promises._report.fault_summary import PLACES, find_chain, find_open_claims


@dataclass(eq=False)
class Node:
    """A claim, or a source: a place in a tool result or a prompt that a claim rests on."""

    id: str
    step: int
    # A claim's status, or `suspect` where it is open and `doubtful` where it rests on an open one. For a source:
    # `source`, `contaminated` or `doubtful` where such a claim comes through it, `misread`, `undelivered`, or
    # `newer` where it replaced a stale value.
    status: str
    text: str
    anchor: Anchor
    path: str | None = None
    claim: Claim | None = None
    # The edges to earlier nodes, each with a `Source.relation`, `misread`, `undelivered`, `compared` or `newer`.
    rests_on: dict["Node", str] = field(default_factory=dict)

    @property
    def newer(self) -> "Node | None":
        return next((node for node, relation in self.rests_on.items() if relation == "newer"), None)

    @property
    def operands(self) -> list["Node"]:
        """The operands of a miscalculated claim."""
        sources = self.claim.sources if self.claim and self.claim.kind == "miscalculated" else ()
        return list(self.rests_on) if any(source.relation == "derived" for source in sources) else []


class Provenance:
    """The graph of a run's claims and sources, with its faults and open items."""

    def __init__(self, run: Run, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        self.claims = {c.id: Node(c.id, c.step.step, c.status, c.text, c._anchor, claim=c) for c in diagnosis.claims}
        for node in map(self.claims.__getitem__, find_open_claims(diagnosis)):
            node.status = "suspect" if node.claim and node.claim.open else "doubtful"
        self._sources: dict[tuple[int, str], list[Node]] = {}
        self._source_count = 0
        for claim in diagnosis.claims:
            for source in claim.sources:
                earlier = self.claims.get(source.claim_id or "")
                is_direct = earlier and run.step(source.step).role == "model"
                node = earlier if earlier and is_direct else self._add_relay(source, earlier)
                self.claims[claim.id].rests_on.setdefault(node, source.relation)
            if newer := claim._newer:
                node = self._add_source(newer.step, newer.excerpt, newer.path, newer._anchor)
                self.claims[claim.id].rests_on[node] = node.status = "newer"
        self.faults = [
            fault
            for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps)
            if fault and fault.claim_id in self.claims
        ]
        self.leads = [item for item in list_open_items(diagnosis) if item.claim_id in self.claims]
        # The claim where each fault or open item begins; `observed` maps its id to the result that it is about.
        self.origins: list[Node] = []
        self.observed: dict[str, Node | None] = {}
        for start in self.faults or self.leads:
            self.origins.append(origin := self.claims[start.claim_id or ""])
            self.observed[origin.id] = self._mark_observed(start, origin)
        # A step reports one fault, but may have taken several failures for data. Mark them all.
        for node in self.claims.values():
            if node.claim and node.claim.kind == "error_as_data":
                for failure in [e for e, relation in node.rests_on.items() if relation == "used" and not e.claim]:
                    node.rests_on[failure] = failure.status = "misread"

    @property
    def nodes(self) -> list[Node]:
        """All claims and sources, in step order."""
        sources = (node for nodes in self._sources.values() for node in nodes)
        return sorted((*self.claims.values(), *sources), key=lambda node: node.step)

    @property
    def opening(self) -> Node | None:
        """The claim selected when the page opens: the wrong or open one that the user read, else a traced one."""
        if self.origins:
            origin = self.origins[0].claim
            assert origin is not None
            return self.claims[find_chain(origin, self._diagnosis)[0][0].id]
        return next((node for node in self.rank_claims() if node.rests_on), None)

    def rank_claims(self) -> list[Node]:
        def rank(claim: Claim) -> tuple[bool, int, int]:
            return (
                self.claims[claim.id].status in ("supported", "unchecked"),
                PLACES.index(claim.place),
                -claim.step.step,
            )

        return [self.claims[claim.id] for claim in sorted(self._diagnosis.claims, key=rank)]

    def _add_relay(self, source: Source, earlier: Node | None) -> Node:
        node = self._add_source(source.step, source.excerpt, source.path, source._anchor)
        if earlier:
            node.rests_on.setdefault(earlier, "relayed" if source.relation == "relayed" else "derived")
            if earlier.status in ("unsupported", "contaminated"):
                node.status = "contaminated"
            elif earlier.status in ("suspect", "doubtful") and node.status == "source":
                node.status = "doubtful"
        return node

    def _mark_observed(self, start: PoisonedStep | Suspect, origin: Node) -> Node | None:
        if start.observation is None:
            return None
        step, text = start.observation.step, start.observed or ""
        own = (node for node in origin.rests_on if node.step == step and not node.claim)
        same = [*(node for node in own if text.endswith(node.text)), *self._sources.get((step, text), ())]
        node = same[0] if same else self._add_source(step, text, None, Anchor())
        if isinstance(start, Suspect) and start.open in ("value", "doubt"):
            origin.rests_on.setdefault(node, "compared")
            return node
        origin.rests_on[node] = node.status = "undelivered" if isinstance(start, Suspect) else "misread"
        return node

    def _add_source(self, step: int, text: str, path: str | None, anchor: Anchor) -> Node:
        alike = self._sources.setdefault((step, text), [])
        node = next((node for node in alike if (node.path, node.anchor) == (path, anchor)), None)
        if node is None:
            self._source_count += 1
            alike.append(node := Node(f"s{self._source_count}", step, "source", text, anchor, path))
        return node


def walk_back(starts: Iterable[Node]) -> list[Node]:
    """Return these nodes and all that they rest on, the nearest first."""
    reached = dict.fromkeys(starts)
    waiting = list(reached)
    for node in waiting:
        for earlier in node.rests_on:
            if earlier not in reached:
                reached[earlier] = None
                waiting.append(earlier)
    return waiting
