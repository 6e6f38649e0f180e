"""Earlier turns that the model was given and its prompts do not show: the provider keeps them, or compacted them."""

from collections.abc import Iterator

from otel_promises._dialects import remedies
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import Blank


def find_gaps(tree: Tree, step_of: dict[Node, int]) -> Iterator[Blank]:
    def gap(nodes: list[Node], message: str, fix: str) -> Blank:
        return Blank("history_elsewhere", tuple(sorted(step_of[n] for n in nodes if n in step_of)), message, fix, 1)

    models = tree.playing("model")
    responses = {node.reading.response_id for node in models}
    if remote := [node for node in tree.playing("model", "agent") if _continues_elsewhere(node, responses)]:
        message = "The provider keeps this conversation's earlier turns, and the trace does not hold them."
        yield gap(remote, message, remedies.HISTORY_ELSEWHERE)
    if compacted := [node for node in models if _is_compacted(node)]:
        message = "The conversation was compacted, and the trace does not hold what the model was left with."
        yield gap(compacted, message, remedies.HISTORY_COMPACTED)


def _continues_elsewhere(node: Node, responses: set[str | None]) -> bool:
    if node.reading.continues:
        return node.reading.continues not in responses
    # A prompt that opens with a tool's result follows a request that the provider kept, and that one may follow others.
    first = next((message for message in node.reading.inputs if message.role != "system"), None)
    return node.role == "model" and bool(first and first.role == "tool") and not node.span.dropped_attributes


def _is_compacted(node: Node) -> bool:
    is_marked = str(node.span.attributes.get("gen_ai.conversation.compacted")).lower() == "true"
    return is_marked or any(message.role == "summary" for message in node.reading.inputs)
