"""`model_calls` and `tool_calls` on traces of real frameworks, against totals taken from the raw files."""

import gzip
import json
import re

import otel_promises as promises
from tests.support.commands import run
from tests.support.places import ROOT, SHARED, needs_shared

_MODEL_SPAN = re.compile(
    r"chat|chat \S+|openai\.chat|ChatCompletion|ChatOpenAI(\.chat)?|generate_content .*|response|generation|"
    r"OpenAIModel\.generate|ai\.generateText\.doGenerate"
)


def load_totals(store=None):
    """A function from some traces, or all, to their model calls, input tokens, output tokens and tool calls."""
    connection = promises.connect(store)
    models = connection.sql("SELECT trace_id, input_tokens, output_tokens FROM model_calls").fetchall()
    tools = connection.sql("SELECT trace_id FROM tool_calls").fetchall()

    def total(traces=None):
        calls, results = ([row for row in rows if traces is None or row[0] in traces] for rows in (models, tools))
        return len(calls), *(sum(row[side] or 0 for row in calls) or None for side in (1, 2)), len(results)

    return total


def read_spans(text):
    requests = map(json.loads, text.splitlines())
    groups = [group for request in requests for group in request.get("resourceSpans", ())]
    spans = [span for group in groups for scope in group["scopeSpans"] for span in scope["spans"]]
    return [
        span | {"given": {a["key"]: next(iter(a["value"].values()), None) for a in span.get("attributes", ())}}
        for span in spans
    ]


def count_tokens(spans):
    keys = (
        ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens"),
        ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens"),
    )
    counts = [[int(next((s["given"][k] for k in names if k in s["given"]), 0)) for s in spans] for names in keys]
    return tuple(sum(side) or None for side in counts)


def true_totals(path):
    """Where a framework keeps a total of its own, that is the truth: a long run's model spans lose their counts."""
    text = path.read_text("utf-8")
    spans = read_spans(text)
    models = [span for span in spans if _MODEL_SPAN.fullmatch(span["name"])]
    root = next(span for span in spans if not span.get("parentSpanId"))
    framework, tokens = path.parent.name, count_tokens(models)
    tools = len(set(re.findall(r"call_[A-Za-z0-9]{24}", text)))
    if framework.startswith("smolagents"):
        agents = [span for span in spans if span["name"].endswith(".run")]
        tokens, tools = count_tokens(agents), sum(span["name"] == "SimpleTool" for span in spans) + len(agents) - 1
    elif path.stem == "long" and framework == "crewai_openinference":
        usage = json.loads(root["given"]["output.value"])["token_usage"]
        tokens = usage["prompt_tokens"], usage["completion_tokens"]
    elif path.stem == "long" and framework == "langgraph_openinference":
        tokens = tuple(
            sum(map(int, re.findall(rf'"{name}": (\d+)', root["given"]["output.value"])))
            for name in ("prompt_tokens", "completion_tokens")
        )
    return list({span["traceId"] for span in spans}), (len(models), *tokens, tools)


@needs_shared
def test_every_capture_of_a_framework():
    files = [path for name in ("frameworks", "quirks") for path in (SHARED / "corpus" / name).glob("*/*.jsonl")]
    run("import", *files)
    total, truths = load_totals(), {path: true_totals(path) for path in files}
    assert len(truths) > 170
    found = {path: total(traces) for path, (traces, _) in truths.items()}
    assert [(path, found[path], totals) for path, (_, totals) in truths.items() if found[path] != totals] == []
    assert promises.connect().sql("SELECT count(*) FROM model_calls WHERE cost IS NULL").fetchall() == [(0,)]


@needs_shared
def test_transcripts_have_a_call_for_each_reply_and_each_result():
    path = SHARED / "corpus" / "support-and-ops" / "cases.jsonl"
    run("import", path)
    cases = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    replies = {case["id"]: [m for m in case["messages"] if m["role"] == "assistant"] for case in cases}
    found = promises.connect().execute(
        "SELECT label, (SELECT count(*) FROM model_calls m WHERE m.run_id = r.run_id), "
        "(SELECT count(*) FROM tool_calls t WHERE t.run_id = r.run_id) FROM runs r"
    )
    assert {label: counts for label, *counts in found.fetchall()} == {
        label: [len(some), sum(len(reply.get("tool_calls") or ()) for reply in some)] for label, some in replies.items()
    }


def total_of_log(path):
    """Input and output tokens, by the total that the file itself states where it has one."""

    def add_up(*patterns):
        return tuple(sum(map(int, re.findall(pattern + r"\W+(\d+)", text))) or None for pattern in patterns)

    if path.is_dir():  # three calls to a scripted model, each of 50 and 9 tokens
        return 150, 27
    text = path.read_text("utf-8")
    lines = [json.loads(line) for line in text.splitlines()] if path.suffix == ".jsonl" else []
    match path.stem:
        case "claude-code-session":
            replies = [line["message"] for line in lines if line["type"] == "assistant"]
            text = json.dumps(list({reply["id"]: reply["usage"] for reply in replies}.values()))
            return add_up(r'"(?:cache_\w+_)?input_tokens"', '"output_tokens"')
        case "codex-rollout":
            return tuple(
                map(int, re.findall(r'total_token_usage":{"input_tokens":(\d+).*?"output_tokens":(\d+)', text)[-1])
            )
        case "langsmith":
            text = json.dumps(
                [line["outputs"]["llm_output"] for line in lines if "llm_output" in (line.get("outputs") or ())]
            )
            return add_up('"prompt_tokens"', '"completion_tokens"')
        case "langfuse":
            # The agent's own observation repeats the sum of its calls.
            calls = {o["id"]: o["usageDetails"] for o in json.loads(text)["observations"] if o["type"] == "GENERATION"}
            text = json.dumps(calls)
            return add_up('"input"', '"output"')
        case "inspect":
            text = json.dumps(json.loads(text)["stats"]["model_usage"])
            return add_up('"input_tokens"', '"output_tokens"')
        case "atif":
            return add_up('"total_prompt_tokens"', '"total_completion_tokens"')
        case "adk-session":
            return add_up('"prompt_token_count"', '"candidates_token_count"')
        case "gemini-cli-session":
            return add_up('"input"', '"output"')
        case "any-agent":
            return add_up('"gen_ai.usage.input_tokens"', '"gen_ai.usage.output_tokens"')
    return add_up('"llm.token_count.prompt"', '"llm.token_count.completion"')


@needs_shared
def test_every_sample_of_another_tool():
    folder, found, expected = SHARED / "formats" / "agents", {}, {}
    for number, entry in enumerate(json.loads((folder / "index.json").read_text())):
        run("import", folder / entry["file"], "--store", f"store-{number}")
        found[entry["file"]] = load_totals(f"store-{number}")()
        # The index counts tool spans. In one sample a second handoff was refused, and has a result but no span.
        tools = entry["tool_calls"] + (entry["file"] == "cloudwatch-adot.json")
        expected[entry["file"]] = (entry["model_calls"], *total_of_log(folder / entry["file"]), tools)
    assert found == expected


# The scripted server bills 60 tokens for a first request and 60 more for each later one, and 21 for each reply.
_BILLED = {"rag": (1, 60, 21, 1), "two_turn": (3, 360, 63, 1), "": (2, 180, 42, 1)}
# What these instrumentations recorded is not what was billed, and nothing in the trace says so.
_MISRECORDED = {
    "anthropic_openllmetry_stream": (2, 180, 84, 1),  # it counts a streamed reply twice
    "genai_otel": (1, 120, 21, 1),  # one span for two requests, with the counts of the last
    "openai_chat_stream_openinference": (2, None, None, 1),  # the client did not ask for a stream's counts
}


def test_every_capture_of_a_provider_sdk():
    files = sorted((ROOT / "tests" / "captures").glob("*.gz"))
    run("import", *files)
    total, found, expected = load_totals(), {}, {}
    for path in files:
        traces = list({span["traceId"] for span in read_spans(gzip.decompress(path.read_bytes()).decode())})
        found[path.name] = total(traces)
        billed = next(totals for prefix, totals in _BILLED.items() if path.name.startswith(prefix))
        expected[path.name] = _MISRECORDED.get(path.name.rpartition("_")[0], billed)
    assert found == expected
