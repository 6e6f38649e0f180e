"""Files into the store, a piece to each task. A task that Spark repeats only writes the same spans again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from otel_promises._formats import parquet, reader
from otel_promises._formats.problems import Problem, Report
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record
from otel_promises._spark.session import check_executor
from otel_promises._store.cache import cache_files
from otel_promises._store.store import Store

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

ROWS_IN_A_TASK = 100_000


@dataclass(frozen=True, slots=True)
class _Piece:
    path: Path
    in_folder: bool
    # Of a Parquet file. Any other file is one piece.
    rows: range | None = None


def import_files(spark: "SparkSession", paths: Sequence[Path], store: Store, scratch: Path, report: Report) -> int:
    """Import the files, and return the number of records read."""
    pieces = [piece for path in paths for piece in _split_pieces(path.absolute())]
    work = partial(_import, store.table.folder, (scratch, cache_files.hash_analyzer_source()))
    results = spark.sparkContext.parallelize(pieces, max(len(pieces), 1)).map(work).collect()
    for problem in (problem for _, problems in results for problem in problems):
        report(problem)
    fruitful = [piece.path for piece, (count, _) in zip(pieces, results, strict=True) if count]
    for path in paths:
        if path.is_dir() and not any(file.is_relative_to(path.absolute()) for file in fruitful):
            report(Problem(f"{path}: the folder holds no trace files"))
    store.compact_if_due()
    return sum(count for count, _ in results)


def _split_pieces(path: Path) -> Iterator[_Piece]:
    for file in reader.list_files(path):
        count = parquet.count_rows(file) or 0
        if count <= ROWS_IN_A_TASK:
            yield _Piece(file, file != path)
        else:
            yield from (_Piece(file, False, range(n, n + ROWS_IN_A_TASK)) for n in range(0, count, ROWS_IN_A_TASK))


def _import(folder: Path, expected: tuple[Path, str], piece: _Piece) -> tuple[int, list[Problem]]:
    check_executor(expected)
    problems: list[Problem] = []
    count = 0

    def read_records() -> Iterator[Record]:
        nonlocal count
        try:
            whole = reader.read_file(str(piece.path), piece.in_folder, problems.append)
            for record in parquet.read_rows(piece.path, piece.rows) if piece.rows else whole:
                count += 1
                yield record
        except InputError as error:
            problems.append(Problem(f"{piece.path}: {error}"))

    Store(folder).add(read_records(), compact=False)
    return count, problems
