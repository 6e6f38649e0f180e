"""The output of `diagnose`: the verdict, the wrong or open claim, and the chain from it back to the step."""

from otel_promises._model.diagnosis import Claim, Diagnosis, Finding, PoisonedStep, Source, Suspect
from otel_promises._model.run import Run
from otel_promises._queries import list_open_items
from otel_promises._report.fault_summary import (
    KIND_IN_WORDS,
    ONLY_A_LEAD,
    OPEN_IN_WORDS,
    PLACES,
    describe_finder,
    describe_scope,
    find_actions,
    find_chain,
    list_causes,
    name_finder,
)
from otel_promises._report.links import make_viewer_links
from otel_promises._report.text import (
    COLOUR_OF_VERDICT,
    ID_CHARS,
    TerminalPage,
    escape_controls,
    format_call,
    pluralize,
)
from otel_promises._review.catalogue import BREACHES

_SHOWN_CLAIMS = 6
_SHOWN_SUSPECTS = 3
_SHOWN_LINKS = 12


def render(run: Run, diagnosis: Diagnosis, width: int) -> str:
    page = TerminalPage(width)
    fault, items = diagnosis.poisoned_step, list_open_items(diagnosis)
    start = fault or next(iter(items), None)
    page.add(_format_headline(diagnosis), fg=COLOUR_OF_VERDICT[diagnosis.verdict], bold=True)
    page.add(
        ", ".join(filter(None, (f"run {run.run_id[:ID_CHARS]}", run.label, run.agent, _describe_length(run)))), dim=True
    )
    if start and (diagnosis.read_by or start.found_by != "rules"):
        page.add(describe_finder(diagnosis, start.found_by), dim=True)
    if causes := list_causes(diagnosis):
        page.add_heading("Likeliest causes of the complaint")
        for number, reason in causes[:_SHOWN_CLAIMS]:
            page.add(reason, _format_prefix(number), limit=4)
    if fault:
        _add_fault(page, run, diagnosis, fault)
    elif items:
        _add_open_items(page, run, diagnosis, items)
    else:
        _add_traced_claims(page, run, diagnosis)
    _add_notes(page, diagnosis)
    # The answer itself is always a suspect. Alone, it tells a reader nothing.
    if not start and not causes and any(suspect.step != run.answer for suspect in diagnosis.suspects):
        page.add_heading("If you know that it went wrong, look at")
        for suspect in diagnosis.suspects[:_SHOWN_SUSPECTS]:
            page.add(suspect.why, _format_prefix(suspect.step), limit=3)
    # Never wrapped, so that they can be clicked.
    page.lines += map(escape_controls, make_viewer_links(run, start.step if start else None).values())
    return str(page)


def _add_notes(page: TerminalPage, diagnosis: Diagnosis) -> None:
    """Add the gaps, the findings and what other evaluators said."""
    if diagnosis.gaps:
        page.add_heading("What could not be checked")
    for gap in diagnosis.gaps:
        page.add(f"{gap.message} Fix: {gap.fix}", "  - ")
    # What a judge contradicts is shown above, as a fault or an open item.
    noticed = [finding for finding in diagnosis.findings if finding.code != "model_contradicted"]
    if findings := [finding for finding in noticed if finding.severity != "info" or not diagnosis.poisoned_step]:
        _add_findings(page, findings)
    if evaluated := [item for item in diagnosis.assessments if item.role == "evaluator"]:
        page.add_heading("Other evaluators said")
        for item in evaluated[-_SHOWN_CLAIMS:]:
            page.add(f"{item.assessor}: {item.reason}", _format_prefix(item.step.step if item.step else 0), limit=3)


def _add_findings(page: TerminalPage, findings: list[Finding]) -> None:
    for title, are_breaches in (("Promises breached", True), ("Also noticed", False)):
        if some := [finding for finding in findings if (finding.code in BREACHES) == are_breaches]:
            page.add_heading(title)
        for finding in some:
            name = f"{finding.code} ({finding.severity})" if are_breaches else finding.severity
            where = f" (step {', '.join(str(step.step) for step in finding.steps[:5])})" if finding.steps else ""
            page.add(f"{name}: {finding.message}{where}", "  - ", limit=4)


def _format_headline(diagnosis: Diagnosis) -> str:
    if fault := diagnosis.poisoned_step:
        return f"POISONED at step {fault.step}: the agent {KIND_IN_WORDS[fault.kind]} ({fault.kind})"
    if (items := list_open_items(diagnosis)) and items[0].open:
        return f"SUSPECT at step {items[0].step}: the agent {OPEN_IN_WORDS[items[0].open]}"
    return f"{diagnosis.verdict.upper()}: {describe_scope(diagnosis)}"


def _describe_length(run: Run) -> str:
    return pluralize(len(run.steps), "step") + ("" if run.termination == "completed" else f", {run.termination}")


def _add_fault(page: TerminalPage, run: Run, diagnosis: Diagnosis, fault: PoisonedStep) -> None:
    _add_chain(page, run, diagnosis, fault, "Wrong claim", fault.explanation)
    if diagnosis.other_poisoned_steps:
        page.add_heading("Other faults")
        for other in diagnosis.other_poisoned_steps:
            finder = "" if other.found_by == fault.found_by else f" (found by {name_finder(other.found_by)})"
            page.add(f"{other.kind}{finder}: {other.explanation}", _format_prefix(other.step), limit=3)
    _add_fix(page, fault)


def _add_open_items(page: TerminalPage, run: Run, diagnosis: Diagnosis, items: list[Suspect]) -> None:
    page.add(ONLY_A_LEAD)
    _add_chain(page, run, diagnosis, items[0], "Open claim", items[0].why)
    if items[1:]:
        page.add_heading("Also open")
        for other in items[1:]:
            page.add(f"{other.open}: {other.why}", _format_prefix(other.step), limit=3)
    _add_fix(page, items[0])


def _add_chain(
    page: TerminalPage, run: Run, diagnosis: Diagnosis, start: PoisonedStep | Suspect, title: str, explanation: str
) -> None:
    """Add the claim that the user read, its chain back to `start`, the misread result and the affected writes."""
    origin = next(claim for claim in diagnosis.claims if claim.id == start.claim_id)
    chain = find_chain(origin, diagnosis)
    page.add_heading(title)
    page.add(chain[0][0].text, "  ", limit=3)

    page.add_heading("Traced back")
    links = [link for claim, source in chain for link in _describe_link(run, claim, source)]
    links = [link for position, link in enumerate(links) if link not in links[position + 1 :]]
    if len(links) > _SHOWN_LINKS:
        links[_SHOWN_LINKS // 2 : -_SHOWN_LINKS // 2] = [(0, f"… {pluralize(len(links) - _SHOWN_LINKS, 'more link')}")]
    for number, text in links[:-1]:
        page.add(text, _format_prefix(number), limit=2)
    page.add(links[-1][1], _format_prefix(start.step, ">"), limit=2, fg=COLOUR_OF_VERDICT[diagnosis.verdict])
    page.add(explanation, _format_prefix(0), bold=True)

    if start.observation:
        seen = run.step(start.observation.step)
        speaker = seen.call.tool if seen.call and seen.call.tool else f"the {seen.role}"
        reaction = "went on with" if isinstance(start, Suspect) else "took it as"
        page.add_columns(
            (f"Step {seen.number}: {speaker} said", start.observed or seen.text or "(nothing)"),
            (f"Step {start.step}: the agent {reaction}", origin.text),
        )
    if actions := find_actions(run, diagnosis):
        page.add_heading("Actions based on it")
        for step in actions[:_SHOWN_CLAIMS]:
            page.add(
                f"{format_call(step.call)} -> {step.text}" if step.call else step.text,
                _format_prefix(step.number),
                limit=2,
            )
        if actions[_SHOWN_CLAIMS:]:
            page.add(f"… and {len(actions[_SHOWN_CLAIMS:])} more", _format_prefix(0))


def _add_fix(page: TerminalPage, start: PoisonedStep | Suspect) -> None:
    page.add_heading("To close it" if isinstance(start, Suspect) else "Fix")
    page.add(start.fix or "", "  ")
    is_message = start.message_index is not None
    where = f"messages[{start.message_index}]" if is_message else f"span {start.span_id}, trace {start.trace_id}"
    page.add(f"Step {start.step} is {where}", "  ", dim=True)


def _describe_link(run: Run, claim: Claim, source: Source | None) -> list[tuple[int, str]]:
    step = run.step(claim.step.step)
    is_call = any(claim.text.startswith(f"{call.tool}(") for call in step.calls)
    who = f"{step.agent} " if step.agent and step.agent != run.agent else ""
    links = [(step.number, f"{who}called {claim.text}" if is_call else f"{who}said “{claim.text}”")]
    if source and (through := run.step(source.step)).call:
        links.append((through.number, f"{through.call.tool} returned {source.excerpt}"))
    return links


def _add_traced_claims(page: TerminalPage, run: Run, diagnosis: Diagnosis) -> None:
    delivered = [claim for claim in diagnosis.claims if claim.place in PLACES[:3]] or list(diagnosis.claims)
    supported = [claim for claim in delivered if claim.status == "supported" and claim.sources]
    unchecked = [claim for claim in delivered if claim.status == "unchecked"]
    by_id = {claim.id: claim for claim in diagnosis.claims}
    for claims, title in ((supported, "traced"), (unchecked, "not checked")):
        if claims:
            page.add_heading(f"{pluralize(len(claims), 'claim')} {title}")
        latest = {claim.value: claim for claim in claims}.values()
        shown = sorted(latest, key=lambda claim: (PLACES.index(claim.place), -claim.step.step))
        for claim in shown[:_SHOWN_CLAIMS]:
            first = _find_first_statement(claim, by_id)
            if claims is supported:
                page.add(f"{claim.value} <- {_describe_source(run, first)}", "  ", limit=1)
            else:
                why = first.explanation or ""
                page.add(why if why.startswith(claim.value) else f"{claim.value}: {why}", "  ", limit=2)
        if shown[_SHOWN_CLAIMS:]:
            page.add("… --json lists them all", "  ", dim=True)


def _find_first_statement(claim: Claim, by_id: dict[str, Claim]) -> Claim:
    """Go back through echoes and repeats, which are no evidence, to where the agent first gave the value."""
    while claim.sources and claim.sources[0].relation == "relayed":
        earlier = by_id.get(claim.sources[0].claim_id or "")
        if not earlier or earlier.status != claim.status or earlier.step.step >= claim.step.step:
            break
        claim = earlier
    return claim


def _describe_source(run: Run, claim: Claim) -> str:
    if not claim.sources or claim.sources[0].relation == "derived":
        numbers = ", ".join(map(str, sorted({source.step for source in claim.sources})))
        return (claim.formula or "worked out") + (f" from step {numbers}" if numbers else "")
    step = run.step(claim.sources[0].step)
    return f"step {step.number}, {step.call.tool if step.call else step.role}: {claim.sources[0].excerpt}"


def _format_prefix(number: int, mark: str = " ") -> str:
    return f"{mark} step {number:<3} " if number else " " * 11
