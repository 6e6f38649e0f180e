"""One run as a single file that needs no server and asks for nothing."""

import base64
import hashlib
from collections.abc import Sequence

from markupsafe import Markup

from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.review import Review
from otel_promises._model.run import Run
from otel_promises._model.span import Record
from otel_promises._report.html import rendering, run_view
from otel_promises._report.html.raw import RawFields

_RAW_CHARS = 1_000_000
_MOST_RAW_CHARS_OF_A_STEP = 20_000


def render(records: Sequence[Record], run: Run, diagnosis: Diagnosis, review: Review, notice: str) -> str:
    """The caller has scrubbed the records, before they were diagnosed."""
    style = "".join(map(rendering.asset, ("base.css", "run.css")))
    script = "".join(map(rendering.asset, ("base.js", "run.js")))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    template = rendering.environment().get_template("one_file.html")
    return template.render(
        run_view.context_of(run, diagnosis, review),
        style=Markup(style),
        script=Markup(script),
        policy=policy,
        notice=notice,
        raw=RawFields(records),
        raw_chars=min(_RAW_CHARS // max(len(run.steps), 1), _MOST_RAW_CHARS_OF_A_STEP),
    )


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
