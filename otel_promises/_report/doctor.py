"""The output of `doctor`: what the traces record, what is missing, and the setting that fixes it."""

from typing import Any

from otel_promises._dialects.coverage import PARTS, CaptureSurvey
from otel_promises._report.text import TerminalPage, pluralize

_SHOWN_KEYS = 6
_UNREAD_FIX = (
    "put the messages in gen_ai.input.messages and gen_ai.output.messages, as a Collector's transform processor can; "
    "or give `diagnose` the messages as a transcript (docs/frameworks.md)"
)


def list_entries(survey: CaptureSurvey) -> list[dict[str, Any]]:
    return [
        {
            "service": service or None,
            "instrumentation": scope or None,
            "spans": coverage.spans,
            "runs": coverage.runs,
            "parts": {
                part.replace(" ", "_"): {"captured": coverage.captured[part], "expected": coverage.expected[part]}
                for part in PARTS
            },
            "gaps": [
                {"code": code, "runs": runs, "example": coverage.examples[code], "fix": fix}
                for (code, fix), runs in coverage.gaps.most_common()
            ],
            "unread_model_calls": coverage.unread_calls,
            "unread_attributes": list(coverage.unread_keys)[:_SHOWN_KEYS],
        }
        for (service, scope), coverage in sorted(survey.by_writer.items())
    ]


def render(survey: CaptureSurvey, width: int) -> str:
    page, every = TerminalPage(width), list_entries(survey)
    agents = [entry for entry in every if entry["runs"]]
    lacking = sum(bool(entry["gaps"]) for entry in agents)
    unread = [entry for entry in every if entry["unread_model_calls"]]
    if unread:
        page.add("Some spans hold model calls in a convention that otel-promises cannot read.", fg="yellow", bold=True)
    elif not agents:
        page.add("No span is a model call, a tool call or an agent.", fg="yellow", bold=True)
        page.add(
            "Add your framework's instrumentation (docs/frameworks.md), or use promises.record and @promises.tool."
        )
    elif lacking:
        page.add(f"Something is missing in {lacking} of {pluralize(len(agents), 'instrumentation')}.", bold=True)
    else:
        page.add("Nothing is missing: these traces hold all that a diagnosis needs.", fg="green", bold=True)
    for entry in agents:
        page.add_heading(
            f"{_name_instrumentation(entry)}: {pluralize(entry['runs'], 'run')}, {pluralize(entry['spans'], 'span')}"
        )
        for part, counts in entry["parts"].items():
            if expected := counts["expected"]:
                state = "ok" if counts["captured"] == expected else "MISSING"
                page.add(f"{counts['captured']:,} of {expected:,}", f"  {state:<8}{part.replace('_', ' '):<16}")
        for gap in entry["gaps"]:
            page.add(f"{gap['code']} in {pluralize(gap['runs'], 'run')}. {gap['example']}", "  gap     ", fg="yellow")
            page.add(gap["fix"], "  fix     ", bold=True)
    for entry in unread:
        page.add_heading(
            f"{_name_instrumentation(entry)}: {pluralize(entry['unread_model_calls'], 'model call')} not read"
        )
        page.add(", ".join(entry["unread_attributes"]), "  in      ")
        page.add(_UNREAD_FIX, "  fix     ", bold=True)
    if others := [entry for entry in every if not entry["runs"] and entry not in unread]:
        page.add_heading("Spans that are no agent's steps")
        for entry in others:
            page.add(f"{_name_instrumentation(entry)}: {pluralize(entry['spans'], 'span')}", "  ")
    return str(page)


def _name_instrumentation(entry: dict[str, Any]) -> str:
    return f"{entry['service'] or 'unnamed service'} / {entry['instrumentation'] or 'unnamed instrumentation'}"
