"""Each breach, beside a near miss that must not fire. The acts go through the real SDK and the store."""

from datetime import timedelta
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises
from otel_promises._dialects.shared_acts import MAX_SHARING_TRACES, Mentions, link
from otel_promises._review.catalogue import BREACHES
from tests.support.commands import json_lines, query, run
from tests.support.servers import serving
from tests.support.traces import PRICE, Trace, asks, message, priced, saved

BODY = "summarise the report in plain words"
MANIFEST = f"""
agents:
  - id: boss
  - id: clerk
    promises:
      - {{id: summary, target: boss, body: {BODY}}}
"""


def offer(**changes):
    return promises.offer(**{"name": "summary", "by": "clerk", "to": "boss", "body": BODY} | changes)


def work(agent="clerk", task="Summarise the report.", answer="It is about shelves."):
    @promises.tool(name=f"ask_{agent}")
    def delegate():
        with promises.record(agent, task=task) as inner:
            inner.answer(answer)
        return answer

    delegate()


def check(promise, **changes):
    promise.assess(**{"kept": True, "by": "boss", "criterion": "it reads plainly"} | changes)


def kept(promise=None, *, accepts=({},), **assessment):
    promise = promise or offer()
    for changes in accepts:
        promise.accept(**{"by": "boss"} | changes)
    work()
    check(promise, **assessment)
    return promise


def unchecked():
    promise = offer()
    promise.accept(by="boss")
    work()
    return promise


def refused(times, *, settles):
    promise = None
    for _ in range(times):
        promise = offer(supersedes=promise)
        promise.refuse(by="boss", reason="too long")
    if settles:
        kept(offer(supersedes=promise))


def redone(*, is_checked_again):
    promise = kept(kept=False)
    work()
    if is_checked_again:
        check(promise)


def withdrawn(*, is_replaced):
    promise = offer()
    promise.accept(by="boss")
    promise.withdraw(reason="no time")
    if is_replaced:
        kept(offer())


def accepted_in_version(number):
    first = offer(version="1")
    second = offer(version="2", supersedes=first)
    (first, second)[number - 1].accept(by="boss")
    kept(second)


def audited(price):
    promise = offer()
    promise.accept(by="boss")

    @promises.tool
    def ask_clerk():
        with promises.record("clerk", task="Summarise the report.") as inner:
            promises.tool(name="get_price")(lambda: PRICE)()
            inner.answer(f"The oak shelf costs £{price}.")
        return f"The oak shelf costs £{price}."

    said = ask_clerk()
    check(promise, by="auditor")
    return said


def dangling():
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(7, 7, True))):  # an offer that is not sampled
        lost = offer()
    lost.accept(by="boss")


EXPECTING = MANIFEST + "expectations:\n  - {id: plain, about: summary, verifier: boss, severity: error}"
# What fires and what does not, each with its manifest if it has one.
CASES = {
    "imposition": (lambda: (kept(), work("intern")), kept),
    "empty_body": (lambda: kept(offer(body=" ")), kept),
    "contradictory_body": (
        lambda: kept(offer(constraint="at most 5 sources; at least 10 sources")),
        lambda: kept(offer(constraint="at least 5 sources; at most 10 sources")),
    ),
    "over_capacity": (
        lambda: kept(offer(constraint="capacity: 1"), accepts=({}, {"by": "peer"})),
        lambda: kept(offer(constraint="capacity: 2"), accepts=({}, {"by": "peer"})),
    ),
    "manifest_drift": ((lambda: kept(offer(body="translate into French")), MANIFEST), (kept, MANIFEST)),
    "no_response": (lambda: (offer(), work()), unchecked),
    "dangling_accept": (dangling, kept),
    "self_acceptance": (lambda: kept(accepts=({"by": "clerk"},)), kept),
    "no_overlap": (
        lambda: kept(accepts=({"body": "fix the spelling"},)),
        lambda: kept(accepts=({"body": "a plain summary of the report"},)),
    ),
    "unresolved_refusal": (lambda: refused(1, settles=False), lambda: refused(1, settles=True)),
    "disagreement_loop": (lambda: refused(3, settles=True), lambda: refused(2, settles=True)),
    "unassessed": (unchecked, kept),
    "self_assessment_only": (lambda: kept(by="clerk"), lambda: check(kept(by="clerk"))),
    "missed_fault": (lambda: audited("61.35"), lambda: audited("74.75")),
    "no_criterion": (lambda: kept(criterion=None), kept),
    "stale_assessment": (lambda: redone(is_checked_again=False), lambda: redone(is_checked_again=True)),
    "ignored_assessment": (lambda: kept(kept=False), lambda: redone(is_checked_again=True)),
    "unmet_expectation": ((lambda: kept(by="peer"), EXPECTING), (kept, EXPECTING)),
    "reliance_after_withdrawal": (lambda: withdrawn(is_replaced=False), lambda: withdrawn(is_replaced=True)),
    "reliance_after_expiry": (
        lambda: kept(offer(expires=timedelta(0))),
        lambda: kept(offer(expires=timedelta(hours=1))),
    ),
    "dropped_task": ((lambda: offer().accept(by="boss"), MANIFEST), (unchecked, MANIFEST)),
    "superseded_accept": (lambda: accepted_in_version(1), lambda: accepted_in_version(2)),
}


def review(case, **options):
    acts, manifest = case if isinstance(case, tuple) else (case, None)
    handle = promises.instrument(
        store=".otel-promises", tracer_provider=TracerProvider(shutdown_on_exit=False), **options
    )
    with promises.record("boss", task="What is the report about?") as recording:
        said = acts()
        recording.answer(said if isinstance(said, str) else "It is about shelves.")
    handle.shutdown()
    Path("manifest.yaml").write_text(manifest or "")
    (found,) = json_lines("promises", recording.run_id, *(["--manifest", "manifest.yaml"] if manifest else []))
    return found


def codes(found):
    return [finding["code"] for finding in found["findings"]]


@pytest.mark.parametrize("code", [code for code in BREACHES if code != "unrecorded_handoff"])
def test_a_breach_fires_and_its_near_miss_does_not(code):
    fires, near_miss = CASES[code]
    found = review(fires)
    (finding, *_) = [finding for finding in found["findings"] if finding["code"] == code]
    assert finding["evidence"]
    Path("with.toml").write_text('manifest = "manifest.yaml"' if isinstance(fires, tuple) else "")
    settings = ("--settings", "with.toml")
    assert f"{code} ({finding['severity']}):" in run("diagnose", found["run_id"], *settings).stdout
    assert {"code": code} in query(f"SELECT code FROM findings WHERE run_id = '{found['run_id']}'", *settings)
    run("check", found["run_id"], "--fail-on", finding["severity"], *settings, status=1)
    assert code not in codes(review(near_miss))


@pytest.mark.parametrize("capture_content", [True, False])
def test_a_kept_promise_has_no_finding_with_or_without_content(capture_content):
    found = review(lambda: kept(offer()), capture_content=capture_content)
    assert codes(found) == []
    assert (found["promises"][0]["state"], found["advice"]) == ("kept", None)


@pytest.mark.parametrize("has_content", [False, True])
def test_a_handoff_with_no_record_of_what_was_passed(has_content):
    built = Trace(agent="boss")
    built.model("Summarise the report, please.")
    built.model("It is about shelves.", parent=built.agent("clerk", lasts_ns=10**7))
    for span in () if has_content else built.spans[1:]:
        built.change(span, without=["gen_ai.input.messages", "gen_ai.output.messages"])
    Path("manifest.yaml").write_text(MANIFEST)
    (found,) = json_lines("promises", saved(built.spans), "--manifest", "manifest.yaml")
    assert ("unrecorded_handoff" in codes(found)) != has_content


def test_an_act_in_another_trace_counts():
    def accepted_elsewhere():
        promise = offer()
        with trace.use_span(trace.INVALID_SPAN), promises.record("boss", task="Another job"):
            promises.Promise.from_token(promise.token).accept(by="boss")
        work()

    assert codes(review(accepted_elsewhere)) == ["unassessed"]


def test_a_breach_fails_the_gate_only_at_its_severity():
    run_id = review(unchecked)["run_id"]
    run("check", run_id, "--fail-on", "error")
    assert "with unassessed" in run("check", run_id, "--fail-on", "warning", status=1).stderr
    baseline = ("--fail-on", "warning", "--baseline", "known.json")
    run("check", run_id, *baseline, "--update-baseline")
    run("check", review(unchecked)["run_id"], *baseline)
    run("check", review(lambda: offer(name="audit").accept(by="boss"))["run_id"], *baseline, status=1)


def test_the_gate_takes_a_manifest():
    run_id = review(CASES["unmet_expectation"][0])["run_id"]
    run("check", run_id, "--fail-on", "error")
    assert "unmet_expectation" in run("check", run_id, "--manifest", "manifest.yaml", status=1).stdout


def test_the_manifest_of_the_settings_leaves_other_agents_alone_and_reaches_the_page():
    run_id = review(CASES["unmet_expectation"][0])["run_id"]
    Path("otel-promises.toml").write_text('manifest = "manifest.yaml"')
    assert promises.diagnose(saved(priced().spans))[0].findings == ()
    with serving() as server:
        page = server.get(f"/runs/{run_id}").text
    assert (page.count("error: unmet_expectation"), "1 promise finding" in page) == (1, True)


def test_a_diagnosis_follows_what_other_traces_do_with_its_promise(handle):
    def diagnosed_codes(run_id):
        handle.flush()
        run("export", "all.json", "--force")
        (from_file,) = [diagnosis for diagnosis in promises.diagnose("all.json") if diagnosis.run_id == run_id]
        found = [finding.code for finding in promises.diagnose(run_id)[0].findings]
        assert found == [finding.code for finding in from_file.findings] == codes(json_lines("promises", run_id)[0])
        assert found == [row["code"] for row in query(f"SELECT code FROM findings WHERE run_id = '{run_id}'")]
        return found

    def act(name, do):
        with promises.record("boss", task=name) as recording:
            done = do()
            recording.answer("Noted.")
        return recording.run_id, done

    first, promise = act("First job", unchecked)
    assert diagnosed_codes(first) == ["unassessed"]
    audit, _ = act("Audit", lambda: check(promise))
    assert diagnosed_codes(first) == []
    act("Retire it", promise.withdraw)
    late, _ = act("Late job", lambda: promise.accept(by="boss"))
    assert (diagnosed_codes(late), diagnosed_codes(audit)) == (["reliance_after_withdrawal"], [])


def test_a_standing_promise_does_not_tie_every_run_to_every_other():
    mentions = {number: Mentions(["p"], ["p"] if number in (0, 900) else [], []) for number in range(1000)}
    assert link(mentions)[999] == [*range(MAX_SHARING_TRACES), 900]


@pytest.mark.parametrize(("label", "expected"), [("pass", "missed_fault"), ("unsure", "unassessed")])
def test_a_poisoned_run_is_never_without_a_missing_assessment(label, expected):
    built = priced("It costs £61.35.")
    built.add("guard", {"gen_ai.evaluation.name": "facts", "gen_ai.evaluation.score.label": label})
    (found,) = json_lines("promises", saved(built.spans))
    assert (codes(found), found["categories"]) == ([expected], ["missing_assessment"])


def test_an_accept_in_other_words_is_a_warning_that_says_what_was_compared():
    (finding,) = review(lambda: kept(accepts=({"body": "give an easy digest of this document"},)))["findings"]
    assert (finding["severity"], "paraphrase" in finding["message"]) == ("warning", True)


@pytest.mark.parametrize(
    ("verifier", "warning", "expected"),
    [
        ("bos", "did you mean `boss`?", ["unmet_expectation"]),
        ("eval", "anyone but the promiser", []),
        ("anyone", "", []),
    ],
)
def test_a_verifier_that_is_no_agent(verifier, warning, expected):
    found = review((lambda: kept(by="peer"), EXPECTING.replace("verifier: boss", f"verifier: {verifier}")))
    said = run("promises", found["run_id"], "--manifest", "manifest.yaml").stderr
    assert (codes(found), warning in said, bool(said)) == (expected, True, bool(warning))


def delegating(report, task="Price of the oak shelf?"):
    built = Trace()
    built.model(asks("c1", "ask_pricer", question=task))
    delegation = built.tool("c1", "ask_pricer", report, lasts_ns=45 * 10**5)
    pricer, own = built.agent("pricer", delegation, lasts_ns=33 * 10**5), [message("user", task)]
    built.model(asks("c2", "get_price", item="oak shelf"), history=own, parent=pricer)
    built.tool("c2", "get_price", PRICE, history=own, parent=pricer)
    built.model(report, history=own, parent=pricer)
    built.model(report or "I am done.")
    return json_lines("promises", saved(built.spans))[0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["The oak shelf costs £74.75."], []),
        (["The oak shelf costs £61.35."], ["unassessed"]),
        (["The oak shelf costs £74.75.", " "], ["empty_body"]),
        ([""], ["dropped_task"]),
    ],
)
def test_a_run_that_declares_nothing_hears_only_of_what_bears_on_its_outcome(arguments, expected):
    found = delegating(*arguments)
    assert codes(found) == expected
    assert "declares no promises" in found["advice"]
    assert ("pricer", "shop", "inferred") in [(e["promiser"], e["promisee"], e["source"]) for e in found["promises"]]


@pytest.mark.parametrize(("label", "expected"), [("fail", ["ignored_assessment"]), ("pass", [])])
def test_a_guardrail_that_failed_the_final_answer(label, expected):
    built = priced()
    built.add("guard", {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.label": label})
    assert codes(json_lines("promises", saved(built.spans))[0]) == expected


def test_names_stay_text_in_the_mermaid_graph():
    found = review(lambda: offer(name='a"] --> x', by="<b>clerk</b>"))
    lines = run("promises", found["run_id"], "--mermaid").stdout.splitlines()
    assert lines[:2] == ["flowchart LR", '  n0["#60;b#62;clerk#60;#47;b#62;"]']
    assert '  n0 -->|"a#34;#93; --#62; x: offered"| n1' in lines
