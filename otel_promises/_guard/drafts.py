"""A run as it would be if it ended on a reply that has not been given yet."""

from dataclasses import replace

from otel_promises._model.run import Call, Run, Step


def add_draft(run: Run | None, text: str, call: Call | None = None) -> Run:
    """Return the run with this text or call as its last step."""
    run = run or Run("0" * 32, ("0" * 32,), ())
    calls = (call,) if call else ()
    spoken = next((step for step in reversed(run.steps) if step.role == "model" and not step.aside), None)
    # The model's own span, or the last message, may hold the draft already.
    if spoken and call and _is_awaiting(spoken, call, run):
        draft = replace(spoken, calls=calls)
    elif spoken and not call and _is_same_reply(spoken, text, run):
        draft = replace(spoken, text=text, content="whole", inherited=False)
    else:
        trace_id, span_id = (run.steps[-1].trace_id, run.steps[-1].span_id) if run.steps else (run.run_id, "0" * 16)
        draft = Step(len(run.steps) + 1, "model", trace_id, span_id, agent=run.agent, text=text, calls=calls)
    earlier = (gap for gap in run.gaps if min(gap.steps, default=0) < draft.number)
    return replace(
        run,
        steps=(*run.steps[: draft.number - 1], draft),
        answer=None if call else draft.number,
        termination="completed",
        gaps=tuple(replace(gap, steps=tuple(n for n in gap.steps if n < draft.number)) for gap in earlier),
    )


def _is_awaiting(spoken: Step, call: Call, run: Run) -> bool:
    answered = {step.call.tool for step in run.steps[spoken.number :] if step.call and step.content != "missing"}
    return call.tool in {made.tool for made in spoken.calls} - answered


def _is_same_reply(spoken: Step, text: str, run: Run) -> bool:
    is_answered = any(step.role == "user" for step in run.steps[spoken.number :])
    return not spoken.calls and not is_answered and spoken.text.strip() in ("", text.strip())
