"""What may leave the process: the user's choice about content, and the scrubbing of credentials."""

import fnmatch
import re
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from otel_promises import semconv
from otel_promises._instrument import kept_attributes
from otel_promises._instrument.redaction import Redactor, is_plainly_clean
from otel_promises._model.promises import WITHHELD
from otel_promises._model.span import Attributes

Redact = bool | str | re.Pattern[str] | Iterable[str | re.Pattern[str]]

MAX_TRACES = 1024

_WORDED = (semconv.PROMISE_BODY, semconv.PROMISE_CRITERION)


class Privacy:
    """Applies `capture_content`, `redact` and `keep_attributes`, with one `Redactor` for each trace."""

    def __init__(
        self, capture_content: bool = True, redact: Redact = True, keep_attributes: Iterable[str] = ()
    ) -> None:
        self.capture_content = capture_content
        self._redacts = redact is not False
        patterns = () if isinstance(redact, bool) else [redact] if isinstance(redact, str | re.Pattern) else redact
        self._patterns = [re.compile(pattern) for pattern in patterns]
        kept = [keep_attributes] if isinstance(keep_attributes, str) else list(keep_attributes)
        self._also_kept = re.compile("|".join(map(fnmatch.translate, kept))) if kept else None
        # By trace id, the latest used last.
        self._redactors: OrderedDict[int, Redactor] = OrderedDict()

    def must_withhold(self, names: Iterable[str]) -> bool:
        """Whether these are the attribute names of an agent's span, and its content has to go."""
        return not self.capture_content and any(name.startswith(kept_attributes.AGENT_PREFIXES) for name in names)

    def is_clean(self, trace_id: int, name: str, attributes: Attributes) -> bool:
        """A quick test. False only means that a closer look is needed."""
        if not self._redacts:
            return True
        redactor = self._redactors.get(trace_id)
        return not (self._patterns or (redactor and redactor.remembers_secrets)) and is_plainly_clean(name, attributes)

    def filter_attributes(self, trace_id: int, attributes: Attributes, *, withhold: bool) -> Attributes:
        """The same object when nothing had to change."""
        if withhold:
            # The review has to tell a body that was not captured from one that was never given.
            stated = {key: WITHHELD for key in _WORDED if attributes.get(key)}
            attributes = stated | {key: value for key, value in attributes.items() if self._is_kept(key, value)}
        if self.is_clean(trace_id, "", attributes):
            return attributes
        scrubbed: Attributes = self.scrub(trace_id, attributes)
        return scrubbed

    def scrub(self, trace_id: int, value: Any) -> Any:
        """Replace credentials in the value. A secret that was found in one trace is replaced in that trace alone."""
        if not self._redacts or not value:
            return value
        redactors = self._redactors
        if not trace_id:
            return Redactor(self._patterns).scrub_value(value)
        redactor = redactors.get(trace_id) or redactors.setdefault(trace_id, Redactor(self._patterns))
        with suppress(KeyError):  # another thread has just taken it out
            redactors.move_to_end(trace_id)
            if len(redactors) > MAX_TRACES:
                redactors.popitem(last=False)
        return redactor.scrub_value(value)

    def end_trace(self, trace_id: int) -> None:
        """Free a trace's caches. Its secrets are kept a while longer, for spans that end after their root."""
        if redactor := self._redactors.get(trace_id):
            redactor.forget_searches()
            if not redactor.remembers_secrets:
                self._redactors.pop(trace_id, None)

    def _is_kept(self, key: str, value: Any) -> bool:
        return (
            key in kept_attributes.NAMES
            or (key in kept_attributes.NUMBERS and isinstance(value, int | float))
            or bool(self._also_kept and self._also_kept.match(key))
        )
