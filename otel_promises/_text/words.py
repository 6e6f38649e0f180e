"""Words, stemmed so that "Unit prices", `unit_price` and `unitCost` can be compared."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from otel_promises._text import cues

Name = tuple[str, ...]
Terms = frozenset[str]

# Chinese and Japanese have no spaces, so each character is a token.
_TOKEN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+(?:\.\d+[^\W_]*)?")
_PART = re.compile(r"[A-Z]+\d*(?![a-zß-ž])|[A-ZÀ-Þ]?[a-zß-ž]+\d*|[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_]+")
_MAX_CACHED_CHARS = 300

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()

STOP = frozenset(cues.LISTS["stop"])


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """Return the Snowball stem of a lower-case word."""
    if not word.isalpha():
        return word
    with _stemmer_lock:
        return str(_stemmer.stemWord(cues.IRREGULAR.get(word, word)))


_SYNONYMS = {stem(word): stem(group.split()[0]) for group in cues.LISTS["synonyms"] for word in group.split()}


def tokenize(text: str) -> Name:
    """Return the stem of every word, in order."""
    return _tokenize_cached(text) if len(text) <= _MAX_CACHED_CHARS else _tokenize_cached.__wrapped__(text)


@lru_cache(maxsize=8192)
def _tokenize_cached(text: str) -> Name:
    return tuple(map(stem, _TOKEN.findall(text.lower())))


def find_terms(text: str) -> Terms:
    """Return the stems that say what a text is about: no stop words, camel case split, and synonyms merged."""
    return _find_terms_cached(text) if len(text) <= _MAX_CACHED_CHARS else _find_terms_cached.__wrapped__(text)


@lru_cache(maxsize=16384)
def _find_terms_cached(text: str) -> Terms:
    return frozenset(filter(None, map(_make_term, _PART.findall(text))))


@lru_cache(maxsize=65536)
def _make_term(part: str) -> str | None:
    word = part.lower()
    if word in STOP:
        return None
    stemmed = stem(word)
    return _SYNONYMS.get(stemmed, stemmed)


def load_terms(name: str) -> Terms:
    """Return the terms of a word list in the cue file."""
    return find_terms(" ".join(cues.LISTS[name]))


def split_identifier(name: str) -> list[str]:
    """Split `getOrder_status` into lower-case words."""
    return [part.lower() for part in _PART.findall(name)]


def contains(words: Name, phrase: Name) -> bool:
    return bool(phrase) and phrase[0] in words and f" {' '.join(phrase)} " in f" {' '.join(words)} "


def normalize(text: str) -> str:
    """Drop case, punctuation and spacing, for comparing quotations."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))


def shorten(text: str, width: int) -> str:
    """Put the text on one line of at most `width` characters."""
    flat = " ".join(text[: width * 8].split())
    return flat if len(flat) <= width and len(text) <= width * 8 else flat[: width - 1].rstrip() + "…"
