"""Lists a run's model calls, each once, with its tokens and cost."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from otel_promises._dialects import configuration
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import ModelCall, Step
from otel_promises._model.span import TRANSCRIPT_MESSAGE, Attributes, Span
from otel_promises._model.usage import Usage
from otel_promises._text import loose_json
from otel_promises._usage import parse_amount, parse_usage

_COUNT_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "ai.usage.", "llm.usage.", "gen_ai.aggregated_usage.")
_BARE_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
_USAGE_OBJECTS = ("langfuse.observation.usage_details", "mlflow.chat.tokenUsage", "usage")
_COSTS = ("gen_ai.usage.cost", "llm.cost.total", "operation.cost", "gen_ai.cost.total_cost", "cost_usd")
_COST_PARTS = (("gen_ai.usage.input_cost", "gen_ai.usage.output_cost"), ("llm.cost.prompt", "llm.cost.completion"))
_COST_OBJECTS = (("langfuse.observation.cost_details", "total"), ("mlflow.llm.cost", "total_cost"))
_USAGE_FIELDS = ("usage_metadata", "usageMetadata", "usage", "token_usage")
_MAX_DEPTH = 8


def read_spans(tree: Tree, step_of: Mapping[Node, int]) -> tuple[ModelCall, ...]:
    models = tree.select("model")
    calls: dict[Node | None, list[ModelCall]] = defaultdict(list)
    for node in models:
        calls[node.scope] += _read_model(node, step_of.get(node), models)
    with_models = {scope for node in models for scope in node.iter_scopes()}
    for agent in reversed(tree.select("agent")):
        if agent in with_models:
            calls[agent] = _share_remainder(calls[agent], agent)
        elif (usage := read_usage(agent.span.attributes)).has_tokens:
            # It ran elsewhere, and its span is all that there is of its calls.
            calls[agent] = [_describe(agent, [agent], step_of.get(agent), usage)]
            with_models.update(agent.iter_scopes())
    return tuple(sorted((call for some in calls.values() for call in some), key=lambda c: (c.start_ns, c.span_id)))


def read_transcript(steps: Sequence[Step], spans: Sequence[Span], model: str | None) -> tuple[ModelCall, ...]:
    """One call for each of the model's messages. `model` is the one that the whole transcript names."""
    by_id, calls = {span.span_id: span for span in spans}, {}
    for step in (step for step in steps if step.role == "model" and not step.inherited):
        attributes = by_id[step.span_id].attributes
        text = str(attributes.get(TRANSCRIPT_MESSAGE))
        message = loose_json.parse(text) if '"usage' in text or '"model"' in text else None
        message = message if isinstance(message, dict) else {}
        usage = read_usage(attributes)
        name = attributes.get("gen_ai.response.model") or message.get("model") or model
        calls[step.span_id] = ModelCall(
            step.trace_id,
            step.span_id,
            step.number,
            step.agent,
            model=name if isinstance(name, str) and ", " not in name else None,
            usage=usage if usage.has_tokens else replace(_find_last_usage(message), cost=usage.cost),
            start_ns=step.start_ns,
            end_ns=step.end_ns,
        )
    return tuple(calls.values())


def read_usage(attributes: Attributes) -> Usage:
    counts = {
        key.removeprefix(prefix): attributes[key]
        for key in attributes
        if key.startswith(_COUNT_PREFIXES)
        for prefix in _COUNT_PREFIXES
        if key.startswith(prefix)
    }
    if "cache_read_tokens" in attributes and "input_tokens" in attributes:  # Claude Code
        usage = parse_usage({key: attributes.get(key) for key in _BARE_COUNTS}, has_cache_apart=True)
    else:
        usage = parse_usage(counts)
    for key in _USAGE_OBJECTS:
        if not usage.has_tokens and key in attributes:
            usage = parse_usage(loose_json.decode(attributes[key]))
    return replace(usage, cost=next(filter(None, _list_costs(attributes)), None))


def _list_costs(attributes: Attributes) -> Iterator[float | None]:
    """A cost of 0 is passed over: instrumentations write that for a model that they have no price of."""
    yield from (parse_amount(attributes[key]) for key in _COSTS if key in attributes)
    yield from (sum(parse_amount(attributes.get(key)) or 0 for key in keys) for keys in _COST_PARTS)
    for key, field in _COST_OBJECTS:
        if isinstance(costs := loose_json.decode(attributes.get(key)), dict):
            yield parse_amount(costs.get(field)) or sum(parse_amount(part) or 0 for part in costs.values())


def _read_model(node: Node, step: int | None, models: Sequence[Node]) -> list[ModelCall]:
    requests: dict[str, list[Node]] = defaultdict(list)
    for twin in node.twins:
        if twin.parent is node:
            requests[twin.span.origin.scope_name].append(twin)
    # Several spans of one instrumentation inside a call are retries, or the rounds of a client that runs tools itself.
    if len(inner := max(requests.values(), key=len, default=[])) > 1:
        usages = [_read_copies([twin]) for twin in inner]
        if not any(usage.has_tokens for usage in usages):
            usages[-1] = _read_copies([node])
        return [_describe(twin, [twin, node], step, usage) for twin, usage in zip(inner, usages, strict=True)]
    copies = [node, *node.twins]
    usage = _read_copies(copies)
    # The attribute limit takes a long call's counts. A graph's node around that call alone returns them in its message.
    wrapper = node.parent
    if not _is_complete(usage) and node.span.dropped_attributes and wrapper and wrapper.role == "chain":
        is_alone = sum(other.parent is wrapper for other in models) == 1
        if is_alone and not node.error and (returned := _read_reply(wrapper)).has_tokens:
            usage = returned
    return [_describe(node, copies, step, usage)]


def _read_copies(copies: Sequence[Node]) -> Usage:
    """Return the most complete counts among the records of one call, with a cost from any of them."""
    found = [read_usage(node.span.attributes) for node in copies]
    found += (read_usage(log.attributes) for node in copies for log in node.logs)
    if not any(map(_is_complete, found)):
        found.append(_read_reply(copies[0]))
    best = max(found, key=lambda u: (_is_complete(u), u.has_tokens, u.input_tokens or 0, u.cached_tokens or 0))
    return replace(best, cost=next(filter(None, (usage.cost for usage in found)), None))


def _is_complete(usage: Usage) -> bool:
    return usage.input_tokens is not None and usage.output_tokens is not None


def _read_reply(node: Node) -> Usage:
    text = node.span.attributes.get("output.value")
    return _find_last_usage(loose_json.parse(text)) if isinstance(text, str) and "usage" in text else Usage()


def _find_last_usage(data: Any, depth: int = 0) -> Usage:
    if isinstance(data, dict):
        for given in filter(None, map(data.get, _USAGE_FIELDS)):
            is_anthropic = isinstance(given, dict) and {"input_tokens", "cache_read_input_tokens"} <= given.keys()
            if (usage := parse_usage(given, has_cache_apart=is_anthropic)).has_tokens:
                return usage
    parts = list(data.values()) if isinstance(data, dict) else data if isinstance(data, list) else []
    inner = (_find_last_usage(part, depth + 1) for part in reversed(parts) if depth < _MAX_DEPTH)
    return next((usage for usage in inner if usage.has_tokens), Usage())


def _share_remainder(calls: list[ModelCall], agent: Node) -> list[ModelCall]:
    """Give the calls that lack counts equal shares of what the agent's own total leaves over."""
    lacking = [place for place, call in enumerate(calls) if not call.usage.has_tokens and not call.error]
    if not lacking:
        return calls
    total = read_usage(agent.span.attributes)
    inputs = (total.input_tokens or 0) - sum(call.usage.input_tokens or 0 for call in calls)
    outputs = (total.output_tokens or 0) - sum(call.usage.output_tokens or 0 for call in calls)
    for turn, place in enumerate(lacking if inputs > 0 and outputs >= 0 else ()):
        share = Usage((inputs + turn) // len(lacking), (outputs + turn) // len(lacking), cost=calls[place].usage.cost)
        calls[place] = replace(calls[place], usage=share, is_estimated=True)
    return calls


def _describe(node: Node, copies: Sequence[Node], step: int | None, usage: Usage) -> ModelCall:
    span = node.span
    provider, model = (
        next(filter(None, (configuration.find_name(copy.span.attributes, name) for copy in copies)), None)
        for name in ("provider", "model")
    )
    agent = (node if node.role else copies[-1]).agent
    return ModelCall(
        span.trace_id, span.span_id, step, agent, provider, model, usage, span.start_ns, span.end_ns, node.error
    )
