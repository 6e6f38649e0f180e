"""Resets objects in a forked child, which inherits locks that nobody will release and work that its parent will do."""

import os
import weakref
from typing import Protocol


class Forkable(Protocol):
    """An object that can make its locks and queues anew."""

    def reset(self) -> None: ...


_watched: weakref.WeakSet[Forkable] = weakref.WeakSet()


def reset_in_children(item: Forkable) -> None:
    _watched.add(item)


def _reset_all() -> None:
    for item in list(_watched):
        item.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
