"""The file that a log is read from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_promises._formats import streams
from otel_promises._formats.json_stream import read_documents
from otel_promises._formats.problems import MALFORMED, Problem, Report, explain_malformed
from otel_promises._model.span import Record


@dataclass(frozen=True, slots=True)
class Source:
    """The path of the file being read, and where to report its problems."""

    report: Report
    # None for standard input, and for a document that is already parsed.
    path: Path | None = None
    in_folder: bool = False

    def read_each(self, rows: Iterable[Any], read: Callable[[Any], Iterable[Record]], name: str) -> Iterator[Record]:
        """Yield the records of each row. A malformed row is reported and skipped."""
        for number, row in enumerate(rows, 1):
            try:
                yield from list(read(row))
            except MALFORMED as error:
                self.report(Problem(f"record {number}: {explain_malformed(name, error)}"))

    def read_companion(self, path: Path) -> list[dict[str, Any]]:
        """The lines of another file of the same session, such as a sub-agent's log."""

        def report(problem: Problem) -> None:
            self.report(Problem(f"{path.name}: {problem.message}", fatal=False))

        try:
            with path.open("rb") as file:
                lines = read_documents(streams.decode_chunks(file, "utf-8"), report)
                return [line for _, line in lines if isinstance(line, dict)]
        except (OSError, ValueError) as error:
            report(Problem(str(error)))
            return []
