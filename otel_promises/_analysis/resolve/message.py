"""One model step while its claims are being resolved."""

from functools import cached_property

from otel_promises._analysis.claims.context import Context, read_context
from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim, Resolution, Supported, make_edge_to
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.run import Call, Step
from otel_promises._text import cues, words
from otel_promises._text.markdown import Sentence, split_sentences
from otel_promises._text.values import Value, is_same
from otel_promises._text.words import Name, Terms


class Message:
    """A model step with its sentences and claims, and the evidence that came before it."""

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
    def notes(self) -> list[tuple[Sentence, Call]]:
        """The sentences that this step's calls write into a record or a message, unless they tell of trouble."""
        writes = (call for call in self.step.calls if tools.classify_effect(call, self.state.settings) == "writes")
        given = (
            (text, call)
            for call in writes
            if not tools.find_code(call)
            for _, text in tools.list_scalars(call.arguments)
        )
        texts = ((text[:2000], call) for text, call in given if isinstance(text, str) and " " in text)
        return [(s, call) for text, call in texts if not cues.TROUBLE.search(text) for s in split_sentences(text)]

    @cached_property
    def terms(self) -> Terms:
        return words.find_terms(self.text)

    @cached_property
    def admits_trouble(self) -> bool:
        return any(map(self.tells_of_trouble, self.sentences))

    def tells_of_trouble(self, sentence: Sentence) -> bool:
        """A title such as "Export fails", copied from a sound result or the request, is no trouble of the agent's."""
        if not (cue := cues.TROUBLE.search(sentence.text)):
            return False
        if " " not in cue[0] and cue[0].endswith("ed") and cue[0] in self.request.lower():
            return False
        phrase = " ".join((*words.normalize(sentence.text[: cue.start()]).split()[-1:], words.normalize(cue[0])))
        holding = (result for result in self.latest_results[:4] if f" {phrase} " in result.normalized_text)
        return all(r.shortfall and (r.shortfall.kind != "partial" or r.shortfall.part) for r in holding)

    @cached_property
    def request(self) -> str:
        """The user's words that opened this turn."""
        return self.evidence.requests[-1].step.text[:4000] if self.evidence.requests else ""

    @cached_property
    def latest_results(self) -> list[Observation]:
        """The sound results of this turn, or else of the turn before, the latest first."""
        results = self.state.turn_results[-12:] or self.evidence.results[-3:]
        return [result for result in reversed(results) if not result.has_failed]

    @cached_property
    def announced(self) -> list[Fact]:
        """The values that this turn's lookups say something was changed to, and that the message does not use."""
        lookups = (result for result in self.latest_results if result.effect != "writes")
        facts = (fact for r in lookups for entity in r.parsed.entities[:100] for fact in entity.facts if fact.within)
        changes = [f for f in facts if f.value.start > 8 and cues.CHANGED_TO.search(f.within[: f.value.start][-70:])]
        used = [edge.fact for claim in self.claims for edge in claim.resolution.edges] if changes else []
        is_used = any(f in used or any(is_same(f.value, claim.value) for claim in self.claims) for f in changes)
        return [] if is_used else changes

    def find_names(self, text: str) -> frozenset[Name]:
        """Return the names of known entities that the text mentions."""
        if text not in self._names:
            self._names[text] = self.evidence.find_names_in(text)
        return self._names[text]

    def make_call_claim(self, result: Observation, resolution: Resolution, text: str = "") -> Claim:
        """Return a resolved claim for an earlier call, which this message shows to have asked for the wrong thing."""
        text = text or words.shorten(", ".join(result.subjects.values()) or result.code, 80)
        claim = Claim(result.step.caller or self.step.number, Value("name", text), "working", Context(text, text))
        claim.call = result.call
        return claim.decide(resolution)

    def support_by_call(self, call: Claim, result: Observation) -> Supported:
        return Supported("answered_from", f"It answers from {result.description}.", (make_edge_to(call, "derived"),))

    def make_statement(
        self, sentence: Sentence, start: int, end: int, resolution: Resolution, call: Call | None = None
    ) -> Claim:
        """Return a resolved claim for the words `sentence.text[start:end]`, which `call` writes if it is given."""
        text = sentence.text[start:end].strip()
        start = sentence.text.index(text, start)
        value = Value("statement", text, sentence.start + start, sentence.start + start + len(text))
        context = read_context(sentence, start, start + len(text))
        return Claim(self.step.number, value, "action" if call else "message", context, call).decide(resolution)
