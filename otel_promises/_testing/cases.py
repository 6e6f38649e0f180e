"""Labelled runs as cases: read from a `cases.jsonl`, taken from the store's labels, or written to a folder."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from otel_promises._analysis.assessments.quotes import find_step
from otel_promises._api.reports import scrub_records
from otel_promises._api.sources import Sources
from otel_promises._formats import otlp_json, reader, transcript
from otel_promises._formats.problems import raise_if_fatal
from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._model.span import READING, VERDICT, Record
from otel_promises._queries import find_label
from otel_promises._service import DiagnosedRun
from otel_promises._store import engine
from otel_promises._store.cache import stored_runs
from otel_promises._store.cache.analyses import open_analyzed
from otel_promises._store.labelled import list_labelled
from otel_promises._store.store import Store

INDEX = "cases.jsonl"
LABELS = ("healthy", "poisoned", "verdict", "blamed", "failed")
_LISTS = ("kinds", "verdicts", "poisoned_spans", "poisoned_messages", "observation_spans", "observation_messages")
_RUNS_IN_A_READ = 50


@dataclass(frozen=True, slots=True)
class Case:
    # A line of `cases.jsonl`: `id`, `label`, `note` and what is expected.
    fields: dict[str, Any]
    # With no label and no judge's reading among them.
    records: list[Record]


def find_sets(path: Path) -> list[Path]:
    """The file itself, a folder's `cases.jsonl`, or those of its subfolders."""
    if not path.is_dir():
        return [path]
    if found := [path / INDEX] if (path / INDEX).is_file() else sorted(path.glob(f"*/{INDEX}")):
        return found
    raise InputError(f"{path}: holds no {INDEX}, and nor does a folder in it")


def read_cases(path: Path) -> list[Case]:
    cases = []
    for number, fields in _read_lines(path):
        try:
            _check(fields)
            cases.append(Case({"id": f"line {number}", **fields}, _read_records(fields, path.parent)))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not cases:
        raise InputError(f"{path}: holds no case")
    return cases


def list_labelled_runs(store: Store, settings: Settings) -> Iterator[tuple[list[Record], DiagnosedRun]]:
    with store.translate_errors():
        analyzed = open_analyzed(store, settings)
        among = engine.sql_in("trace_id", list_labelled(analyzed))
        found = analyzed.execute(f"SELECT run_id FROM internal.analyses WHERE {among} ORDER BY start_ns, 1")
        run_ids = list(dict.fromkeys(run_id for (run_id,) in found.fetchall() if run_id))
        for start in range(0, len(run_ids), _RUNS_IN_A_READ):
            yield from stored_runs.load(analyzed, run_ids[start : start + _RUNS_IN_A_READ])


def make_case(records: Sequence[Record], found: DiagnosedRun) -> Case | None:
    """None for a run with no label that holds."""
    run, label = found.run, find_label(found.run.readings)
    if label is None or (step := find_step(run, label.assessments[0].at)) is None:
        return None
    said = label.assessments[0]
    fields: dict[str, Any] = {"id": run.run_id, "label": "healthy" if said.outcome == "sound" else "poisoned"}
    if said.outcome != "sound":
        fields |= {"poisoned_spans": [step.span_id]} | ({"kinds": [said.kind]} if said.kind else {})
    fields |= {"note": said.reason, "labelled_by": label.assessor}
    return Case(fields, _without_assessments(records))


def write_cases(cases: Sequence[Case], folder: Path) -> int:
    """Add the cases to the folder, in place of those with the same id. Return how many it then holds."""
    index = folder / INDEX
    if not index.exists() and folder.exists() and not (folder.is_dir() and set(os.listdir(folder)) <= {"traces"}):
        raise InputError(f"{folder}: exists, and is no folder of cases; name a new one, or one with a {INDEX}")
    ids = {case.fields["id"] for case in cases}
    held = [fields for _, fields in _read_lines(index)] if index.exists() else []
    lines = {str(fields["id"]) if str(fields.get("id")) in ids else n: fields for n, fields in enumerate(held)}
    try:
        (folder / "traces").mkdir(parents=True, exist_ok=True)
        for case in cases:
            name = f"traces/{(run_id := case.fields['id'])}.json"
            requests = otlp_json.write(scrub_records(case.records))
            _replace(folder / name, b"".join(orjson.dumps(request) + b"\n" for request in requests))
            lines[run_id] = {**case.fields, "file": name, "trace_id": run_id}
        text = "".join(json.dumps(fields, ensure_ascii=False) + "\n" for fields in lines.values())
        _replace(index, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {(error.strerror or '').lower()}") from None
    return len(lines)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)


def _read_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'unreadable').lower()}") from None
    except ValueError:
        raise InputError(f"{path}: not text in UTF-8") from None
    for number, line in enumerate(lines, 1):
        try:
            fields = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: not JSON ({error}); a case takes one line") from None
        if not isinstance(fields, dict):
            raise InputError(f"{path}, line {number}: a case must be a JSON object")
        if line.strip():
            yield number, fields


def _check(fields: dict[str, Any]) -> None:
    label, place = fields.get("label"), "messages" if "messages" in fields else "spans"
    if label not in LABELS:
        raise InputError(f"a case's `label` must be one of {', '.join(LABELS)}")
    if "messages" not in fields and not isinstance(fields.get("file"), str):
        raise InputError("a case needs `messages`, or the `file` of a trace")
    needed = {"poisoned": f"poisoned_{place}", "blamed": f"poisoned_{place}", "verdict": "verdicts"}.get(label)
    for key in _LISTS:
        if (key == needed or fields.get(key) is not None) and not isinstance(fields.get(key), list):
            raise InputError(f"a `{label}` case needs a list as `{key}`")


def _read_records(fields: dict[str, Any], folder: Path) -> list[Record]:
    """The analysis is given nothing of a case but its run."""
    if "messages" in fields:
        return list(transcript.read({key: fields[key] for key in ("messages", "tools") if key in fields}))
    if not os.path.isfile(path := folder / fields["file"]):
        raise InputError(f"{path}: no such file")
    groups = Sources.grouped(_without_assessments(list(reader.read([str(path)], raise_if_fatal))))
    wanted = fields.get("trace_id")
    groups = [group for group in groups if not wanted or any(record.trace_id == wanted for record in group)]
    if len(groups) != 1:
        raise InputError(f"{path}: " + (f"has no trace {wanted}" if wanted else "give the `trace_id` of one run in it"))
    return groups[0]


def _without_assessments(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if READING not in record.attributes and VERDICT not in record.attributes]
