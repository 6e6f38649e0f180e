"""Resolves the claims of one model step on what came before it. Nothing here changes the state."""

from itertools import islice

from otel_promises._analysis.claims import values
from otel_promises._analysis.evidence import tools
from otel_promises._analysis.graph import PENDING, Claim, Exempt, Resolution, Supported
from otel_promises._analysis.resolve import (
    actions,
    calls,
    compare,
    counts,
    dates,
    declared,
    derive,
    equations,
    leads,
    periods,
    states,
    unsourced,
)
from otel_promises._analysis.resolve.flags import check_flags
from otel_promises._analysis.resolve.message import Message
from otel_promises._analysis.resolve.mismatches import check_mismatches
from otel_promises._analysis.resolve.relations import check_relations
from otel_promises._analysis.resolve.substitution import check_substitutions
from otel_promises._analysis.resolve.writes import find_written_amount
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.diagnosis import Place
from otel_promises._model.limits import MAX_STEP_VALUES
from otel_promises._model.run import Step

# Each takes the message, with its values resolved, and yields claims that are made in words.
STATEMENT_RULES = (
    actions.check_actions,
    states.check_states,
    calls.check_calls,
    check_substitutions,
    check_mismatches,
    check_flags,
    periods.check_periods,
    periods.check_weekdays,
    check_relations,
)

_DERIVATION_ROUNDS = 5
_MAX_DERIVED = 150


def resolve_step(step: Step, state: AnalysisState) -> tuple[Message, bool]:
    """Return the message with its resolved claims, and whether it holds more values than are checked."""
    message = Message(step, state)
    said = (found for sentence in message.sentences for found in values.find_in_sentence(sentence))
    claims = [Claim(step.number, value, "message", context) for value, context in islice(said, MAX_STEP_VALUES + 1)]
    for call in step.calls:
        effect = tools.classify_effect(call, state.settings)
        is_submitted = step.number == state.run.answer
        place: Place = "message" if is_submitted else "action" if effect == "writes" else "working"
        passed = islice(values.find_in_call(call, effect), MAX_STEP_VALUES + 1)
        claims += (Claim(step.number, value, place, context, call) for value, context in passed)
    message.claims = claims[:MAX_STEP_VALUES]
    declared.measure_arguments(message)
    _resolve_values(message)
    leads.check_sources(message)
    declared.check_amounts(message)
    # A word that the agent was free to choose as an argument is no claim at all.
    message.claims = [c for c in message.claims if c.value.kind != "name" or not isinstance(c.resolution, Exempt)]
    for rule in STATEMENT_RULES:
        message.claims += list(rule(message))
    message.claims.sort(key=lambda claim: (claim.call is not None, 0 if claim.call else claim.value.start))
    return message, len(claims) > MAX_STEP_VALUES


def _resolve_values(message: Message) -> None:
    """Copies come first, then what follows from them, and last what neither explains."""
    written = equations.find_equations(message.claims)
    # What the comparison found against a claim stands unless the claim turns out to be derived.
    objections: dict[Claim, Resolution | None] = {}
    for claim in message.claims:
        if message.state.is_ignored(claim.value):
            claim.decide(Exempt("ignored", "The settings say that this value is no claim."))
            continue
        if denied := unsourced.find_denial(claim, message):
            claim.decide(denied)
            continue
        found = None if claim in written else counts.check_count(claim, message) or compare.find_source(claim, message)
        # Many digits that equal a fact's were copied from it, whatever formula gives them too.
        is_rare = claim.value.kind != "number" or claim.value.digits > 2 or claim.value.has_decimals
        is_a_copy = found and found.rule != counts.WRONG_COUNT and is_rare
        if found and (is_a_copy or isinstance(found, Supported | Exempt)):
            claim.decide(found)
        else:
            objections[claim] = found
    derived = _derive_in_rounds(objections, written, message)
    has_unsourced = False
    for claim in (claim for claim in objections if claim.resolution is PENDING):
        # By now an operand may be a value with no source, which this one then rests on.
        found = written[claim].check() if claim in written else None
        if has_unsourced and not found and claim in derived:
            derived[claim] = _derive(claim, message)
        if not found and not _accounts_for(derived.get(claim), objections[claim]):
            found = objections[claim] or unsourced.decide(claim, message, derived.get(claim))
        claim.decide(found or derived[claim] or PENDING)
        has_unsourced |= not isinstance(claim.resolution, Exempt)


def _derive_in_rounds(
    objections: dict[Claim, Resolution | None], written: dict[Claim, equations.Equation], message: Message
) -> dict[Claim, Resolution | None]:
    """Decide the claims that follow from decided ones, until no more do. Return the last finding for each."""
    found: dict[Claim, Resolution | None] = {}
    pending = list(objections)[:_MAX_DERIVED]
    for _ in range(_DERIVATION_ROUNDS):
        for claim in pending:
            result = found[claim] = written[claim].check() if claim in written else _derive(claim, message)
            if result and (claim in written or isinstance(result, Supported)):
                claim.decide(result)
        # A formula that is only plausible is taken once no better one is left to find.
        for claim in pending if all(claim.resolution is PENDING for claim in pending) else ():
            if _accounts_for(found[claim], objections[claim]):
                claim.decide(found[claim] or PENDING)
        if all(claim.resolution is PENDING for claim in pending):
            break
        pending = [claim for claim in pending if claim.resolution is PENDING]
    return found


def _accounts_for(derived: Resolution | None, objection: Resolution | None) -> bool:
    is_plausible = derived is not None and derived.rule == derive.PLAUSIBLE and objection is None
    return is_plausible or isinstance(derived, Supported | Exempt)


def _derive(claim: Claim, message: Message) -> Resolution | None:
    if claim.value.kind in ("date", "time"):
        return dates.derive_moment(claim, message)
    if claim.value.kind != "number":
        return None
    # What a write moved is on record, so a formula that gives another amount explains nothing.
    return find_written_amount(claim, message) or derive.derive_number(claim, message)
