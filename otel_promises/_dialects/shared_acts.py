"""Acts on a run's promises that other traces hold. They reach the run as one more record, which is never stored."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple, TypeVar

from otel_promises._dialects.acts import SHARED_ACTS, read_acts
from otel_promises._model.promises import Act
from otel_promises._model.span import LogRecord, Record

# A standing promise may be accepted by every run, and each of those must not have to read all the others.
MAX_SHARING_TRACES = 50
_MAX_VERSIONS = 50

Key = TypeVar("Key", bound=Hashable)


class Mentions(NamedTuple):
    """The promises that a run or a trace declares acts on."""

    ids: Sequence[str]
    # Those that it offers, withdraws or replaces.
    defined_ids: Sequence[str]
    # Each is a promise and the one that it supersedes.
    versions: Sequence[Sequence[str]]


def list_mentions(records: Iterable[Record]) -> Mentions:
    acts = [act for act in read_acts(records) if not act.inferred]
    versions = [(act.promise_id, act.supersedes) for act in acts if act.supersedes]
    replaced = [old for _, old in versions]
    defined = [act.promise_id for act in acts if act.act in ("offer", "withdraw")]
    return Mentions(sorted({*(act.promise_id for act in acts), *replaced}), sorted({*defined, *replaced}), versions)


def link(mentions: Mapping[Key, Mentions]) -> dict[Key, list[Key]]:
    """Map each run or trace to the others that it must take acts from. `mentions` is in order of start time."""
    speakers: dict[str, list[Key]] = defaultdict(list)
    for key, said in mentions.items():
        for promise_id in set(said.ids):
            if promise_id in said.defined_ids or len(speakers[promise_id]) < MAX_SHARING_TRACES:
                speakers[promise_id].append(key)
    neighbours = _index_versions(pair for said in mentions.values() for pair in said.versions)
    linked = {}
    for key, said in mentions.items():
        ids = _add_versions(said.ids, neighbours)
        if others := [other for other in dict.fromkeys(k for i in ids for k in speakers[i]) if other != key]:
            linked[key] = others
    return linked


def add_acts(records: list[Record], others: Iterable[Record]) -> list[Record]:
    """A run's records, and one that holds what `others` declare on its promises."""
    own = read_acts(records)
    pool = [act for act in read_acts(others) if not act.inferred]
    shared = [asdict(act) for act in select_related(own, pool) if act not in own] if pool else []
    return [*records, LogRecord(records[0].trace_id, "", SHARED_ACTS, body=shared)] if shared else records


def select_related(own: Sequence[Act], pool: Sequence[Act]) -> list[Act]:
    """The pool's acts on the same promises, and on their earlier and later versions."""
    neighbours = _index_versions((act.promise_id, act.supersedes) for act in (*own, *pool) if act.supersedes)
    ids = set(_add_versions([act.promise_id for act in own if not act.inferred], neighbours))
    return [act for act in pool if act.promise_id in ids]


def _index_versions(pairs: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    neighbours = defaultdict(list)
    for new, old in pairs:
        neighbours[new].append(old)
        neighbours[old].append(new)
    return neighbours


def _add_versions(ids: Iterable[str], neighbours: Mapping[str, list[str]]) -> list[str]:
    found = sorted(set(ids))
    limit = len(found) + _MAX_VERSIONS
    for promise_id in found:
        found += [other for other in neighbours.get(promise_id, ()) if other not in found][: limit - len(found)]
    return found
