"""The layout of the provenance graph: the agent's inputs on the left, its words and calls on the right."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from otel_promises._report.html.inline import strip_markdown
from otel_promises._report.html.provenance import Node, Provenance, walk_back
from otel_promises._report.html.steps import StepView
from otel_promises._report.text import fit_line

WIDTH, CARD_WIDTH, ROW_HEIGHT, TITLE_HEIGHT = 780, 290, 24, 26
LEFT, RIGHT = 1, 440
MAX_NODES = 44

_TOP, _GAP, _PADDING = 26, 10, 5
_LABEL_CHARS = 37
# How much wider the bold value is than the text around it.
_BOLD_WIDTH = 1.2
_WIDEST_ARC = 56
_SENTENCE_END = re.compile(r"\n|[.!?] ")

# What leads up to a value, the value, and what follows it.
Label = tuple[str, str, str]


@dataclass(frozen=True, slots=True)
class Card:
    """The box of one step, with a row for each of its nodes."""

    view: StepView
    x: int
    y: int
    height: int
    # Each node with its label and the y of its centre.
    rows: list[tuple[Node, Label, int]]


@dataclass(frozen=True, slots=True)
class Line:
    later: Node
    earlier: Node
    relation: str
    path: str


@dataclass(frozen=True, slots=True)
class Drawing:
    cards: list[Card]
    lines: list[Line]
    height: int
    claims_left_out: int


def draw(provenance: Provenance, views: Mapping[int, StepView]) -> Drawing | None:
    chosen, left_out = _choose_nodes(provenance)
    cards: list[Card] = []
    bottoms = {LEFT: _TOP, RIGHT: _TOP}
    for number, members in groupby((node for node in provenance.nodes if node in chosen), lambda node: node.step):
        view, nodes = views[number], list(members)
        x = RIGHT if view.step.role == "model" else LEFT
        # A later step never starts above an earlier one.
        y = max(bottoms[x], cards[-1].y + TITLE_HEIGHT if cards else 0)
        middles = (y + TITLE_HEIGHT + ROW_HEIGHT * row + ROW_HEIGHT // 2 for row in range(len(nodes)))
        rows = [(node, _make_label(node, view), middle) for node, middle in zip(nodes, middles, strict=True)]
        cards.append(Card(view, x, y, TITLE_HEIGHT + ROW_HEIGHT * len(rows) + _PADDING, rows))
        bottoms[x] = y + cards[-1].height + _GAP
    places = {node: (card.x, middle) for card in cards for node, _, middle in card.rows}
    lines = [
        Line(node, earlier, relation, _draw_curve(places[earlier], places[node]))
        for node in places
        for earlier, relation in node.rests_on.items()
        if earlier in places
    ]
    return Drawing(cards, lines, max(bottoms.values()), left_out) if lines else None


def _choose_nodes(provenance: Provenance) -> tuple[set[Node], int]:
    """Pick whole paths, the most important first, up to MAX_NODES. Also return the number of claims left out."""
    chosen = set(walk_back(provenance.origins[:1])[: MAX_NODES // 2])
    chosen.update(walk_back(filter(None, [provenance.opening]))[:MAX_NODES])
    worth_drawing = [
        node for node in provenance.rank_claims() if node.rests_on or node.status in ("unsupported", "suspect")
    ]
    for node in worth_drawing[: 4 * MAX_NODES]:
        if len(more := chosen.union(walk_back([node]))) <= MAX_NODES:
            chosen = more
    return chosen, sum(node not in chosen for node in worth_drawing)


def _make_label(node: Node, view: StepView) -> Label:
    """Return the node's value, with as much text before and after it as fits."""
    text, words = fit_line(node.text, 200), fit_line(node.anchor.words, 200)
    before, _, after = text.rpartition(words) if words and words in text else (text, "", "")
    is_an_argument = node.anchor.call is not None and text.endswith(f"={words})")
    if words and node in view.places and not view.words.shown.is_json and not is_an_argument:
        part, mark = view.places[node]
        ahead, words = part.shown.text[max(mark.start - 80, 0) : mark.start], part.shown.text[mark.start : mark.end]
        before = _SENTENCE_END.split(ahead)[-1].lstrip("-*# ")
        after = _SENTENCE_END.split(part.shown.text[mark.end : mark.end + 80])[0]
    elif not words or words not in text:
        return fit_line(text, _LABEL_CHARS) or "(nothing)", "", ""
    before, after = (re.sub(r"\s+", " ", strip_markdown(side)) for side in (before, after))
    words = fit_line(words, int(_LABEL_CHARS / _BOLD_WIDTH))
    room = _LABEL_CHARS - round(len(words) * _BOLD_WIDTH)
    if len(before) > room:
        before = "…" + re.sub(r"^\S*\s(?=\S)", "", before[len(before) - room :]) if room > 3 else ""
    room -= len(before)
    if len(after) > room:
        after = re.sub(r"\s*\S*$", "", after[: max(room, 0)])
        after += "…" if after else ""
    return before, words, after


def _draw_curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    (from_x, from_y), (to_x, to_y) = start, end
    if from_x == to_x:
        edge = from_x + CARD_WIDTH
        bulge = edge + min(18 + abs(to_y - from_y) // 6, _WIDEST_ARC)
        return f"M{edge} {from_y}C{bulge} {from_y} {bulge} {to_y} {edge} {to_y}"
    from_x, to_x = (x + CARD_WIDTH if x == LEFT else x for x in (from_x, to_x))
    middle = (from_x + to_x) // 2
    return f"M{from_x} {from_y}C{middle} {from_y} {middle} {to_y} {to_x} {to_y}"
