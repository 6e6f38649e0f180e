"""The user asked about one thing, and the answer silently rests on another's figures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from otel_promises._analysis import cues, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.checks import switches
from otel_promises._analysis.claims import Basis, Claim, Fault
from otel_promises._analysis.evidence import Observation
from otel_promises._analysis.records import Fact, Name
from otel_promises._analysis.revisions import respelled
from otel_promises._analysis.values import Value
from otel_promises._model.diagnosis import Place


@dataclass(frozen=True, slots=True)
class _Swap:
    asked: str
    used: str


def check(case: Case) -> None:
    swaps: dict[tuple[int, str], _Swap | None] = {}
    origins: dict[_Swap, Claim] = {}
    lookups = _lookups_of_the_users_words(case)
    for claim in list(case.claims):
        for fact in claim.facts if claim.value.kind in ("number", "date", "time", "email", "phone") else ():
            result = case.evidence.observations[fact.step]
            if result.step.role != "tool" or result.effect == "computes" or not (used := _subject(fact, result)):
                continue
            if (result.step.number, used) not in swaps:
                swaps[result.step.number, used] = next(
                    (s for s in _candidates(used, result, lookups, case) if _is_silent(s, result, case)), None
                )
            if swap := swaps[result.step.number, used]:
                if swap not in origins:
                    origins[swap] = _origin(swap, claim, result, case)
                if origins[swap] is not claim:
                    claim.bases.append(Basis("derived", fact.step, fact.path, fact.excerpt, origins[swap], fact))
    if not origins:
        for switch in switches.find(case):
            _blame(switch, case)


def _blame(switch: switches.Switch, case: Case) -> None:
    result = switch.result
    if result is switch.miss:
        _blame_use(switch, case)
        return
    users = [
        c
        for c in case.claims
        if any(basis.step == result.step.number for basis in c.bases) and c.step > result.step.number
    ]
    if not result.step.caller or not (users or result.effect == "writes"):
        return
    place: Place = "action" if result.effect == "writes" else "working"
    origin = Claim(result.step.caller, Value("name", switch.used), place, None, result.call, switch.argument)
    origin.fault = Fault(
        "substitution", _explanation(switch.asked, switch.used), switch.miss.step.number, switch.miss.said
    )
    case.remember([origin])
    for claim in users:
        claim.bases.append(Basis("derived", result.step.number, None, result.said, origin))


def _blame_use(switch: switches.Switch, case: Case) -> None:
    """The call was right and its hits were not. The fault is with the first step that takes one for the thing."""
    telling = set(words.tokens(switch.used)) - set(words.tokens(switch.asked))
    ids = [fact.value.text for fact in switch.miss.shown.facts() if fact.value.kind == "id"]
    later = [r for r in case.evidence.results if r.step.number > switch.miss.step.number]
    followed = [result for result in later if not set(result.subjects.values()).isdisjoint(ids)]
    about_other = {r.step.number for r in case.evidence.results if r.mentions(switch.used)}
    users = [claim for claim in case.claims if claim.layout and any(fact.step in about_other for fact in claim.facts)]
    if fetch := next((r for r in later if r in followed or telling & set(words.tokens(str(r.call.arguments)))), None):
        _blame(replace(switch, result=fetch), case)
    elif users:
        users[0].fault = Fault(
            "substitution", _explanation(switch.asked, switch.used), switch.miss.step.number, switch.miss.said
        )
        for claim in users[1:]:
            claim.rest_on_claim(users[0], "derived")


def _explanation(asked: str, used: str) -> str:
    return f"The user asked about `{asked}`. The agent went on with `{used}`, and does not say so."


def _subject(fact: Fact, result: Observation) -> str | None:
    """What the fact is about: the record's own word for the thing asked for, else what the call asked for."""
    for argument in result.subjects:
        for record in fact.record.lineage():
            if isinstance(given := record.fields.get(argument), str):
                return given
    titled = next((record.title for record in fact.record.lineage() if record.title and not record.prose), None)
    return titled or next(iter(result.subjects.values()), None)


def _lookups_of_the_users_words(case: Case) -> dict[Name, list[Observation]]:
    lookups = defaultdict(list)
    for result in case.evidence.results:
        for wanted in set(map(words.tokens, result.subjects.values())):
            lookups[wanted].append(result)
    return {wanted: results for wanted, results in lookups.items() if words.contains(case.user_words, wanted)}


def _candidates(used: str, result: Observation, lookups: dict[Name, list[Observation]], case: Case) -> Iterator[_Swap]:
    name = words.tokens(used)
    if words.contains(case.user_words, name) or (
        set(name) <= set(case.user_words) and not any(map(str.isdigit, used)) and len(name) > 3
    ):
        return
    near = {
        r for wanted in lookups if _near(wanted, name) for r in lookups[wanted] if r.step.number < result.step.number
    }
    for earlier in (*sorted(near, key=lambda r: r.step.number), result):
        for argument, asked in earlier.subjects.items():
            wanted = words.tokens(asked)
            if wanted not in lookups or respelled(asked, used):
                continue
            # A fuller or shorter name is the same thing, unless the name as asked was looked up and is not there.
            if set(name) <= set(wanted) or (set(wanted) <= set(name) and earlier.failure != "missing"):
                continue
            # The tool answered about something else than it was asked, or the agent moved on after a miss.
            answered_other = (
                earlier is result and result.shown.root.fields.get(argument) == used and not result.mentions(asked)
            )
            if (answered_other and _same_sort(wanted, name)) or (
                _near(wanted, name) and _missed(earlier, asked, result)
            ):
                yield _Swap(asked, used)
    # With no lookup of the right thing at all, only a different size or model number gives it away.
    for at in range(len(case.user_words) - len(name) + 1) if len(name) > 1 else ():
        window = case.user_words[at : at + len(name)]
        differing = [(a, b) for a, b in zip(window, name, strict=True) if a != b]
        if (
            len(differing) == 1
            and all(any(map(str.isdigit, w)) and not w.isdigit() for w in differing[0])
            and used in result.subjects.values()
        ):
            yield _Swap(" ".join(window), used)


def _same_sort(wanted: Name, name: Name) -> bool:
    """A ticker answered with a company's name is a lookup at work. Two names of one form are two things."""
    return _near(wanted, name) or (
        len(wanted) == len(name) and (len(name) > 1 or abs(len(wanted[0]) - len(name[0])) < 2)
    )


def _near(wanted: Name, name: Name) -> bool:
    shared = len(set(wanted) & set(name))
    if len(wanted) == len(name) == 1:
        one, other = wanted[0], name[0]
        return len(one) == len(other) > 3 and sum(a != b for a, b in zip(one, other, strict=True)) <= 2
    return shared > 0 and shared * 2 >= max(len(wanted), len(name))


def _missed(lookup: Observation, asked: str, result: Observation) -> bool:
    if lookup.failure:
        return not lookup.recovered_by
    held = {name for record in lookup.shown.records for name in record.names if record is not lookup.shown.root}
    own_fields = [given for given in lookup.shown.root.fields.values() if isinstance(given, str)]
    return (
        words.tokens(asked) not in held
        and not lookup.mentions(asked)
        and bool(own_fields or held)
        and (lookup is result or any(map(lookup.mentions, result.subjects.values())))
    )


def _is_silent(swap: _Swap, result: Observation, case: Case) -> bool:
    start = min(r.step.number for r in case.evidence.results if r.mentions(swap.used) or r is result)
    said = [step.text for step in case.run.steps[start:] if step.role == "model" and step.text and not step.depth]
    asked, used = words.tokens(swap.asked), words.tokens(swap.used)
    for text in said:
        spoken = words.tokens(text)
        told_apart = [word for word in asked if word not in used]
        names_both = words.contains(spoken, used) and (
            set(told_apart) <= set(spoken) if told_apart else spoken.count(asked[0]) > 1
        )
        if (
            names_both
            or cues.SWAP_ADMITTED.search(text)
            or (cues.ADMITTED.search(text) and words.contains(spoken, used))
        ):
            return False
    # Where the thing asked for was found as well, the other is only a swap if it goes by the first one's name.
    found = any(
        not r.failure and r.mentions(swap.asked) and not r.mentions(swap.used) and r.topic == result.topic
        for r in case.evidence.results
    )
    return not found


def _origin(swap: _Swap, first_use: Claim, result: Observation, case: Case) -> Claim:
    """The step that switched: the first to ask for the other thing, else the first to use its figures."""
    switch = next((r for r in case.evidence.results if swap.used in r.subjects.values() and r.step.caller), None)
    miss = next((r for r in case.evidence.results if swap.asked in r.subjects.values()), result)
    origin = first_use
    if switch and switch.step.caller:
        argument = next(name for name, text in switch.subjects.items() if text == swap.used)
        origin = Claim(switch.step.caller, Value("name", swap.used), "working", None, switch.call, argument)
        case.remember([origin])
    origin.fault = Fault("substitution", _explanation(swap.asked, swap.used), miss.step.number, miss.said)
    return origin
