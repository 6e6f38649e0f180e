"""Words reduced so far that "Unit prices", `unit_price` and `unitCost` meet."""

import re
from functools import lru_cache

_TOKEN = re.compile(r"[^\W_]+(?:\.\d+[^\W_]*)?")
_PARTS = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|[^\W\d_]+")
_MAX_REMEMBERED_CHARS = 200

STOP = frozenset(
    "a an the and or but of to in on at by for from with as is are was were be been being it its this "
    "that these those i you your we our us he she they their his her my me there here have has had do "
    "does did will would can could not no so if then than which what who how about around approximately "
    "currently now also just only still s ve ll re d m t get fetch lookup look find check retrieve read "
    "query search list result data info information detail value tool".split()
)
_SAME = {
    "price": "cost fare fee charge priced pricing apiece preis prix precio kostet kosten coûte cuesta",
    "stock": "inventory hand bestand lager existencia",
    "quantity": "qty",
    "salary": "earn earning pay wage",
    "hour": "h hr hrs",
    "second": "sec secs",
    "kilometer": "km kilometre",
    "percent": "pct percentage",
    "mean": "average avg",
    "std": "deviation stdev stddev",
    "min": "minimum lowest",
    "max": "maximum highest",
    "temperature": "temp",
    "number": "num nr",
    "department": "dept",
    "departure": "depart departing leave",
    "arrival": "arrive arriving",
    "used": "usage use",
    "cancel": "canceled cancelled cancellation",
}
MONEY = frozenset(
    "price amount total subtotal balance due salary revenue refund payment expense spend budget income "
    "profit tax usd eur outstanding deposit gbp jpy dollar euro paid bill invoice rent worth discount credit".split()
)
_UP_TO_TWENTY = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
SPELLED: dict[float, str] = dict(
    zip((*range(1, 21), *range(30, 101, 10)), f"{_UP_TO_TWENTY} {_TENS}".split(), strict=True)
)
_IRREGULAR_PLURALS = {
    "knives": "knife", "leaves": "leaf", "loaves": "loaf", "people": "person", "children": "child", "mice": "mouse",
    "feet": "foot", "buses": "bus", "statuses": "status", "tomatoes": "tomato", "potatoes": "potato",
}  # fmt: skip


@lru_cache(maxsize=32768)
def stem(word: str) -> str:
    """The singular, roughly. Both sides of every comparison go through it, so being rough does no harm."""
    if word in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[word]
    if word.endswith(("lves", "rves")) and not word.endswith(("valves", "olves", "erves", "urves")):
        return word[:-3] + "f"
    if len(word) < 4 or word[-1] != "s" or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("xes", "ches", "shes", "sses")) else word[:-1]


_CONCEPT = {stem(word): concept for concept, words in _SAME.items() for word in words.split()}


def tokens(text: str) -> tuple[str, ...]:
    """Every word in order: what names are made of."""
    return _remembered_tokens(text) if len(text) <= _MAX_REMEMBERED_CHARS else _tokens(text)


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(map(stem, _TOKEN.findall(text.lower())))


_remembered_tokens = lru_cache(maxsize=8192)(_tokens)


@lru_cache(maxsize=8192)
def concepts(text: str) -> frozenset[str]:
    """The words that say what a field or a label is about, with synonyms made one."""
    return frozenset(filter(None, map(_concept, _PARTS.findall(text))))


@lru_cache(maxsize=16384)
def _concept(part: str) -> str | None:
    word = stem(part.lower())
    return None if word in STOP else _CONCEPT.get(word, word)


def contains(words: tuple[str, ...], phrase: tuple[str, ...]) -> bool:
    return bool(phrase) and phrase[0] in words and f" {' '.join(phrase)} " in f" {' '.join(words)} "


@lru_cache(maxsize=16384)
def root(verb: str) -> str:
    """One form for "cancel", "cancelled" and "cancellation"."""
    short = re.sub(r"(?:ations?|ment|ing|ied|ed|es|s|e|y)$", "", verb.lower()) or verb
    return re.sub(r"(.)\1$", r"\1", short)


@lru_cache(maxsize=8192)
def roots(text: str) -> frozenset[str]:
    """The concepts of a text with their endings gone, so that "refunded" meets `refund_order`."""
    return frozenset(map(root, concepts(text)))


def shortened(text: str, width: int) -> str:
    flat = " ".join(text[: width * 8].split())
    return flat if len(flat) <= width and len(text) <= width * 8 else flat[: width - 1].rstrip() + "…"
