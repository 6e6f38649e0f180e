"""Builds the template context of one run's page."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from otel_promises._model.diagnosis import Diagnosis, StepRef
from otel_promises._model.review import Review
from otel_promises._model.run import Run
from otel_promises._queries import list_open_items
from otel_promises._report import fault_summary, links, review
from otel_promises._report.html import promise_drawing, provenance_drawing, steps
from otel_promises._report.html.provenance import Provenance
from otel_promises._report.text import fit_line

# Pages get shared, so a password in a viewer's URL is removed.
_USERINFO = re.compile(r"(?<=://)[^/]*@")
_SHOWN_WITH_THEIR_READER = ("model_contradicted", "model_supported")


def build_context(run: Run, diagnosis: Diagnosis, reviewed: Review) -> dict[str, Any]:
    provenance = Provenance(run, diagnosis)
    views = steps.build_views(run, diagnosis, provenance)
    origin = next(iter(provenance.origins), None)
    last_said = next((step.number for step in reversed(run.steps) if step.role == "model" and step.text), None)
    closing = views.get(run.answer or last_said or 0)
    # A conversation often ends in a goodbye, and what matters was said before.
    opening = provenance.opening
    is_told = opening and opening.claim and opening.claim.place == "message"
    earlier = views[opening.step] if opening and is_told and views[opening.step] is not closing else None
    drawn = {node for view in (earlier, closing) if view for node in view.drawn_claims}
    breaches = {(breach.code, breach.message) for breach in reviewed.findings}
    viewers = links.make_viewer_links(run, origin.step if origin else None)
    agents = {step.agent for step in run.steps if step.role == "model"}
    return {
        "run": run,
        "diagnosis": diagnosis,
        "review": reviewed,
        "headline": _format_headline(diagnosis, len(agents)),
        "scope": fault_summary.describe_scope(diagnosis),
        "assessors": fault_summary.describe_readers(diagnosis),
        "started": datetime.fromtimestamp(run.start_ns // 10**9, UTC) if run.start_ns else None,
        "viewers": {name: _USERINFO.sub("", url) for name, url in viewers.items() if re.match("https?://", url)},
        "provenance": provenance,
        "views": views,
        "earlier": earlier,
        "closing": closing,
        "statuses": Counter(node.status for node in drawn),
        "actions": [view for view in views.values() if "action" in view.flags],
        "graph": provenance_drawing.draw(provenance, views),
        "geometry": provenance_drawing,
        "promise_graph": promise_drawing.draw(reviewed, len(agents)),
        "questions": review.QUESTIONS,
        "findings": [
            finding
            for finding in diagnosis.findings
            if (finding.code, finding.message) not in breaches and finding.code not in _SHOWN_WITH_THEIR_READER
        ],
        # The answer itself is always a suspect. Alone, it tells a reader nothing.
        "suspects": diagnosis.suspects if not origin and any(s.step != run.answer for s in diagnosis.suspects) else (),
    }


def _format_headline(diagnosis: Diagnosis, agent_count: int) -> str:
    def describe(step: StepRef, what: str) -> str:
        who = f"the agent “{fit_line(step.agent, 40)}”" if step.agent and agent_count > 1 else "the agent"
        return f"At step {step.step} {who} {what}."

    if fault := diagnosis.poisoned_step:
        return describe(fault, fault_summary.KIND_IN_WORDS[fault.kind])
    if (items := list_open_items(diagnosis)) and items[0].open:
        return describe(items[0], fault_summary.OPEN_IN_WORDS[items[0].open])
    scope = fault_summary.describe_scope(diagnosis)
    return f"{scope[0].upper()}{scope[1:]}."
