"""The argument of every page handler."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from otel_promises._judge.background import BackgroundJudge
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._service import DiagnosedRun
from otel_promises._store import engine, lookup
from otel_promises._store.cache import stored_runs
from otel_promises._web.access import Access
from otel_promises._web.snapshots import NotReadyError, Snapshot, SnapshotCache


@dataclass
class RequestContext:
    """One request, with the server's store, settings, templates and judge."""

    request: Request
    form: dict[str, str]
    snapshots: SnapshotCache
    settings: Settings
    access: Access
    templates: jinja2.Environment
    judge: BackgroundJudge | None = None

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.snapshots.get_current(is_poll="if-none-match" in self.request.headers)

    @cached_property
    def connection(self) -> engine.Connection:
        """A cursor for this request alone, so its temporary tables are private."""
        return self.snapshot.connection.cursor()

    def get_param(self, name: str) -> str:
        return self.request.query_params.get(name, "").replace("\0", "").strip()

    def get_params(self, name: str) -> list[str]:
        values = (value.replace("\0", "").strip() for value in self.request.query_params.getlist(name))
        return list(dict.fromkeys(filter(None, values)))

    def load_run(self, name: str) -> tuple[list[Record], DiagnosedRun]:
        """Load a run by id, id prefix, transcript id or `last`. Raise a 404 unless exactly one matches."""
        run_ids = lookup.find_runs(self.connection, name.replace("\0", ""))
        if len(run_ids) > 1:
            raise HTTPException(404, f"“{name[:100]}” fits {len(run_ids):,} runs. Give more of the id.")
        for found in stored_runs.load(self.connection, run_ids):
            return found
        if self.snapshots.is_renewing:
            raise NotReadyError
        raise HTTPException(404, f"The store has no run called “{name[:100]}”.")

    def make_link(self, path: str | None = None, **changes: Any) -> str:
        """Return a URL with this page's query parameters and the given changes. None removes a parameter."""
        query: dict[str, Any] = {
            name: value for name, value in {**self.request.query_params, "page": None, **changes}.items() if value
        }
        if "attribute" not in changes and (attributes := self.get_params("attribute")):
            query["attribute"] = attributes
        return (path or self.request.url.path) + (f"?{urlencode(query, doseq=True)}" if query else "")

    def render(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        return HTMLResponse(self.templates.get_template(template).render(context, ctx=self), status)


Handler = Callable[[RequestContext], Response]
