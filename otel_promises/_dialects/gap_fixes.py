"""The advice for each kind of gap: which setting to change, in which instrumentation."""

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

# By the start of the instrumentation scope's name.
_CONTENT = {
    "pydantic-ai": "pass InstrumentationSettings(include_content=True)",
    "gcp.vertex.agent": f"set {_CAPTURE}=SPAN_ONLY",
    "opentelemetry.instrumentation.openai_v2": (
        f"set {_CAPTURE}=span_only and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental; "
        f"or set {_CAPTURE}=true and export log records too"
    ),
    "opentelemetry.instrumentation.genai": f"set {_CAPTURE}=SPAN_ONLY",
    "opentelemetry.instrumentation.google_genai": f"set {_CAPTURE}=SPAN_ONLY",
    "opentelemetry.instrumentation.botocore": f"set {_CAPTURE}=true and export log records too",
    "opentelemetry.instrumentation.": f"set TRACELOOP_TRACE_CONTENT=true (OpenLLMetry) or {_CAPTURE}=SPAN_ONLY",
    "com.anthropic.claude_code": (
        "diagnose the session's file under ~/.claude/projects; or export log records too, and set "
        "OTEL_LOG_USER_PROMPTS, OTEL_LOG_ASSISTANT_RESPONSES, OTEL_LOG_TOOL_DETAILS and OTEL_LOG_TOOL_CONTENT to 1"
    ),
    "gemini-cli": "set GEMINI_TELEMETRY_TRACES_ENABLED=true, or diagnose the session's file under ~/.gemini/tmp",
    "org.springframework": (
        "set spring.ai.tools.observations.include-content=true, "
        "and add an ObservationFilter that writes gen_ai.prompt and gen_ai.completion"
    ),
    "langfuse": "leave capture_input and capture_output on, and include the input and output fields in an export",
    "openai-agents": (
        "the SDK exports no content for the Responses API; use openinference-instrumentation-openai-agents"
    ),
    "openinference": "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_*",
    "autogen": "AutoGen records no content; instrument its model client too, e.g. opentelemetry-instrumentation-openai",
    "otel_promises.transcript": "include every message's content in the transcript",
    "otel_promises": "leave capture_content=True in promises.instrument()",
}
_VERCEL = "set recordInputs: true and recordOutputs: true in the call's telemetry settings"

ATTRIBUTES_DROPPED = "set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 and OTEL_SPAN_EVENT_COUNT_LIMIT=10000"
SPAN_MISSING = "import every file of the trace, flush before the process exits, and check samplers and filters"
TRACE_TOO_LARGE = "in Tempo, raise overrides.defaults.global.max_bytes_per_trace, which is 5 MB by default"
HISTORY_ELSEWHERE = "import the traces of the earlier turns too, or send the whole history with each request"
HISTORY_COMPACTED = "diagnose the whole session, from before the compaction, or record with compaction switched off"
SUB_AGENT_MISSING = "diagnose the session's file where the agent wrote it, with its sub-agents' logs beside it"
HOSTED_RESULT = "ask the provider to include the hosted tool's results in its response, or run the tool yourself"
NOT_UNDERSTOOD = "use the roles system, user, assistant and tool, with text, tool calls and tool results as parts"
BARE_OBJECT = "have the tool return plain data, such as a dict or a list"
NOT_TEXT = "have a tool turn the image, file or hosted search into text, so that the trace holds it"
RESULT_MISSING = "record each tool's result, with the framework's instrumentation or with @promises.tool"


def advise_on_missing_content(scope_name: str) -> str:
    if scope_name in ("ai", "gen_ai"):
        return _VERCEL
    known = (remedy for prefix, remedy in _CONTENT.items() if scope_name.startswith(prefix))
    return next(known, f"switch on content capture in the instrumentation; for most, set {_CAPTURE}=SPAN_ONLY")


def advise_on_cut_content(length_limit: str | None) -> str:
    sdk = "unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"
    if length_limit and length_limit.endswith("bytes"):
        return f"in Tempo, set distributor.max_attribute_bytes: 0; in the SDK, {sdk}"
    return sdk if length_limit else f"raise the limit of whatever shortened it; in the SDK, {sdk}"
