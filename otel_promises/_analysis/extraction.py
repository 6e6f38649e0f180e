"""The claims that a model step makes: in its words, in its arguments, and as literals in its code."""

import re
from collections.abc import Iterator
from itertools import islice

from otel_promises._analysis import cues, tools, words
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.layout import Layout
from otel_promises._analysis.values import Value, of_number, plain, values_in
from otel_promises._model import loose_json
from otel_promises._model.diagnosis import Place
from otel_promises._model.limits import MAX_STEP_VALUES
from otel_promises._model.run import Call

_QUOTATION = re.compile(r'"([^"\n]{25,600})"|“([^”\n]{25,600})”|^> ?(.{25,600})$', re.MULTILINE)
_MIN_QUOTED_WORDS = 6
_MIN_PROSE_WORDS = 6
_LOOKS_LIKE_CODE = re.compile(
    r"^[^\S\n]*(?:import |from \S+ import|def |function |const |class |#include|<\w+[ >])|[;{}]\s*$", re.M
)
# Numbers that arithmetic brings along by itself: halves, percentages, and the sizes of units.
CONSTANTS = frozenset(
    float(number)
    for number in (
        "0 0.01 0.1 0.25 0.5 1 2 3 4 5 7 9 10 12 24 30 32 52 60 100 168 180 360 365 730 1000 1024 1440 3600 8760 "
        "86400 1e6 1e9 1.8 "
        "2.54 273.15 365.25 1.96 3.14 3.1416 3.14159 9.81 1.609 1.60934 0.621371 2.20462"
    ).split()
)
_ASSIGNMENT = re.compile(r"""["']?([A-Za-z_]\w{0,60})["']?\s*[=:]\s*(\d+(?:\.\d+)?)(?![\w.])""")
_CODE_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")


def from_text(text: str, step: int, place: Place, call: Call | None = None) -> tuple[Layout, list[Claim]]:
    layout = Layout(_as_lines(text))
    quotations = [
        Value("quote", said, match.start(), match.end(), (plain(said),))
        for match in _QUOTATION.finditer(layout.text)
        if len((said := match[1] or match[2] or match[3]).split()) >= _MIN_QUOTED_WORDS
    ]
    claims = [Claim(step, value, place, layout, call) for value in (*layout.values, *quotations)]
    # One more than the limit shows that it was passed.
    return layout, list(islice((claim for claim in claims if not _is_numbering(claim)), MAX_STEP_VALUES + 1))


def from_call(call: Call, effect: tools.Effect, step: int) -> Iterator[Claim]:
    place: Place = "action" if effect == "writes" else "working"
    code = tools.code_of(call)
    given_bare = effect == "computes" and code is None and tools.is_arithmetic(call)
    operands = ", ".join(str(given) for _, given in tools.scalars(call.arguments)) if given_bare else ""
    for name, given in tools.scalars(call.arguments):
        if not isinstance(given, str):
            if (value := of_number(given)) and not (effect == "computes" and value.number in CONSTANTS):
                yield Claim(step, value, place, None, call, operands or name, operand=bool(operands))
        elif given is code:
            yield from _from_code(given, call, effect, step)
        elif len(given.split(maxsplit=_MIN_PROSE_WORDS)) <= _MIN_PROSE_WORDS:
            # The number in "oak shelf 80cm" is part of a name.
            found = (v for v in values_in(given) if v.kind != "number" or len(v.text) + 2 >= len(given.strip()))
            yield from (Claim(step, value, place, None, call, name) for value in found)
        elif not _LOOKS_LIKE_CODE.search(given):
            yield from from_text(given, step, place, call)[1]


def _from_code(code: str, call: Call, effect: tools.Effect, step: int) -> Iterator[Claim]:
    """Every literal might carry a value onwards. Only operands and named amounts must have been read somewhere."""
    is_sum = tools.is_sum(call)
    named = {match.start(2): match[1] for match in _ASSIGNMENT.finditer(code)}
    for match in _CODE_NUMBER.finditer(code):
        value = next(values_in(match[0]), None)
        if value is None or not value.readings:
            continue
        is_named_zero = (match.start() in named or is_sum) and not value.number
        if value.number in CONSTANTS and not is_named_zero:
            continue
        if is_sum:
            yield Claim(step, value, "working", None, call, code, operand=True)
        elif value.digits >= 3 or match.start() in named:
            place: Place = "action" if effect == "writes" else "working"
            yield Claim(step, value, place, None, call, named.get(match.start(), ""))


def _is_numbering(claim: Claim) -> bool:
    value = claim.value
    if value.kind == "number" and re.match(r"(?:st|nd|rd|th)\b", claim.spot.after):
        return True
    if value.kind != "number" or value.unit or value.has_decimals or value.number > 30:
        return value.kind == "id" and re.fullmatch(r"#\d\d?", value.text) is not None
    return cues.ORDINAL.search(claim.spot.before) is not None


def _as_lines(text: str) -> str:
    """A structured answer as a nested list, so that its keys label its values."""
    data = loose_json.parse(text)
    if not isinstance(data, dict | list):
        return text

    def lines(item: object, label: str, depth: int) -> Iterator[str]:
        if isinstance(item, dict | list):
            yield f"{'  ' * depth}- {label}:"
            for key, inner in item.items() if isinstance(item, dict) else (("", inner) for inner in item):
                yield from lines(inner, " ".join(words.tokens(str(key))), depth + 1)
        else:
            yield f"{'  ' * depth}- {label}: {item}"

    return "\n".join(lines(data, "", 0))
