"""A cap on tokens that several threads share."""

import threading


class Budget:
    """A request reserves the most that it may cost, and gives back what it did not use."""

    def __init__(self, tokens: int | None = None) -> None:
        self.cap = tokens
        self.spent = 0
        self._reserved = 0
        self._changed = threading.Condition()

    def reserve(self, least: int, most: int) -> int:
        """As many tokens as are left, up to `most`; 0 if fewer than `least` are. Waits for requests under way."""
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved or self._count_remaining(most) >= most)
            granted = min(self._count_remaining(most), most)
            granted = granted if granted >= least else 0
            self._reserved += granted
            return granted

    def settle(self, reserved: int, spent: int) -> None:
        """Release a reservation, and count what was really spent."""
        with self._changed:
            self._reserved -= reserved
            self.spent += spent
            self._changed.notify_all()

    def _count_remaining(self, if_uncapped: int) -> int:
        return if_uncapped if self.cap is None else self.cap - self.spent - self._reserved
