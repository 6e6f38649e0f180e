"""Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.sessions.session import Session, make_tool_use, to_parts
from otel_promises._formats.source import Source
from otel_promises._model.span import Span
from otel_promises._usage import parse_usage

NAME = "ATIF"
Item = dict[str, Any]


def recognises(item: Item) -> bool:
    return str(item.get("schema_version")).startswith("ATIF")


def read(items: Iterable[Item], source: Source) -> Iterator[Any]:
    return source.read_each(items, _read_trajectory, NAME)


def _read_trajectory(trajectory: Item) -> Iterator[Span]:
    agent = trajectory.get("agent") or {}
    session = Session(str(agent.get("name") or "atif"), trajectory.get("session_id") or trajectory.get("trajectory_id"))
    session.version, session.tools = agent.get("version"), agent.get("tool_definitions")
    _add_steps(session, trajectory, None)
    return session.to_spans()


def _add_steps(session: Session, trajectory: Item, parent_call: str | None) -> None:
    agent = trajectory.get("agent") or {}
    embedded = {sub.get("trajectory_id"): sub for sub in trajectory.get("subagent_trajectories") or ()}
    for step in trajectory["steps"]:
        extra, time_ns = step.get("extra") or {}, fields.guess_time(step.get("timestamp"))
        # Harbor's converter for Claude Code keeps a sub-agent's steps in line, and marks them.
        in_line = str(extra.get("agent_id") or "sidechain") if extra.get("is_sidechain") else None
        details: Item = {"agent": agent.get("name"), "parent_call": in_line or parent_call}
        results = (step.get("observation") or {}).get("results") or []
        if step["source"] != "agent":
            session.add(step["source"], step.get("message"), time_ns, **details)
            for result in results:
                if result.get("content"):
                    role = "summary" if extra.get("context_management") else "system"
                    session.add(role, result["content"], time_ns, **details)
            continue
        calls = [
            make_tool_use(c.get("tool_call_id"), c["function_name"], c.get("arguments"))
            for c in step.get("tool_calls") or ()
        ]
        model, metrics = step.get("model_name") or agent.get("model_name"), step.get("metrics") or {}
        reply = session.add("assistant", [*to_parts(step.get("message")), *calls], time_ns, model=model, **details)
        reply.usage = parse_usage(metrics, metrics.get("cost_usd"))
        for call_id, result in _pair_results(calls, results):
            references = result.get("subagent_trajectory_ref") or ()
            for reference in references:
                if sub := embedded.pop(reference.get("trajectory_id"), None):
                    _add_steps(session, sub, call_id or "sidechain")
            session.add_result(call_id, result.get("content"), time_ns, delegated=bool(references), **details)


def _pair_results(calls: list[Item], results: list[Item]) -> list[tuple[Any, Item]]:
    """A terminal agent sends several commands and is shown one screen, which is then the result of each."""
    if len(results) == 1 and calls and not results[0].get("source_call_id"):
        return [(call["id"], results[0]) for call in calls]
    return [(result.get("source_call_id"), result) for result in results]
