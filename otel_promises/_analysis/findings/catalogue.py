"""Every pattern's code and fix."""

from typing import NamedTuple

from otel_promises._model.promises import Severity


class Hit(NamedTuple):
    """One finding, before its steps are turned into references."""

    code: str
    severity: Severity
    steps: list[int]
    message: str
    # Where it is not the code's usual one.
    fix: str = ""


FIXES = {
    "acted_before_looking": "Put the schema in the prompt, or have the agent inspect it before its first query.",
    "premature_conclusion": "State when the task counts as done, and have the agent check that before it answers.",
    "distractor_data": "Filter in the tool, so that only the data asked for reaches the model.",
    "loop": "Stop after a call has given the same result twice, and tell the model that it has.",
    "runaway_output": "Cap the output tokens, and pass large data by file or reference and not inline.",
    "malformed_call": "Use the provider's tool calling with strict schemas, and send parse errors to the model.",
    "placeholder_value": "Validate arguments and answers, and have the agent ask for what it does not know.",
    "budget_exhausted": "Raise the budget, or split the task; first check for a loop that used it up.",
    "policy_denial": "Grant the permission, or take the tool away from this agent and say so in its prompt.",
    "unknown_tool": "Register the tool, or remove its name from the prompt.",
    "unparsable_arguments": "Tighten the tool's schema and description, and send the error back for one retry.",
    "rate_limited": "Back off and retry, or lower the agent's concurrency.",
    "timeout": "Raise the time limit, or ask for less at once; retry only what is safe to repeat.",
    "retries_exhausted": "Add a fallback, and have the agent report the failure when that fails too.",
    "announced_call": "Check that the client parses the provider's tool calls; go on when a reply announces one.",
    "duplicate_call": "Give writes an idempotency key, and do not send a reply's calls again on retry.",
    "empty_arguments": "Mark the parameters as required in the tool's schema.",
    "mispaired_results": "Match parallel results to their calls by id, never by the order in which they finish.",
    "repeated_after_resume": "Resume from a durable checkpoint under one id, and put side effects after the pause.",
    "silent_agent": "Treat an empty reply as an error and retry; check the stop reason for a content filter.",
}
