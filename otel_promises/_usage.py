"""Reads token counts and costs from the usage object of any provider or framework."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from otel_promises._model.usage import Usage

_MAX_COUNT = 10**12

# Each name is a field's path in lower case, without its dots and underscores. The first that is there counts.
_INPUT = ("inputtokens", "prompttokens", "prompttokencount", "input", "prompt")
_OUTPUT = ("outputtokens", "completiontokens", "candidatestokencount", "output", "completion")
_CACHED = (
    *("cachereadinputtokens", "cachereadtokens", "cachedinputtokens", "cachedtokens", "cachedcontenttokencount"),
    *("prompttokensdetailscachedtokens", "inputtokensdetailscachedtokens", "inputtokendetailscacheread"),
    *("inputtokendetailscachereadtokens", "promptdetailscacheread", "detailscachereadtokens", "cached"),
    *("inputcachedtokens", "inputcacheread", "inputtokenscacheread"),
)
_WRITTEN = (
    *("cachecreationinputtokens", "cachewriteinputtokens", "cachecreationtokens", "detailscachewritetokens"),
    *("inputtokensdetailscachewritetokens", "inputtokendetailscachecreation", "inputtokendetailscachewritetokens"),
    *("promptdetailscachewrite", "inputcachecreation", "inputtokenscachewrite"),
)
# Gemini counts these beside the output, and bills them as output.
_THOUGHTS = ("thoughtstokencount", "thoughts")
_TOTAL = ("totaltokens", "totaltokencount", "total")


def write_usage(usage: Usage) -> dict[str, Any]:
    """Return the usage as the attributes of a GenAI span."""
    given = {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.cost": usage.cost,
    }
    return {key: value for key, value in given.items() if value is not None}


def parse_usage(given: Any, cost: Any = None, *, has_cache_apart: bool = False) -> Usage:
    """Read a usage object. `has_cache_apart` says that its input leaves out the cache, as Anthropic's API does."""
    counts = dict(_flatten(given)) if isinstance(given, Mapping) else {}
    prompt, output, cached, written, thoughts, total = (
        next((counts[name] for name in names if name in counts), None)
        for names in (_INPUT, _OUTPUT, _CACHED, _WRITTEN, _THOUGHTS, _TOTAL)
    )
    if prompt is not None and (in_cache := (cached or 0) + (written or 0)):
        is_apart = has_cache_apart or in_cache > prompt or total == prompt + in_cache + (output or 0)
        prompt += in_cache if is_apart else 0
    if thoughts and total != (prompt or 0) + (output or 0):
        output = (output or 0) + thoughts
    return Usage(prompt, output, cached, written, parse_amount(cost))


def parse_amount(value: Any) -> float | None:
    """A number that is neither negative nor absurd. Zipkin and ClickHouse make every value a string."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _MAX_COUNT else None


def _flatten(given: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, int]]:
    for key, value in given.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flatten(value, _normalize(str(key)))
        elif (count := parse_amount(value)) is not None:
            yield prefix + _normalize(str(key)), int(count)


@lru_cache(maxsize=512)
def _normalize(key: str) -> str:
    return re.sub(r"[._]", "", key).lower()
