import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import query, run
from tests.support.traces import as_otlp_json, priced, saved

TEXT = as_otlp_json(priced().spans)
FILES = {
    "empty": (b"", "empty"),
    "prose": (b"Dear diary,\n", "not a trace"),
    "other JSON": (b'{"name": "left-pad"}', "not a trace"),
    "an image": (b"\x89PNG\r\n" + bytes(40), "an image"),
    "cut short": (TEXT[:300].encode(), "cut short"),
    "cut gzip": (gzip.compress(TEXT.encode())[:60], "cut short"),
    "wrong encoding": (TEXT.replace("\\u00a3", "£").replace("shop", "café").encode("latin-1"), "UTF-8"),
    "no role": (json.dumps({"messages": [{"content": "hi"}]}).encode(), "no role"),
    "a bad id": (TEXT.replace("0001aaaa", "zz!!zz!!").encode(), "trace id"),
}


@pytest.mark.parametrize("command", ["diagnose", "import"])
@pytest.mark.parametrize(("content", "cause"), FILES.values(), ids=FILES)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(command, content, cause):
    Path("bad.json").write_bytes(content)
    (line,) = run(command, "bad.json", status=2).stderr.splitlines()
    assert line.startswith("error: bad.json: ")
    assert cause in line
    assert not Path(".otel-promises").exists()


def test_the_readable_files_are_still_done():
    result = run("import", "absent.json", saved(priced().spans), status=2)
    assert "absent.json: no such file" in result.stderr
    assert len(query("FROM runs")) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("diagnose", "ffff"), "ffff: no such file, and no run with that id"),
        (("diagnose", "000"), "000: ambiguous, it fits 2 runs"),
        (("show", "'; DROP"), "no run with that id"),
        (("sql", "SELECT nope FROM runs"), "nope"),
        (("export", "out.txt"), "out.txt: end the name in"),
        (("export", "no/such/folder.json"), "cannot be written"),
        (("runs", "--store", "absent"), "absent: no store here"),
        (("import", "trace.json", "--store", "trace.json"), "a store is a folder"),
    ],
)
def test_a_bad_name_gets_one_line(arguments, cause):
    run("import", saved([*priced(number=1).spans, *priced(number=2).spans]))
    (line,) = run(*arguments, status=2).stderr.splitlines()
    assert cause in line


def test_export_names_what_it_cannot_do():
    run("demo")
    assert "not standard output" in run("export", "-", "--format", "otlp-json", status=2).stderr
    run("export", "runs.duckdb")
    assert "export them as .parquet" in run("import", "runs.duckdb", status=2).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_full_disk_is_an_error_and_no_traceback():
    run("demo")
    with open("/dev/full", "w") as full:
        done = subprocess.run([sys.executable, "-m", "otel_promises", "runs"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, b"error: cannot write: no space left on device")
