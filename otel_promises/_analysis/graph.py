"""The evidence graph: claims, how each was resolved, and the edges to what it rests on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from otel_promises._analysis.claims.context import Context
from otel_promises._analysis.evidence.entities import Fact
from otel_promises._model.diagnosis import OpenItem, Place, Relation
from otel_promises._model.run import Call
from otel_promises._text import words
from otel_promises._text.values import Value


@dataclass(frozen=True, slots=True)
class Edge:
    """Points from a claim to a fact, to words in a step, or to an earlier claim."""

    relation: Relation
    step: int
    excerpt: str
    path: str | None = None
    fact: Fact | None = None
    claim: "Claim | None" = None


@dataclass(frozen=True, slots=True)
class Supported:
    """The claim has a source or a derivation."""

    rule: str
    explanation: str
    edges: tuple[Edge, ...]
    formula: str | None = None


@dataclass(frozen=True, slots=True)
class Refuted:
    """The claim is shown to be false."""

    rule: str
    explanation: str
    # The step that shows the claim to be false, and its words that do.
    observation: int | None = None
    observed: str | None = None
    edges: tuple[Edge, ...] = ()
    # For a stale value: the one that replaced it.
    newer: Edge | None = None


@dataclass(frozen=True, slots=True)
class Unverified:
    """The claim is neither supported nor refuted."""

    rule: str
    explanation: str
    # None where the trace could not have shown a source.
    open: OpenItem | None = "value"
    observation: int | None = None
    observed: str | None = None
    edges: tuple[Edge, ...] = ()


@dataclass(frozen=True, slots=True)
class Exempt:
    """The claim needs no source, for the reason that `rule` names."""

    rule: str
    explanation: str
    edges: tuple[Edge, ...] = ()


Resolution = Supported | Refuted | Unverified | Exempt

PENDING = Unverified("pending", "")


@dataclass(eq=False, slots=True)
class Claim:
    """A value or a statement in a model step."""

    step: int
    value: Value
    place: Place
    context: Context
    # For an argument: the call that passes it.
    call: Call | None = None
    resolution: Resolution = PENDING
    # Whether it was refuted or open when it was resolved, or rested on a claim that was.
    is_doubted: bool = False

    def decide(self, resolution: Resolution) -> "Claim":
        self.resolution = resolution
        self.is_doubted = isinstance(resolution, Refuted | Unverified) or any(c.is_doubted for c in self.parents)
        return self

    @property
    def parents(self) -> Iterator["Claim"]:
        return (edge.claim for edge in self.resolution.edges if edge.claim)

    @property
    def text(self) -> str:
        """The claim as a reader sees it: its sentence, or its call."""
        context = self.context
        if self.call:
            argument = f"{context.argument}={self.value.text}" if context.argument else context.sentence
            return words.shorten(f"{self.call.tool}({argument})", 160)
        fitting = (text for text in (context.sentence, context.clause) if len(text) <= 160)
        text = next(fitting, f"…{context.before[-60:]}{self.value.text}{context.after[:60]}…")
        return words.shorten(text.replace("**", "").replace("__", "").replace("`", ""), 160)


def make_edge_to(claim: Claim, relation: Relation) -> Edge:
    return Edge(relation, claim.step, claim.text, claim=claim)


def list_ancestors(claims: Iterable[Claim]) -> list[Claim]:
    """Return the claims and every claim that they rest on, each once."""
    found = dict.fromkeys(claims)
    waiting = list(found)
    while waiting:
        for parent in waiting.pop().parents:
            if parent not in found:
                found[parent] = None
                waiting.append(parent)
    return list(found)
