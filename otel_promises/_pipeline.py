"""Records in, a diagnosis out. One run that trips a bug of ours must not hide the others."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from otel_promises._analysis.analyze import analyze
from otel_promises._dialects.runs import run_of
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Blank, Run
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record

_log = logging.getLogger("otel_promises")


class Diagnosed(NamedTuple):
    run: Run
    diagnosis: Diagnosis


def assembled(records: Sequence[Record]) -> Run | None:
    try:
        return run_of(records)
    except Exception as error:
        trace_ids = tuple(sorted({record.trace_id for record in records}))
        return Run(trace_ids[0], trace_ids, (), blanks=(_failure(error),))


def diagnosed(records: Sequence[Record], settings: Settings, focus: str | None = None) -> Diagnosed | None:
    """None when no span is an agent's step."""
    if (run := assembled(records)) is None:
        return None
    try:
        return Diagnosed(run, analyze(run, settings, focus))
    except Exception as error:
        return Diagnosed(run, analyze(replace(run, steps=(), answer=None, acts=(), blanks=(_failure(error),))))


def _failure(error: Exception) -> Blank:
    _log.debug("analysis failed", exc_info=error)
    message = f"The analyzer failed on this run ({type(error).__name__}: {str(error)[:200]})."
    return Blank("analysis_failed", (), message, "This is a bug in otel-promises; please report it with the trace.")
