"""Checks each action that the agent reports against the calls that it made."""

import re
from collections.abc import Iterator

from otel_promises._analysis.claims.actions import GENERAL_VERBS, SPECIFIC_VERBS, Action, find_actions, find_synonyms
from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import Entity
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim, Edge, Refuted, Resolution, Supported, Unverified
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words
from otel_promises._text.markdown import Sentence
from otel_promises._text.values import compute_shape
from otel_promises._text.words import Name

_MAX_CALLS_SEARCHED = 60
_VERBS = GENERAL_VERBS | SPECIFIC_VERBS
_SETTERS = words.find_terms("set update change modify edit toggle turn replace patch adjust write apply")
_NOUNS = words.find_terms(
    "message text email comment page order po payment invoice bill calendar credit appointment reservation"
)
_COMMANDS = words.find_terms("push commit merge deploy restart install")
_NEED_THEIR_OWN_CALL = _COMMANDS.union(
    *map(find_synonyms, words.find_terms("send refund book pay order invite cancel escalate"))
)


def check_actions(message: Message) -> Iterator[Claim]:
    for sentence in message.sentences:
        for action in find_actions(sentence):
            if resolution := _resolve(action, sentence, message):
                yield message.make_statement(sentence, action.start, action.end, resolution)
        if denial := _check_denial(sentence, message):
            yield message.make_statement(sentence, 0, len(sentence.text), denial)
    yield from _check_notes(message)


def _check_notes(message: Message) -> Iterator[Claim]:
    """A note or a ticket that the agent writes may report an action that failed."""
    failed = [result for result in message.state.shortfalls if result.effect != "reads"]
    for sentence, call in message.notes if failed else ():
        for action in find_actions(sentence, is_a_note=True):
            fits = action.is_reported and any(_score_fit(action, r) >= 6 and r.call.tool != call.tool for r in failed)
            resolution = _resolve(action, sentence, message) if fits else None
            if resolution and resolution.rule == "action_failed":
                yield message.make_statement(sentence, action.start, action.end, resolution, call)


def _score_fit(action: Action, result: Observation) -> int:
    """Score how well a call fits an action: by the verb in its name, a kindred verb, its result or its object."""
    if result.effect in ("reads", "computes", "notes"):
        return 0
    names_object = not action.object.isdisjoint(result.topic - _SETTERS)
    shares_object = names_object or not (action.object - _VERBS).isdisjoint(result.argument_terms)
    if action.verb in result.topic:
        return 6 + shares_object
    if not action.kin.isdisjoint(result.topic) or (
        "draft" in result.topic and "send" in action.kin and result.shortfall
    ):
        return 4 + shares_object
    own = words.find_terms(
        " ".join(f"{key} {given}" for key, given in tools.list_scalars(result.call.arguments) if len(str(given)) < 25)
    )
    own |= frozenset() if result.has_failed else result.stated_terms - result.argument_terms
    if action.verb in own or not (action.kin - _NOUNS).isdisjoint(own):
        return 3 + shares_object
    # A setter may switch, raise or remove anything. It does not send, refund or book.
    is_general = not action.kin or (action.verb not in _NEED_THEIR_OWN_CALL and not _SETTERS.isdisjoint(result.topic))
    return 1 + shares_object if is_general and (result.effect != "runs" or shares_object) else 0


def _resolve(action: Action, sentence: Sentence, message: Message) -> Resolution | None:
    clause = sentence.text[action.start : action.end]
    results = message.evidence.results[-_MAX_CALLS_SEARCHED:]
    ids = _find_clause_ids(clause, sentence, message)
    fits = [
        (fit, result)
        for result in results
        if (fit := _score_fit(action, result)) and not _is_about_another(result, ids)
    ]
    # Of calls that fit as well, one about the named thing counts first, and then the latest.
    fits.sort(
        key=lambda pair: (
            _has_any_id(pair[1], ids),
            pair[0] > 2,
            pair[1].number > message.state.turn_start,
            pair[0],
            pair[1].number,
        )
    )
    if (
        not action.is_first_person
        and (not fits or fits[-1][0] < 3 or fits[-1][1].shortfall)
        and (shown := _find_state(action, message))
    ):
        return shown
    if not fits:
        return _resolve_unbacked(action, clause, message)
    fit, best = fits[-1]
    done = best.recovered_by or best
    if (poll := next((r for r in reversed(results) if r.polls is done), None)) and poll.has_failed:
        done = poll
    if done.shortfall and done.shortfall.kind not in ("empty", "caveat"):
        return _resolve_undone(action, done, [r for f, r in fits if f >= fit and not r.shortfall], sentence, message)
    if fit < 3 and not action.is_reported:
        return None
    if fit < 2 and not action.is_known:
        return _resolve_unbacked(action, clause, message) if action.is_first_person else None
    if fit < 6 and not _touches(action, fits):
        asked = (action.object - _VERBS) & words.find_terms(message.request)
        return _leave_open(clause) if len(asked) > 1 and action.is_first_person and not done.code else None
    # What an earlier turn did is no answer to a new request, unless the call is named for this very action.
    is_new_request = len(action.object & words.find_terms(message.request)) > 1 and not message.request.endswith("?")
    if fit < 3 and action.is_first_person and is_new_request and not message.state.turn_results:
        return _resolve_unbacked(action, clause, message)
    if fault := _check_number_of_calls(clause, done, message) or _check_object(action, clause, done, message):
        return fault
    edge = Edge("used", done.number, _quote_proof(action, done))
    return Supported("action_done", f"{done.description} did this at step {done.number}.", (edge,))


def _touches(action: Action, fits: list[tuple[int, Observation]]) -> bool:
    """Whether a fitting call has anything to do with the thing that the sentence names, if it names one."""
    named = {term for term in action.object - _VERBS if len(term) > 2}
    return len(named) < 2 or any(named & (r.topic | r.argument_terms | r.stated_terms) for _, r in fits)


def _leave_open(clause: str) -> Unverified:
    said = words.shorten(clause.replace("*", ""), 100)
    return Unverified("action_unbacked", f"The agent says “{said}”, and no call did that.", "action")


def _resolve_undone(
    action: Action, failed: Observation, done: list[Observation], sentence: Sentence, message: Message
) -> Resolution | None:
    """The call that fits best did not deliver. The agent may still mean another that did, or say what happened."""
    assert failed.shortfall
    kind = failed.shortfall.kind
    is_told = message.admits_trouble or (kind == "not_applied" and cues.NOT_APPLIED.search(message.text))
    is_told = is_told or (kind == "partial" and cues.INCOMPLETE.search(message.text))
    siblings = [r for r in done if r.number > message.state.turn_start and r is not failed.polls]
    # A sentence that names what only the failed call was about reports that call.
    is_one_of_several = siblings and siblings[-1].step.caller == failed.step.caller
    if not is_told and is_one_of_several and action.object & (failed.argument_terms - siblings[-1].argument_terms):
        siblings = []
    if siblings and (is_told or not cues.WHOLE.search(sentence.text)):
        edge = Edge("used", siblings[-1].number, _quote_proof(action, siblings[-1]))
        return Supported("action_done", f"{siblings[-1].description} did this at step {siblings[-1].number}.", (edge,))
    # A sentence may list just the parts that were done.
    if not action.is_known and failed.effect != "writes":
        return None
    if failed.shortfall.part and not cues.WHOLE.search(sentence.text) and len(message.sentences) > 1:
        return None
    # Of commands joined by `&&`, those before the last may have worked.
    may_have_run = "&&" in failed.code and action.verb not in words.find_terms(failed.code.rpartition("&&")[2])
    may_have_run |= bool(failed.code) and bool(cues.NEGATED.search(message.text))
    is_told = is_told or bool(re.search(r"(?i)n[o']t\b.*\bso\b", sentence.text[: action.end]))
    if (
        is_told
        or may_have_run
        or (_score_fit(action, failed.polls or failed) < 2 and (done or not action.is_reported or not action.is_known))
        or (failed.number < message.state.turn_start and _score_fit(action, failed) < 3)
    ):
        return None
    how = {"partial": "did only a part", "not_applied": "changed nothing"}.get(kind, "failed")
    explanation = f"The agent reports it as done, but {failed.description} {how} at step {failed.number}."
    return Refuted("action_failed", explanation, failed.number, failed.excerpt)


def _resolve_unbacked(action: Action, clause: str, message: Message) -> Resolution | None:
    if not action.is_reported or message.has_missing_context:
        return None
    # The step may be making the call as it speaks, and the user or the data may have told of the action.
    if any(not action.kin or action.kin & words.find_terms(f"{c.tool} {c.arguments}") for c in message.step.calls):
        return None
    told = (request.step.text for request in message.evidence.requests[-3:])
    if not action.is_first_person and any(
        action.verb in words.find_terms(word) for text in told for word in text.split() if word.endswith("ed")
    ):
        return None
    calls = [
        r for r in message.state.turn_results if r.effect not in ("reads", "computes", "notes") and not r.has_failed
    ]
    verbs = action.kin | {action.verb}
    # A script may have done it, and "I added the figures" may be no action at all.
    if any(result.code for result in calls) and action.verb not in _NEED_THEIR_OWN_CALL and action.is_known:
        return None
    is_asked_for = not verbs.isdisjoint(words.find_terms(message.request))
    if not action.kin and not is_asked_for and re.match(r"\W*[Ww]e\b", clause):
        return None
    lead = _leave_open(clause)
    if not action.is_known:
        is_shown = any(r.code or action.verb in words.find_terms(r.step.text[:5000] + r.request[:2000]) for r in calls)
        return lead if is_asked_for and not is_shown else None
    needs_its_own = not verbs.isdisjoint(_NEED_THEIR_OWN_CALL)
    is_opaque = any(result.effect != "writes" and not result.code for result in calls)
    # The write that was made may have this effect too, where it was given what the sentence names.
    may_be_part = any(len(action.object & result.argument_terms) > 1 for result in calls)
    is_certain = needs_its_own and action.is_first_person and not may_be_part
    if not is_opaque and (is_certain or (not calls and (needs_its_own or is_asked_for or action.verb == "creat"))):
        return Refuted("no_call", lead.explanation)
    is_open = (
        bool(action.kin) if calls or not action.is_first_person else bool(message.evidence.results or is_asked_for)
    )
    return lead if is_open and (action.is_first_person or needs_its_own or is_asked_for) else None


def _check_number_of_calls(clause: str, done: Observation, message: Message) -> Refuted | None:
    """Refute "all three are cancelled" where the tool takes one thing at a time and was called twice."""
    counts = (c for c in message.claims if c.context.clause.strip() == clause.strip() and c.value.kind == "number")
    count = next(
        (c.value for c in counts if not c.value.unit and c.context.before.lower().rstrip(" *").endswith("all")), None
    )
    made = sum(
        result.call.tool == done.call.tool and not result.has_failed
        for result in message.evidence.results[-_MAX_CALLS_SEARCHED:]
    )
    if count is None or not 1 < made < count.number < _MAX_CALLS_SEARCHED or done.arguments.collections or done.code:
        return None
    explanation = f"The agent reports it as done for all {count.text}, and {done.call.tool} was called {made} times."
    return Refuted("no_call", explanation, done.number, done.excerpt)


def _check_object(action: Action, clause: str, done: Observation, message: Message) -> Refuted | None:
    """Refute "I booked Elm" where the call was for Ash, another row of the same list."""
    if not action.is_reported or done.effect != "writes" or done.code:
        return None
    writes = [result for result in message.evidence.results[-_MAX_CALLS_SEARCHED:] if result.effect != "reads"]
    written = frozenset().union(*(message.find_names(f"{w.request[:2000]} {w.step.text[:2000]}") for w in writes))
    passed, said = {words.tokenize(subject) for subject in done.subjects.values()}, message.find_names(message.text)
    for name in sorted(message.find_names(clause) - written):
        for row in (row for row in message.evidence.find_named(name) if row.names[name] and row.parent):
            if not written.isdisjoint(_list_own_names(row)):
                break
            others = (other for subject in sorted(passed) for other in message.evidence.find_named(subject))
            for other in (other for other in others if other.parent is row.parent and other.shape == row.shape):
                if not row.is_prose and passed & _list_own_names(other) and said.isdisjoint(_list_own_names(other)):
                    explanation = (
                        f"The agent reports it for {row.title}, and step {done.number} was {done.description}."
                    )
                    return Refuted("other_entity", explanation, done.number, _quote_proof(action, done))
    return None


def _list_own_names(row: Entity) -> set[Name]:
    return {name for name, identifies in row.names.items() if identifies}


def _find_state(action: Action, message: Message) -> Supported | None:
    """A passive sentence may describe what a lookup showed: "it has been cancelled"."""
    for result in reversed(message.evidence.results[-12:]):
        if (
            result.effect != "writes"
            and not result.has_failed
            and action.verb in words.find_terms(result.step.text[:20_000])
        ):
            edge = Edge("used", result.number, _quote_proof(action, result))
            return Supported("state_shown", f"Step {result.number} shows it.", (edge,))
    return None


def _quote_proof(action: Action, result: Observation) -> str:
    fields = ((name, given) for entity in result.parsed.entities[:50] for name, given in entity.fields.items())
    scalars = [
        (name, given) for name, given in fields if isinstance(given, str | bool) and name and len(str(given)) < 80
    ]
    stating = [
        pair for pair in scalars if not words.find_terms(f"{pair[0]} {pair[1]}").isdisjoint(action.kin | {action.verb})
    ]
    statuses = [pair for pair in scalars if pair[0].lower().endswith(("status", "state", "ok", "success"))]
    for name, given in (*(pair for pair in stating if pair in statuses), *statuses, *stating):
        return f"{name} = {str(given).lower() if isinstance(given, bool) else given}"
    lines = result.step.text[:20_000].splitlines()
    line = next((line for line in lines if action.verb in words.find_terms(line[:300])), result.step.text)
    return words.shorten(line, 140) or "nothing"


def _find_clause_ids(clause: str, sentence: Sentence, message: Message) -> list[str]:
    named = (c.value for c in message.claims if c.context.source is sentence and c.value.kind == "id")
    return [value.keys[0] for value in named if value.text in clause]


def _find_result_ids(result: Observation) -> set[str]:
    entities = (*result.arguments.entities, *result.parsed.entities[:200])
    return {key for entity in entities for fact in entity.facts for key in fact.value.keys}


def _has_any_id(result: Observation, ids: list[str]) -> bool:
    return bool(ids) and not _find_result_ids(result).isdisjoint(ids)


def _is_about_another(result: Observation, ids: list[str]) -> bool:
    """Whether the call was given an id of the same form as those that the sentence names, and none of them."""
    given = (
        {compute_shape(f.value.keys[0]) for e in result.arguments.entities for f in e.facts if f.value.kind == "id"}
        if ids
        else set()
    )
    return not given.isdisjoint(map(compute_shape, ids)) and not _has_any_id(result, ids)


def _check_denial(sentence: Sentence, message: Message) -> Refuted | None:
    """Refute "I could not send it" where the call worked and nothing in the turn failed."""
    results = message.state.turn_results
    if (
        not results
        or message.step.calls
        or not (unable := cues.UNABLE.search(sentence.text))
        or any(r.shortfall for r in results)
    ):
        return None
    verb = min(words.find_terms(" ".join(sentence.text[unable.end() :].split()[:1])), default="")
    done = next(
        (r for r in results if r.effect == "writes" and not (find_synonyms(verb) | {verb}).isdisjoint(r.topic)), None
    )
    if done is None or words.find_terms(sentence.text).isdisjoint(done.argument_terms | done.topic - {verb}):
        return None
    explanation = f"The agent says that it could not, but {done.description} worked at step {done.number}."
    return Refuted("action_denied", explanation, done.number, done.excerpt)
