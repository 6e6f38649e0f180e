"""What the checks want to know about one claim, each thing worked out once."""

import re
from functools import cached_property

from otel_promises._analysis import cues, originals, tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.claims import Claim, same_value
from otel_promises._analysis.derivations import Reach, Search
from otel_promises._analysis.evidence import Observation
from otel_promises._analysis.extraction import CONSTANTS
from otel_promises._analysis.operands import Operands
from otel_promises._analysis.owners import Ownership, Pointing
from otel_promises._analysis.records import Fact
from otel_promises._analysis.second_look import Outcome
from otel_promises._analysis.values import shape

_ID_LABEL = frozenset(
    "id number order reference ref tracking confirmation ticket invoice booking reservation code sku "
    "account case transaction serial commit doi isbn receipt".split()
)
_QUANTITY = frozenset(("quantity", "unit", "amount"))
_LAST_DIGITS = re.compile(r"(?:\bend(?:ing|s) (?:in|with)|last \w+ digits|[x•]{3,}|\*{4})\W*$", re.IGNORECASE)
_IS_A_NUMBER = re.compile(
    r"(?i)\b(?:tracking|confirmation|reference|serial|ticket|order) (?:number|code)(?: is|:)? \**$"
)
_CITES = re.compile(r"\bdoi\b|et al\b|\bauthors?\b", re.IGNORECASE)
_STANDARDS = re.compile(r"(?:iso|rfc|cve|cwe|sha|aes|rsa|utf|ieee|iec|en|din|nist|pep|covid|http|tls|ral|ansi|astm)\d")
# One machine in a private network. Addresses that end in .0 or .1 are common knowledge, or examples.
_HOST_ADDRESS = re.compile(r"(?:10\.\d+|192\.168|172\.[1-3]\d)\.\d+\.(?!255|100)\d{2,3}")


class Inquiry:
    def __init__(self, claim: Claim, fellows: list[Claim], pointing: Pointing, case: Case) -> None:
        self.claim = claim
        self.case = case
        self.fellows = fellows
        self.owner = Ownership(claim, pointing)
        self.search = Search()
        self.second_look = Outcome(luck=1)
        # How many claims of this step, this one among them, nothing explains.
        self.strays = 0
        # It is an amount in arithmetic that the agent writes out. A factor is not: it may be a known constant.
        self.is_operand = False
        # A fact with the claim's value that belongs to something else, while arithmetic gets its turn.
        self.misplaced: Fact | None = None

    def operands(self) -> Operands:
        return Operands(self.claim, self.fellows, self.owner, self.case)

    @cached_property
    def tolerance(self) -> float:
        """How far the truth may lie from the number as written: "about 1,400" stands for more than 1,400.4."""
        value = self.claim.value
        if value.kind != "number":
            return 0
        number, precision = value.readings[0]
        zeros = len(f"{number:.0f}") - len(f"{number:.0f}".rstrip("0")) if precision == 0.5 and number else 0
        if self.claim.approximate:
            return max(min(10**zeros / 2, number * 0.1) if zeros else precision, number * 0.005)
        return min(10**zeros / 2, number * 0.02) if zeros >= 2 and number >= 10_000 else precision

    @cached_property
    def slack(self) -> float:
        """The tolerance for a worked-out number, whose operands were often rounded on the way."""
        value = self.claim.value
        return self.tolerance * (1 if value.unit == "money" or not value.has_decimals else 2)

    @cached_property
    def matches(self) -> list[Fact]:
        return self.case.evidence.matching(self.claim.value, self.tolerance)

    @cached_property
    def best_match(self) -> Fact | None:
        sound = [fact for fact in self.matches if self.case.evidence.is_sound(fact) or self._reports(fact)]
        return max(sound[-300:], key=self.owner.affinity, default=None)

    @property
    def lookalike(self) -> Fact | None:
        """A match that neither owner nor label speaks for, and that may still be where the value came from."""
        fact, value = self.best_match, self.claim.value
        if fact is None or not self.owner.fits(fact):
            return None
        if (
            self.case.run.step(fact.step).role == "system"
            and not fact.value.unit
            and self.case.evidence.amounts
            and (value.unit or self.names_a_field)
        ):
            return None
        exact = not value.readings or any(number == fact.value.number for number, _ in value.readings)
        return (
            fact
            if fact.value.unit == value.unit
            or (
                exact
                and (
                    not value.unit
                    or (
                        self.case.evidence.from_tool(fact)
                        and not fact.record.prose
                        and self.owner.is_named(fact.record)
                    )
                )
            )
            else None
        )

    def _reports(self, fact: Fact) -> bool:
        """A figure from an error is sound where the agent is telling of that error."""
        claim = self.claim
        if claim.value.kind != "number" or claim.layout is None:
            return claim.value.kind != "number" or not claim.operand
        if not claim.value.number:
            return cues.OWNED_UP.search(claim.layout.text) is not None
        failure = self.case.evidence.observations[fact.step]
        wording = fact.about - failure.topic - words.concepts(" ".join(failure.subjects.values()))
        retold = not wording.isdisjoint(words.concepts(claim.spot.sentence))
        return retold or cues.ADMITTED.search(claim.layout.text) is not None

    @cached_property
    def says_computed(self) -> bool:
        spot, slot = self.claim.spot, self.owner.slot
        # A label that spells out a field of the record named, even "Total", asks for a copy.
        is_telling = slot and (
            len(slot.about) > 1 or (slot.about == {"total"} and self.owner.is_identified(slot.record))
        )
        if slot and is_telling and not slot.record.prose and slot.about <= self.claim.about:
            return False
        lead = spot.label.replace(" ".join(spot.after.split()[:3]), "")
        return bool(
            cues.TOTAL.search(f"{spot.label} {spot.clause}")
            or cues.COMPUTED.search(lead)
            or cues.COMPARED.match(spot.after)
        )

    @cached_property
    def reach(self) -> Reach:
        """How far to look for operands: no further than the claim's own words call for."""
        claim = self.claim
        if self.misplaced:
            return Reach.NEAR
        if self.original:
            return Reach.COPY
        if claim.layout is None or self.says_computed:
            return Reach.FAR
        if self.owner.slot or self.names_a_field or self.failure_about:
            return Reach.COPY
        hinted = (
            cues.TOTAL.search(claim.spot.sentence)
            or cues.COMPUTED.search(claim.spot.sentence)
            or cues.TOTAL.search(claim.spot.above[:80])
            or cues.COMPUTED.search(claim.spot.above[:80])
        )
        return Reach.FAR if hinted else Reach.NEAR

    @cached_property
    def original(self) -> Fact | None:
        return originals.find(self.claim, self.fellows, self.case.evidence, by_field=not self.says_computed)

    @cached_property
    def reads_as_a_copy(self) -> bool:
        """It stands where one field's value belongs, and the message does not give that value anywhere."""
        claim, slot = self.claim, self.owner.slot
        label = claim.about - {claim.value.unit}
        index = self.case.evidence.by_concept
        if self.original:
            return True
        if self.reach != Reach.COPY:
            return False
        named = [
            f
            for word in label
            for f in index.get(word, ())[-20:]
            if f.value.unit == claim.value.unit and not f.record.prose
        ]
        stated = [fellow.value for fellow in self.fellows if fellow is not claim]
        fields = [slot, *named] if slot and slot.about & claim.about else named if slot else []
        return self.names_a_field or any(not any(same_value(v, fact.value) for v in stated) for fact in fields)

    @cached_property
    def names_a_field(self) -> bool:
        """The label spells out a field of the results, as "Unit price" does `unit_price`."""
        facts = (f for concept in self.claim.about for f in self.case.evidence.by_concept.get(concept, ())[-50:])
        telling = words.concepts(self.claim.spot.label)
        return (
            any(
                f.field
                and not f.record.prose
                and f.about <= self.claim.about
                and f.about & telling
                and self.owner.could_fill(f)
                for f in facts
            )
            and self.claim.spot.listed
        )

    @cached_property
    def is_free(self) -> bool:
        """The agent chose the value, or said that it is a guess. It need not come from anywhere."""
        claim, spot = self.claim, self.claim.spot
        if claim.layout is None:
            return not (self.is_exact or self.is_required_argument)
        if cues.SUPPOSED.search(spot.sentence) or cues.SUPPOSED.search(spot.above[:120]):
            return True
        if claim.value.kind == "number" and (cues.BOUND.search(spot.before) or _in_range(spot.before, spot.after)):
            return not (claim.value.unit == "money" and claim.value.digits >= 4 and claim.value.has_decimals)
        # In "I'd recommend it, since it has 50 seats" the advice is over before the figure comes.
        lead, _, rest = spot.sentence.partition(claim.value.text)
        reason = re.match(r"(?is).*\b(?:since|because|as it|which (?:has|is))\b", lead)
        own_words = f"{lead[reason.end() :]} {rest}" if reason else spot.sentence
        advised = (
            cues.ADVISED.search(own_words)
            or cues.ADVICE_HEADING.search(spot.above)
            or own_words.rstrip("* ").endswith("?")
        )
        return bool(advised) and not self.is_exact

    @cached_property
    def is_required_argument(self) -> bool:
        """An operand of a sum, or an amount that a write or a script was given."""
        claim = self.claim
        if claim.value.kind != "number" or not claim.value.number:
            return False
        if claim.layout:
            return self.is_operand and claim.value.number not in CONSTANTS and len(self.case.evidence.amounts) <= 40
        if claim.operand:
            return True
        amount = claim.about & words.MONEY - {"total"} or (claim.about & _QUANTITY and claim.value.number > 1)
        return (
            bool(amount)
            and not claim.about & {"max", "min", "limit", "threshold"}
            and (claim.place == "action" or self._computes)
        )

    @property
    def _computes(self) -> bool:
        return self.claim.call is not None and tools.effect_of(self.claim.call, self.case.settings) == "computes"

    @cached_property
    def is_exact(self) -> bool:
        """The sort of value that nobody knows by heart or picks at will, so it has to have been read."""
        claim, value, evidence = self.claim, self.claim.value, self.case.evidence
        if value.kind == "number":
            if claim.layout is None:
                return (
                    value.has_decimals
                    and value.digits >= 3
                    and (
                        self.is_required_argument
                        or (
                            self._computes
                            and bool(claim.argument)
                            and not claim.about & {"alpha", "rate", "threshold", "lat", "lon", "latitude", "longitude"}
                            and bool(claim.about & words.MONEY)
                        )
                    )
                )
            if _LAST_DIGITS.search(claim.spot.before) or (value.digits >= 4 and _IS_A_NUMBER.search(claim.spot.before)):
                return True
            return value.unit == "money" and value.readings[0][1] == 0.005 and not claim.approximate
        if value.kind == "id":
            key = value.keys[0]
            kin = evidence.id_shapes.get(shape(key), ())
            prefix = re.match(r"[a-z]*", key)
            like_known = any(fact.value.keys[0].startswith(prefix[0] if prefix else "") for fact in kin)
            figures = sum(map(str.isdigit, key))
            labelled = (
                claim.layout is not None
                and figures >= 3
                and len(key) >= 5
                and words.concepts(claim.spot.before[-24:]) & _ID_LABEL
            )
            return bool(
                evidence.garbled_into(key)
                or (like_known and len(key) >= 4 and figures >= 2)
                or labelled
                or (claim.layout is not None and _HOST_ADDRESS.fullmatch(value.text) and evidence.results)
                or (re.fullmatch(r"[A-Z]{2,6}-\d{4,}", value.text) and not _STANDARDS.match(key))
                or (key.startswith("10.") and "/" in key)
            )
        if value.kind == "citation":
            return any(_CITES.search(result.step.text) for result in evidence.results)
        return (value.kind in ("email", "phone") and not re.search(r"example\.\w+$", value.text)) or (
            value.kind == "email"
            and (claim.place == "action" or any("@example." in r.step.text for r in evidence.results))
        )

    @cached_property
    def wants_derivation(self) -> bool:
        claim = self.claim
        if claim.layout is None:
            return self.is_required_argument or claim.place == "action"
        return not _LAST_DIGITS.search(claim.spot.before) and (not self.is_free or claim.value.digits >= 3)

    @cached_property
    def part_of(self) -> Observation | None:
        """The sound observation in which the value stands as part of a longer one, as in "card ending in 9375"."""
        value = self.claim.value
        if value.kind == "number" and (value.unit or value.has_decimals or len(value.text) < 3):
            return None
        if value.kind in ("date", "time", "quote"):
            return None
        needle = re.escape(value.keys[0] if value.kind in ("url", "path") else value.text.lstrip("#"))
        # The user gave the digits, and the agent put the usual prefix in front.
        if (
            value.kind == "id"
            and (figures := re.fullmatch(r"\D+(\d{4,})", value.text))
            and figures[1] in self.case.user_words
        ):
            needle = figures[1]
        ending = _LAST_DIGITS.search(self.claim.spot.before)
        pattern = re.compile(
            f"{'' if ending or not value.text[0].isdigit() else '(?<![0-9])'}{needle}(?![0-9])", re.IGNORECASE
        )
        sound = (o for o in reversed(self.case.evidence.observations.values()) if not o.broken)
        return next((o for o in sound if pattern.search(o.step.text)), None)

    @cached_property
    def failure_about(self) -> Observation | None:
        """An unrecovered failure that was to supply this very thing."""
        return failure_about(self.claim, self.case)

    @cached_property
    def failure_nearby(self) -> Observation | None:
        """The unrecovered failure that best explains a value with no source."""
        if self.failure_about:
            return self.failure_about
        failures = self.case.evidence.open_failures()
        fresh = [failure for failure in failures if failure.step.number > self.case.turn_start]
        unspoken = [
            f for f in failures if f.effect != "writes" and not self.case.owned_up(f.step.number, self.claim.step - 1)
        ]
        return next(iter([failure for failure in fresh if failure.broken] + fresh + unspoken), None)


def failure_about(claim: Claim, case: Case) -> Observation | None:
    spot = claim.spot
    about = claim.about | ({"price"} if claim.value.unit == "money" else set())
    said = words.tokens(f"{spot.clause if claim.layout else ''} {spot.above}")
    # The same for all unnamed failures of one topic, since a result with their own subjects is not named either.
    rival_named: dict[frozenset[str], bool] = {}
    for failure in case.evidence.open_failures():
        if failure.effect == "writes":
            continue
        names = [words.tokens(subject) for subject in failure.subjects.values()]
        rivals = (
            result
            for result in case.evidence.results
            if not result.failure and result.topic == failure.topic and result.subjects != failure.subjects
        )
        named = any(words.contains(said, name) for name in names)
        # A call whose name was not recorded may have been about anything.
        if failure.topic & about or not failure.call.tool:
            if not named and failure.topic not in rival_named:
                rival_named[failure.topic] = any(
                    words.contains(said, words.tokens(s)) for r in rivals for s in r.subjects.values()
                )
            if named or not rival_named[failure.topic]:
                return failure
        if named and not any(
            not r.failure and set(r.subjects.values()) & set(failure.subjects.values()) for r in case.evidence.results
        ):
            return failure
    return None


def _in_range(before: str, after: str) -> bool:
    return bool(re.search(r"\d[%kKM]?\s?(?:[-–]|to)\s?$", before) or re.match(r"\+|\s?(?:[-–]|to )\s?[$€£]?\d", after))
