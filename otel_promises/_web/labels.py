"""The form that labels a run."""

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from otel_promises._api.labels import add_label
from otel_promises._model.errors import InputError
from otel_promises._web.request_context import RequestContext


def submit(ctx: RequestContext) -> Response:
    _, found = ctx.load_run(ctx.request.path_params["run"])
    form = ctx.form
    verdict, step = form.get("verdict", ""), form.get("step", "")
    # One form has all the buttons, and its fields for a fault are sent whichever was pressed.
    is_wrong = verdict == "wrong"
    try:
        add_label(
            ctx.snapshots.store,
            found.run,
            verdict,
            step=int(step) if is_wrong and step.isdecimal() and len(step) < 10 else None,
            kind=form.get("kind") if is_wrong else None,
            value=form.get("value") if is_wrong else None,
            note=form.get("note"),
            by=form.get("by", "").strip() or "someone",
        )
    except InputError as error:
        raise HTTPException(400, f"The label was not stored: {error}.") from None
    return RedirectResponse(f"/runs/{found.run.run_id}", 303)
