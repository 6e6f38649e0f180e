"""A query from someone who may read the store and nothing else.

It runs in a process of its own, which can be killed and capped whatever DuckDB is doing. That process may open only
the snapshot's files. DuckDB would let it overwrite those, even from inside a SELECT, so the syntax tree is checked too.
"""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

import duckdb

from otel_promises import _workers
from otel_promises._model.errors import InputError
from otel_promises._store import engine, prices, views

MAX_SECONDS = 10
MAX_ROWS = 1000
MAX_COLUMNS = 100
MAX_CELL_CHARS = 2000
MAX_QUERY_CHARS = 100_000
MEMORY_MIB = 512
MAX_DOWNLOAD_ROWS = 100_000
MAX_DOWNLOAD_CHARS = 20_000_000

_MAX_RESULT_CHARS = 2_000_000
# DuckDB's own limit leaves out what a single expression builds.
_HARD_MEMORY_BYTES = 2 * MEMORY_MIB * 2**20
_START_SECONDS = 5
_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_TABLE_FUNCTIONS = ("walk_back", "unnest", "range", "generate_series", "json_each", "json_tree")
_ONLY_READS = "the console runs one SELECT, and nothing that writes or changes a setting"
_TOO_SLOW = f"the query was stopped after {MAX_SECONDS} seconds"
_TOO_LARGE = f"the query needs more than {MEMORY_MIB} MiB of memory"


@dataclass(frozen=True, slots=True)
class Result:
    """The rows of a query, as text."""

    columns: list[str]
    is_number: list[bool]
    rows: list[list[str | None]]
    has_more: bool
    milliseconds: float


def query(analyzed: engine.Connection, text: str, download: Literal["csv", "json"] | None = None) -> Result:
    """On the snapshot that a connection of `open_analyzed` shows, which has to stay open meanwhile.

    A download has every row and whole values, or is refused. For JSON, each row is one cell that holds an object.
    """
    if len(text) > MAX_QUERY_CHARS:
        raise InputError(f"the query is longer than {MAX_QUERY_CHARS:,} characters")
    definitions = analyzed.execute(
        "SELECT sql FROM duckdb_views() WHERE schema_name = 'internal' AND view_name IN ('records', 'analyses')"
    ).fetchall()
    files = analyzed.execute("FROM internal.files").fetchall()
    request: dict[str, Any] = {"definitions": [sql for (sql,) in definitions], "files": [path for (path,) in files]}
    request |= {"text": text, "seconds": MAX_SECONDS, "download": download}
    with _workers.start_python(__name__, "serve_query") as child:
        try:
            output, _ = child.communicate(json.dumps(request).encode(), MAX_SECONDS + _START_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            raise InputError(_TOO_SLOW) from None
    if child.returncode:
        was_stopped = sys.platform != "win32" and child.returncode == -signal.SIGALRM
        raise InputError(_TOO_SLOW if was_stopped else f"the query's process died; perhaps {_TOO_LARGE}")
    reply = json.loads(output)
    if "error" in reply:
        raise InputError(reply["error"])
    return Result(**reply)


def serve_query() -> None:
    """Run in the child process: read a request from stdin, and write the result to stdout."""
    request = json.load(sys.stdin.buffer)
    try:
        connection = _open_confined(request["definitions"], request["files"], request["seconds"])
        _require_select(connection, request["text"])
        if prices.are_needed_by(request["text"]):
            prices.fill(connection)
        text, download = request["text"], request["download"]
        reply = asdict(_fetch_whole(connection, text, download) if download else _fetch_preview(connection, text))
    except (duckdb.OutOfMemoryException, MemoryError):
        reply = {"error": _TOO_LARGE}
    except duckdb.PermissionException:
        reply = {"error": "the console reads the store's views, and no other file"}
    except (InputError, duckdb.Error, UnicodeError, RecursionError) as error:
        reply = {"error": str(error).partition("\n\nLINE")[0][:MAX_CELL_CHARS]}
    sys.stdout.write(json.dumps(reply))


def _open_confined(definitions: list[str], files: list[str], seconds: int) -> engine.Connection:
    if sys.platform != "win32":
        import resource

        signal.alarm(seconds)
        for limit, size in (
            (resource.RLIMIT_DATA, _HARD_MEMORY_BYTES),
            (resource.RLIMIT_FSIZE, 0),
            (resource.RLIMIT_CORE, 0),
        ):
            hard = resource.getrlimit(limit)[1]
            resource.setrlimit(limit, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))
    connection = engine.open_database(
        threads=2, memory_limit=f"{MEMORY_MIB}MiB", temp_directory="", autoload_known_extensions=False
    )
    connection.execute(f"CREATE SCHEMA internal; {';'.join(definitions)}; {views.read_definitions()}")
    # A name with a wildcard in it is opened once as a pattern and once as a path.
    allowed = ", ".join(engine.quote(name) for path in files for name in {path, engine.escape_glob(path)})
    connection.execute(
        f"SET allowed_paths = [{allowed}]; SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def _require_select(connection: engine.Connection, text: str) -> None:
    ((serialized,),) = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [text]).fetchall()
    tree = json.loads(serialized)
    if tree["error"]:
        raise InputError(_describe_syntax_error(tree, text) if tree.get("error_type") == "parser" else _ONLY_READS)
    if len(tree["statements"]) != 1:
        raise InputError(_ONLY_READS)
    for part in _walk_tree(tree):
        kind = part.get("type")
        if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _NODES:
            raise InputError(_ONLY_READS)
        if kind == "TABLE_FUNCTION" and str(part["function"].get("function_name")).lower() not in _TABLE_FUNCTIONS:
            raise InputError(f"the console has only these table functions: {', '.join(_TABLE_FUNCTIONS)}")


def _describe_syntax_error(error: dict[str, Any], text: str) -> str:
    """Describe the error with its line and a caret. DuckDB counts the position in bytes."""
    ahead = text.encode()[: int(error.get("position", len(text.encode())))].decode(errors="ignore").split("\n")
    line, column = text.split("\n")[len(ahead) - 1].replace("\t", " "), len(ahead[-1])
    start = max(column - 60, 0)
    place = f"line {len(ahead)}, column {column + 1}"
    return f"{place}: {error['error_message'][:500]}\n\n{line[start : start + 80]}\n{' ' * (column - start)}^"


def _walk_tree(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            yield part
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _fetch_preview(connection: engine.Connection, text: str) -> Result:
    began, relation = time.monotonic(), connection.sql(text)
    if len(relation.columns) > MAX_COLUMNS:
        raise InputError(f"the result has more than {MAX_COLUMNS} columns")
    cut = relation.limit(MAX_ROWS + 1).project(f"left(CAST(COLUMNS(*) AS VARCHAR), {MAX_CELL_CHARS + 1})")
    found, rows, size = cut.fetchall(), [], 0
    for row in found[:MAX_ROWS]:
        rows.append([cell[: MAX_CELL_CHARS - 1] + "…" if len(cell or "") > MAX_CELL_CHARS else cell for cell in row])
        size += sum(len(cell or "") + 10 for cell in row)
        if size > _MAX_RESULT_CHARS:
            break
    is_number = [kind.id.endswith(("int", "integer", "float", "double", "decimal")) for kind in relation.types]
    names = [name[:200] for name in relation.columns]
    return Result(names, is_number, rows, len(rows) < len(found), (time.monotonic() - began) * 1000)


def _fetch_whole(connection: engine.Connection, text: str, form: str) -> Result:
    began, relation = time.monotonic(), connection.sql(text)
    cells = "to_json(_result)" if form == "json" else "CAST(COLUMNS(*) AS VARCHAR)"
    rows = list(map(list, relation.limit(MAX_DOWNLOAD_ROWS + 1).set_alias("_result").project(cells).fetchall()))
    if len(rows) > MAX_DOWNLOAD_ROWS or sum(len(cell or "") for row in rows for cell in row) > MAX_DOWNLOAD_CHARS:
        raise InputError(
            f"a download holds up to {MAX_DOWNLOAD_ROWS:,} rows and {MAX_DOWNLOAD_CHARS:,} characters; "
            f"`otel-promises sql --format {form}` has no limit"
        )
    return Result(relation.columns, [], rows, False, (time.monotonic() - began) * 1000)
