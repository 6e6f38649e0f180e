"""The Jinja environment, which escapes all text from a trace, and the static files."""

from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from otel_promises._model.version import __version__
from otel_promises._report import fault_summary
from otel_promises._report.html.inline import strip_markdown
from otel_promises._report.text import ID_CHARS, escape_controls, fit_line, format_call, pluralize

_PACKAGE = "otel_promises._report.html"
SIGNS = {
    "supported": "✓",
    "contaminated": "≈",
    "unsupported": "✕",
    "unchecked": "?",
    "misread": "!",
    "source": "",
    "suspect": "△",
    "doubtful": "~",
    "undelivered": "!",
    "newer": "→",
}
# The states whose names in the code would mislead or puzzle a reader.
_LABELS = {"suspect": "open", "doubtful": "rests on open", "undelivered": "did not deliver", "newer": "new value"}


def create_environment(*more_packages: str) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in (*more_packages, _PACKAGE)]),
        autoescape=True,
        finalize=_make_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(
        short_id=lambda run_id: run_id[:ID_CHARS],
        pluralize=pluralize,
        fit_line=fit_line,
        format_call=format_call,
        strip_markdown=strip_markdown,
        thousands="{:,}".format,
        duration=_format_duration,
        label=lambda state: _LABELS.get(state, state),
        spaced=lambda code: code.replace("_", " "),
    )
    made.globals.update(
        signs=SIGNS,
        kind_in_words=fault_summary.KIND_IN_WORDS,
        open_in_words=fault_summary.OPEN_IN_WORDS,
        only_a_lead=fault_summary.ONLY_A_LEAD,
        version=__version__,
    )
    return made


@cache
def read_asset(name: str, package: str = _PACKAGE) -> str:
    return resources.files(package).joinpath("static", name).read_text("utf-8")


def _make_visible(value: Any) -> Any:
    """Spell out control characters and direction marks, which HTML escaping leaves alone."""
    if value is None:
        return ""
    return value if isinstance(value, Markup | int) else escape_controls(str(value).replace("\r\n", "\n"))


def _format_duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:.1f} s" if milliseconds < 120_000 else f"{milliseconds / 60_000:,.0f} min"
