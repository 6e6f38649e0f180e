"""The error for bad input."""


class InputError(ValueError):
    """A file, store, id, setting or query cannot be used. The message is one line that names it and the cause."""
