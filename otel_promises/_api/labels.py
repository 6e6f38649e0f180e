"""A person's label of a stored run."""

import getpass
import time
from contextlib import suppress

from otel_promises._analysis.assessments.quotes import find_words
from otel_promises._api.sources import is_path
from otel_promises._dialects.assessment_spans import write_span
from otel_promises._instrument.redaction import Redactor
from otel_promises._model.assessment import Assessment, Reading
from otel_promises._model.diagnosis import FAULT_KINDS
from otel_promises._model.errors import InputError
from otel_promises._model.run import Run
from otel_promises._model.settings import Settings
from otel_promises._queries import find_label
from otel_promises._report.text import fit_line
from otel_promises._service import DiagnosedRun
from otel_promises._store.lookup import Lookup
from otel_promises._store.store import Store
from otel_promises._text.quoting import quote_step, write_quotable_text

VERDICTS = ("wrong", "sound", "undo")
MAX_CHARS = 2000
_MAX_NAME_CHARS = 100


def find_run(store: Store, settings: Settings, name: str) -> DiagnosedRun:
    try:
        found = Lookup(store, settings).find(name).diagnose()
    except InputError:
        if is_path(name):
            raise InputError(f"{name}: a label is kept in the store; `import` the file, and give a run's id") from None
        raise
    if found is None:
        raise InputError(f"{name}: this trace holds no agent run")
    return found


def add_label(
    store: Store,
    run: Run,
    verdict: str,
    *,
    step: int | None = None,
    kind: str | None = None,
    value: str | None = None,
    note: str | None = None,
    by: str | None = None,
) -> Reading:
    """Store the label, or its undoing, as a span of the run's trace."""
    if verdict not in VERDICTS:
        raise InputError(f"a label is `wrong`, `sound` or `undo`, and not {verdict!r}")
    if not run.steps:
        raise InputError("the run has no steps that could be read, so it cannot be labelled")
    if verdict != "wrong" and (step is not None or kind or value):
        raise InputError("only the label `wrong` takes a step, a kind or a value")
    if max(len(note or ""), len(value or "")) > MAX_CHARS:
        raise InputError(f"a label's note and value may have {MAX_CHARS:,} characters each")
    if verdict == "undo" and not find_label(run.readings):
        raise InputError("the run has no label to undo")
    reason, last = Redactor().scrub_text((note or "").strip()), quote_step(run, len(run.steps))
    said: tuple[Assessment, ...] = ()
    if verdict == "sound":
        said = (Assessment("sound", last, reason),)
    elif verdict == "wrong":
        said = (_accuse(run, step, kind or None, (value or "").strip(), reason),)
    # Later than the label that it replaces, even if the clock has been set back.
    now = max([time.time_ns(), *(reading.time_ns + 1 for reading in run.readings)])
    reading = Reading("person", fit_line(by or "", _MAX_NAME_CHARS) or _name_user(), said, last, time_ns=now)
    with store.translate_errors():
        store.add([write_span(run, reading)])
    return reading


def _accuse(run: Run, number: int | None, kind: str | None, value: str, reason: str) -> Assessment:
    steps = [step.number for step in run.steps if step.role == "model"]
    if number is None or number not in steps:
        listed = ", ".join(map(str, steps)) if len(steps) <= 12 else f"{steps[0]}, {steps[1]}, … {steps[-1]}"
        cause = "`wrong` needs the step that went wrong" if number is None else f"step {number!r} is not the agent's"
        raise InputError(f"{cause}; the agent's steps are {listed or 'none'}, which `otel-promises show` prints")
    if kind is not None and kind not in FAULT_KINDS:
        raise InputError(f"{kind!r} is no kind of fault; the kinds are {', '.join(FAULT_KINDS)}")
    if value and not find_words(value, write_quotable_text(run.step(number))):
        raise InputError(f"step {number} does not hold “{fit_line(value, 80)}”; give it as the agent wrote it")
    return Assessment("fault", quote_step(run, number, value), reason, kind, value or None)


def _name_user() -> str:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return "someone"
