"""Detects and reads the logs of agents and the exports of tracing platforms."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Protocol

from otel_promises._formats.platforms import flat, langfuse, langsmith, openai_agents
from otel_promises._formats.problems import MALFORMED, Problem, explain_malformed
from otel_promises._formats.sessions import adk, atif, claude_code, codex, gemini_cli, inspect_log, swe_agent
from otel_promises._formats.source import Source
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record


class LogFormat(Protocol):
    """What a module that reads a log defines. An item is a line, or an element of a list."""

    NAME: str

    def recognises(self, item: dict[str, Any], /) -> bool: ...

    def read(self, items: Iterable[dict[str, Any]], source: Source, /) -> Iterable[Record]: ...


# In these an item depends on others, so the format that knows one of the first items is given the whole file.
WHOLE_FILE: tuple[LogFormat, ...] = (claude_code, codex, gemini_cli, langfuse, langsmith, openai_agents, flat)
SELF_CONTAINED: tuple[LogFormat, ...] = (swe_agent, atif, inspect_log, adk)
# A session's file can open with this many lines of bookkeeping before one that shows what it is.
MAX_OPENING_ITEMS = 200


def find_format(document: Any) -> LogFormat | None:
    for item in islice(_list_items(document), MAX_OPENING_ITEMS):
        for format_ in (*SELF_CONTAINED, *WHOLE_FILE) if isinstance(item, dict) else ():
            try:
                if format_.recognises(item):
                    return format_
            except MALFORMED:
                continue
    return None


def read(format_: LogFormat, documents: Iterable[Any], source: Source) -> Iterator[Record]:
    def iter_objects() -> Iterator[dict[str, Any]]:
        for number, item in enumerate((item for document in documents for item in _list_items(document)), 1):
            if isinstance(item, dict):
                yield item
            else:
                source.report(Problem(f"record {number}: not a JSON object"))

    try:
        yield from format_.read(iter_objects(), source)
    except MALFORMED as error:
        if isinstance(error, InputError):
            raise
        raise InputError(explain_malformed(format_.NAME, error)) from None


def _list_items(document: Any) -> list[Any]:
    if not isinstance(document, list):
        return [document]
    if is_conversation(document):
        return [{"messages": document}]
    return [{"messages": item} if is_conversation(item) else item for item in document]


def is_conversation(document: Any) -> bool:
    return isinstance(document, list) and bool(document) and isinstance(document[0], dict) and "role" in document[0]
