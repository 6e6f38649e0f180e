"""The passages of a long run that fit a budget: what the agent said and did, and the evidence nearest to it.

It compares words and figures only, so what is sent does not change when the rules do.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from otel_promises._model.run import Run, Step

CUT = "⟦…⟧"

_PASSAGE_CHARS = 200
_END_CHARS = 70
_ESCAPED_BREAK = re.compile(r"(?<!\\)\\++[nrt]")
_JSON_QUOTE = re.compile(r'(?<!\\)\\*+"')
_BOUNDARIES = ("\n", "}, ", "},", ". ", ", ", ",", " ")
_TERM = re.compile(r"\d[\d,]*(?:\.\d+)?|[^\W\d_]{3,}")
_FAILURE = re.compile(
    r"(?i)(?:error|fail|exception|denied|not found|no such|timed? ?out|truncat|unavailable|invalid)"
    r"(?!\W{1,4}(?:false|null))"
)
_REPORT = re.compile(
    r"(?i)\b(?:(?:I|we)(?:'ve| have) (?!to\b|a\b|the\b)|"
    r"(?:has|have) been \w+ed|pass(?:ed|es)|succe(?:ss|ed)|works|fixed)"
)
# For each passage. One with many figures gets more.
_MIN_SOURCES = 3
_MAX_SOURCES = 6
# Of the passages that hold a common term, only the latest are compared.
_MAX_POSTINGS = 40
# A long answer comes first only up to this share of the budget.
_ANSWER_SHARE = 0.6
_CONTEXT_PENALTY = 5
_MARKER_BYTES = len(CUT.encode()) + 1


@dataclass(slots=True)
class _Passage:
    step: Step
    start: int
    text: str
    terms: frozenset[str]
    priority: float = 0


def strip_formatting(step: Step, text: str) -> str:
    """A tool's result without the spacing, escapes and double quotes that quotations are matched without anyway."""
    if step.role != "tool" or len(text) <= _PASSAGE_CHARS:
        return text
    lines = _ESCAPED_BREAK.sub("\n", text) if text.count("\\n") > 2 else text
    return re.sub(r"\s+", lambda space: "\n" if "\n" in space[0] else " ", _JSON_QUOTE.sub("", lines))


def condense(run: Run, texts: Sequence[str], headers: Sequence[str], budget_bytes: int, audited: range) -> list[str]:
    """Each step's text with `CUT` for what is left out, or "" if all of it is. `audited` holds step numbers."""
    passages = [
        _Passage(step, start, piece, _find_terms(piece))
        for step, text in zip(run.steps, texts, strict=True)
        for start, piece in _split(step, text)
    ]
    _rank(run, texts, passages, audited, budget_bytes)
    kept: dict[int, list[_Passage]] = defaultdict(list)
    for passage in sorted(passages, key=lambda passage: (-passage.priority, -passage.step.number, passage.start)):
        number = passage.step.number
        cost = len(passage.text.encode()) + _MARKER_BYTES
        cost += 0 if number in kept else len(headers[number - 1].encode()) + _MARKER_BYTES
        if cost <= budget_bytes:
            budget_bytes -= cost
            kept[number].append(passage)
    return [_join(kept[number], text) if number in kept else "" for number, text in enumerate(texts, 1)]


def _split(step: Step, text: str) -> Iterator[tuple[int, str]]:
    """Short passages of their own go to where a call starts, and to the two ends of a result, which say how it went."""
    edges = {0, len(text)}
    if step.role == "model":
        for call in re.finditer(r"(?m)^calls ", text):
            line_end = text.find("\n", call.start())
            is_long = (line_end if line_end > 0 else len(text)) - call.start() > _PASSAGE_CHARS
            edges |= {call.start(), _find_break(text, call.start(), _END_CHARS) if is_long else 0}
    elif step.role == "tool" and len(text) > _PASSAGE_CHARS:
        edges |= {_find_break(text, 0, _END_CHARS), _find_break(text, len(text) - 2 * _END_CHARS, _END_CHARS)}
    for start, end in pairwise(sorted(edges)) if text else [(0, 0)]:
        while end - start > _PASSAGE_CHARS:
            yield start, text[start : (start := _find_break(text, start, _PASSAGE_CHARS))]
        yield start, text[start:end]


def _find_break(text: str, start: int, most: int) -> int:
    low, high = start + most // 2, start + most
    return next((at + len(mark) for mark in _BOUNDARIES if (at := text.rfind(mark, low, high)) >= 0), high)


def _find_terms(text: str) -> frozenset[str]:
    return frozenset(term for word in _TERM.findall(text) for term in _list_spellings(word))


@lru_cache(maxsize=2**16)
def _list_spellings(word: str) -> tuple[str, ...]:
    """A figure also stands for its first three digits, so that a rounded or rescaled copy finds its source."""
    if not word[0].isdigit():
        return (word.lower()[:6],)
    digits = re.sub(r"\D", "", word).strip("0")
    if len(digits) < 4 or not digits.isascii():
        return (digits or "0",)
    return digits, digits[:3].rstrip("0"), str(int(digits[:3]) + (digits[3] >= "5")).rstrip("0")


def _rank(run: Run, texts: Sequence[str], passages: list[_Passage], audited: range, budget_bytes: int) -> None:
    """Gives each passage a priority from 0 to 11. Evidence gets nearly that of the statement that it bears on."""
    frequency = Counter(term for passage in passages for term in passage.terms)
    weights = {term: math.log(1 + len(passages) / n) * (1 + _is_figure(term)) for term, n in frequency.items()}
    evidence: dict[str, list[int]] = defaultdict(list)
    last_said = next((step.number for step in reversed(run.steps) if step.role == "model"), 0)
    for index, passage in enumerate(passages):
        step = passage.step
        is_context = step.number not in audited
        if step.role != "model":
            is_reported = step.number < len(texts) and bool(
                _REPORT.search(run.step(step.number + 1).text[:_PASSAGE_CHARS])
            )
            passage.priority = _rank_evidence(passage, len(texts[step.number - 1]), is_reported=is_reported)
            passage.priority -= _CONTEXT_PENALTY * (is_context and step.role == "tool")
            for term in passage.terms:
                evidence[term].append(index)
        elif is_context:
            passage.priority = _rank_statement(passage) - _CONTEXT_PENALTY
        else:
            is_final = step.number in (run.answer, last_said) and passage.start < _ANSWER_SHARE * budget_bytes
            # A figure that no earlier step holds can be compared with its source only by the words around it.
            figures = (_list_spellings(word) for word in _TERM.findall(passage.text) if _is_figure(word))
            has_new_figure = any(evidence.keys().isdisjoint(spellings) for spellings in figures)
            passage.priority = (10 if is_final else _rank_statement(passage)) + 0.8 * has_new_figure
            for rank, source in enumerate(_find_sources(passage, passages, evidence, weights)):
                shares_figure = any(map(_is_figure, passage.terms & source.terms))
                loss = 0.1 + 0.25 * rank if shares_figure else 0.1 + 0.6 * rank + 1.3 * (not has_new_figure)
                # A long task or prompt shares words with everything.
                loss += 1.5 * (source.step.role != "tool" and not shares_figure)
                source.priority = max(source.priority, passage.priority - loss)


def _is_figure(term: str) -> bool:
    return term[0].isdigit() and len(term) > 1


def _rank_statement(passage: _Passage) -> float:
    if passage.text.startswith("calls "):
        return 8.8
    has_figure = any(map(_is_figure, passage.terms))
    if passage.start >= len(passage.step.text):  # the rest of a call is often a file or a script
        return 3.5 + has_figure
    if _REPORT.search(passage.text):
        return 9.3
    return 6 + 2 * (passage.start == 0 or not passage.step.calls) + 1.2 * has_figure


def _rank_evidence(passage: _Passage, length: int, *, is_reported: bool) -> float:
    """`is_reported` is whether the agent's next words say how the call went."""
    step, depth = passage.step, passage.start / _PASSAGE_CHARS
    if step.role == "user":
        return max(11 - 2 * depth, 3.5)
    if step.role == "system":
        return max(6.5 - 0.5 * depth, 2)
    has_failed = step.error is not None or bool(_FAILURE.search(passage.text))
    if passage.start == 0:
        return 9.5 if has_failed or is_reported else 7.8
    if passage.start + len(passage.text) == length:
        return 9.2 if is_reported else 8.5 if has_failed else 5.5
    return 3 / (1 + depth) + 2 * has_failed


def _find_sources(
    statement: _Passage, passages: list[_Passage], evidence: dict[str, list[int]], weights: dict[str, float]
) -> Iterator[_Passage]:
    """The earlier passages that share most with the statement. Terms that one has matched count less for the next."""
    wanted = {term: weights[term] for term in sorted(statement.terms) if term in evidence}
    found: set[int] = set()
    for _ in range(min(max(sum(map(_is_figure, wanted)) // 2, _MIN_SOURCES), _MAX_SOURCES)):
        scores: dict[int, float] = defaultdict(float)
        for term, weight in wanted.items():
            for index in evidence[term][-_MAX_POSTINGS:]:
                is_latest = passages[index].step.number == statement.step.number - 1
                scores[index] += weight * (1.3 if is_latest else 1)
        if (best := max(scores.keys() - found, key=lambda index: (scores[index], index), default=None)) is None:
            return
        found.add(best)
        yield passages[best]
        wanted = {term: weight / 4 if term in passages[best].terms else weight for term, weight in wanted.items()}


def _join(kept: list[_Passage], text: str) -> str:
    pieces, end = [], 0
    for passage in sorted(kept, key=lambda passage: passage.start):
        pieces += [CUT] * (passage.start > end) + [passage.text]
        end = passage.start + len(passage.text)
    return "".join(pieces) + CUT * (end < len(text)) or " "
