"""A model's reply as assessments. Nothing is checked against the run here but the form."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from otel_promises._model.assessment import Assessment, Outcome, Quote
from otel_promises._model.run import Run
from otel_promises._text.loose_json import replace_surrogates
from otel_promises._text.quoting import quote_step

MAX_ITEMS = 60
MAX_FIELD_CHARS = 2000

_LISTS: dict[str, Outcome] = {"faults": "fault", "cleared": "sound", "causes": "cause"}
_THINKING = re.compile(r"\A\s*<(think|thinking|thought)>.*?</\1>", re.DOTALL)
_OPENING = re.compile(r'\{\s*"(?:notes|faults|cleared|causes)"')
_MAX_OPENINGS = 20


class NoReplyError(Exception):
    """No usable reply came. The message says why."""

    def __init__(self, message: str, tokens: int = 0) -> None:
        super().__init__(message)
        # What the failed request cost all the same.
        self.tokens = tokens


@dataclass(frozen=True, slots=True)
class Reply:
    """The text of a model's reply."""

    text: str
    # As the provider counted them, if it did.
    tokens: int | None = None


def read_completion(body: Any) -> Reply | None:
    """The reply in a chat completion; None if the body is no such thing. Raises for a refusal or a cut reply."""
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            usage = body.get("usage")
            tokens = usage.get("total_tokens") if isinstance(usage, dict) else None
            tokens = tokens if isinstance(tokens, int) and 0 < tokens < 2**30 else None
            if choice.get("finish_reason") == "length":
                raise NoReplyError("the reply was cut at its token limit, which counts reasoning too", tokens or 0)
            if message.get("refusal") or choice.get("finish_reason") in ("content_filter", "refusal"):
                cause = str(message.get("refusal") or choice["finish_reason"])[:200]
                raise NoReplyError(f"the model refused ({cause})", tokens or 0)
            content = message.get("content") or ""
            if isinstance(content, list):
                content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
            return Reply(str(content), tokens)
    return None


def parse_reply(text: str) -> Mapping[str, Any]:
    """The last JSON object of the reply that has the list `faults`. Words or a code fence may surround it."""
    text, found, end = _THINKING.sub("", text), None, 0
    for opening in islice(_OPENING.finditer(text), _MAX_OPENINGS):
        if opening.start() < end:
            continue
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        found = value if isinstance(value.get("faults"), list) else found
    if found is None:
        begins = f"it begins “{' '.join(text[:80].split())}”" if text.strip() else "it is empty"
        raise NoReplyError(f"the reply is not the JSON object that was asked for: {begins}")
    return dict(found)


def read_assessments(run: Run, reply: Mapping[str, Any]) -> list[Assessment]:
    """One for each item, in order. A malformed item gets a place that no step has, so it is dropped and counted."""
    return [
        _read_item(run, outcome, item if isinstance(item, dict) else {})
        for key, outcome in _LISTS.items()
        for item in _list_items(reply.get(key))
    ]


def _read_item(run: Run, outcome: Outcome, item: dict[str, Any]) -> Assessment:
    has_source = item.get("source_step") is not None or bool(item.get("source_quote"))
    return Assessment(
        outcome,
        _read_quote(run, item.get("step"), item.get("quote")),
        _read_text(item.get("reason")),
        _read_text(item.get("kind")) or None,
        _read_text(item.get("value")) or None,
        _read_quote(run, item.get("source_step"), item.get("source_quote")) if has_source else None,
        _read_text(item.get("expression")) or None,
        outcome != "fault" or item.get("sure") is True,
        tuple(
            _read_quote(run, use.get("step"), use.get("quote"))
            for use in _list_items(item.get("used_in"))
            if isinstance(use, dict)
        ),
    )


def _list_items(value: Any) -> list[Any]:
    return value[:MAX_ITEMS] if isinstance(value, list) else []


def _read_quote(run: Run, step: Any, words: Any) -> Quote:
    return quote_step(run, int(str(step)) if re.fullmatch(r"[0-9]{1,9}", str(step)) else 0, _read_text(words))


def _read_text(value: Any) -> str:
    return "" if value is None else replace_surrogates(str(value).strip()[:MAX_FIELD_CHARS])
