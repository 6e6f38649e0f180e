"""The output of `promises`: the review as text, and its graph as Mermaid."""

import re
from typing import get_args

from otel_promises._model.review import Review, Stage
from otel_promises._report.text import ID_CHARS, TerminalPage, fit_line, pluralize

QUESTIONS = {
    "graph": "who promised what?",
    "bindings": "was it accepted?",
    "assessment": "was it checked?",
    "withdrawal": "did it still stand?",
}
_COLOURS = {"error": "red", "warning": "yellow", "info": None}


def render(review: Review, width: int) -> str:
    page = TerminalPage(width)
    categories = ", ".join(category.replace("_", " ") for category in review.categories)
    page.add(
        f"{pluralize(len(review.findings), 'finding')}: {categories}" if review.findings else "No breach found",
        bold=True,
    )
    step = review.poisoned_step or review.suspect_step
    page.add(f"run {review.run_id[:ID_CHARS]}, {review.verdict}{f' at step {step}' if step else ''}", dim=True)
    _add_graph(page, review)
    for number, stage in enumerate(get_args(Stage), 1):
        findings = [finding for finding in review.findings if finding.stage == stage]
        page.add_heading(f"{number}. {stage.title()}: {QUESTIONS[stage]}{'' if findings else ' Nothing found.'}")
        for finding in findings:
            title = f"{finding.code} ({finding.severity}, {finding.category.replace('_', ' ')})"
            page.add(title, "  ", fg=_COLOURS[finding.severity], bold=True)
            page.add(finding.message, "    ")
            for witness in finding.evidence:
                page.add(witness.text + (f" [step {witness.step}]" if witness.step else ""), "    - ", dim=True)
            page.add(finding.fix, "    Fix: ")
    if review.advice:
        page.lines.append("")
        page.add(review.advice, dim=True)
    return str(page)


def _add_graph(page: TerminalPage, review: Review) -> None:
    breached = {finding.promise_id for finding in review.findings}
    for promiser in dict.fromkeys(edge.promiser for edge in review.promises):
        edges = [edge for edge in review.promises if edge.promiser == promiser]
        page.lines += [""] if promiser == review.promises[0].promiser else []
        page.add(promiser, "  ", limit=1, bold=True)
        for edge in edges:
            notes = [edge.state, *(["inferred"] if edge.source == "inferred" else [])]
            arrow = f"{'`' if edge is edges[-1] else '|'}-- {fit_line(edge.name, 24)} --> {fit_line(edge.promisee, 20)}"
            page.add(f"{arrow} ({', '.join(notes)})", "  ! " if edge.promise_id in breached else "    ", limit=1)


def render_mermaid(review: Review) -> str:
    """Inferred promises are dotted, and those with a finding or a break are red."""
    parties = dict.fromkeys(party for edge in review.promises for party in (edge.promiser, edge.promisee))
    node = {party: f"n{number}" for number, party in enumerate(parties)}
    breached = {finding.promise_id for finding in review.findings}
    lines = ["flowchart LR", *(f'  {node[party]}["{_escape_mermaid(party)}"]' for party in parties)]
    for edge in review.promises:
        arrow = "-.->" if edge.source == "inferred" else "-->"
        lines.append(
            f'  {node[edge.promiser]} {arrow}|"{_escape_mermaid(edge.name)}: {edge.state}"| {node[edge.promisee]}'
        )
    red = [str(n) for n, edge in enumerate(review.promises) if edge.promise_id in breached or edge.state == "broken"]
    return "\n".join([*lines, *([f"  linkStyle {','.join(red)} stroke:#c00"] if red else [])])


def _escape_mermaid(text: str) -> str:
    return re.sub(r"[^\w .,-]", lambda match: f"#{ord(match[0])};", fit_line(text, 60))
