"""The ways in which reading can go wrong."""

from collections.abc import Callable
from dataclasses import dataclass

from otel_promises._model.errors import InputError

MAX_RECORD_BYTES = 256 * 2**20
TOO_LARGE = f"one record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"


class NotTracesError(InputError):
    """The content is some other kind of file. Inside a folder, such a file is passed over."""


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    # False where the rest of the input stands as it is: a torn tail is normal in a file that is still being written.
    fatal: bool = True


Report = Callable[[Problem], None]
