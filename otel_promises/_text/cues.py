"""Cue words, loaded from `cues.toml`."""

import re
import tomllib
from functools import cached_property
from importlib import resources

_DATA = tomllib.loads(resources.files("otel_promises._text").joinpath("cues.toml").read_text("utf-8"))

LISTS: dict[str, list[str]] = {
    name: entries.split() if isinstance(entries, str) else entries for name, entries in _DATA["lists"].items()
}
IRREGULAR: dict[str, str] = _DATA["irregular"]
# A state that an agent may assert, and the states in the data that rule it out.
STATES: list[dict[str, str]] = _DATA["states"]


class Cue:
    """A set of phrases from the cue file, matched as whole words in any case."""

    def __init__(self, name: str, ending: str = r"(?![a-z0-9_])") -> None:
        self._source = rf"(?<![a-z0-9_])(?:{'|'.join(_DATA['phrases'][name])}){ending}"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._source)

    def search(self, text: str) -> re.Match[str] | None:
        # Lower-casing once is several times faster than a pattern that ignores case.
        return self._pattern.search(text.lower().replace("’", "'")) if text else None


def _make_end_cue(name: str) -> Cue:
    return Cue(name, r"[\s*_(:\\-]*$")


ABSENT = Cue("absent")
ADVICE = Cue("advice")
ADVICE_HEADING = Cue("advice_heading")
ALL_WELL = Cue("all_well")
APOLOGY = Cue("apology")
COMPUTED = Cue("computed")
CORRECTED = Cue("corrected")
DIFFERENCE = Cue("difference")
DONE = Cue("done")
EXAMPLE = Cue("example")
HIGHEST = Cue("highest")
INCOMPLETE = Cue("incomplete")
LOWEST = Cue("lowest")
NEGATED = Cue("negated")
NEGATIVE_AMOUNT = Cue("negative_amount")
NO_DELIVERY = Cue("no_delivery")
NOT_APPLIED = Cue("not_applied")
NOT_FOUND = Cue("not_found")
NOT_YET = Cue("not_yet")
OUTDATED = Cue("outdated")
PAST = Cue("past")
RATIO = Cue("ratio")
RELATIVE_DATE = Cue("relative_date")
SWAP = Cue("swap")
TOTAL = Cue("total")
TROUBLE = Cue("trouble")
UNABLE = Cue("unable")
WHOLE = Cue("whole")
# These count only just before a value.
APPROXIMATE = _make_end_cue("approximate")
CHANGED_TO = _make_end_cue("changed_to")
DENIED = _make_end_cue("denied")
FALLS = _make_end_cue("falls")
RISES = _make_end_cue("rises")
LOWER_BOUND = _make_end_cue("lower_bound")
UPPER_BOUND = _make_end_cue("upper_bound")
ORDINAL = _make_end_cue("ordinal")
