"""Whether a set of runs may pass, and the same as JUnit XML."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from otel_promises._instrument.redaction import Redactor
from otel_promises._model.errors import InputError
from otel_promises._pipeline import Diagnosed
from otel_promises._report.text import harmless

RATES = ("poisoned", "grounded", "undecidable", "grounding", "substitution", "recovery", "loop", "premature_end")
_KEYS = ("run", "kind", "tool")

# Ids change with each run of a test, so a fault is known by its run's label or task, its kind and the tool misread.
Fault = tuple[str | None, ...]


@dataclass(frozen=True)
class Result:
    name: str
    state: Literal["passed", "failed", "skipped"]
    summary: str
    found: Diagnosed | None = None


def faults_of(found: Diagnosed) -> list[Fault]:
    run, diagnosis = found
    faults = (fault for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault)
    calls = ((fault.kind, run.step(fault.observation.step).call if fault.observation else None) for fault in faults)
    return [(_name(found), kind, call.tool if call else None) for kind, call in calls]


def of_runs(runs: Sequence[Diagnosed], baseline: Sequence[Fault], *, failing: Sequence[str]) -> list[Result]:
    """`failing` holds the verdicts that fail a run."""
    known, results = Counter(baseline), []
    for found in runs:
        verdict, faults = found.diagnosis.verdict, Counter(faults_of(found))
        is_known = bool(faults) and not faults - known
        known -= faults
        if verdict == "grounded":
            results.append(Result(_name(found), "passed", verdict, found))
        elif is_known or verdict not in failing:
            results.append(
                Result(_name(found), "skipped", f"{verdict}, {'in the baseline' if is_known else 'allowed'}", found)
            )
        else:
            results.append(Result(_name(found), "failed", verdict, found))
    return results


def of_rates(stats: Mapping[str, Any], bounds: Sequence[tuple[str, str, float]]) -> list[Result]:
    rates = dict.fromkeys(RATES[:3], 0.0) | {row["verdict"]: row["rate"] for row in stats["verdicts"]}
    rates |= {name: row["rate"] for name, row in stats["rates"].items()}
    results = []
    for side, name, bound in bounds:
        title, rate = f"{name} at {'most' if side == 'max' else 'least'} {bound:.1%}", rates[name]
        if rate is None:
            results.append(Result(title, "skipped", "there was nothing to count"))
        else:
            holds = rate <= bound + 1e-12 if side == "max" else rate >= bound - 1e-12
            results.append(Result(title, "passed" if holds else "failed", f"it is {rate:.1%}"))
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
