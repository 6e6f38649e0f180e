"""Whether a set of runs may pass, and the same as JUnit XML."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, get_args
from xml.etree import ElementTree

from otel_promises._instrument.redaction import Redactor
from otel_promises._model.diagnosis import RULE_FAILED, Diagnosis, Finding, Verdict
from otel_promises._model.promises import Severity
from otel_promises._report.text import escape_controls, pluralize
from otel_promises._service import DiagnosedRun
from otel_promises._testing.baseline import Baseline, Fault, describe_finding, list_faults, name_run

_VERDICTS = get_args(Verdict)
_SEVERITIES = get_args(Severity)
RATES = (*_VERDICTS, "grounding", "substitution", "recovery", "loop", "premature_end")


@dataclass(frozen=True)
class Result:
    name: str
    state: Literal["passed", "failed", "skipped"]
    summary: str
    found: DiagnosedRun | None = None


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


def list_findings(found: DiagnosedRun, severity: Severity | None) -> list[Finding]:
    """The findings that are at least that severe. A rule that raised always counts, since it checked nothing."""
    refused = _SEVERITIES[_SEVERITIES.index(severity) :] if severity else ()
    return [
        finding for finding in found.diagnosis.findings if finding.severity in refused or finding.code == RULE_FAILED
    ]


def list_entries(found: DiagnosedRun, severity: Severity | None) -> list[Fault]:
    """What a baseline has to hold for this run to be known."""
    return [*list_faults(found), *(describe_finding(found, finding) for finding in list_findings(found, severity))]


def of_runs(
    runs: Sequence[DiagnosedRun], baseline: Baseline, *, failing: Sequence[str], severity: Severity | None = None
) -> list[Result]:
    """`failing` holds the verdicts that fail a run, and `severity` is the least at which a finding does."""
    entries = [list_entries(found, severity) for found in runs]
    excused = iter(baseline.excuse([entry for some in entries for entry in some]))
    results = []
    for found, some in zip(runs, entries, strict=True):
        verdict, name, findings = found.diagnosis.verdict, name_run(found), list_findings(found, severity)
        known = list(islice(excused, len(some) - len(findings)))
        codes = [finding.code for finding in findings if not next(excused)]
        is_known = bool(known) and all(known)
        if not is_known and (verdict in failing or lenient_verdict(found.diagnosis) in failing):
            summary = verdict if verdict in failing else f"{verdict}, with too little traced"
            results.append(Result(name, "failed", summary, found))
        elif codes:
            results.append(Result(name, "failed", f"{verdict}, with {', '.join(dict.fromkeys(codes))}", found))
        elif verdict == "grounded" and not findings:
            results.append(Result(name, "passed", verdict, found))
        else:
            why = "in the baseline" if is_known or verdict == "grounded" else "allowed"
            results.append(Result(name, "skipped", f"{verdict}, {why}", found))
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
            note = f", counting {pluralize(added[name], 'suspect run')}" if added[name] else ""
            results.append(Result(title, "passed" if holds else "failed", f"it is {rate:.1%}{note}"))
    return results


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


def _xml(text: str) -> str:
    return escape_controls(Redactor().scrub_text(text)).replace("\ufffe", "").replace("\uffff", "")
