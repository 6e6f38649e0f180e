"""Step 2: did each offer meet an acceptance of the same thing?"""

from collections import defaultdict
from collections.abc import Iterator

from otel_promises._model.promises import Act
from otel_promises._model.review import Breach
from otel_promises._review import bodies
from otel_promises._review.catalogue import breach
from otel_promises._review.delegations import Delegation
from otel_promises._review.promise_index import Docket
from otel_promises._text import words

_ROUNDS = 3


def _unanswered(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        promisee = promise.offer.promisee
        answers = {act.promisee for act in (*promise.acts("accept"), *promise.acts("refuse"))}
        # The user accepts by asking, and a check shows that its maker took the promise up.
        is_tacit = promisee == "human" or any(act.assessor == promisee for act in promise.acts("assess"))
        if promise.stands and not is_tacit and (promisee not in answers if promisee else not answers):
            message = (
                f"{promisee or 'Nobody'} {'neither accepted nor' if promisee else 'accepted or'} refused "
                f"{promise.title}."
            )
            yield breach(
                "no_response", promise.id, message, [docket.of_act(promise.offer)], None if promisee else "info"
            )


def _accepts(docket: Docket) -> Iterator[Breach]:
    for act in (act for act in docket.dangling if act.act == "accept"):
        message = (
            f"{act.promisee or 'Someone'} accepted “{act.name or act.promise_id}”, and no offer of it is on record."
        )
        yield breach("dangling_accept", act.promise_id, message, [docket.of_act(act)])
    for promise in docket.promises:
        for act in promise.acts("accept"):
            evidence = [docket.of_act(promise.offer), docket.of_act(act)]
            if act.promisee == promise.offer.promiser:
                yield breach(
                    "self_acceptance", promise.id, f"{promise.promiser} accepted its own “{promise.name}”.", evidence
                )
            if not bodies.may_overlap(promise.offer.body, act.body):
                message = (
                    f"What {act.promisee} accepted shares few words with {promise.title}. It may be another task, or "
                    "a paraphrase: only the words were compared."
                )
                yield breach("no_overlap", promise.id, message, evidence)


def _refusals(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        for refusal in promise.acts("refuse")[-1:] if promise.stands else ():
            alike = (p for p in docket.promises if p.name == promise.name)
            is_settled = any(act.time_ns >= refusal.time_ns for p in alike for act in p.acts("accept"))
            if not is_settled and not promise.acts("accept") and docket.run.termination == "completed":
                message = f"{refusal.promisee} refused {promise.title}, and the run went on with nothing in its place."
                yield breach("unresolved_refusal", promise.id, message, map(docket.of_act, (promise.offer, refusal)))


def _loops(docket: Docket) -> Iterator[Breach]:
    between: dict[tuple[str, ...], list[Act]] = defaultdict(list)
    for promise in docket.promises:
        for refusal in promise.acts("refuse"):
            between[tuple(sorted((promise.promiser, refusal.promisee or "someone")))].append(refusal)
    for (one, other), refusals in between.items():
        if len(refusals) >= _ROUNDS:
            refusals.sort(key=lambda act: act.time_ns)
            message = f"Offers between {one} and {other} were refused {len(refusals)} times."
            yield breach("disagreement_loop", refusals[0].promise_id, message, map(docket.of_act, refusals[:6]))
    repeats: dict[object, list[Delegation]] = defaultdict(list)
    for delegation in docket.delegations:
        if delegation.task and delegation.task.text:
            repeats[delegation.sender, delegation.receiver, frozenset(words.tokenize(delegation.task.text))].append(
                delegation
            )
    for rounds in (rounds for rounds in repeats.values() if len(rounds) >= _ROUNDS):
        message = f"{rounds[0].sender} sent {rounds[0].receiver} the same task {len(rounds)} times."
        yield breach("disagreement_loop", None, message, (docket.of_step(d.work[-1]) for d in rounds[:6]))


CHECKS = (_unanswered, _accepts, _refusals, _loops)
