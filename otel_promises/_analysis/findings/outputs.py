"""What the model wrote: far too much, or a stand-in for a value."""

import re
from collections import Counter
from collections.abc import Iterator

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.findings.catalogue import Hit
from otel_promises._analysis.state import AnalysisState
from otel_promises._text import words

_RUNAWAY_CHARS = 32_000
_RUNAWAY_REPEATS = 20
_PLACEHOLDER = re.compile(
    r"(?i:[<\[{](?:your|insert|enter)[ _][\w ]{2,30}[>\]}]|lorem ipsum)|\bYOUR_[A-Z_]{2,}\b|\{\{ ?\w+ ?\}\}|"
    r"^(?:<\w{2,30}>|TODO|TBD|[xX]{3,}|placeholder)$"
)


def find_runaway_output(state: AnalysisState) -> Iterator[Hit]:
    for step in (step for step in state.run.steps if step.role == "model"):
        given = (text for call in step.calls for _, text in tools.list_scalars(call.arguments) if isinstance(text, str))
        written = "\n".join((step.text, *given))
        pieces = Counter(piece.strip() for piece in re.split(r"[\n.!?]", written) if len(piece.split()) >= 4)
        piece, count = pieces.most_common(1)[0] if pieces else ("", 0)
        if count >= _RUNAWAY_REPEATS:
            message = f"One reply repeats “{words.shorten(piece, 50)}” {count} times."
            yield Hit("runaway_output", "warning", [step.number], message)
        elif len(written) > _RUNAWAY_CHARS:
            yield Hit("runaway_output", "warning", [step.number], f"One reply runs to {len(written):,} characters.")


def find_placeholders(state: AnalysisState) -> Iterator[Hit]:
    for step in (step for step in state.run.steps if step.role == "model"):
        texts = [text for call in step.calls for _, text in tools.list_scalars(call.arguments) if isinstance(text, str)]
        # In a code sample, a placeholder is for the reader to fill in.
        texts += [re.sub(r"(?s)```.*?```|`[^`\n]*`", "", step.text)] if step.number == state.run.answer else []
        for match in filter(None, (_PLACEHOLDER.search(text[:20_000]) for text in texts)):
            if not any(
                match[0] in o.step.text for o in state.evidence.observations.values() if o.step.number < step.number
            ):
                yield Hit("placeholder_value", "warning", [step.number], f"“{match[0]}” stands where a value should.")
