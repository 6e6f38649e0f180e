"""Tells a span's role from its attributes. The span processor uses this too, so it must stay cheap."""

import re
from typing import Any

from otel_promises._dialects.reading import SpanRole
from otel_promises._model.span import Attributes

# The first of these attributes that a span has decides. With a value that is not listed, the span has no role.
_MARKERS: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        "openinference.span.kind",
        {"LLM": "model", "TOOL": "tool", "RETRIEVER": "tool", "AGENT": "agent", "CHAIN": "chain"}
        | {"GUARDRAIL": "guard", "EVALUATOR": "guard"},
    ),
    (
        "ai.operationId",
        {"ai.toolCall": "tool"}
        | {f"ai.{verb}{what}": "agent" for verb in ("generate", "stream") for what in ("Text", "Object")}
        | {f"ai.{v}{what}.do{v.title()}": "model" for v in ("generate", "stream") for what in ("Text", "Object")},
    ),
    ("spring.ai.kind", {"tool_call": "tool", "chat_client": "chain"}),
    (
        "gen_ai.operation.name",
        {"chat": "model", "generate_content": "model", "text_completion": "model", "completion": "model"}
        | {"execute_tool": "tool", "retrieval": "tool", "invoke_agent": "agent", "invoke_workflow": "chain"}
        | {"guardrail": "guard", "apply_guardrail": "guard", "evaluate": "guard"}
        # Gemini CLI's names, and any-agent's.
        | {"llm_call": "model", "tool_call": "tool", "agent_call": "agent", "call_llm": "model"},
    ),
    ("mcp.method.name", {"tools/call": "tool", "resources/read": "tool"}),
    ("llm.request.type", {"chat": "model", "completion": "model"}),
    ("traceloop.span.kind", {"tool": "tool", "agent": "agent", "workflow": "chain", "task": "chain"}),
)  # fmt: skip
# Older instrumentations name no operation, and show what they are only by what they carry.
_IMPLYING_KEYS: tuple[tuple[str, SpanRole], ...] = (
    ("gen_ai.tool.name", "tool"),
    ("gen_ai.evaluation.name", "guard"),
    ("gcp.vertex.agent.llm_request", "model"),
    ("gen_ai.input.messages", "model"),
    ("gen_ai.prompt.0.content", "model"),
    ("gen_ai.completion.0.role", "model"),
)
# These stand on spans of every kind, so they decide only where nothing above has.
_TYPES: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        "langfuse.observation.type",
        {"generation": "model", "tool": "tool", "retriever": "tool", "agent": "agent", "chain": "chain"}
        | {"guardrail": "guard", "evaluator": "guard"},
    ),
    (
        "mlflow.spanType",
        {"CHAT_MODEL": "model", "LLM": "model", "TOOL": "tool", "RETRIEVER": "tool", "AGENT": "agent"}
        | {"CHAIN": "chain", "WORKFLOW": "chain", "GUARDRAIL": "guard", "EVALUATOR": "guard"},
    ),
    (
        "span.type",
        {"inference": "model", "inference.framework": "model", "agentic.tool.invocation": "tool"}  # Monocle
        | {"agentic.mcp.invocation": "tool", "retrieval": "tool"}
        | {"agentic.invocation": "agent", "agentic.turn": "chain"}
        | {"llm_request": "model", "tool": "tool", "interaction": "agent"},  # Claude Code
    ),
    ("logfire.msg_template", {"Function: {name}": "tool", "Agent run: {name!r}": "agent"}),
)  # fmt: skip

PAUSE = re.compile(
    r"(?:Graph|Node)Interrupt|\bInterrupt\(|ApprovalRequired|CallDeferred|HumanInputRequired|"
    r"(?:awaiting|waiting for|pending|paused for|requires?|needs) (?:human|user) (?:approval|confirmation|input)",
    re.IGNORECASE,
)
CANCELLED = re.compile(r"Cancell?ed(?:Error|Exception)|^cancell?ed\b|AbortError|KeyboardInterrupt|GeneratorExit")
_LABELS = {"kept": ("pass", "passed", "correct", "ok", "true"), "broken": ("fail", "failed", "incorrect", "false")}


def find_role(attributes: Attributes) -> SpanRole | None:
    for key, roles in _MARKERS:
        if key in attributes and isinstance(value := attributes[key], str):
            # One framework adds a span that only merges the results of parallel calls.
            is_merger = "gen_ai.tool.name" in attributes and str(attributes["gen_ai.tool.name"]).startswith("(merged")
            return None if is_merger else roles.get(value)
    for key, role in _IMPLYING_KEYS:
        if key in attributes:
            return role
    for key, roles in _TYPES:
        if key in attributes and isinstance(value := attributes[key], str):
            return roles.get(value.strip('"'))  # MLflow writes each value as JSON
    return "model" if "langfuse.observation.model.name" in attributes else None


def find_guard_outcome(attributes: Attributes, error: str | None) -> str:
    label = str(attributes.get("gen_ai.evaluation.score.label", "")).lower()
    stated = next((outcome for outcome, labels in _LABELS.items() if label in labels), None)
    # A guardrail that trips raises. One that merely crashed has judged nothing.
    tripped = error is not None and re.search(r"(?i)tripwire|trigger|violat|block|validation", error)
    return stated or ("broken" if tripped else "unknown")
