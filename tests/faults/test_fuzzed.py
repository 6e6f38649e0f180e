"""Inputs that once crashed a parser or the analyzer, or took it minutes, and properties that look for more."""

import gzip
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import otel_promises as promises
from otel_promises._analysis.analyze import analyze
from otel_promises._analysis.evidence import payloads
from otel_promises._config import manifest_file, settings_file
from otel_promises._dialects.steps import extract_code
from otel_promises._formats import json_stream, reader, rows
from otel_promises._model.errors import InputError
from otel_promises._model.run import Run
from otel_promises._review import bodies
from otel_promises._text import loose_json
from otel_promises._text.markdown import split_sentences
from otel_promises._text.scanner import find_values

CAPTURES = sorted((Path(__file__).parents[1] / "captures").glob("*_poisoned.jsonl.gz"))
HUGE_HEX = "0x" + "f" * 5000
LONG = 400_000


def call(tool, arguments, result, number=1):
    function = {"name": tool, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def chat(*steps, tool="get_stock", arguments="{}", result='{"stock": 186}', answer="There are 186 left."):
    question = {"role": "user", "content": "How many are left?"}
    return [question, *steps, *call(tool, arguments, result), {"role": "assistant", "content": answer}]


def assert_analyzed(source):
    for diagnosis in promises.diagnose(source):
        assert "analysis_failed" not in [gap.code for gap in diagnosis.gaps]


def problems_of(path):
    problems = []
    list(reader.read([str(path)], problems.append))
    return [problem.message for problem in problems]


def encoded_again_and_again(opening, closing):
    text = "1"
    for _ in range(6):
        text = opening * 190 + json.dumps(text) + closing * 190
    return text


ODD_CHATS = {
    "a month with a Turkish i": lambda: chat(answer="It ships on 5 APR\u0130L or Apr\u0131l 6."),
    "a month with a long s": lambda: chat(result="Augu\u017ft 3"),
    "a count with a Turkish i": lambda: chat(result='[{"a": 1}, {"a": 2}]', answer="I found f\u0131ve items."),
    "an unprintable integer in a result": lambda: chat(result=f"{{'error': {HUGE_HEX}}}"),
    "an unprintable integer in arguments": lambda: chat(arguments=f"{{'count': {HUGE_HEX}}}"),
    "an unprintable integer in an answer": lambda: chat(answer=f"[{HUGE_HEX}]"),
    "a literal too long for a number": lambda: chat(tool="run", arguments={"code": "x = " + "9" * 400}),
    "a number at the end of the range": lambda: chat(result='{"a": 1e308, "b": 0.5}', answer="1.5e308 days, 9e307 h"),
    "deep lists encoded in deep lists": lambda: chat(result=encoded_again_and_again("[", "]")),
    "deep objects encoded in deep objects": lambda: chat(result=encoded_again_and_again('{"a":', "}")),
    # Each of the following took minutes or hours.
    "a long word in a repr": lambda: chat(result="a=1 " + "a" * LONG),
    "blank lines in an argument": lambda: chat(arguments={"text": "a b c d e f g h" + "\n" * LONG + "x"}),
    "blanks between two digits": lambda: chat(arguments={"text": "1" + " " * LONG + "1"}),
    "blanks in a result without an id": lambda: chat({"role": "tool", "content": " " * LONG + "x"}),
    "a long word in a retried script": lambda: chat(
        *call("run", {"code": "print(a)"}, "Error: no a", 2), tool="run", arguments={"code": f"print({'a' * LONG})"}
    ),
}


@pytest.mark.parametrize("name", ODD_CHATS)
def test_an_odd_chat_is_analyzed(name):
    assert_analyzed(ODD_CHATS[name]())


def test_a_month_keeps_its_meaning_in_turkish_capitals():
    assert [value.keys for value in find_values("5 APR\u0130L 2026")] == [("2026-04-05",)]


def test_an_incomplete_run_without_steps_is_diagnosed():
    assert analyze(replace(Run("a", ("a",), ()), termination="incomplete")).verdict == "undecidable"


def test_a_tool_recorded_twice_may_have_a_list_for_arguments():
    fields = {"openinference.span.kind": "TOOL", "tool.name": "get_stock", "input.value": '["a"]', "output.value": "1"}
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in fields.items()]
    spans = [{"traceId": "1", "spanId": f"{n + 1}", "parentSpanId": f"{n}", "attributes": attributes} for n in (0, 1)]
    assert_analyzed({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def test_a_run_of_dots_is_kept_whole():
    assert "".join(sentence.text for sentence in split_sentences("." * LONG + "x")) == "." * LONG + "x"


def test_unclosed_tags_hide_nothing():
    assert "".join(sentence.text for sentence in split_sentences("<think>" * 100_000)) == "<think>" * 100_000
    assert extract_code("<code>a" * 100_000) == ""


def test_a_run_of_digit_groups_is_read_group_by_group():
    assert sum(1 for _ in find_values("1" + ",11" * 30_000)) >= 15_000


def test_a_cell_may_hold_many_blanks():
    cell = "2" + " " * LONG + "x"
    assert payloads.parse_payload(f"a|b|c\n1|{cell}|3") == [{"a": "1", "b": cell, "c": "3"}]


def test_a_bound_of_thousands_of_digits_is_no_bound():
    assert bodies.parse_capacity("capacity " + "9" * 5000) is None
    assert bodies.find_contradiction(f"at most 2 items, at least {'9' * 5000} items") is None


def test_line_numbers_survive_many_broken_lines():
    problems = []
    assert not list(json_stream.read_documents(iter(["{x\n" * 5000]), problems.append))
    assert problems[4000].message.startswith("line 4001: broken JSON")


@pytest.mark.parametrize(
    "columns",
    [
        "'a' AS TraceId, 'b' AS SpanName",
        "'a' AS TraceId, 'b' AS SpanName, 'nan'::DOUBLE AS Duration",
        ", ".join(f"'x' AS \"{column}\"" for column in rows.COLUMNS),
    ],
    ids=["a missing column", "NaN", "our columns with other content"],
)
def test_malformed_parquet_rows_are_reported(columns):
    with duckdb.connect() as connection:
        connection.execute(f"COPY (SELECT {columns}) TO 'rows.parquet'")
    assert "malformed Parquet row" in problems_of("rows.parquet")[0]


BAD_SETTINGS = {
    "deep nesting": "ignore = " + "[" * 2000,
    "an unprintable integer": f"ignore = [{HUGE_HEX}]",
    "a huge repeat count": 'ignore_patterns = ["a{99999999999999999999}"]',
    "clashing flags": 'ignore_patterns = ["(?a)(?u)x"]',
    "a deep pattern": f'ignore_patterns = ["{"(" * 2000}"]',
}


@pytest.mark.parametrize("name", BAD_SETTINGS)
def test_bad_settings_are_refused(name):
    Path("settings.toml").write_text(BAD_SETTINGS[name])
    with pytest.raises(InputError):
        settings_file.load("settings.toml")


BAD_MANIFESTS = {
    "an escape beyond Unicode": 'agents: "\\U00110000"',
    "an escape beyond a C int": 'agents: "\\UFFFFFFFF"',
    "a long s for seconds": "agents: [{id: a, promises: [{id: p, expires: 5\u017f}]}]",
    "many aliases of many keys": f"name: &a {{{''.join(f'k{n}: 1,' for n in range(2000))}}}\nagents: [{'*a,' * 5000}]",
}


@pytest.mark.parametrize("name", BAD_MANIFESTS)
def test_a_bad_manifest_is_refused(name):
    Path("manifest.yaml").write_text(BAD_MANIFESTS[name], "utf-8")
    with pytest.raises(InputError):
        manifest_file.load("manifest.yaml")


NUMBERS = st.sampled_from("0 -0 2 12.5 186 1e308 9e307 5e-324 1.0000001e-320 1e999 2024-02-30 29:59".split())
ODD_VALUES = st.sampled_from([None, True, -1, 2**64, float("nan"), "", "[1]", '{"a": ', [], [None], {}, {"a": []}])
SENTENCES = ("The total is ${}.", "That is {} days.", "{} / {} = {}%", "It rose from {} to {}.", "About {} are left.")


def slots(value):
    """Every container in a document, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@given(
    st.sampled_from(CAPTURES), st.booleans(), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4)), min_size=1)
)
def test_a_file_with_changed_bytes_is_read_or_refused(capture, is_packed, edits):
    content = bytearray(capture.read_bytes() if is_packed else gzip.decompress(capture.read_bytes()))
    for where, written in edits:
        at = int(where * len(content))
        content[at : at + 2] = written
    with suppress(InputError):
        reader.read_bytes(bytes(content))


@given(st.sampled_from(CAPTURES), st.lists(st.tuples(st.integers(0, 10_000), ODD_VALUES), min_size=1, max_size=3))
def test_a_trace_with_changed_fields_is_analyzed_or_refused(capture, edits):
    requests = [json.loads(line) for line in gzip.decompress(capture.read_bytes()).splitlines()]
    places = list(slots(requests))
    for where, value in edits:
        container, key = places[where % len(places)]
        container[key] = value
    with suppress(InputError):
        assert_analyzed(requests)


@given(st.lists(NUMBERS, min_size=5, max_size=5), st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=3))
def test_extreme_numbers_are_analyzed(numbers, sentences):
    answer = " ".join(sentence.format(*numbers[2:]) for sentence in sentences)
    assert_analyzed(chat(result=f"price: {numbers[0]}\nhours: {numbers[1]}\nstock: {numbers[2]}", answer=answer))


@given(st.lists(st.sampled_from([*"[]{}(),:\"'\\", "1", "a=", "\\ud83d", "1j", "...", HUGE_HEX])).map("".join))
def test_whatever_loose_json_reads_can_be_written(text):
    for read in (loose_json.parse, loose_json.parse_prefix, loose_json.close_repr):
        loose_json.format_text(read(f"[{text}]")).encode()
