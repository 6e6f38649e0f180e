"""A message taken sentence by sentence, for claims that are made in words."""

import re
from dataclasses import dataclass
from functools import cached_property

from otel_promises._analysis.case import Case
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.layout import Layout
from otel_promises._analysis.owners import Pointing
from otel_promises._analysis.values import Value
from otel_promises._model.diagnosis import Place
from otel_promises._model.run import Step

_MAX_SENTENCE_CHARS = 1000


class Speech:
    @dataclass(frozen=True, slots=True)
    class Sentence:
        start: int
        text: str

    def __init__(
        self, step: Step, layout: Layout, place: Place, claims: list[Claim], pointing: Pointing, case: Case
    ) -> None:
        self.step = step
        self.layout = layout
        self.place = place
        self.claims = claims
        self.case = case
        self.pointing = pointing

    @property
    def is_answer(self) -> bool:
        return not self.step.calls

    @cached_property
    def assertions(self) -> list[Sentence]:
        texts = ((a, self.layout.text[a : min(b, a + _MAX_SENTENCE_CHARS)]) for a, b in self.layout.sentences())
        return [Speech.Sentence(start, text) for start, text in texts if not text.rstrip('*” "').endswith("?")]

    def claim(self, sentence: Sentence, match: re.Match[str]) -> Claim:
        start, end = sentence.start + match.start(), sentence.start + match.end()
        return Claim(self.step.number, Value("statement", match[0].strip(" .!*"), start, end), self.place, self.layout)
