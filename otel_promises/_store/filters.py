"""Translates filters on stored runs to SQL conditions."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from otel_promises._model.errors import InputError
from otel_promises._model.span import TRANSCRIPT_PREAMBLE

MAX_SEARCH_TERMS = 200
MAX_SEARCH_CHARS = 5000

# SQL with a `?` for each of its parameters.
Condition = tuple[str, list[Any]]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_COMPARISONS = {
    "since": "start_time >= ?",
    "until": "start_time < ?",
    "user": "user_id = ?",
    "conversation": "conversation_id = ?",
    "finding": "run_id IN (SELECT run_id FROM internal.runs WHERE list_contains(finding_codes, ?))",
    "warning": "run_id IN (SELECT run_id FROM internal.runs WHERE list_contains(warning_codes, ?))",
}
_TERM = re.compile(r'(?<!\S)["“„]([^"“”]*)["”“](?!\S)|(\S+)')
_SEARCHED_COLUMNS = (
    "trace_ids, label, conversation_id, user_id, service, version, model, explanation, suspect_why, "
    "[concat_ws(chr(31), c.tool, c.arguments) FOR c IN unanswered_calls]"
)
_STEP_TEXTS = (
    "array_to_string([concat_ws(chr(31), s.agent, s.tool, s.arguments, s.text, s.error) FOR s IN steps IF {}], chr(31))"
)
# What may stand between the words of a phrase: white space, also as JSON writes it, and Markdown's emphasis.
_BETWEEN_WORDS = r"(?:[\s\p{Zs}*_`]|\\[nt])+"


def parse_time(text: str) -> datetime:
    """A time in UTC, given as an age or in ISO 8601."""
    try:
        if age := re.fullmatch(r"(\d+)([smhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        else:
            moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is neither an age such as 2h or 7d nor a time such as 2026-03-01T09:00") from None


def build_condition(filters: dict[str, Any]) -> Condition:
    """A condition on `runs` or `internal.runs`. A filter is named after its column, unless it is listed here.

    A tuple or a list holds several values, all of which must fit.
    """
    given = {name: v if isinstance(v, tuple | list) else [v] for name, v in filters.items() if v is not None}
    if any(re.search("[\ud800-\udfff]", str(value)) for values in given.values() for value in values):
        raise InputError("a filter's value is not valid UTF-8")
    words = " ".join(given.pop("search", ()))
    return _match_words(words, _join(" AND ", (_build(name, v) for name, values in given.items() for v in values)))


def _build(name: str, value: Any) -> Condition:
    if name == "model":
        return _match_model(value)
    return _match_attribute(value) if name == "attribute" else (_COMPARISONS.get(name, f"{name} = ?"), [value])


def _join(operator: str, conditions: Iterable[Condition]) -> Condition:
    parts = list(conditions)
    return operator.join(f"({sql})" for sql, _ in parts) or "true", [value for _, values in parts for value in values]


def _match_model(name: str) -> Condition:
    """`gpt-4o` fits `openai/gpt-4o` and `gpt-4o-2024-08-06`, and not `gpt-4o-mini`."""
    release = r"[-@](?:\d{4}-?\d\d-?\d\d|\d{3,4}|latest)"
    return "regexp_matches(model, ?)", [rf"(?i)(?:^|, |[/.:]){_escape(name)}(?:{release})?(?:-v\d:\d)?(?:$|, )"]


def _match_attribute(given: str) -> Condition:
    """KEY=VALUE, or KEY for any value. A dotted key also reaches into an attribute that holds JSON."""
    key, has_value, value = given.partition("=")
    if not (key := key.strip()):
        raise InputError(f"{given!r} names no attribute; write KEY=VALUE, such as tenant.id=acme")
    parts = key.split(".")
    if len(parts) > 20:
        raise InputError("an attribute's key has at most 20 parts")
    nested = "try_cast(attributes ->> ?::VARCHAR AS JSON) -> ?::VARCHAR"
    places = [
        ("attributes -> ?::VARCHAR", [_make_json_pointer(key)]),
        ("origin -> ?::VARCHAR", [_make_json_pointer("resource", key)]),
        (nested, [_make_json_pointer(TRANSCRIPT_PREAMBLE), _make_json_pointer(*parts)]),
        *(
            (nested, [_make_json_pointer(".".join(parts[:n])), _make_json_pointer(*parts[n:])])
            for n in range(1, len(parts))
        ),
    ]
    listed, pointers = _join(", ", places)
    fits = "(v ->> '$') = ? OR (json_type(v) = 'ARRAY' AND list_contains(v ->> '$[*]', ?))" if has_value else "true"
    # Parsing every record's JSON is slow, so records that do not even hold the name are passed over first.
    word = max(re.findall(r"[A-Za-z0-9_]*", parts[-1]), key=len)
    return (
        "run_id IN (SELECT run_id FROM internal.analyses WHERE trace_id IN (SELECT trace_id FROM internal.records "
        "WHERE CASE WHEN contains(attributes, ?) OR contains(origin, ?) "
        f"THEN len([v FOR v IN [{listed}] IF v IS NOT NULL AND ({fits})]) > 0 END))",
        [word, word, *pointers, *([value, value] if has_value else [])],
    )


def _make_json_pointer(*keys: str) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _match_words(text: str, among: Condition) -> Condition:
    """Every word and quoted phrase must stand somewhere in a run that meets `among`.

    Each turn repeats the earlier ones. A turn that fits only through them is left out where an earlier turn fits.
    """
    terms = list(dict.fromkeys(filter(None, ((phrase or word).strip() for phrase, word in _TERM.findall(text)))))
    if len(terms) > MAX_SEARCH_TERMS or len(text) > MAX_SEARCH_CHARS:
        raise InputError(f"a search takes up to {MAX_SEARCH_TERMS} words or phrases in {MAX_SEARCH_CHARS:,} characters")
    if not terms:
        return among
    patterns = [_BETWEEN_WORDS.join(map(_make_word_pattern, term.split())) for term in terms]
    own, repeated = _STEP_TEXTS.format("NOT s.inherited"), _STEP_TEXTS.format("s.inherited")
    in_own = " AND ".join(["regexp_matches(own, ?)"] * len(terms))
    in_any = " AND ".join(["(regexp_matches(own, ?) OR regexp_matches(repeated, ?))"] * len(terms))
    return (
        f"""run_id IN (
            SELECT run_id FROM (
                SELECT run_id, conversation_id, start_ns, {in_own} AS is_own FROM (
                    SELECT run_id, conversation_id, start_ns, lower({repeated}) AS repeated,
                           lower(concat_ws(chr(31), {_SEARCHED_COLUMNS}, {own})) AS own
                    FROM internal.runs WHERE {among[0]})
                WHERE {in_any})
            QUALIFY is_own OR conversation_id IS NULL
                 OR row_number() OVER (PARTITION BY conversation_id ORDER BY start_ns, run_id) = 1)""",
        [*patterns, *among[1], *(pattern for pattern in patterns for _ in range(2))],
    )


def _make_word_pattern(word: str) -> str:
    """A pattern for the word in lower case: as it is, with JSON's escapes, and with or without thousands' commas."""
    spellings = {word.lower(), *(json.dumps(form)[1:-1].lower() for form in (word, word.lower(), word.title()))}
    if number := re.fullmatch(r"(\D{0,3}?)([1-9]\d{3,14}|[1-9]\d{0,2}(?:,\d{3}){1,4})(\.\d+)?", word):
        whole = int(number[2].replace(",", ""))
        spellings |= {f"{number[1].lower()}{digits}{number[3] or ''}" for digits in (whole, f"{whole:,}")}
    return f"(?:{'|'.join(map(_escape, sorted(spellings)))})"


def _escape(text: str) -> str:
    """For RE2, which refuses some of the escapes that `re.escape` writes."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
