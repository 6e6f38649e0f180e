"""Finds what a run's trace does not show, and from which step on that could hide evidence."""

import re
from collections.abc import Iterator
from operator import attrgetter

from otel_promises._dialects import gap_fixes, history
from otel_promises._dialects.assembly import Assembly
from otel_promises._dialects.steps import HANDOFF_TOOL, StepList
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import RunGap
from otel_promises._text.text_pool import count_chars

_BARE_OBJECT = re.compile(r"""^(?:[\[({"' ]|\w+["']: )*<[\w.<> ]{1,200} at 0x[0-9a-fA-F]+>""")
_NEAR_TEMPO_LIMIT = range(2_500_000, 5_500_000)


def find_step_gaps(steps: StepList, scope_name: str, length_limit: str | None = None) -> Iterator[RunGap]:
    """Yield the gaps that the steps show: content that is missing, cut or unreadable."""

    def find_first_evidence(numbers: list[int]) -> int | None:
        return next((number for number in numbers if steps[number].role != "model"), None)

    def is_handoff(number: int) -> bool:
        call = steps[number].call
        return bool(call and HANDOFF_TOOL.search(call.tool))

    # A model step with no text of its own has said what matters through the arguments of its calls.
    missing = [
        step.number
        for step in steps.steps
        if step.content == "missing"
        and not is_handoff(step.number)
        and step.number not in steps.hosted
        and not any(call.arguments is not None for call in step.calls)
    ]
    if missing:
        message = f"The content of {_format_count(missing, 'step')} was not recorded."
        fix = gap_fixes.advise_on_missing_content(scope_name)
        yield RunGap("content_missing", tuple(missing), message, fix, find_first_evidence(missing))
    if cut := [step.number for step in steps.steps if step.content == "cut"]:
        message = (
            f"The content of {_format_count(cut, 'step')} was cut short{f' at {length_limit}' if length_limit else ''}."
        )
        yield RunGap(
            "content_truncated",
            tuple(cut),
            message,
            gap_fixes.advise_on_cut_content(length_limit),
            find_first_evidence(cut),
        )
    last = steps.find_last_model_step()
    unanswered = sorted(
        {n for n, call in steps.open_calls if last and n < last.number and not HANDOFF_TOOL.search(call.tool)}
    )
    if unanswered:
        message = f"No result is recorded for the calls of {_format_count(unanswered, 'step')}."
        yield RunGap("result_missing", tuple(unanswered), message, gap_fixes.RESULT_MISSING, unanswered[0] + 1)
    if unseen := sorted(number for number in steps.hosted if steps[number].content == "missing"):
        message = f"What a hosted tool returned in {_format_count(unseen, 'step')} was not recorded."
        yield RunGap("result_missing", tuple(unseen), message, gap_fixes.HOSTED_RESULT, unseen[0])
    if unknown := list(steps.unknown):
        kinds = ", ".join(list(dict.fromkeys(steps.unknown.values()))[:3])
        message = f"We do not know {kinds}, so {_format_count(unknown, 'step')} may be misread."
        yield RunGap("not_understood", tuple(unknown), message, gap_fixes.NOT_UNDERSTOOD, unknown[0])
    if steps.opaque:
        message = (
            f"The model was shown an image, a file or a hosted tool's output in {_format_count(steps.opaque, 'step')}."
        )
        yield RunGap("content_not_text", tuple(steps.opaque), message, gap_fixes.NOT_TEXT, steps.opaque[0])
    if objects := [step.number for step in steps.steps if step.role == "tool" and _BARE_OBJECT.search(step.text[:300])]:
        message = (
            f"The result of {_format_count(objects, 'step')} was recorded as an object's address, without its data."
        )
        yield RunGap("content_missing", tuple(objects), message, gap_fixes.BARE_OBJECT, objects[0])
    if steps.uncalled:
        message = "A tool result answers a call that the trace does not hold, so the earlier history is elsewhere."
        yield RunGap("history_elsewhere", tuple(steps.uncalled), message, gap_fixes.HISTORY_ELSEWHERE, 1)


def find_span_gaps(tree: Tree, assembly: Assembly) -> Iterator[RunGap]:
    """Yield the gaps that only spans show: dropped attributes, missing spans and history kept elsewhere."""

    def list_steps(nodes: list[Node]) -> tuple[int, ...]:
        return tuple(sorted(assembly.step_of[node] for node in nodes if node in assembly.step_of))

    def find_first_affected(nodes: list[Node]) -> int | None:
        return min(
            list_steps([node for node in nodes if node in assembly.openings or node.role == "tool"]), default=None
        )

    models = tree.select("model")
    if dropped := [n for n in tree.select("model", "tool") if n.span.dropped_attributes or n.span.dropped_events]:
        message = f"{_format_count(dropped, 'span').capitalize()} lost attributes or events at the SDK's count limit."
        yield RunGap(
            "attributes_dropped",
            list_steps(dropped),
            message,
            gap_fixes.ATTRIBUTES_DROPPED,
            find_first_affected(dropped),
        )
    if cut := [node for node in models if any(map(attrgetter("cut"), node.reading.inputs))]:
        where = f" at {tree.length_limit}" if tree.length_limit else ""
        message = f"The prompt of {_format_count(cut, 'model call')} was cut short{where}."
        fix = gap_fixes.advise_on_cut_content(tree.length_limit)
        yield RunGap("content_truncated", list_steps(cut), message, fix, find_first_affected(cut))
    if tree.orphans:
        absent = {node.span.parent_span_id for node in tree.orphans}
        message = f"{_format_count(list(absent), 'span').capitalize()} that others name as their parent did not arrive."
        # Prompts repeat every result, so with them a lost span cannot take evidence along unseen.
        has_history = any(node.reading.inputs for node in models)
        yield RunGap(
            "span_missing", list_steps(tree.orphans), message, gap_fixes.SPAN_MISSING, None if has_history else 1
        )
        # Tempo drops the whole batch that would pass its limit, and the root, which ends last, is in it.
        size = sum(count_chars(node.span.attributes) for node in tree.nodes)
        if size in _NEAR_TEMPO_LIMIT and all(node.span.parent_span_id for node in tree.nodes):
            message = (
                f"The trace holds {size / 1e6:.1f} MB and has lost its root, as one does at a back end's size limit."
            )
            yield RunGap("trace_truncated", (), message, gap_fixes.TRACE_TOO_LARGE)
    yield from history.find_gaps(tree, assembly.step_of)


def _format_count(items: list[int] | list[Node] | list[str | None], noun: str) -> str:
    return f"one {noun}" if len(items) == 1 else f"{len(items)} {noun}s"
