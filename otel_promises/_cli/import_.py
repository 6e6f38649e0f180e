"""The `import` command."""

from collections.abc import Iterator

import click

from otel_promises._cli.common import CommandState, say, track_reading, with_state
from otel_promises._model.span import Record, Span


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@with_state
def command(state: CommandState, paths: tuple[str, ...]) -> None:
    """Store traces from files, folders or `-`.

    The format is told from the content. Importing the same spans again changes nothing.

    \b
    Examples:
      otel-promises import traces.jsonl.gz jaeger-download.json
      curl -s localhost:16686/api/traces/67669eb6 | otel-promises import -
    """
    from otel_promises._report.text import pluralize

    spans: set[int] = set()
    traces: set[str] = set()
    logs = 0

    def count_records(records: Iterator[Record]) -> Iterator[Record]:
        nonlocal logs
        for record in records:
            traces.add(record.trace_id)
            if isinstance(record, Span):
                spans.add(hash((record.trace_id, record.span_id)))
            else:
                logs += 1
            yield record

    if state.store.table.exists:
        state.store.require_exists()
    with track_reading(paths) as advance:
        state.store.add(count_records(state.sources.records(paths, advance)))
    if traces:
        with_logs = f" and {pluralize(logs, 'log record')}" if logs else ""
        say(
            f"imported {pluralize(len(spans), 'span')}{with_logs} of {pluralize(len(traces), 'trace')} into "
            f"{state.store.name}"
        )
