"""The public SQL views over a store."""

from importlib import resources

from otel_promises._model.settings import Settings
from otel_promises._store.cache.analyses import Progress, open_analyzed
from otel_promises._store.engine import Connection
from otel_promises._store.store import Store

_FILES = ("views.sql", "calls.sql")


def read_definitions() -> str:
    return "\n".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in _FILES)


def connect(store: Store, settings: Settings, progress: Progress | None = None) -> Connection:
    """Return a connection with the views. Costs from the price list are null until `prices.fill` is called."""
    connection = open_analyzed(store, settings, progress)
    with store.translate_errors():
        connection.execute(read_definitions())
    return connection
