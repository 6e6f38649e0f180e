"""The pages of one run, and of two side by side."""

from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from otel_promises._api.reports import one_file_report
from otel_promises._api.reviews import review_of
from otel_promises._diff import compare, describe_step
from otel_promises._formats import otlp_json
from otel_promises._model.run import CONVERSATION_PREFIX, Run, Step
from otel_promises._report.comparison import STAGES
from otel_promises._report.html import run_view
from otel_promises._report.html.differences import mark_differences
from otel_promises._report.html.locating import ShownText
from otel_promises._report.html.raw import RawFields
from otel_promises._report.html.steps import name_speaker
from otel_promises._report.text import ID_CHARS, dump_json, escape_controls
from otel_promises._service import diagnose_records
from otel_promises._store import engine, lookup
from otel_promises._store.cache import stored_runs
from otel_promises._web.request_context import Handler, RequestContext

_STEP_PAGE_CHARS = 200_000
_TURNS = """
    SELECT run_id, turn, verdict, title, left(task, 200) AS task, count(*) OVER () AS count
    FROM runs WHERE conversation_id = ? QUALIFY abs(turn - max(turn) FILTER (run_id = ?) OVER ()) <= 10 ORDER BY turn
"""
_CANDIDATES = """
    WITH one AS (SELECT run_id, task, agent, service FROM runs WHERE run_id = ?)
    SELECT r.run_id, r.start_time, r.verdict, r.kind, left(coalesce(r.task, r.label, ''), 200) AS task FROM runs r, one
    WHERE r.run_id <> one.run_id
    ORDER BY r.task IS NOT DISTINCT FROM one.task DESC,
             (r.agent, r.service) IS NOT DISTINCT FROM (one.agent, one.service) DESC, r.start_time DESC
    LIMIT 15
"""


def show_run(ctx: RequestContext) -> Response:
    name = ctx.request.path_params["run"]
    # Check before reading the store: if the judge finished in between, the page would never reload.
    was_waiting = ctx.judge is not None and ctx.judge.is_waiting(name)
    turns = lookup.find_turns(ctx.connection, name.replace("\0", ""))
    # A conversation may have the id of its first trace, and that address is the run's.
    if turns and name not in turns:
        conversation = urlencode({"conversation": name.removeprefix(CONVERSATION_PREFIX)})
        return RedirectResponse(f"/?{conversation}" if turns[1:] else f"/runs/{turns[0]}")
    _, found = ctx.load_run(name)
    address = f"/runs/{found.run.run_id}"
    if name != found.run.run_id:
        return RedirectResponse(address)
    review = review_of(found, partial(stored_runs.read_declared_acts, ctx.connection), usual=ctx.settings.manifest)
    context = run_view.build_context(*found, review) | {"turns": _list_turns(ctx, found.run)}
    page = ctx.render("run_page.html", address=address, judge=ctx.judge, **context)
    if was_waiting:
        page.headers["Refresh"] = "2"
    return page


def prefer_run(handler: Handler) -> Handler:
    """Wrap a handler so that a path which is itself a run's id, like `weekly/report`, redirects to that run."""

    def respond(ctx: RequestContext) -> Response:
        named = lookup.find_runs(ctx.connection, ctx.request.scope["path"].removeprefix("/runs/").replace("\0", ""))
        return RedirectResponse(f"/runs/{named[0]}") if named else handler(ctx)

    return respond


def ask_judge(ctx: RequestContext) -> Response:
    if ctx.judge is None:
        raise HTTPException(404, "This server has no judge. Start it with --judge-url or --judge-command.")
    _, found = ctx.load_run(ctx.request.path_params["run"])
    ctx.judge.request(found, ctx.form.get("complaint", "").strip() or None)
    return RedirectResponse(f"/runs/{found.run.run_id}", 303)


def _list_turns(ctx: RequestContext, run: Run) -> list[dict[str, Any]]:
    """The turns around this one, with how many the conversation has in all."""
    if run.conversation_id is None:
        return []
    return engine.fetch_dicts(ctx.connection, _TURNS, [run.conversation_id, run.run_id])


def download_report(ctx: RequestContext) -> Response:
    records, found = ctx.load_run(ctx.request.path_params["run"])
    acts = partial(stored_runs.read_declared_acts, ctx.connection)
    page = one_file_report(records, found, acts, lambda clean, _: diagnose_records(clean, ctx.settings))
    disposition = f'attachment; filename="run-{found.run.run_id[:ID_CHARS]}.html"'
    return Response(page, media_type="text/html", headers={"Content-Disposition": disposition})


def show_step(ctx: RequestContext) -> Response:
    records, found = ctx.load_run(ctx.request.path_params["run"])
    chosen = _get_step(ctx, found.run)
    fields = RawFields(records).list_fields(chosen, _STEP_PAGE_CHARS)
    context = {"who": name_speaker(chosen), "text": ShownText(chosen.text, indent=chosen.role == "tool").text}
    return ctx.render("step.html", run=found.run, step=chosen, fields=fields, limit=_STEP_PAGE_CHARS, **context)


def show_plain_text(ctx: RequestContext) -> Response:
    """Return a step's whole text, or its span as OTLP/JSON, with nothing cut."""
    records, found = ctx.load_run(ctx.request.path_params["run"])
    chosen, part = _get_step(ctx, found.run), ctx.request.path_params["part"]
    if part == "text":
        return PlainTextResponse(escape_controls(chosen.text.replace("\r\n", "\n")))
    if part == "span":
        return PlainTextResponse("\n".join(map(dump_json, otlp_json.write(RawFields(records).get_records(chosen)))))
    raise HTTPException(404, "There is no such page.")


def show_comparison(ctx: RequestContext) -> Response:
    names = [name.strip() for name in ctx.request.query_params.getlist("run") if name.strip()]
    if not 1 <= len(names) <= 2:
        raise HTTPException(400, "Tick two runs in the list to compare them.")
    a, *others = (ctx.load_run(name)[1] for name in names)
    if not others:
        return ctx.render("pick.html", a=a, candidates=engine.fetch_dicts(ctx.connection, _CANDIDATES, [a.run.run_id]))
    (b,) = others
    compared = compare(a.run, b.run, a.diagnosis, b.diagnosis)
    rows = []
    for pair in compared.steps:
        steps = [found.run.step(number) if number else None for found, number in ((a, pair.step_a), (b, pair.step_b))]
        texts = mark_differences(*(describe_step(one) if one else "" for one in steps), are_same=pair.same)
        rows.append((pair, [(one, one and name_speaker(one), text) for one, text in zip(steps, texts, strict=True)]))
    first = compared.first_difference
    excerpts = mark_differences(first.a or "", first.b or "", are_same=False) if first else None
    return ctx.render("compare.html", sides=(a, b), compared=compared, rows=rows, stages=STAGES, excerpts=excerpts)


def _get_step(ctx: RequestContext, run: Run) -> Step:
    given = ctx.request.path_params["step"]
    if not (given.isdecimal() and len(given) < 10 and 1 <= int(given) <= len(run.steps)):
        raise HTTPException(404, f"The run has steps 1 to {len(run.steps)}.")
    return run.step(int(given))
