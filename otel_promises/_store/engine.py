"""DuckDB, set up never to reach the network, and rows on their way into Parquet."""

import glob
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import orjson

from otel_promises._store import disk

Connection = duckdb.DuckDBPyConnection
Columns = Mapping[str, str]

_SMALLEST_JSON_BUFFER = 2**20


def open_database(path: str = ":memory:", **config: Any) -> Connection:
    connection = duckdb.connect(path, config={"autoinstall_known_extensions": False, **config})
    connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
    return connection


def spill_folder() -> str:
    """DuckDB makes the folder only if it needs it, and removes it again."""
    return str(Path(tempfile.gettempdir(), disk.new_name("duckdb")))


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def scan(files: Sequence[Path], columns: Columns, *, named: bool = False) -> str:
    """A subquery over exactly these files, with a `filename` column if `named`."""
    if not files:
        nothing = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
        return f"(SELECT {nothing} WHERE false)"
    listed = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"(SELECT * FROM read_parquet([{listed}], hive_partitioning = false, filename = {named}))"


def copy_to_parquet(connection: Connection, query: str, target: Path) -> None:
    # Small row groups let the lookup of one trace skip most of a sorted file.
    options = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 8192"
    connection.execute(f"COPY ({query}) TO {literal(target)} ({options})")


def write_rows(rows: Iterable[Mapping[str, Any]], columns: Columns, target: Path) -> None:
    """Through JSON Lines, which DuckDB takes in far faster than it binds Python values."""
    lines = target.with_name(disk.new_name("jsonl"))
    try:
        with lines.open("wb") as file:
            longest = max((file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)) for row in rows), default=0)
        types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
        source = (
            f"read_json({literal(glob.escape(str(lines)))}, format = 'newline_delimited', columns = {{{types}}}, "
            f"hive_partitioning = false, maximum_object_size = {max(longest + 1, _SMALLEST_JSON_BUFFER)})"
        )
        with open_database(threads=1) as connection:
            copy_to_parquet(connection, f"SELECT * FROM {source}", target)
    except duckdb.IOException as error:
        raise OSError(first_line(error)) from None
    finally:
        lines.unlink(missing_ok=True)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
