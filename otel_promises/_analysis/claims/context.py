"""The words around a claim, which say what it is about."""

from dataclasses import dataclass

from otel_promises._text import words
from otel_promises._text.markdown import Sentence
from otel_promises._text.words import Terms

_LABEL_WORDS_BEFORE = 6
_LABEL_WORDS_AFTER = 3
# In characters on either side of the value. Without a bound, a long line of values costs the square of its length.
_CLAUSE_REACH, _SENTENCE_REACH = 300, 600


@dataclass(slots=True)
class Context:
    """The sentence, clause and label words around one value."""

    sentence: str
    clause: str
    # The clause's text on either side of the value.
    before: str = ""
    after: str = ""
    # The terms nearest to the value, with its column's or its argument's name.
    label: Terms = frozenset()
    # The texts that may name the thing which the value belongs to, the nearest first.
    scopes: tuple[str, ...] = ()
    # Where it stands in a message. None for a value that is a whole argument.
    source: Sentence | None = None
    argument: str = ""
    # An operand of a sum, or a literal in code.
    is_operand: bool = False
    # A number among the words of a short argument, as in "beans 1kg".
    is_in_a_name: bool = False


def read_context(sentence: Sentence, start: int, end: int, left: int = 0, right: int | None = None) -> Context:
    """Return the context of `sentence.text[start:end]`. The neighbouring values end at `left` and begin at `right`."""
    text = sentence.text
    cell, (first, last) = next(((n, c) for n, c in enumerate(sentence.clauses) if start <= c[1]), (0, (0, len(text))))
    first, last = min(max(first, start - _CLAUSE_REACH), start), max(min(last, end + _CLAUSE_REACH), end)
    near_before = text[max(first, left, start - 120) : start].split()[-_LABEL_WORDS_BEFORE:]
    # The words between two values are more likely to label the second.
    has_neighbour = right is not None and right < last
    near_after = text[end : min(last, right or last, end + 60)].split()[: 1 if has_neighbour else _LABEL_WORDS_AFTER]
    label = words.find_terms(" ".join((*near_before, *near_after)))
    clause, around = text[first:last], text[max(start - _SENTENCE_REACH, 0) : end + _SENTENCE_REACH]
    scopes = (clause, around, *sentence.parents)
    if cell < len(sentence.columns):
        label |= words.find_terms(sentence.columns[cell])
        label |= words.find_terms(text[: sentence.clauses[0][1]]) if cell else frozenset()
        scopes = (clause, f"{around} | {sentence.columns[cell]}", *sentence.parents)
    return Context(around, clause, text[first:start], text[end:last], label, scopes, sentence)
