"""Which model a run used, and how it was set."""

from collections.abc import Iterable, Mapping
from typing import Any

from otel_promises._text import loose_json
from otel_promises._text.text_pool import get_stored_form

# The attribute names of each setting, in order of preference.
_KEYS = {
    "provider": ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"),
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "ai.model.id", "model"),
    "temperature": ("gen_ai.request.temperature", "ai.settings.temperature", "temperature"),
    "top_p": ("gen_ai.request.top_p", "ai.settings.topP", "top_p"),
    "top_k": ("gen_ai.request.top_k", "ai.settings.topK", "top_k"),
    "seed": ("gen_ai.request.seed", "ai.settings.seed", "seed"),
    "max_tokens": ("gen_ai.request.max_tokens", "ai.settings.maxOutputTokens", "max_completion_tokens", "max_tokens"),
}
_MORE_NAMES = {"provider": ("mlflow.llm.provider",), "model": ("ai.response.model", "langfuse.observation.model.name")}


def find_name(attributes: Mapping[str, Any], name: str) -> str | None:
    """Return one call's `provider` or `model`."""
    value = next((attributes[key] for key in (*_KEYS[name], *_MORE_NAMES[name]) if attributes.get(key)), None)
    return None if value is None else str(value).strip('"')  # MLflow writes each value as JSON


def read_configuration(calls: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Read the settings from the attributes of each model call. Where calls differ, every value is listed."""
    seen: dict[str, dict[str, None]] = {}
    for attributes in calls:
        parameters = loose_json.decode(attributes.get("llm.invocation_parameters"))
        values = {**parameters, **get_stored_form(attributes)} if isinstance(parameters, dict) else attributes
        for name, keys in _KEYS.items():
            if (value := next((values[key] for key in keys if values.get(key) is not None), None)) is not None:
                seen.setdefault(name, {})[f"{value:g}" if isinstance(value, float) else str(value)] = None
    return {name: ", ".join(values) for name, values in seen.items()}
