"""Builds a `Run` from one run's spans and log records."""

from collections.abc import Sequence
from dataclasses import replace

from otel_promises._dialects import assessment_spans, configuration, ending, evaluations, gaps, model_calls, transcript
from otel_promises._dialects.acts import read_acts
from otel_promises._dialects.assembly import Assembly
from otel_promises._dialects.identity import find_conversation, find_user
from otel_promises._dialects.repeats import ReadingCache
from otel_promises._dialects.roles import find_role
from otel_promises._dialects.tree import build_tree
from otel_promises._dialects.turns import find_keys, restore
from otel_promises._model.run import Run, Step
from otel_promises._model.span import READING, VERDICT, Record, Span


def build_run(records: Sequence[Record], cache: ReadingCache | None = None) -> Run | None:
    """The run in one group of `joining.group`; None when no span in it is an agent's step."""
    run = _assemble([r for r in records if VERDICT not in r.attributes and READING not in r.attributes], cache)
    if run and (results := evaluations.read(records, run)):
        run = replace(run, evaluations=results)
    return replace(run, readings=found) if run and (found := assessment_spans.read_spans(records)) else run


def _assemble(records: Sequence[Record], cache: ReadingCache | None) -> Run | None:
    spans = [record for record in records if isinstance(record, Span)]
    if transcript.recognises(spans):
        return transcript.read(spans)
    tree = build_tree(records, cache)
    parts = tree.select("model", "tool", "agent")
    if not parts:
        return None
    conversation_id = next(filter(None, (node.reading.conversation_id for node in parts)), None)
    conversation_id = conversation_id or find_conversation(spans)
    continues, continued_by = find_keys(tree, conversation_id)
    if continues:
        restore(tree, records)
    assembly = Assembly(tree)
    ending.mark_housekeeping(tree, assembly)
    writer = (tree.select("model") or parts)[0].span.origin
    trace_ids = tuple(dict.fromkeys(node.span.trace_id for node in tree.nodes))
    definitions = {
        name: text
        for role in ("tool", "model")
        for n in tree.select(role)
        for name, text in n.reading.definitions.items()
    }
    answer = ending.find_answer(assembly.steps, definitions)
    by_id = {(span.trace_id, span.span_id): span for span in spans}
    models = tree.select("model")
    version = writer.resource.get("service.version")
    return Run(
        trace_ids[0],
        trace_ids,
        tuple(_add_times(step, by_id[step.trace_id, step.span_id]) for step in assembly.steps.steps),
        answer=answer.number if answer else None,
        termination=ending.classify_end(tree, assembly, answer),
        gaps=(
            *gaps.find_step_gaps(assembly.steps, writer.scope_name, tree.length_limit),
            *gaps.find_span_gaps(tree, assembly),
        ),
        tool_definitions=definitions,
        user_id=find_user(spans),
        conversation_id=conversation_id,
        continues=continues,
        continued_by=continued_by,
        service=writer.service,
        start_ns=min(span.start_ns for span in spans),
        end_ns=max(span.end_ns for span in spans),
        acts=read_acts(records),
        configuration=configuration.read_configuration(node.span.attributes for node in models)
        | ({} if version is None else {"version": str(version)}),
        stop_reason=ending.find_stop_reason(tree, assembly),
        error=ending.find_error(tree),
        model_calls=model_calls.read_spans(tree, assembly.step_of),
        model_errors=tuple(error for node in models if (error := node.error)),
        pauses=tuple(assembly.pauses),
    )


def _add_times(step: Step, span: Span) -> Step:
    """A step that an agent's own span gives is its task, at the start, or its answer, at the end."""
    if (role := find_role(span.attributes)) == "tool" and step.role == "tool":
        return replace(step, start_ns=span.start_ns, end_ns=span.end_ns, is_timed=True)
    if role != "agent":
        return replace(step, start_ns=span.start_ns, end_ns=span.end_ns if step.role != "user" else span.start_ns)
    moment = span.end_ns if step.role == "model" else span.start_ns
    return replace(step, start_ns=span.start_ns, end_ns=moment)
