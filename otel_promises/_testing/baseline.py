"""The faults that a team already knows of, so that `check` fails only on new ones."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from otel_promises._instrument.redaction import Redactor
from otel_promises._model.diagnosis import FAULT_KINDS, Finding, StepRef
from otel_promises._model.errors import InputError
from otel_promises._model.span import PLACEHOLDER
from otel_promises._queries import list_open_items
from otel_promises._service import DiagnosedRun

_KINDS = FAULT_KINDS
_NUMBER = re.compile(r"(?<![\w.,-])(?:0|[1-9]\d{0,2}(?:,\d{3}){1,6}|[1-9]\d{0,20})(?:\.\d{1,6})?(?![\w-]|[.,]\d)")
# What differs between two runs of one test.
_INCIDENTAL = re.compile(r"(?i)\bsteps? \d+(?:(?:, | and | to )\d+)*|\b[0-9a-f]{32}\b")


class Fault(NamedTuple):
    """Ids change with each run of a test, so a fault is known by these."""

    run: str
    # A kind of fault, `open_` and the kind of an open item, or a finding's code.
    kind: str
    # The tool whose result was misread.
    tool: str | None
    # What was wrong. None in a file of an earlier release, which did not record it.
    values: frozenset[str] | None


class Baseline:
    def __init__(self, entries: Iterable[Fault] = ()) -> None:
        self._unused: dict[str, list[Fault]] = defaultdict(list)
        self.has_old_entries = False
        for entry in entries:
            self._unused[entry.run].append(entry)
            self.has_old_entries |= entry.values is None

    def excuse(self, faults: Sequence[Fault]) -> list[bool]:
        """Say which faults have an entry. Each entry excuses one, and the closer matches take theirs first."""
        excused = [False] * len(faults)
        for fits in (Fault.__eq__, _covers, _names, _may_have_named):
            for place, fault in enumerate(faults):
                entries = self._unused[fault.run]
                if not excused[place] and (fitting := [entry for entry in entries if fits(entry, fault)]):
                    entries.remove(min(fitting, key=lambda entry: len(entry.values or ())))
                    excused[place] = True
        return excused


def _covers(entry: Fault, fault: Fault) -> bool:
    return entry[:3] == fault[:3] and entry.values is not None and entry.values.issuperset(fault.values or ())


def _names(entry: Fault, fault: Fault) -> bool:
    return entry.values is None and entry[:3] == fault[:3]


def _may_have_named(entry: Fault, fault: Fault) -> bool:
    """The release that wrote an entry with no values often gave the same fault another kind or tool."""
    return entry.values is None and entry.kind in _KINDS and (fault.kind in _KINDS or fault.kind.startswith("open_"))


def list_faults(found: DiagnosedRun) -> list[Fault]:
    """The faults of a poisoned run, or the open items of a suspect one."""
    run, diagnosis = found
    name = name_run(found)

    def describe(
        kind: str, step: StepRef, observation: StepRef | None, claim_id: str | None, *, is_open: bool
    ) -> Fault:
        call = run.step(observation.step).call if observation else None
        # One step can hold several wrong values, and only the first is the diagnosis's own.
        beside = (c for c in diagnosis.claims if c.step.step == step.step and (c.open if is_open else c.kind))
        claims = [*beside, *(claim for claim in diagnosis.claims if claim.id == claim_id)]
        values = (("written: " if c.place == "action" else "") + _normalize(c.value or c.text) for c in claims)
        return Fault(name, kind, call.tool if call else None, frozenset(values))

    faults = (fault for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault)
    return [
        *(describe(f.kind, f, f.observation, f.claim_id, is_open=False) for f in faults),
        *(describe(f"open_{i.open}", i, i.observation, i.claim_id, is_open=True) for i in list_open_items(diagnosis)),
    ]


def describe_finding(found: DiagnosedRun, finding: Finding) -> Fault:
    return Fault(name_run(found), finding.code, None, frozenset([_normalize(_INCIDENTAL.sub("…", finding.message))]))


def name_run(found: DiagnosedRun) -> str:
    run = found.run
    return Redactor().scrub_text(run.label or " ".join((run.task or "").split()) or run.agent or "a run")[:200]


def read(path: Path) -> Baseline:
    try:
        return Baseline(map(_read_entry, json.loads(path.read_bytes())["faults"]))
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or '').lower()}; --update-baseline writes it") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path}: not a baseline that --update-baseline wrote") from None


def render(faults: Iterable[Fault]) -> str:
    entries = sorted((fault._asdict() | {"values": sorted(fault.values or ())} for fault in faults), key=str)
    return json.dumps({"schema": 1, "faults": entries}, indent=1) + "\n"


def _read_entry(entry: dict[str, Any]) -> Fault:
    values = entry.get("values")
    if not (isinstance(values, list | None) and isinstance(entry["kind"], str)):
        raise TypeError
    return Fault(
        entry["run"], entry["kind"], entry["tool"], None if values is None else frozenset(map(_normalize, values))
    )


def _normalize(text: str) -> str:
    """Make `$1,495.00` and `$1495` one value, and keep credentials out of a file that gets committed."""
    scrubbed = PLACEHOLDER.sub("[redacted]", Redactor().scrub_text(text))
    plain = _NUMBER.sub(lambda number: f"{Decimal(number[0].replace(',', '')).normalize():f}", scrubbed)
    return " ".join(plain.replace("**", "").casefold().split())
