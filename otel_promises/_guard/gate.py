"""Whether a set of runs may pass, and the same as JUnit XML."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args
from xml.etree import ElementTree

from otel_promises._instrument.redaction import Redactor
from otel_promises._model.diagnosis import Diagnosis, Verdict, open_items
from otel_promises._model.errors import InputError
from otel_promises._pipeline import Diagnosed
from otel_promises._report.text import counted, harmless

_VERDICTS = get_args(Verdict)
RATES = (*_VERDICTS, "grounding", "substitution", "recovery", "loop", "premature_end")
_KEYS = ("run", "kind", "tool")

# Ids change with each run of a test, so a fault is known by its run's label or task, its kind and the tool misread.
Fault = tuple[str | None, ...]


@dataclass(frozen=True)
class Result:
    name: str
    state: Literal["passed", "failed", "skipped"]
    summary: str
    found: Diagnosed | None = None


def lenient_verdict(diagnosis: Diagnosis) -> Verdict:
    """The verdict that a gate goes by where it allows suspect runs.

    An open item must not let a run pass that would be refused as undecidable without it.
    """
    if diagnosis.verdict != "suspect":
        return diagnosis.verdict
    open_values = sum(claim.open == "value" for claim in diagnosis.claims)
    least = max(open_values, not any(reader.whole for reader in diagnosis.read_by))
    is_traced = diagnosis.termination == "completed" and diagnosis.coverage.checked >= least
    return "grounded" if is_traced else "undecidable"


def faults_of(found: Diagnosed) -> list[Fault]:
    """The faults of a poisoned run, or the open items of a suspect one."""
    run, diagnosis = found
    faults = (fault for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault)
    kinds = [
        *((fault.kind, fault.observation) for fault in faults),
        *((f"open_{item.open}", item.observation) for item in open_items(diagnosis)),
    ]
    calls = ((kind, run.step(observation.step).call if observation else None) for kind, observation in kinds)
    return [(_name(found), kind, call.tool if call else None) for kind, call in calls]


def of_runs(runs: Sequence[Diagnosed], baseline: Sequence[Fault], *, failing: Sequence[str]) -> list[Result]:
    """`failing` holds the verdicts that fail a run."""
    known, results = Counter(baseline), []
    for found in runs:
        verdict, faults = found.diagnosis.verdict, Counter(faults_of(found))
        is_known = bool(faults) and not faults - known
        known -= faults
        is_refused = verdict in failing or lenient_verdict(found.diagnosis) in failing
        if verdict == "grounded":
            results.append(Result(_name(found), "passed", verdict, found))
        elif is_known or not is_refused:
            results.append(
                Result(_name(found), "skipped", f"{verdict}, {'in the baseline' if is_known else 'allowed'}", found)
            )
        else:
            summary = verdict if verdict in failing else f"{verdict}, with too little traced"
            results.append(Result(_name(found), "failed", summary, found))
    return results


def of_rates(
    stats: Mapping[str, Any], bounds: Sequence[tuple[str, str, float]], allowed: Sequence[Diagnosis] = ()
) -> list[Result]:
    """`allowed` holds the suspect runs that also count towards the rate of their lenient verdict."""
    added: Counter[str] = Counter(map(lenient_verdict, allowed))
    counts = added + Counter({row["verdict"]: row["runs"] for row in stats["verdicts"]})
    rates = {verdict: counts[verdict] / stats["runs"] for verdict in _VERDICTS}
    rates |= {name: row["rate"] for name, row in stats["rates"].items()}
    results = []
    for side, name, bound in bounds:
        title, rate = f"{name} at {'most' if side == 'max' else 'least'} {bound:.1%}", rates[name]
        if rate is None:
            results.append(Result(title, "skipped", "there was nothing to count"))
        else:
            holds = rate <= bound + 1e-12 if side == "max" else rate >= bound - 1e-12
            note = f", counting {counted(added[name], 'suspect run')}" if added[name] else ""
            results.append(Result(title, "passed" if holds else "failed", f"it is {rate:.1%}{note}"))
    return results


def read_baseline(path: Path) -> list[Fault]:
    try:
        faults = [tuple(entry[key] for key in _KEYS) for entry in json.loads(path.read_bytes())["faults"]]
        hash(tuple(faults))
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or '').lower()}; --update-baseline writes it") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: not a baseline that --update-baseline wrote") from None
    return faults


def baseline_text(runs: Sequence[Diagnosed]) -> str:
    faults = sorted((fault for found in runs for fault in faults_of(found)), key=str)
    return (
        json.dumps({"schema": 1, "faults": [dict(zip(_KEYS, fault, strict=True)) for fault in faults]}, indent=1) + "\n"
    )


def junit(results: Sequence[Result], details: Mapping[int, str]) -> str:
    """`details` is by a result's position."""
    counts = Counter(result.state for result in results)
    totals = {"tests": str(len(results)), "failures": str(counts["failed"]), "skipped": str(counts["skipped"])}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", totals, name="otel-promises", errors="0")
    for position, result in enumerate(results):
        group = "rates" if result.found is None else result.found.run.agent or "runs"
        case = ElementTree.SubElement(
            suite, "testcase", classname=_xml(f"otel-promises.{group}"), name=_xml(result.name)
        )
        if result.state != "passed":
            tag = "failure" if result.state == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=result.summary).text = _xml(details.get(position, ""))
    written: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return written.decode() + "\n"


def _name(found: Diagnosed) -> str:
    run = found.run
    return Redactor().text(run.label or " ".join((run.task or "").split()) or run.agent or "a run")[:200]


def _xml(text: str) -> str:
    return harmless(Redactor().text(text)).replace("\ufffe", "").replace("\uffff", "")
