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
from otel_promises._report.html.differences import side_by_side
from otel_promises._report.html.locating import ShownText
from otel_promises._report.html.raw import RawFields
from otel_promises._report.html.steps import who_speaks
from otel_promises._report.text import ID_CHARS, dump_json, escape_controls
from otel_promises._service import diagnose_records
from otel_promises._store import engine, lookup
from otel_promises._store.cache import stored_runs
from otel_promises._web.request_context import Page, Visit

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


def run(visit: Visit) -> Response:
    name = visit.request.path_params["run"]
    # Asked before the store is read, or a reading that ends in between would never be shown.
    was_waiting = visit.judge is not None and visit.judge.is_waiting(name)
    turns = lookup.find_turns(visit.connection, name.replace("\0", ""))
    # A conversation may have the id of its first trace, and that address is the run's.
    if turns and name not in turns:
        conversation = urlencode({"conversation": name.removeprefix(CONVERSATION_PREFIX)})
        return RedirectResponse(f"/?{conversation}" if turns[1:] else f"/runs/{turns[0]}")
    _, found = visit.run(name)
    address = f"/runs/{found.run.run_id}"
    if name != found.run.run_id:
        return RedirectResponse(address)
    review = review_of(found, partial(stored_runs.read_declared_acts, visit.connection), usual=visit.settings.manifest)
    context = run_view.context_of(*found, review) | {"turns": _list_turns(visit, found.run)}
    page = visit.page("run_page.html", address=address, judge=visit.judge, **context)
    if was_waiting:
        page.headers["Refresh"] = "2"
    return page


def prefer_run(page: Page) -> Page:
    """A transcript's id may itself end like the address of another page, as `weekly/report` does."""

    def respond(visit: Visit) -> Response:
        named = lookup.find_runs(visit.connection, visit.request.scope["path"].removeprefix("/runs/").replace("\0", ""))
        return RedirectResponse(f"/runs/{named[0]}") if named else page(visit)

    return respond


def ask_judge(visit: Visit) -> Response:
    if visit.judge is None:
        raise HTTPException(404, "This server has no judge. Start it with --judge-url or --judge-command.")
    _, found = visit.run(visit.request.path_params["run"])
    visit.judge.request(found, visit.form.get("complaint", "").strip() or None)
    return RedirectResponse(f"/runs/{found.run.run_id}", 303)


def _list_turns(visit: Visit, run: Run) -> list[dict[str, Any]]:
    """The turns around this one, with how many the conversation has in all."""
    if run.conversation_id is None:
        return []
    return engine.fetch_dicts(visit.connection, _TURNS, [run.conversation_id, run.run_id])


def report(visit: Visit) -> Response:
    records, found = visit.run(visit.request.path_params["run"])
    acts = partial(stored_runs.read_declared_acts, visit.connection)
    page = one_file_report(records, found, acts, lambda clean, _: diagnose_records(clean, visit.settings))
    disposition = f'attachment; filename="run-{found.run.run_id[:ID_CHARS]}.html"'
    return Response(page, media_type="text/html", headers={"Content-Disposition": disposition})


def step(visit: Visit) -> Response:
    records, found = visit.run(visit.request.path_params["run"])
    chosen = _step(visit, found.run)
    fields = RawFields(records).of(chosen, _STEP_PAGE_CHARS)
    context = {"who": who_speaks(chosen), "text": ShownText(chosen.text, indent=chosen.role == "tool").text}
    return visit.page("step.html", run=found.run, step=chosen, fields=fields, limit=_STEP_PAGE_CHARS, **context)


def whole(visit: Visit) -> Response:
    """What is too long for a page, as plain text."""
    records, found = visit.run(visit.request.path_params["run"])
    chosen, part = _step(visit, found.run), visit.request.path_params["part"]
    if part == "text":
        return PlainTextResponse(escape_controls(chosen.text.replace("\r\n", "\n")))
    if part == "span":
        return PlainTextResponse("\n".join(map(dump_json, otlp_json.write(RawFields(records).records_of(chosen)))))
    raise HTTPException(404, "There is no such page.")


def comparison(visit: Visit) -> Response:
    names = [name.strip() for name in visit.request.query_params.getlist("run") if name.strip()]
    if not 1 <= len(names) <= 2:
        raise HTTPException(400, "Tick two runs in the list to compare them.")
    a, *others = (visit.run(name)[1] for name in names)
    if not others:
        return visit.page(
            "pick.html", a=a, candidates=engine.fetch_dicts(visit.connection, _CANDIDATES, [a.run.run_id])
        )
    (b,) = others
    compared = compare(a.run, b.run, a.diagnosis, b.diagnosis)
    rows = []
    for pair in compared.steps:
        steps = [found.run.step(number) if number else None for found, number in ((a, pair.step_a), (b, pair.step_b))]
        texts = side_by_side(*(describe_step(one) if one else "" for one in steps), are_same=pair.same)
        rows.append((pair, [(one, one and who_speaks(one), text) for one, text in zip(steps, texts, strict=True)]))
    first = compared.first_difference
    excerpts = side_by_side(first.a or "(none)", first.b or "(none)", are_same=False) if first else None
    return visit.page("compare.html", sides=(a, b), compared=compared, rows=rows, stages=STAGES, excerpts=excerpts)


def _step(visit: Visit, run: Run) -> Step:
    given = visit.request.path_params["step"]
    if not (given.isdecimal() and len(given) < 10 and 1 <= int(given) <= len(run.steps)):
        raise HTTPException(404, f"The run has steps 1 to {len(run.steps)}.")
    return run.step(int(given))
