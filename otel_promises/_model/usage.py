"""What a model call used."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens and the cost of one model call. None where the trace does not say."""

    # All of the prompt, with what was read from the cache or written to it.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    # In US dollars, as the trace states it.
    cost: float | None = None

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None
