"""DuckDB connections that never use the network, SQL quoting, and Parquet writers."""

import glob
import io
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import duckdb

from otel_promises._store import disk

Connection = duckdb.DuckDBPyConnection
Columns = Mapping[str, str]

_SMALLEST_JSON_BUFFER = 2**20


def open_database(path: str = ":memory:", **config: Any) -> Connection:
    connection = duckdb.connect(path, config={"autoinstall_known_extensions": False, **config})
    connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
    return connection


def choose_spill_folder() -> str:
    """Return a temporary path for DuckDB, which creates the folder if it needs it and removes it afterwards."""
    return str(Path(tempfile.gettempdir(), disk.make_name("duckdb")))


def quote(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def escape_glob(path: str | Path) -> str:
    """Escape a path, since DuckDB reads every file name as a glob."""
    return glob.escape(str(path))


def sql_in(column: str, values: Sequence[str]) -> str:
    """Return `column IN (...)` with literal values and bounds, so that DuckDB can skip files and row groups."""
    if not values:
        return "false"
    bounds = f"{column} BETWEEN {quote(min(values))} AND {quote(max(values))}"
    return f"({bounds} AND {column} IN ({', '.join(map(quote, values))}))"


def scan(files: Sequence[Path], columns: Columns, *, named: bool = False, numbered: bool = False) -> str:
    """A subquery over exactly these files, with a `filename` column if `named`, and `file_row_number` if `numbered`."""
    if not files:
        nothing = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
        return f"(SELECT {nothing}{', NULL::VARCHAR AS filename' if named else ''} WHERE false)"
    listed = ", ".join(quote(escape_glob(file)) for file in files)
    options = f"hive_partitioning = false, filename = {named}, file_row_number = {numbered}"
    return f"(SELECT * FROM read_parquet([{listed}], {options}))"


def copy_to_parquet(connection: Connection, query: str, target: Path) -> None:
    # Small row groups let the lookup of one trace skip most of a sorted file.
    options = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 2048"
    connection.execute(f"COPY ({query}) TO {quote(target)} ({options})")


def write_flat(rows: Sequence[Mapping[str, Any]], columns: Columns, target: Path) -> None:
    """Write rows of text and integers to Parquet. DuckDB takes ten times as long over a batch of spans."""
    from arro3.core import Array, DataType, Table
    from arro3.io import write_parquet

    types = {"VARCHAR": DataType.string(), "BIGINT": DataType.int64()}
    table = Table.from_pydict(
        {name: Array([*map(itemgetter(name), rows)], types[kind]) for name, kind in columns.items()}
    )
    # Through memory, so that a full disk raises Python's own error. Compaction packs the rows tighter later.
    write_parquet(
        table,
        content := io.BytesIO(),
        compression="lz4_raw",
        dictionary_enabled=False,
        column_dictionary_enabled={"origin": True},
        skip_arrow_metadata=True,
        # Small buffers are reused, where large ones come fresh from the system each time.
        data_page_size_limit=2**16,
        write_batch_size=128,
    )
    target.write_bytes(content.getbuffer())


def write_nested(rows: Iterable[bytes], columns: Columns, target: Path) -> None:
    """Write JSON objects to Parquet. DuckDB reads JSON far faster than it binds Python values."""
    lines = target.with_name(disk.make_name("jsonl"))
    try:
        with lines.open("wb") as file:
            longest = max((file.write(row + b"\n") for row in rows), default=0)
        types = ", ".join(f"{quote(name)}: {quote(kind)}" for name, kind in columns.items())
        source = (
            f"read_json({quote(escape_glob(lines))}, format = 'newline_delimited', columns = {{{types}}}, "
            f"hive_partitioning = false, maximum_object_size = {max(longest + 1, _SMALLEST_JSON_BUFFER)})"
        )
        with open_database(threads=1) as connection:
            copy_to_parquet(connection, f"SELECT * FROM {source}", target)
    except duckdb.IOException as error:
        raise OSError(get_first_line(error)) from None
    finally:
        lines.unlink(missing_ok=True)


def fetch_dicts(connection: Connection, query: str, parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
    found = connection.execute(query, parameters)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


def get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
