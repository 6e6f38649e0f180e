"""What a back end has to offer for `pull`."""

from typing import Protocol

from otel_promises._formats import reader
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record
from otel_promises._remote.http_client import Client, Reply

# By trace id, its records; or None, where a search gives only the id.
Hits = dict[str, list[Record] | None]


class Source(Protocol):
    """The query API of a tracing back end."""

    # How long a new trace takes to show in a search, and the longest window that one search may cover.
    lag_seconds: int
    widest_seconds: int
    # How long ago a search must start, at the least.
    shortest_seconds: int

    def fetch_trace(self, trace_id: str) -> list[Record]:
        """Return the trace's records; none if the back end does not have it."""

    def search(self, start: int, end: int, limit: int) -> Hits:
        """Find the traces between two Unix times, both included."""


def read_reply(reply: Reply, client: Client) -> list[Record]:
    try:
        return reader.read_bytes(reply.body)
    except InputError as error:
        raise InputError(f"{client.name}: its reply is unreadable: {error}") from None
