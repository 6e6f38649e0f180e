"""How a run ended, and which step is its answer."""

import re
from collections.abc import Mapping

from otel_promises._dialects.assembly import Assembly
from otel_promises._dialects.roles import CANCELLED, PAUSE
from otel_promises._dialects.steps import HANDOFF_TOOL, StepList
from otel_promises._dialects.submitting import is_submission
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import Step, Termination

_BUDGET = re.compile(
    r"max(?:imum)?[ _]?(?:number of )?(?:turns|steps|iterations|tokens)|recursion ?(?:limit|error)|usage ?limit|budget",
    re.IGNORECASE,
)
_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens")
_HOUSEKEEPING = re.compile(
    r"\b(?:title|headline|name|label|tags?)\b[^.\n]{0,60}\b(?:conversation|chat|thread|session|exchange)\b|"
    r"\b(?:conversation|chat|thread|session)\b[^.\n]{0,40}\btitle\b|"
    r"\b(?:write|generate|create|suggest|give)\b[^.\n]{0,30}\b(?:title|follow-up questions)\b",
    re.IGNORECASE,
)


def mark_housekeeping(tree: Tree, assembly: Assembly) -> None:
    """Mark lone model calls that only name or tag the conversation, so that none is taken for the answer."""
    steps = assembly.steps
    models = [(node, assembly.step_of[node]) for node in tree.select("model") if node in assembly.step_of]
    delivered = " ".join(m.text or "" for node in _list_outermost(tree) for m in node.reading.outputs[-1:])
    for node, number in models if len(models) > 1 else ():
        if (step := steps[number]).calls or node.reading.definitions or node not in assembly.openings:
            continue
        prompts = [m.text or "" for m in node.reading.inputs if m.role in ("system", "user")]
        instruction = " ".join(text[:400] for text in prompts[:1] + prompts[-1:])
        if _HOUSEKEEPING.search(instruction) and not (step.text and step.text in delivered):
            for other in steps.steps:
                if other.span_id == step.span_id and other.role != "tool":
                    steps.update(other.number, aside=True)


def find_answer(steps: StepList, definitions: Mapping[str, str]) -> Step | None:
    """Return the outermost agent's last step, if it calls no tool or calls one that submits its work."""
    models = [step for step in steps.steps if step.role == "model" and not step.aside]
    top = min((step.depth for step in models), default=0)
    last = next((step for step in reversed(models) if step.depth == top), None)
    if last is None or last.inherited:
        return None
    results = [step for step in steps.steps[last.number :] if step.caller == last.number]
    submitted = (is_submission(c, next((r for r in results if r.call == c), None), definitions) for c in last.calls)
    return last if not last.calls or any(submitted) else None


def classify_transcript_end(steps: StepList, answer: Step | None) -> Termination:
    last = steps.find_last_model_step()
    handed_off = last and any(HANDOFF_TOOL.search(call.tool) for call in last.calls)
    return "completed" if answer or handed_off else "incomplete"


def classify_error(error: str) -> Termination:
    if PAUSE.search(error):
        return "paused"
    return "aborted" if CANCELLED.search(error) else "budget" if _BUDGET.search(error) else "error"


def find_error(tree: Tree) -> str | None:
    return next(filter(None, (node.error for node in _list_outermost(tree))), None)


def find_stop_reason(tree: Tree, assembly: Assembly) -> str | None:
    """Return the finish reason of the last model call that was part of the conversation."""
    steps = assembly.step_of
    last = next((n for n in reversed(tree.select("model")) if n in steps and not assembly.steps[steps[n]].aside), None)
    return last.reading.finish_reason if last else None


def classify_end(tree: Tree, assembly: Assembly, answer: Step | None) -> Termination:
    models = tree.select("model")
    if error := find_error(tree):
        return classify_error(error)
    last = next((node for node in reversed(models) if answer and assembly.step_of.get(node) == answer.number), None)
    reason = (last.reading.finish_reason or "").lower() if last else ""
    if reason in _OUT_OF_TOKENS:
        return "budget"
    if answer and (answer.calls or not (answer.content == "missing" and reason.startswith("tool"))):
        return "completed"
    if assembly.paused:
        return "paused"
    if models and models[-1].error:
        return "error"
    # An agent may end on a tool's result. Only its own span, which closes last, shows that it did end.
    closed = any(node.role in ("agent", "chain") for node in _list_outermost(tree)) and not tree.orphans
    return "completed" if closed and not assembly.steps.open_calls else "incomplete"


def _list_outermost(tree: Tree) -> list[Node]:
    """Root spans, and the agents and workflows with no other above them."""

    def is_outermost(node: Node) -> bool:
        above = node.parent
        while above and not above.role:
            above = above.parent
        return above is None

    roots = [node for node in tree.nodes if not node.role and not node.span.parent_span_id]
    return [node for node in tree.select("agent", "chain") if is_outermost(node)] + roots
