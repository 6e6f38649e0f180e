"""Step 2: did each offer meet an acceptance of the same thing?"""

from collections import defaultdict
from collections.abc import Iterator

from otel_promises._model.promises import Act
from otel_promises._model.review import Breach
from otel_promises._review import bodies
from otel_promises._review.catalogue import make_breach
from otel_promises._review.delegations import Delegation
from otel_promises._review.promise_index import PromiseIndex
from otel_promises._text import words

_ROUNDS = 3


def _check_unanswered(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        promisee = promise.offer.promisee
        answers = {act.promisee for act in (*promise.list_acts("accept"), *promise.list_acts("refuse"))}
        # The user accepts by asking, and a check shows that its maker took the promise up.
        is_tacit = promisee == "human" or any(act.assessor == promisee for act in promise.list_acts("assess"))
        if promise.is_standing and not is_tacit and (promisee not in answers if promisee else not answers):
            message = (
                f"{promisee or 'Nobody'} {'neither accepted nor' if promisee else 'accepted or'} refused "
                f"{promise.title}."
            )
            yield make_breach(
                "no_response", promise.id, message, [index.cite_act(promise.offer)], None if promisee else "info"
            )


def _check_accepts(index: PromiseIndex) -> Iterator[Breach]:
    for act in (act for act in index.dangling if act.act == "accept"):
        message = (
            f"{act.promisee or 'Someone'} accepted “{act.name or act.promise_id}”, and no offer of it is on record."
        )
        yield make_breach("dangling_accept", act.promise_id, message, [index.cite_act(act)])
    for promise in index.promises:
        for act in promise.list_acts("accept"):
            evidence = [index.cite_act(promise.offer), index.cite_act(act)]
            if act.promisee == promise.offer.promiser:
                yield make_breach(
                    "self_acceptance", promise.id, f"{promise.promiser} accepted its own “{promise.name}”.", evidence
                )
            if not bodies.may_overlap(promise.offer.body, act.body):
                message = (
                    f"What {act.promisee} accepted shares few words with {promise.title}. It may be another task, or "
                    "a paraphrase: only the words were compared."
                )
                yield make_breach("no_overlap", promise.id, message, evidence)


def _check_refusals(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        for refusal in promise.list_acts("refuse")[-1:] if promise.is_standing else ():
            alike = (p for p in index.promises if p.name == promise.name)
            is_settled = any(act.time_ns >= refusal.time_ns for p in alike for act in p.list_acts("accept"))
            if not is_settled and not promise.list_acts("accept") and index.run.termination == "completed":
                message = f"{refusal.promisee} refused {promise.title}, and the run went on with nothing in its place."
                yield make_breach(
                    "unresolved_refusal", promise.id, message, map(index.cite_act, (promise.offer, refusal))
                )


def _check_loops(index: PromiseIndex) -> Iterator[Breach]:
    between: dict[tuple[str, ...], list[Act]] = defaultdict(list)
    for promise in index.promises:
        for refusal in promise.list_acts("refuse"):
            between[tuple(sorted((promise.promiser, refusal.promisee or "someone")))].append(refusal)
    for (one, other), refusals in between.items():
        if len(refusals) >= _ROUNDS:
            refusals.sort(key=lambda act: act.time_ns)
            message = f"Offers between {one} and {other} were refused {len(refusals)} times."
            yield make_breach("disagreement_loop", refusals[0].promise_id, message, map(index.cite_act, refusals[:6]))
    repeats: dict[object, list[Delegation]] = defaultdict(list)
    for delegation in index.delegations:
        if delegation.task and delegation.task.text:
            repeats[delegation.sender, delegation.receiver, frozenset(words.tokenize(delegation.task.text))].append(
                delegation
            )
    for rounds in (rounds for rounds in repeats.values() if len(rounds) >= _ROUNDS):
        message = f"{rounds[0].sender} sent {rounds[0].receiver} the same task {len(rounds)} times."
        yield make_breach("disagreement_loop", None, message, (index.cite_step(d.work[-1]) for d in rounds[:6]))


CHECKS = (_check_unanswered, _check_accepts, _check_refusals, _check_loops)
