"""The store as SQL."""

from importlib import resources

from otel_promises._model.settings import Settings
from otel_promises._store.analyses import Progress, open_analyzed
from otel_promises._store.engine import Connection
from otel_promises._store.store import Store


def definitions() -> str:
    return resources.files(__package__).joinpath("views.sql").read_text("utf-8")


def connect(store: Store, settings: Settings, progress: Progress | None = None) -> Connection:
    connection = open_analyzed(store, settings, progress)
    with store.failures():
        connection.execute(definitions())
    return connection
