"""The routes, and what happens around every one of them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl, quote, urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from otel_promises._judge.background import BackgroundJudge
from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._report.html import rendering
from otel_promises._store.store import Store
from otel_promises._web import console, labels, many_runs, one_run
from otel_promises._web.access import SESSION_SECONDS, Access, name_cookie
from otel_promises._web.request_context import Page, Visit
from otel_promises._web.snapshots import NotReadyError, Snapshots

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_OWN_ASSETS = {"css": ("site.css",), "js": ("site.js", "list.js", "console.js")}
_MAX_FORM_BYTES = 2**20
_FORM_SECONDS = 30
# The receiver has the same threads, and slow pages must not take them all.
_PAGES_AT_ONCE = 6


def create_app(store: Store, settings: Settings, access: Access, judge: BackgroundJudge | None = None) -> Starlette:
    snapshots, templates = Snapshots(store, settings), rendering.environment(__package__)
    turns = asyncio.Semaphore(_PAGES_AT_ONCE)

    def answered(page: Page, visit: Visit) -> Response:
        try:
            with store.translate_errors():
                return page(visit)
        except NotReadyError:
            waiting = visit.page("waiting.html", 503, progress=snapshots.progress)
            waiting.headers.update({"Retry-After": "1", "Refresh": "1"})
            return waiting
        except HTTPException as refusal:
            return visit.page("problem.html", refusal.status_code, message=refusal.detail)
        except InputError as error:
            snapshots.forget()
            return visit.page("problem.html", 500, message=str(error))

    def endpoint(page: Page, *, is_open: bool = False) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            visit = Visit(request, {}, snapshots, settings, access, templates, judge)
            response: Response
            if objection := access.objection_to(request):
                response = PlainTextResponse(objection, 403)
            elif not is_open and not access.admits(request):
                response = _asking_for_token(visit, f"{request.url.path}?{request.url.query}".rstrip("?"))
            elif (form := await _form(request)) is None:
                response = PlainTextResponse("The form is larger than 1 MiB, or did not arrive.", 413)
            else:
                visit.form = form
                async with turns:
                    response = await run_in_threadpool(answered, page, visit)
            response.headers.update(_HEADERS | ({"Cache-Control": "no-store"} if response.status_code == 401 else {}))
            return response

        return respond

    return Starlette(
        routes=[
            Route("/", endpoint(many_runs.listing)),
            Route("/{rest:path}/", endpoint(_drop_slash, is_open=True)),
            Route("/runs", endpoint(lambda visit: RedirectResponse(visit.link("/")))),
            Route("/causes", endpoint(many_runs.causes)),
            Route("/ledger", endpoint(many_runs.ledger)),
            Route("/compare", endpoint(one_run.comparison)),
            # A transcript's id may hold a slash.
            Route("/runs/{run:path}/report", endpoint(one_run.prefer_run(one_run.report))),
            Route("/runs/{run}/judge", endpoint(one_run.ask_judge), methods=["POST"]),
            Route("/runs/{run}/label", endpoint(labels.submit), methods=["POST"]),
            Route("/runs/{run:path}/steps/{step}", endpoint(one_run.prefer_run(one_run.step))),
            Route("/runs/{run:path}/steps/{step}/{part}", endpoint(one_run.prefer_run(one_run.whole))),
            Route("/runs/{run:path}", endpoint(one_run.run)),
            Route("/sql", endpoint(console.console), methods=["GET", "POST"]),
            Route("/sign-in", endpoint(_sign_in, is_open=True), methods=["GET", "POST"]),
            Route("/static/page.{kind}", endpoint(_asset, is_open=True)),
            Route("/{rest:path}", endpoint(_not_found), methods=["GET", "POST"]),
        ]
    )


async def _form(request: Request) -> dict[str, str] | None:
    body = b""
    with suppress(ClientDisconnect, TimeoutError):
        async with asyncio.timeout(_FORM_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > _MAX_FORM_BYTES:
                    return None
        return dict(parse_qsl(body.decode(errors="replace")))
    return None


def _asking_for_token(visit: Visit, onward: str) -> Response:
    response = visit.page(
        "sign_in.html", 401, onward=onward, was_wrong="token" in visit.form or bool(visit.given("wrong"))
    )
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _sign_in(visit: Visit) -> Response:
    request, access = visit.request, visit.access
    onward = visit.form.get("onward") or visit.given("onward")
    onward = onward if onward.startswith("/") and onward[1:2] not in ("/", "\\") and onward.isprintable() else "/"
    response = RedirectResponse(onward, 303)
    if request.method != "POST" or not access.token:
        return response if access.admits(request) else _asking_for_token(visit, onward)
    if access.is_token(visit.form.get("token", "")):
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            name_cookie(request), access.new_session(), SESSION_SECONDS, secure=is_secure, httponly=True
        )
        return response
    # A browser cannot go Back to the reply to a POST.
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(f"/sign-in?{urlencode({'wrong': 1, 'onward': onward})}", 303)
    return _asking_for_token(visit, onward)


def _drop_slash(visit: Visit) -> Response:
    path = quote(visit.request.path_params["rest"].strip("/"))
    return RedirectResponse(f"/{path}?{visit.request.url.query}".rstrip("?"))


def _asset(visit: Visit) -> Response:
    kind = visit.request.path_params["kind"]
    if kind not in _OWN_ASSETS:
        return _not_found(visit)
    parts = (
        rendering.asset(f"base.{kind}"),
        rendering.asset(f"run.{kind}"),
        *(rendering.asset(name, __package__) for name in _OWN_ASSETS[kind]),
    )
    return Response("\n".join(parts), media_type="text/css" if kind == "css" else "text/javascript")


def _not_found(visit: Visit) -> Response:
    raise HTTPException(404, "There is no such page.")
