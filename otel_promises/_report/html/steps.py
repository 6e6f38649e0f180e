"""Each step as a page shows it: one line, and under it the text with the claims and sources marked."""

from collections import defaultdict
from dataclasses import dataclass, field

from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Run, Step
from otel_promises._report.fault_summary import find_actions
from otel_promises._report.html import passages
from otel_promises._report.html.blocks import Block, split_blocks
from otel_promises._report.html.inline import strip_markdown
from otel_promises._report.html.locating import ShownText
from otel_promises._report.html.passages import Mark, Piece
from otel_promises._report.html.provenance import Node, Provenance
from otel_promises._report.text import fit_line, format_call

# All steps share this many characters, so that a long run stays quick to load.
_PAGE_CHARS = 1_000_000
_MIN_STEP_CHARS = 1_500
_MAX_STEP_CHARS = 60_000
_LINE_CHARS = 180
_REQUEST_CHARS = 300


@dataclass
class MarkedText:
    """A step's text, or one of its calls, with the claims and sources marked in it."""

    shown: ShownText
    is_prose: bool
    limit: int
    marks: list[Mark] = field(default_factory=list)

    @property
    def pieces(self) -> list[Piece]:
        return passages.split_passage(self.shown.text, self.marks, self.limit, markdown=self.is_prose)

    @property
    def blocks(self) -> list[Block]:
        return split_blocks(self.pieces)


@dataclass
class StepView:
    """One step, prepared for the templates."""

    step: Step
    who: str
    words: MarkedText
    calls: list[MarkedText]
    # The call that a tool step answers.
    request: MarkedText | None
    # Any of poisoned, misread, contaminated, suspect, undelivered, doubtful, action, failed and answer.
    flags: list[str]
    # Claims whose words could not be found again.
    unplaced: list[Node] = field(default_factory=list)
    places: dict[Node, tuple[MarkedText, Mark]] = field(default_factory=dict)

    @property
    def number(self) -> int:
        return self.step.number

    @property
    def line(self) -> str:
        said = self.words.shown.text[: _LINE_CHARS * 20]
        said = strip_markdown(said) if self.words.is_prose else said
        calls = (f"→ {part.shown.text[:_LINE_CHARS]}" for part in self.calls[:8])
        return fit_line(" ".join((said, *calls)), _LINE_CHARS)

    @property
    def drawn_claims(self) -> list[Node]:
        """The claims that a reader can see in the step's text, without those in its calls."""
        marked = (piece.nodes[0] for piece in self.words.pieces if piece.nodes)
        return [*(node for node in marked if node.claim), *self.unplaced]

    def place(self, node: Node) -> None:
        part = self.words if node.anchor.call is None else self.calls[node.anchor.call]
        # Only an open claim may fall back to its whole sentence: any other would look more checked than it is.
        excerpt = "" if node.claim and node.status != "suspect" else node.text
        found = part.shown.find(node.anchor, node.path, excerpt)
        if not (found or node.claim or node.path) and self.request:
            part, found = self.request, self.request.shown.find(node.anchor, None, excerpt)
        if found and found[0] < found[1]:
            part.marks.append(mark := Mark(*found, node))
            self.places[node] = part, mark
        elif node.claim:
            self.unplaced.append(node)

    def quote(self, node: Node, lines: int | None = None, chars: int = 70) -> list[Piece]:
        if node not in self.places:
            return [Piece(node.text or fit_line(self.step.text, _LINE_CHARS) or "(nothing)")]
        part, mark = self.places[node]
        lines = int(part.shown.is_json) if lines is None else lines
        return passages.split_quotation(part.shown.text, mark, lines, chars, markdown=part.is_prose)

    def is_whole_list(self, node: Node) -> bool:
        """Whether the source is a whole list or object, such as one that was counted."""
        part, mark = self.places.get(node, (None, None))
        return bool(part and mark and node.path and part.shown.text[mark.end - 1] in "{[")

    def is_in_request(self, node: Node) -> bool:
        return node in self.places and self.places[node][0] is self.request

    def is_code(self, node: Node) -> bool:
        return node.anchor.call is not None or self.step.role == "tool"


def build_views(run: Run, diagnosis: Diagnosis, provenance: Provenance) -> dict[int, StepView]:
    flags, poisoned = defaultdict(list), {fault.step for fault in provenance.faults}
    # `contaminated_steps` has only model and tool steps, but a sub-agent's task can carry a wrong value too.
    carrying = {node.step for node in provenance.nodes if node.status == "contaminated"}
    suspect = {lead.step for lead in provenance.leads}
    for name, numbers in (
        ("poisoned", poisoned),
        ("misread", {node.step for node in provenance.nodes if node.status == "misread"}),
        ("contaminated", {step.step for step in diagnosis.contaminated_steps} | (carrying - poisoned)),
        ("suspect", suspect),
        ("undelivered", {node.step for node in provenance.nodes if node.status == "undelivered"}),
        ("doubtful", {node.step for node in provenance.nodes if node.status == "doubtful" and suspect} - suspect),
        ("action", {step.number for step in find_actions(run, diagnosis)}),
        ("failed", {step.step for step in diagnosis.failed_steps}),
        ("answer", {run.answer}),
    ):
        for number in numbers:
            flags[number].append(name)
    share = min(max(_PAGE_CHARS // max(len(run.steps), 1), _MIN_STEP_CHARS), _MAX_STEP_CHARS)
    views = {
        step.number: StepView(
            step,
            name_speaker(step),
            MarkedText(
                ShownText(step.text, indent=step.role == "tool"),
                step.role == "model",
                _MAX_STEP_CHARS if step.number == run.answer else share,
            ),
            [MarkedText(ShownText(format_call(call)), False, share) for call in step.calls],
            MarkedText(ShownText(format_call(step.call)), False, _REQUEST_CHARS)
            if step.call and step.call.arguments is not None
            else None,
            flags[step.number],
        )
        for step in run.steps
    }
    for node in provenance.nodes:
        views[node.step].place(node)
    return views


def name_speaker(step: Step) -> str:
    if step.role == "tool":
        return (step.call and step.call.tool) or step.agent or "tool"
    if step.role == "model":
        return step.agent or "agent"
    return "task" if step.role == "user" and step.depth else step.role
