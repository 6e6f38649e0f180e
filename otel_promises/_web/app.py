"""The routes, and the access checks, error pages and headers that they share."""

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
from otel_promises._web.request_context import Handler, RequestContext
from otel_promises._web.snapshots import NotReadyError, SnapshotCache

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
# The OTLP receiver shares the thread pool, so slow pages must not fill it.
_PAGES_AT_ONCE = 6


def create_app(store: Store, settings: Settings, access: Access, judge: BackgroundJudge | None = None) -> Starlette:
    snapshots, templates = SnapshotCache(store, settings), rendering.create_environment(__package__)
    slots = asyncio.Semaphore(_PAGES_AT_ONCE)

    def call_handler(handler: Handler, ctx: RequestContext) -> Response:
        try:
            with store.translate_errors():
                return handler(ctx)
        except NotReadyError:
            waiting = ctx.render("waiting.html", 503, progress=snapshots.progress)
            waiting.headers.update({"Retry-After": "1", "Refresh": "1"})
            return waiting
        except HTTPException as refusal:
            return ctx.render("problem.html", refusal.status_code, message=refusal.detail)
        except InputError as error:
            snapshots.release()
            return ctx.render("problem.html", 500, message=str(error))

    def make_endpoint(handler: Handler, *, is_public: bool = False) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            ctx = RequestContext(request, {}, snapshots, settings, access, templates, judge)
            response: Response
            if reason := access.find_refusal_reason(request):
                response = PlainTextResponse(reason, 403)
            elif not is_public and not access.is_authorized(request):
                response = _ask_for_token(ctx, f"{request.url.path}?{request.url.query}".rstrip("?"))
            elif (form := await _read_form(request)) is None:
                response = PlainTextResponse("The form is larger than 1 MiB, or did not arrive.", 413)
            else:
                ctx.form = form
                async with slots:
                    response = await run_in_threadpool(call_handler, handler, ctx)
            response.headers.update(_HEADERS | ({"Cache-Control": "no-store"} if response.status_code == 401 else {}))
            return response

        return respond

    return Starlette(
        routes=[
            Route("/", make_endpoint(many_runs.show_list)),
            Route("/{rest:path}/", make_endpoint(_drop_slash, is_public=True)),
            Route("/runs", make_endpoint(lambda ctx: RedirectResponse(ctx.make_link("/")))),
            Route("/causes", make_endpoint(many_runs.show_causes)),
            Route("/ledger", make_endpoint(many_runs.show_ledger)),
            Route("/compare", make_endpoint(one_run.show_comparison)),
            # A transcript's id may hold a slash.
            Route("/runs/{run:path}/report", make_endpoint(one_run.prefer_run(one_run.download_report))),
            Route("/runs/{run}/judge", make_endpoint(one_run.ask_judge), methods=["POST"]),
            Route("/runs/{run}/label", make_endpoint(labels.submit), methods=["POST"]),
            Route("/runs/{run:path}/steps/{step}", make_endpoint(one_run.prefer_run(one_run.show_step))),
            Route("/runs/{run:path}/steps/{step}/{part}", make_endpoint(one_run.prefer_run(one_run.show_plain_text))),
            Route("/runs/{run:path}", make_endpoint(one_run.show_run)),
            Route("/sql", make_endpoint(console.show_console), methods=["GET", "POST"]),
            Route("/sign-in", make_endpoint(_sign_in, is_public=True), methods=["GET", "POST"]),
            Route("/static/page.{kind}", make_endpoint(_serve_asset, is_public=True)),
            Route("/{rest:path}", make_endpoint(_raise_not_found), methods=["GET", "POST"]),
        ]
    )


async def _read_form(request: Request) -> dict[str, str] | None:
    body = b""
    with suppress(ClientDisconnect, TimeoutError):
        async with asyncio.timeout(_FORM_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > _MAX_FORM_BYTES:
                    return None
        return dict(parse_qsl(body.decode(errors="replace")))
    return None


def _ask_for_token(ctx: RequestContext, onward: str) -> Response:
    response = ctx.render(
        "sign_in.html", 401, onward=onward, was_wrong="token" in ctx.form or bool(ctx.get_param("wrong"))
    )
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _sign_in(ctx: RequestContext) -> Response:
    request, access = ctx.request, ctx.access
    onward = ctx.form.get("onward") or ctx.get_param("onward")
    onward = onward if onward.startswith("/") and onward[1:2] not in ("/", "\\") and onward.isprintable() else "/"
    response = RedirectResponse(onward, 303)
    if request.method != "POST" or not access.token:
        return response if access.is_authorized(request) else _ask_for_token(ctx, onward)
    if access.is_token(ctx.form.get("token", "")):
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            name_cookie(request), access.create_session(), SESSION_SECONDS, secure=is_secure, httponly=True
        )
        return response
    # A browser cannot go Back to the reply to a POST.
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(f"/sign-in?{urlencode({'wrong': 1, 'onward': onward})}", 303)
    return _ask_for_token(ctx, onward)


def _drop_slash(ctx: RequestContext) -> Response:
    path = quote(ctx.request.path_params["rest"].strip("/"))
    return RedirectResponse(f"/{path}?{ctx.request.url.query}".rstrip("?"))


def _serve_asset(ctx: RequestContext) -> Response:
    kind = ctx.request.path_params["kind"]
    if kind not in _OWN_ASSETS:
        return _raise_not_found(ctx)
    parts = (
        rendering.read_asset(f"base.{kind}"),
        rendering.read_asset(f"run.{kind}"),
        *(rendering.read_asset(name, __package__) for name in _OWN_ASSETS[kind]),
    )
    return Response("\n".join(parts), media_type="text/css" if kind == "css" else "text/javascript")


def _raise_not_found(ctx: RequestContext) -> Response:
    raise HTTPException(404, "There is no such page.")
