"""The layout of the promise graph: a column for each party, and an arrow for each promise."""

from dataclasses import dataclass

from otel_promises._model.review import Edge, Review
from otel_promises._report.text import fit_line

MAX_PROMISES = 40

_WIDTH, _NARROWEST_COLUMN = 780, 97
_TOP, _ROW_HEIGHT = 72, 44
_PIXELS_PER_CHAR = 7


@dataclass(frozen=True, slots=True)
class Arrow:
    edge: Edge
    label: str
    from_x: int
    to_x: int
    y: int
    is_breached: bool


@dataclass(frozen=True, slots=True)
class Drawing:
    # Each party's name, shortened, and the middle of its column.
    parties: list[tuple[str, int]]
    arrows: list[Arrow]
    width: int
    height: int
    left_out: int


def draw(review: Review, agent_count: int) -> Drawing | None:
    """Lay out the graph. Return None for a single agent with no declared promise, whose graph adds nothing."""
    breached = {finding.promise_id for finding in review.findings}
    kept = set(sorted(review.promises, key=lambda edge: edge.promise_id not in breached)[:MAX_PROMISES])
    edges = [edge for edge in review.promises if edge in kept]
    names = list(dict.fromkeys(party for edge in edges for party in (edge.promisee, edge.promiser)))
    if not edges or (agent_count < 2 and all(edge.source == "inferred" for edge in edges)):
        return None
    column = max(_WIDTH // len(names), _NARROWEST_COLUMN)
    middles = {name: column * place + column // 2 for place, name in enumerate(names)}
    arrows = [
        Arrow(
            edge,
            f"{fit_line(edge.name, 18)}: {edge.state}",
            middles[edge.promiser],
            middles[edge.promisee] + (column // 3 if edge.promiser == edge.promisee else 0),
            _TOP + _ROW_HEIGHT * row,
            edge.promise_id in breached or edge.state == "broken",
        )
        for row, edge in enumerate(edges)
    ]
    parties = [(fit_line(name, column // _PIXELS_PER_CHAR - 2), middle) for name, middle in middles.items()]
    return Drawing(parties, arrows, column * len(names), arrows[-1].y + 20, len(review.promises) - len(edges))
