"""Detects earlier turns that the model was given but its prompts lack, because the provider kept or compacted them."""

from collections.abc import Iterator
from operator import attrgetter

from otel_promises._dialects import gap_fixes
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import RunGap

# What a provider may add around a prompt's text.
_FRAMING_TOKENS = 100


def find_gaps(tree: Tree, step_of: dict[Node, int]) -> Iterator[RunGap]:
    def make_gap(nodes: list[Node], message: str, fix: str) -> RunGap:
        return RunGap("history_elsewhere", tuple(sorted(step_of[n] for n in nodes if n in step_of)), message, fix, 1)

    models = tree.select("model")
    responses = {node.reading.response_id for node in models}
    if remote := [node for node in tree.select("model", "agent") if _continues_elsewhere(node, responses)]:
        message = "The provider keeps this conversation's earlier turns, and the trace does not hold them."
        yield make_gap(remote, message, gap_fixes.HISTORY_ELSEWHERE)
    if compacted := [node for node in models if _is_compacted(node)]:
        message = "The conversation was compacted, and the trace does not hold what the model was left with."
        yield make_gap(compacted, message, gap_fixes.HISTORY_COMPACTED)


def _continues_elsewhere(node: Node, responses: set[str | None]) -> bool:
    if node.reading.continues:
        return node.reading.continues not in responses
    if node.role == "model" and _is_billed_for_more(node):
        return True
    # A prompt that opens with a tool's result follows a request that the provider kept, and that one may follow others.
    first = next((message for message in node.reading.inputs if message.role != "system"), None)
    return node.role == "model" and bool(first and first.role == "tool") and not node.span.dropped_attributes


def _is_billed_for_more(node: Node) -> bool:
    """Whether the prompt has more tokens than its recorded text has bytes, which proves hidden history.

    This is the only sign with the official instrumentation for OpenAI, which omits `previous_response_id`.
    """
    reading, values = node.reading, node.span.attributes
    tokens = str(values.get("gen_ai.usage.input_tokens"))
    if values.get("openai.api.type") != "responses" or not tokens.isdecimal() or not reading.inputs:
        return False
    is_plain = all(m.role in ("system", "user") and m.text and not (m.opaque or m.cut) for m in reading.inputs)
    has_unseen_tools = not reading.definitions and any(message.calls for message in reading.outputs)
    if not is_plain or has_unseen_tools or any(message.hosted for message in reading.outputs):
        return False
    recorded = "".join((*(message.text or "" for message in reading.inputs), *reading.definitions.values()))
    return int(tokens) > len(recorded.encode(errors="replace")) + _FRAMING_TOKENS


def _is_compacted(node: Node) -> bool:
    is_marked = str(node.span.attributes.get("gen_ai.conversation.compacted")).lower() == "true"
    return is_marked or "summary" in map(attrgetter("role"), node.reading.inputs)
