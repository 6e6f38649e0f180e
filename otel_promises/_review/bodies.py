"""What can be told of a promise's wording with no model: its bounds, its denials and its subject."""

import re
from itertools import combinations

from otel_promises._model.promises import WITHHELD
from otel_promises._text import words

_BOUND = re.compile(
    r"(?i)(?:(?P<most>at most|no more than|max(?:imum)?(?: of)?|limit(?: of)?|up to|under|<=?)|"
    r"(?P<least>at least|no (?:fewer|less) than|min(?:imum)?(?: of)?|>=?)|"
    r"exactly):? ?(?P<number>\d[\d,]{0,40}) (?P<noun>[a-z]+)"
)
_DENIAL = re.compile(r"(?i)\b(?:not|never|no|don[’']t|without)\b")
_MODAL = words.find_terms("must always should shall never don without")
_CAPACITY = re.compile(r"(?i)\bcapacity(?: of)?[ :=]+(\d{1,40})(?!\d)")
_LEAST_OVERLAP = 0.25


def is_empty(body: str | None) -> bool:
    return body != WITHHELD and not words.find_terms(body or "") - {"tbd", "todo", "none", "task", "work"}


def find_contradiction(text: str) -> tuple[str, str] | None:
    """Two demands that cannot both be met."""
    for one, other in combinations(_BOUND.finditer(text), 2):
        low, high = sorted((one, other), key=lambda bound: int(bound["number"].replace(",", "")))
        differs = low["number"] != high["number"]
        if (
            words.stem(one["noun"].lower()) == words.stem(other["noun"].lower())
            and differs
            and not (low["least"] or high["most"])
        ):
            return one[0], other[0]
    clauses = [clause.strip() for clause in re.split(r"[.;\n]|,? (?:and|but) ", text)[:50]]
    for first, second in combinations(clauses, 2):
        said = words.find_terms(first) - _MODAL
        if (
            said
            and said == words.find_terms(second) - _MODAL
            and bool(_DENIAL.search(first)) != bool(_DENIAL.search(second))
        ):
            return first, second
    return None


def parse_capacity(constraint: str | None) -> int | None:
    match = _CAPACITY.search(constraint or "")
    return int(match[1]) if match else None


def may_overlap(one: str | None, other: str | None) -> bool:
    """False only where both are known, and share hardly a word."""
    first, second = words.find_terms(one or ""), words.find_terms(other or "")
    if not first or not second or WITHHELD in (one, other):
        return True
    return len(first & second) >= _LEAST_OVERLAP * min(len(first), len(second))
