"""The analyzer as a library. The command line is a thin layer over the same parts."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from otel_promises._api import settings_file
from otel_promises._api.sources import Sources
from otel_promises._formats.problems import raise_if_fatal
from otel_promises._formats.reader import read_document
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.loose_json import as_json

if TYPE_CHECKING:
    import duckdb

PathLike = str | os.PathLike[str]


def diagnose(
    source: PathLike | Sequence[PathLike] | Sequence[Mapping[str, Any]] | Mapping[str, Any],
    *,
    claim: str | None = None,
    store: PathLike | None = None,
    settings: PathLike | None = None,
) -> list[Diagnosis]:
    """One diagnosis for each run in `source`.

    A source is a file, a folder, a run id or a prefix of one, "last", or a list of those; or a list of chat messages,
    or any trace document that is already parsed. `claim` starts the walk from the claims that hold that text.
    Raises `InputError` on the first thing that cannot be read.
    """
    configured = settings_file.load(settings)
    given = [source] if isinstance(source, str | os.PathLike) else source
    names = [] if isinstance(given, Mapping) else [os.fspath(n) for n in given if isinstance(n, str | os.PathLike)]
    sources = Sources(store, configured, raise_if_fatal)
    is_named = names and len(names) == len(given)
    groups = sources.runs(names) if is_named else sources.grouped(read_document(as_json(given)))
    return [found.diagnosis for found in sources.diagnosed(groups, claim) if found]


def connect(store: PathLike | None = None, *, settings: PathLike | None = None) -> "duckdb.DuckDBPyConnection":
    """A DuckDB connection with the views of docs/sql.md. It shows the store as it is now; connect again for more."""
    from otel_promises._store import prices, views
    from otel_promises._store.store import Store

    connection = views.connect(opened := Store(store), settings_file.load(settings))
    with opened.failures():
        prices.fill(connection)
    return connection
