"""The list prices of the models that a store has calls to, from the data that genai-prices ships. Nothing is fetched.

They are looked up for each connection and are no part of the cache, so a newer list needs no new diagnoses.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

from otel_promises._store.engine import Connection

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# Prices change at midnight, and for some models by the hour or the half hour.
_PERIOD_NS = 1800 * 10**9
_NO_BOUND = 2**63 - 1
_PRICED_VIEWS = re.compile(r"model_calls|conversations", re.IGNORECASE)
_UNPRICED = f"""
    SELECT DISTINCT coalesce(provider, ''), model, priced_at_ns // {_PERIOD_NS} * {_PERIOD_NS}
    FROM internal.model_calls WHERE model IS NOT NULL AND input_tokens IS NOT NULL AND cost IS NULL ORDER BY ALL
"""


def are_needed_by(query: str) -> bool:
    """Whether the query may read prices. Loading the list takes longer than most queries do."""
    return _PRICED_VIEWS.search(query) is not None


def fill(connection: Connection) -> None:
    """Write the table `internal.prices`."""
    rows = []
    for (provider, name), periods in groupby(connection.execute(_UNPRICED).fetchall(), lambda row: row[:2]):
        if model := _find_model(provider, name):
            for price, same in groupby((row[2] for row in periods), lambda ns: _get_price(model, ns)):
                starts = list(same)
                rows += [(provider, name, starts[0], starts[-1] + _PERIOD_NS, *tier) for tier in _list_tiers(price)]
    if rows:
        columns = [list(column) for column in zip(*rows, strict=True)]
        connection.execute(f"INSERT INTO internal.prices SELECT {', '.join(['unnest(?)'] * len(columns))}", columns)


def _find_model(provider: str, name: str) -> "ModelInfo | None":
    """A client often names the API that it speaks, and not who serves the model, so the name alone is tried too."""
    from genai_prices import Usage, calc_price

    prefix, _, bare = name.rpartition("/")
    for provider_id, model in ((provider, name), (provider.partition(".")[0], name), (prefix, bare), (None, name)):
        with suppress(LookupError):
            if provider_id != "":
                return calc_price(Usage(), model, provider_id=provider_id).model
    return None


def _get_price(model: "ModelInfo", time_ns: int) -> "ModelPrice":
    return model.get_prices(datetime.fromtimestamp(time_ns // 10**9, UTC))


def _list_tiers(price: "ModelPrice") -> Iterator[tuple[Any, ...]]:
    """For each range of a prompt's length: its bounds, and the dollars for each kind of token and for the request."""
    if price.input_mtok is None and price.output_mtok is None:
        return
    plain = price.input_mtok
    cache = (plain if rate is None else rate for rate in (price.cache_read_mtok, price.cache_write_mtok))
    rates: list[Any] = [plain, *cache, price.output_mtok, price.requests_kcount]
    starts = sorted({-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
    for above, up_to in zip(starts, [*starts[1:], _NO_BOUND], strict=True):
        *tokens, requests = (_get_rate(rate, above) for rate in rates)
        yield above, up_to, *(rate / 10**6 for rate in tokens), requests / 1000


def _get_rate(rate: Any, above: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= above]
    return float(reached[-1] if reached else getattr(rate, "base", rate) or 0)
