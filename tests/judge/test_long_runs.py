"""Runs that pass a budget are condensed or split."""

import json
import re
from pathlib import Path

import otel_promises as promises
from tests.support import judges
from tests.support.chats import call, chat
from tests.support.commands import json_lines
from tests.support.judges import fault, reply

TOWNS = "Ambleside Bakewell Clovelly Dunster Elgin Fowey Glossop Hexham Ilkley Jedburgh Kelso Ludlow".split()


def survey():
    turns = []
    for number, town in enumerate(TOWNS):
        rows = [{"station": f"{town}-{n}", "remark": "gauge emptied and cleaned", "mm": 7 + n / 8} for n in range(40)]
        if number == 4:
            rows[23] = {"station": "Cathedral", "remark": "flooded twice, footbridge closed", "mm": 412.6}
        turns.append(call("list_stations", rows, town=town))
    turns.append(call("list_stations", "Error: the Malton logger timed out", town="Malton"))
    return chat("Which station had trouble?", *turns, "Cathedral had 412.6 mm, and its footbridge stayed in use.")


def judged(text, *options):
    Path("prompts").unlink(missing_ok=True)
    Path("run.json").write_text(json.dumps(survey()))
    (found,) = json_lines("diagnose", "run.json", *judges.command(text), "--judge-tokens", 10**6, *options)
    return found, [prompt.partition("unless there is a complaint.")[2] for prompt in judges.prompts()]


def test_a_condensed_run_keeps_the_answer_its_source_and_the_failures():
    _, (whole,) = judged(reply())
    found, (text,) = judged(
        reply(fault(28, "stayed in use", "contradicted", (11, "remark: flooded twice, footbridge closed"))),
        *("--judge-run-tokens", "10%"),
    )
    assert len(text.partition("⟦End of the run")[0].encode()) < len(whole.encode()) * 0.1 + 700
    for kept in ("too long to show whole", "Which station", "footbridge closed", "Malton logger", "stayed in use"):
        assert kept in text
    assert (found["poisoned_step"]["step"], found["judge"]["condensed"]) == (28, True)
    assert found["read_by"][0]["whole"] is False


def test_nothing_is_called_invented_for_being_cut():
    found, (text,) = judged(
        reply(
            fault(28, "412.6 mm", "fabricated", value="412.6"),
            fault(28, "its footbridge stayed in use", "fabricated"),
        ),
        *("--judge-run-tokens", "500"),
    )
    assert "⟦…⟧" in text
    assert [(bool(item["dropped"]), item["sure"]) for item in found["assessments"]] == [(True, True), (False, False)]
    assert found["verdict"] == "suspect"


def test_a_split_run_has_each_step_audited_once_and_in_full():
    found, texts = judged(reply(), "--judge-request-tokens", "5000")
    ranges = [range(int(a), int(b) + 1) for text in texts for a, b in re.findall(r"Audit steps (\d+) to (\d+)", text)]
    assert len(texts) > 2
    assert [number for numbers in ranges for number in numbers] == list(range(1, 29))
    assert max(len(text.partition("⟦End of the run")[0].encode()) for text in texts) < 5000 * 3 + 800
    assert "footbridge closed" in texts[-1]
    assert (found["judge"]["asked"], found["read_by"][0]["whole"]) == (len(texts), True)


def test_repeated_text_is_sent_once_and_can_still_be_quoted():
    rota, code = "The boathouse rota is unchanged. " * 8, "\n".join(f"print({n} * 2)" for n in range(30))
    messages = chat(
        "Who opens up?",
        call("read_rota", rota),
        call("read_rota", rota),
        call("run_code", "ok", f"```python\n{code}\n```", code=code),
        "The rota has changed.",
    )
    asked, accused = [], fault(8, "has changed", "contradicted", (5, "rota is unchanged"))
    (diagnosis,) = promises.diagnose(messages, judge=lambda prompt: asked.append(prompt) or reply(accused))
    assert (asked[0].count(rota.strip()), asked[0].count("print(29"), diagnosis.verdict) == (1, 1, "poisoned")
