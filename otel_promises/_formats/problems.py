"""The errors and warnings of reading a file, and how they are reported."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from otel_promises._model.errors import InputError
from otel_promises._model.span import Origin

MAX_RECORD_BYTES = 256 * 2**20
TOO_LARGE = f"one record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
NO_TRACE = "a log record belongs to no trace, so no run can use it"
SUB_AGENT_LOG = "a sub-agent's log, which is read with its session"
EXAMPLE = 'the smallest transcript is [{"role": "user", "content": "…"}, {"role": "assistant", "content": "…"}]'
# What reading a record of the wrong shape can raise.
MALFORMED = (AttributeError, KeyError, IndexError, TypeError, ValueError, OverflowError)


class NotTracesError(InputError):
    """The content is some other kind of file. Inside a folder, such a file is passed over."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something in the input that could not be read."""

    message: str
    # False where the rest of the input is usable: a file that is still being written often ends mid-record.
    fatal: bool = True


Report = Callable[[Problem], None]
Reject = Callable[[str], None]
Read = TypeVar("Read")


def raise_if_fatal(problem: Problem) -> None:
    if problem.fatal:
        raise InputError(problem.message)
    logging.getLogger("otel_promises").warning("%s", problem.message)


def explain_malformed(name: str, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger("otel_promises").debug("could not read a record of %s", name, exc_info=error)
    cause = f"the field {error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
    return f"malformed {name} record: {cause}"


def read_each(
    read: Callable[[Any, Origin], Read], items: Iterable[Any], origin: Origin, reject: Reject | None
) -> Iterator[Read]:
    """Read each item. A malformed one goes to `reject` if that is given, and raises otherwise."""
    for item in items:
        try:
            yield read(item, origin)
        except MALFORMED as error:
            if reject is None:
                raise
            reject(str(error) if isinstance(error, InputError) else "a field has the wrong type")
