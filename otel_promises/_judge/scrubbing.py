"""Credentials removed from all the texts of a run alike, so that the judge can still tell which are equal."""

from collections.abc import Iterable

from otel_promises._instrument.redaction import Redactor

_MAX_SECRETS = 2000


class Scrubber:
    """A `Redactor` that has first seen every text of the run."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._redactor = Redactor(remembers=_MAX_SECRETS)
        # A first pass, for a password that stands in a sentence before a field shows it to be one.
        for text in texts:
            self._redactor.scrub_text(text)

    def scrub(self, text: str) -> str:
        """The text without credentials, and without the brackets that only our own markers may use."""
        return self._redactor.scrub_text(text).replace("⟦", "[").replace("⟧", "]").encode(errors="replace").decode()
