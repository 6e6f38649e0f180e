"""The analyzer as a library. The command line is a thin layer over the same parts."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from otel_promises._api.sources import Sources, stored_trace_ids
from otel_promises._config.rule_loading import Rules
from otel_promises._formats.problems import raise_if_fatal
from otel_promises._formats.reader import read_document
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record
from otel_promises._service import diagnose_run, load_settings
from otel_promises._text.loose_json import convert_to_json

if TYPE_CHECKING:
    import duckdb

    from otel_promises._judge.models import JudgeFunction

PathLike = str | os.PathLike[str]
Source = PathLike | Sequence[PathLike] | Sequence[Mapping[str, Any]] | Mapping[str, Any]


def diagnose(
    source: Source,
    *,
    claim: str | None = None,
    store: PathLike | None = None,
    settings: PathLike | None = None,
    rules: Rules | None = None,
    judge: "JudgeFunction | None" = None,
    complaint: str | None = None,
) -> list[Diagnosis]:
    """One diagnosis for each run in `source`.

    A source is a file, a folder, a run id or a prefix of one, "last", or a list of those; or a list of chat messages,
    or any trace document that is already parsed. `claim` starts the walk from the claims that hold that text.
    `rules` are your own: functions, or the paths of Python files.
    Raises `InputError` on the first thing that cannot be read.

    `judge` takes a prompt and returns a model's reply. If it fails, a warning is logged and the rules' diagnosis
    stands. With a `complaint`, it also ranks the likeliest root causes.
    """
    if complaint and judge is None:
        raise InputError("a complaint needs a judge")
    configured = load_settings(settings, rules)
    given = [source] if isinstance(source, str | os.PathLike) else source
    names = [] if isinstance(given, Mapping) else [os.fspath(n) for n in given if isinstance(n, str | os.PathLike)]
    sources = Sources(store, configured, raise_if_fatal)
    is_named = names and len(names) == len(given)
    groups: Iterable[list[Record]] = (
        sources.runs(names) if is_named else sources.grouped(read_document(convert_to_json(given)))
    )
    if judge is None:
        return [found.diagnosis for found in sources.diagnosed(groups, claim) if found]

    from otel_promises._judge.judge import Judge
    from otel_promises._judge.models import Function
    from otel_promises._store.store import Store

    groups = list(groups)
    reader, stored, diagnoses = Judge(Function(judge), configured, Store(store)), stored_trace_ids(groups), []
    for found in filter(None, sources.diagnosed(groups, claim)):
        judged, usage = reader.assess(found, complaint, claim, is_stored=found.run.run_id in stored)
        if usage.error:
            logging.getLogger("otel_promises").warning(
                "the judge did not read run %s: %s", found.run.run_id, usage.error
            )
        diagnoses.append(judged.diagnosis)
    return diagnoses


async def diagnose_async(
    source: Source,
    *,
    claim: str | None = None,
    store: PathLike | None = None,
    settings: PathLike | None = None,
    rules: Rules | None = None,
    judge: "JudgeFunction | None" = None,
    complaint: str | None = None,
) -> list[Diagnosis]:
    """As `diagnose`, in a thread, so that the event loop goes on. An async `judge` runs on the caller's loop."""
    import asyncio

    from otel_promises._judge.models import bind_to_running_loop

    bound = judge and bind_to_running_loop(judge)
    return await asyncio.to_thread(
        diagnose, source, claim=claim, store=store, settings=settings, rules=rules, judge=bound, complaint=complaint
    )


def label(
    run: str,
    verdict: Literal["wrong", "sound", "undo"],
    *,
    step: int | None = None,
    value: str | None = None,
    kind: str | None = None,
    note: str | None = None,
    by: str | None = None,
    store: PathLike | None = None,
    settings: PathLike | None = None,
    rules: Rules | None = None,
) -> Diagnosis:
    """Correct the verdict on a stored run, and return its new diagnosis.

    "wrong" needs the agent's `step`, and may name the wrong `value` or words in it. "undo" takes back the latest label.
    `by` defaults to the login name.
    """
    from otel_promises._api.labels import add_label, find_run
    from otel_promises._store.store import Store

    opened, configured = Store(store), load_settings(settings, rules)
    found = find_run(opened, configured, run).run
    reading = add_label(opened, found, verdict, step=step, kind=kind, value=value, note=note, by=by)
    return diagnose_run(replace(found, readings=(*found.readings, reading)), configured).diagnosis


def connect(
    store: PathLike | None = None, *, settings: PathLike | None = None, rules: Rules | None = None
) -> "duckdb.DuckDBPyConnection":
    """A DuckDB connection with the views of docs/sql.md. It shows the store as it is now; connect again for more."""
    from otel_promises._store import prices, views
    from otel_promises._store.store import Store

    connection = views.connect(opened := Store(store), load_settings(settings, rules))
    with opened.translate_errors():
        prices.fill(connection)
    return connection
