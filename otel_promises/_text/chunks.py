"""Long text cut into chunks that recur when the text does.

Each model call repeats the conversation so far, so a run's bytes grow with the square of its steps and its distinct
chunks do not.
"""

MIN_CHARS = 2048
# Shorter text is not worth cutting.
LONG_CHARS = 4 * MIN_CHARS

_MAX_CHARS = 8 * MIN_CHARS
_MAX_REMEMBERED_CHARS = 4 * 2**20
# Cutting at a word that each message has finds the same chunks again after the oldest messages were dropped.
_MARKERS = ("role", "content", "\n")

# The scrubber and the guard's buffer each cut the same text, one after the other.
_latest: tuple[str, tuple[str, ...]] = ("", ())


def split(text: str) -> tuple[str, ...]:
    """Every chunk but the last has at least `MIN_CHARS` characters."""
    global _latest
    if len(text) < LONG_CHARS:
        return (text,)
    if (latest := _latest)[0] is text:
        return latest[1]
    marker = next((marker for marker in _MARKERS if text.find(marker, 0, LONG_CHARS) >= 0), _MARKERS[0])
    chunks, start = [], 0
    while start < len(text):
        end = text.find(marker, start + MIN_CHARS, start + _MAX_CHARS)
        end = start + _MAX_CHARS if end < 0 else end
        chunks.append(text[start:end])
        start = end
    latest = text, tuple(chunks)
    _latest = latest if len(text) <= _MAX_REMEMBERED_CHARS else _latest
    return latest[1]
