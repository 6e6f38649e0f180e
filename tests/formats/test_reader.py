import gzip
import json
from pathlib import Path

import pytest
import zstandard

from otel_promises._formats import reader, rows
from otel_promises._model.span import Span
from tests.support.chats import PRICED
from tests.support.traces import as_otlp_json, priced

SPANS = priced().spans
TEXT = as_otlp_json(SPANS)
PRETTY = json.dumps(json.loads(TEXT), indent=2, ensure_ascii=False)
LINES = [as_otlp_json([span]) for span in SPANS]


def read(content, name="anything.bin"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    problems = []
    return rows.deduplicate(reader.read([name], problems.append)), problems


SPELLINGS = {
    "lines": "".join(LINES),
    "pretty": PRETTY,
    "crlf and blank lines": "\r\n\r\n".join(line.strip() for line in LINES),
    "byte-order mark": PRETTY.encode("utf-8-sig"),
    "utf-16": PRETTY.encode("utf-16"),
    "utf-16 with no mark": PRETTY.encode("utf-16-le"),
    "gzip": gzip.compress(TEXT.encode()),
    "zstd": zstandard.compress(TEXT.encode()),
    "a list of requests": f"[{','.join(LINES)}]",
    "batches": TEXT.replace("resourceSpans", "batches"),
    "instrumentation libraries": TEXT.replace("scopeSpans", "instrumentationLibrarySpans").replace(
        '"scope"', '"instrumentationLibrary"'
    ),
    "enum names": TEXT.replace('"kind": 1', '"kind": "SPAN_KIND_INTERNAL"'),
    "metrics in between": LINES[0] + '{"resourceMetrics": []}\n' + "".join(LINES[1:]),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_how_a_file_was_saved_changes_nothing(content):
    assert read(content) == (SPANS, [])


def test_a_torn_last_record_loses_only_itself_and_says_so():
    records, (problem,) = read("".join(LINES)[:-40])
    assert records == SPANS[:-1]
    assert "line 4" in problem.message
    assert not problem.fatal


def test_a_damaged_line_loses_only_itself():
    records, (problem,) = read("".join([LINES[0], '{"resourceSpans": [{"scopeSpans": 7}]}\n', *LINES[1:]]))
    assert records == SPANS
    assert (problem.fatal, "line 2" in problem.message) == (True, True)


def test_a_large_span_among_small_ones_is_kept_whole():
    large = Span("b" * 32, "c" * 16, attributes={"gen_ai.tool.call.result": "é" * 5 * 2**20})
    assert read(LINES[0] + as_otlp_json([large]) + LINES[1]) == ([SPANS[0], large, SPANS[1]], [])


def test_a_folder_passes_over_files_that_are_no_traces():
    Path("in/deep").mkdir(parents=True)
    Path("in/deep/a.json").write_text(TEXT)
    Path("in/notes.md").write_text("# Notes")
    problems = []
    assert list(reader.read(["in"], problems.append)) == SPANS
    assert [(problem.fatal, "notes.md: skipped" in problem.message) for problem in problems] == [(False, True)]


def test_a_transcript_reads_the_same_as_a_list_and_as_lines():
    assert read(json.dumps(PRICED)) == read("\n".join(map(json.dumps, PRICED)))
    assert len(read(json.dumps(PRICED))[0]) == len(PRICED) + 1


def test_nesting_past_the_limit_is_refused():
    records, (problem,) = read('{"resourceSpans": ' + "[" * 100_000 + "]" * 100_000 + "}")
    assert (records, "200" in problem.message) == ([], True)
