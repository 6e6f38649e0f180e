"""The SQL console."""

import io
import re
import threading
from typing import Literal

from starlette.responses import Response

from otel_promises._model.errors import InputError
from otel_promises._report import tables
from otel_promises._report.html import rendering
from otel_promises._store import sandbox
from otel_promises._web.request_context import RequestContext

_QUERIES_AT_ONCE = threading.Semaphore(2)
_SCHEMA = """
    SELECT table_name, list({'name': column_name, 'type': lower(data_type)} ORDER BY column_index)
    FROM duckdb_columns() WHERE schema_name = 'main' AND database_name = current_database() AND NOT internal GROUP BY 1
"""
_MOST_USED = ("runs", "steps", "claims", "evidence", "findings", "spans")


def read_examples() -> dict[str, str]:
    return dict(re.findall(r"^-- (.*)\n((?:.+\n)+)", rendering.read_asset("examples.sql", __package__), re.MULTILINE))


def show_console(ctx: RequestContext) -> Response:
    """Run the query of a POST. A GET only fills in the box, so that a link cannot run a query."""
    text = (ctx.form.get("q") or ctx.get_param("q")).replace("\r\n", "\n")
    views = dict(ctx.connection.execute(_SCHEMA).fetchall())
    result, error = None, None
    if ctx.request.method == "POST":
        try:
            if ctx.form.get("download") in ("csv", "json"):
                return _download(ctx, text, "csv" if ctx.form["download"] == "csv" else "json")
            result = _run_query(ctx, text)
        except InputError as refusal:
            error = str(refusal)
    return ctx.render(
        "sql.html",
        400 if error else 200,
        text=text or next(iter(read_examples().values())),
        result=result,
        error=error,
        examples=read_examples(),
        schema={name: views[name] for name in (*_MOST_USED, *sorted(views))},
        limits=sandbox,
    )


def _download(ctx: RequestContext, text: str, form: Literal["csv", "json"]) -> Response:
    result, body = _run_query(ctx, text, form), io.StringIO()
    if form == "csv":
        tables.write_csv(result.columns, result.rows, body)
    else:
        body.writelines(tables.stream_json_array(str(cell) for (cell,) in result.rows))
    headers = {"Content-Disposition": f'attachment; filename="result.{form}"'}
    return Response(body.getvalue(), headers=headers, media_type="text/csv" if form == "csv" else "application/json")


def _run_query(ctx: RequestContext, text: str, download: Literal["csv", "json"] | None = None) -> sandbox.Result:
    if not _QUERIES_AT_ONCE.acquire(blocking=False):
        raise InputError("two other queries are running; try again in a moment")
    try:
        return sandbox.query(ctx.connection, text, download)
    finally:
        _QUERIES_AT_ONCE.release()
