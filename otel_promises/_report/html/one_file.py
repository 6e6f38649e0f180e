"""The standalone report: one run as an HTML file that needs no server and makes no requests."""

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
_MAX_RAW_CHARS_OF_A_STEP = 20_000


def render(records: Sequence[Record], run: Run, diagnosis: Diagnosis, review: Review, notice: str) -> str:
    """Return the HTML. The caller must scrub the records before diagnosing them."""
    style = "".join(map(rendering.read_asset, ("base.css", "run.css")))
    script = "".join(map(rendering.read_asset, ("base.js", "run.js")))
    policy = (
        f"default-src 'none'; style-src '{_hash_source(style)}'; script-src '{_hash_source(script)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    template = rendering.create_environment().get_template("one_file.html")
    return template.render(
        run_view.build_context(run, diagnosis, review),
        style=Markup(style),
        script=Markup(script),
        policy=policy,
        notice=notice,
        raw=RawFields(records),
        raw_chars=min(_RAW_CHARS // max(len(run.steps), 1), _MAX_RAW_CHARS_OF_A_STEP),
    )


def _hash_source(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
