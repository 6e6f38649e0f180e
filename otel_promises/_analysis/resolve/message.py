"""One model step while its claims are being resolved."""

from functools import cached_property

from otel_promises._analysis.claims.context import context_in
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim, Resolution
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.run import Step
from otel_promises._text import cues, words
from otel_promises._text.markdown import Sentence, split_sentences
from otel_promises._text.values import Value
from otel_promises._text.words import Name, Terms


class Message:
    def __init__(self, step: Step, state: AnalysisState) -> None:
        self.step = step
        self.state = state
        self.evidence = state.evidence
        self.sentences = split_sentences(step.text) if step.text else []
        self.claims: list[Claim] = []
        self.has_missing_context = state.has_missing_context(step)
        self._names: dict[str, frozenset[Name]] = {}

    @cached_property
    def text(self) -> str:
        """What the step says, without code and private reasoning."""
        return "\n".join(sentence.text for sentence in self.sentences)

    @cached_property
    def terms(self) -> Terms:
        return words.terms(self.text)

    @cached_property
    def admits_trouble(self) -> bool:
        return cues.TROUBLE.search(self.text) is not None

    @cached_property
    def request(self) -> str:
        """The user's words that opened this turn."""
        return self.evidence.requests[-1].step.text[:4000] if self.evidence.requests else ""

    @cached_property
    def latest_results(self) -> list[Observation]:
        """The sound results of this turn, or else of the turn before, the latest first."""
        results = self.state.turn_results[-12:] or self.evidence.results[-3:]
        return [result for result in reversed(results) if not result.has_failed]

    def names_in(self, text: str) -> frozenset[Name]:
        """Return the names of known entities that the text mentions."""
        if text not in self._names:
            self._names[text] = self.evidence.find_names_in(text)
        return self._names[text]

    def make_statement(self, sentence: Sentence, start: int, end: int, resolution: Resolution) -> Claim:
        """Return a resolved claim for the words `sentence.text[start:end]`."""
        text = sentence.text[start:end].strip()
        start = sentence.text.index(text, start)
        value = Value("statement", text, sentence.start + start, sentence.start + start + len(text))
        context = context_in(sentence, start, start + len(text))
        return Claim(self.step.number, value, "message", context).decide(resolution)
