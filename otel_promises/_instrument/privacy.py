"""What may leave the process: the user's choice about content, and the scrubbing of credentials."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from otel_promises import semconv
from otel_promises._instrument.redaction import Redactor
from otel_promises._model.promises import WITHHELD
from otel_promises._model.span import Attributes

Redact = bool | str | re.Pattern[str] | Iterable[str | re.Pattern[str]]

_AGENT_KEYS = ("gen_ai.", "llm.", "ai.", "openinference.", "traceloop.", "gcp.vertex.", "mcp.", "promise.")
# Frameworks keep inventing places for content, so what is kept is listed and the rest goes.
_STRUCTURAL = re.compile(
    r"(?:^|[._])(?:name|id|operationId|functionId|model|system|provider|type|kind|version|status|label|address|"
    r"finish_?[rR]easons?)$|^promise\.(?!body|constraint|criterion|reason)"
)
_WORDED = (semconv.PROMISE_BODY, semconv.PROMISE_CRITERION)
_USERS_OWN = re.compile(r"(?:^|\.)(?:metadata|arguments|parameters|args|result)(?:\.|$)|association|^user\.")
_WITHIN_A_LIST = re.compile(r"\.\d+\.")


class Privacy:
    def __init__(self, capture_content: bool = True, redact: Redact = True) -> None:
        self.capture_content = capture_content
        patterns = () if isinstance(redact, bool) else [redact] if isinstance(redact, str | re.Pattern) else redact
        self.redactor = None if redact is False else Redactor(patterns)

    def withholds(self, attributes: Attributes) -> bool:
        """Whether this is an agent's span, and its content has to go."""
        return not self.capture_content and any(key.startswith(_AGENT_KEYS) for key in attributes)

    def attributes(self, attributes: Attributes, *, withhold: bool) -> Attributes:
        """The same object when nothing had to change."""
        if withhold:
            # The review has to tell a body that was not captured from one that was never given.
            stated = {key: WITHHELD for key in _WORDED if attributes.get(key)}
            attributes = {key: value for key, value in attributes.items() if _is_structural(key, value)} | stated
        scrubbed: Attributes = self.scrubbed(attributes)
        return scrubbed

    def scrubbed(self, value: Any) -> Any:
        return self.redactor.value(value) if self.redactor else value


def _is_structural(key: str, value: Any) -> bool:
    is_count = isinstance(value, int | float) and not key.endswith((".value", ".result", "final_result"))
    return (is_count and not _USERS_OWN.search(key)) or _is_structural_name(key)


@lru_cache(maxsize=4096)
def _is_structural_name(key: str) -> bool:
    return _STRUCTURAL.search(key) is not None and not (_WITHIN_A_LIST.search(key) or _USERS_OWN.search(key))
