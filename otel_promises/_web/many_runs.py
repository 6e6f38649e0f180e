"""The list of runs, their causes, and the ledger. All three take the same filters."""

import shlex
from typing import Any, get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response

from otel_promises._model.diagnosis import FAULT_KINDS, Verdict
from otel_promises._model.errors import InputError
from otel_promises._store import engine, filters, stats
from otel_promises._web import timeline
from otel_promises._web.request_context import RequestContext

RUNS_ON_A_PAGE = 50

_FILTERS = (
    "verdict",
    "kind",
    "service",
    "agent",
    "version",
    "tool",
    "open",
    "suspect_tool",
    "since",
    "until",
    "finding",
    "warning",
    "user",
    "conversation",
    "model",
    "attribute",
    "q",
)
# The filters that have a text box.
_TYPED = ("q", "user", "conversation", "attribute")
_MAX_CHOICES = 100
_LATEST_ASSESSMENTS = 50
_PERIODS = {"1h": "Last hour", "24h": "Last day", "7d": "Last week", "30d": "Last 30 days"}


def show_list(ctx: RequestContext) -> Response:
    tag = f'"{ctx.snapshot.tag}"'
    if ctx.request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers={"ETag": tag})
    connection, (condition, parameters) = ctx.connection, _build_condition(ctx)
    connection.execute(
        f"CREATE TEMP TABLE chosen AS SELECT run_id, start_ns, verdict FROM internal.runs WHERE {condition}", parameters
    )
    counts = dict(connection.execute("SELECT verdict, count(*) FROM chosen GROUP BY 1").fetchall())
    total, given = sum(counts.values()), ctx.get_param("page")
    pages = max(-(-total // RUNS_ON_A_PAGE), 1)
    page = min(max(int(given), 1), pages) if given.isdecimal() and len(given) < 10 else 1
    shown = connection.execute(
        "SELECT run_id FROM chosen ORDER BY start_ns DESC, run_id LIMIT ? OFFSET ?",
        [RUNS_ON_A_PAGE, (page - 1) * RUNS_ON_A_PAGE],
    ).fetchall()
    runs = engine.fetch_dicts(
        connection,
        "SELECT run_id, start_time, verdict, kind, tool, gaps, label, service, agent, step_count, open, suspect_why, "
        "traced_claims, unread_sentences, left(task, 300) AS task, left(answer, 300) AS answer, explanation, "
        "found_by, len(readers) > 0 AS is_judged FROM internal.runs "
        f"WHERE {engine.sql_in('trace_id', [run_id for (run_id,) in shown])} ORDER BY start_ns DESC, run_id",
    )
    titles = engine.fetch_dicts(
        connection,
        "SELECT run_id, title, turn, user_id, conversation_id FROM runs "
        f"WHERE {engine.sql_in('run_id', [run['run_id'] for run in runs])}",
    )
    by_id = {row["run_id"]: row for row in titles}
    runs = [run | by_id[run["run_id"]] for run in runs]
    if total or parameters:
        context = {"runs": runs, "counts": counts, "total": total, "page": page, "pages": pages}
        return ctx.render("runs.html", tag=tag, **context, **_build_filter_form(ctx))
    ((traces,),) = connection.execute("SELECT count(*) FROM internal.analyses").fetchall()
    store = str(ctx.snapshots.store.table.folder)
    return ctx.render("empty.html", tag=tag, traces=traces, store=shlex.quote(store))


def show_causes(ctx: RequestContext) -> Response:
    figures = stats.compute(ctx.connection, *_build_condition(ctx))
    kinds, leads = _group(figures["causes"], "kind"), _group(figures["open_items"], "open")
    return ctx.render(
        "causes.html",
        stats=figures,
        kinds=kinds,
        leads=leads,
        tools=_total_by_tool(figures),
        chart=timeline.build_chart(ctx.connection),
        **_build_filter_form(ctx),
    )


def show_ledger(ctx: RequestContext) -> Response:
    figures, limit = stats.compute(ctx.connection, *_build_condition(ctx)), [_LATEST_ASSESSMENTS]
    latest = engine.fetch_dicts(ctx.connection, 'FROM chosen_ledger ORDER BY "time" DESC LIMIT ?', limit)
    broken = "FROM chosen_observed WHERE outcome = 'broken' ORDER BY \"time\" DESC, run_id, step LIMIT ?"
    return ctx.render(
        "ledger.html",
        trust=figures["trust"],
        assessments=latest,
        observed=figures["analyzer_trust"],
        broken=engine.fetch_dicts(ctx.connection, broken, limit),
        **_build_filter_form(ctx),
    )


def _group(rows: list[dict[str, Any]], column: str) -> list[tuple[int, str, list[dict[str, Any]]]]:
    """Group rows by a column, as (number of runs, value, rows), the largest group first."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    totals = ((sum(row["runs"] for row in members), name, members) for name, members in groups.items())
    return sorted(totals, key=lambda total: -total[0])


def _total_by_tool(figures: dict[str, Any]) -> list[tuple[str, int, int]]:
    """Return (tool, poisoned runs, suspect runs) for each tool, the worst first."""
    poisoned, suspect = (
        {tool: count for count, tool, _ in _group(figures[name], "tool") if tool} for name in ("causes", "open_items")
    )
    totals = ((tool, poisoned.get(tool, 0), suspect.get(tool, 0)) for tool in poisoned | suspect)
    return sorted(totals, key=lambda total: (-total[1], -total[2], total[0]))


def _build_condition(ctx: RequestContext) -> tuple[str, list[Any]]:
    given: dict[str, Any] = {name: ctx.get_param(name) or None for name in _FILTERS}
    given["search"] = given.pop("q")
    given["attribute"] = ctx.get_params("attribute")
    try:
        given |= {name: filters.parse_time(given[name]) for name in ("since", "until") if given[name]}
        return filters.build_condition(given)
    except InputError as error:
        raise HTTPException(400, str(error)) from None


def _build_filter_form(ctx: RequestContext) -> dict[str, Any]:
    """Return the menus' options and the chosen filters. One that has no menu or box is shown as a chip."""
    found = ctx.connection.execute(
        "SELECT service, agent, version, unnest(coalesce(split(model, ', '), [NULL])) FROM "
        "(SELECT service, agent, version, model FROM internal.runs GROUP BY ALL ORDER BY count(*) DESC LIMIT 5000)"
    ).fetchall()
    menus = {"verdict": {name: name for name in get_args(Verdict)}}
    menus["kind"] = {name: name.replace("_", " ") for name in FAULT_KINDS}
    for place, name in enumerate(("service", "agent", "version", "model")):
        values = list(dict.fromkeys(row[place] for row in found if row[place]))[:_MAX_CHOICES]
        menus |= {name: {value: value for value in sorted(values)}} if len(values) > 1 else {}
    menus["since"] = _PERIODS
    chosen = {name: value for name in _FILTERS if (value := ctx.get_param(name))}
    chips = {name: value for name, value in chosen.items() if name not in _TYPED and value not in menus.get(name, ())}
    return {
        "menus": {name: menu for name, menu in menus.items() if name not in chips},
        "chips": chips,
        "chosen": chosen,
    }
