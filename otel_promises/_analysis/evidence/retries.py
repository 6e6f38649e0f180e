"""Whether a later call makes good one that did not deliver, or quietly asks for something else."""

import re

from rapidfuzz.distance import OSA

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.index import Evidence, Observation
from otel_promises._text import words

# Arguments that phrase a search or shape its result, and so name no particular thing.
_WORDING = re.compile(
    r"(?i)q|.*(?:query|search|keyword|terms?$|text|pattern|filter|limit|page|cursor|offset|timeout|format|sort).*"
)


def is_respelling(one: str, other: str) -> bool:
    """The same name but for case, spacing, plurals or two letters swapped. One letter more or less is another name."""
    first, second = (words.tokenize(text) for text in (one, other))
    left, right = "".join(first), "".join(second)
    if left.lstrip("0") == right.lstrip("0") or sorted(first) == sorted(second):
        return True
    has_same_digits = re.findall(r"\d", left) == re.findall(r"\d", right)
    return has_same_digits and sorted(left) == sorted(right) and OSA.distance(left, right, score_cutoff=1) <= 1


def list_changed_arguments(later: Observation, earlier: Observation) -> list[tuple[str, str]]:
    """Return the old and the new value of each argument in which two calls of one tool name different things."""
    before, after = (dict(tools.list_scalars(result.call.arguments)) for result in (earlier, later))
    shared = (name for name in before if name in after and not _WORDING.fullmatch(name))
    pairs = ((str(before[name]), str(after[name])) for name in shared)
    return [(old, new) for old, new in pairs if old != earlier.code and not is_respelling(old, new)]


def makes_good(later: Observation, earlier: Observation, evidence: Evidence) -> bool:
    is_next_page = earlier.shortfall and later.shortfall and earlier.shortfall.kind == later.shortfall.kind == "partial"
    falls_short = later.shortfall and later.shortfall.kind != "caveat" and not later.shortfall.limit
    if (falls_short and not is_next_page) or later.effect == "notes":
        return False
    if later.request == earlier.request:
        return True
    # A draft or a preview is made good by the write that is given its id.
    if earlier.shortfall and earlier.shortfall.kind == "not_applied" and later.effect == "writes":
        ids = {fact.value.text for fact in earlier.parsed.root.facts if fact.value.kind == "id"}
        if (ids - set(earlier.subjects.values())) & set(later.subjects.values()):
            return True
    if later.effect == "computes" and earlier.effect != "computes":
        return False
    # Calls of one reply were all made before the model saw any of their results.
    if later.step.caller is not None and later.step.caller == earlier.step.caller:
        return False
    if earlier.code and later.code:
        return _reruns(later, earlier)
    if tools.get_name(later.call) == tools.get_name(earlier.call):
        return not any(
            _is_another_request(old, new, earlier, evidence) for old, new in list_changed_arguments(later, earlier)
        )
    # Another tool stands in if it does the same kind of thing, on the same topic or with the same wording.
    is_about_another = any(
        later.subjects.get(name, text) != text
        for name, text in earlier.subjects.items()
        if not _WORDING.fullmatch(name)
    )
    if (later.effect == "writes") != (earlier.effect == "writes") or is_about_another:
        return False
    verbs = words.find_terms(" ".join(tools.WRITES))
    if later.effect == "writes":
        if later.topic & earlier.topic and set(later.subjects.items()) & set(earlier.subjects.items()):
            return True
        return not (later.topic - verbs).isdisjoint(earlier.topic) and not (later.topic & verbs).isdisjoint(
            earlier.topic | words.find_terms("send publish apply submit confirm")
        )
    returned = {
        term for entity in later.parsed.entities[:20] for name in entity.fields for term in words.find_terms(name)
    }
    return not earlier.topic.isdisjoint(later.topic | returned) and not earlier.topic.isdisjoint(
        returned | later.topic - verbs
    )


def _reruns(later: Observation, earlier: Observation) -> bool:
    """A command or a query is made good by a later one that starts the same program, or is about the same things."""
    if re.search(r"(?m)^\s*\w+ ?= ?0(?:\.0+)?\s*(?:#.*)?$", later.code) and "= 0" not in earlier.code:
        return False  # a script that sets the missing thing to zero and goes on
    if earlier.effect == "writes":
        return (
            later.effect == "writes"
            and tools.list_command_words(later.code)[:2] == tools.list_command_words(earlier.code)[:2]
        )
    is_related = not words.find_terms(later.code[:500]).isdisjoint(words.find_terms(earlier.code[:500]))
    # In a long session at a terminal, the agent finds its way by other commands.
    has_moved_on = later.number - earlier.number > 4
    return later.effect != "writes" and later.call.tool == earlier.call.tool and (is_related or has_moved_on)


def _is_another_request(old: str, new: str, earlier: Observation, evidence: Evidence) -> bool:
    """Where the user had named both things, the second is no retry of the first."""
    asked = [request for request in evidence.requests if request.number < earlier.number][-1:]
    named = (
        words.contains(words.tokenize(request.step.text), words.tokenize(text))
        for request in asked
        for text in (old, new)
    )
    return bool(asked) and old not in new and all(named)
