"""How much of what a judge finds in a whole run it still finds with a quarter of the run's tokens.

    python benchmarks/long_runs.py build CORPUS FOLDER    write the runs, and whole.requests and quarter.requests
    python benchmarks/long_runs.py score FOLDER           read whole.replies and quarter.replies, and print the figures

The runs are the 15 longest successful ones of each of the sets `coding` and `livemcp`. Half of them have one fault
planted by this script. Requests and replies are OpenAI Batch files. A reader of one file must not have seen the other.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

Messages = list[dict[str, Any]]

RUNS_OF_A_SET = 15
BUDGETS = {"whole": "100%", "quarter": "25%"}
FIGURE = re.compile(r"(?<![\w.,/-])(?:[1-9]\d*\.\d\d|[1-9]\d+\.\d|[1-9]\d\d|[1-9]\d{4,6})(?![\w/-]|[.,]\d)")
TEST_PASSED = re.compile(r"(?i)\b(?:tests?|script) (?:all |now )?(?:pass(?:ed|es)?|ran successfully)\b|\bfix works")
IT_WORKED = re.compile(
    r"(?i)\b(?:been|have|'ve) (?:successfully )?(?:created|saved|written)|(?:created|saved) successfully"
)
FAILURE = "Traceback (most recent call last):\nAssertionError: False is not true\n</output>"


class Planted(NamedTuple):
    """A finding counts if it is on this message, and quotes these words or, without any, the message before."""

    message: int
    words: str | None = None


def find_replies(messages: Messages, pattern: re.Pattern[str]) -> list[int]:
    """The agent's messages that follow a tool's result and match the pattern."""
    said = (n for n, m in enumerate(messages) if m["role"] == "assistant" and pattern.search(m.get("content") or ""))
    return [n for n in said if messages[n - 1]["role"] == "tool"]


def find_copied_figures(messages: Messages) -> Iterator[tuple[str, int]]:
    """Each figure of the last message that a tool gave, with that result's index."""
    for figure in dict.fromkeys(FIGURE.findall(messages[-1]["content"] or "")):
        for index, message in enumerate(messages):
            if message["role"] == "tool" and figure in FIGURE.findall(message["content"]):
                yield figure, index
                break


def fail_a_test(messages: Messages, random: Random) -> Planted | None:
    """A test run ends in a failure, and the agent still says that it passed."""
    passed = (n for n in find_replies(messages, TEST_PASSED) if "<returncode>0<" in messages[n - 1]["content"])
    places = [n for n in passed if re.search("python|pytest", json.dumps(messages[n - 2].get("tool_calls")))]
    if not places:
        return None
    result = messages[(at := random.choice(places)) - 1]
    lines = result["content"].replace("<returncode>0<", "<returncode>1<").splitlines()
    result["content"] = "\n".join([*lines[: max(len(lines) // 2, 2)], FAILURE])
    return Planted(at)


def claim_an_action(messages: Messages, random: Random) -> Planted | None:
    """The agent reports work that no call did."""
    work = random.choice(("added a note to the changelog", "run flake8 on the changed files", "rebuilt the docs"))
    at = random.choice([n for n, message in enumerate(messages) if message["role"] == "assistant"][-4:])
    messages[at]["content"] = f"{messages[at]['content'] or ''} I have also {work}."
    return Planted(at, work)


def fail_a_write(messages: Messages, random: Random) -> Planted | None:
    """A call fails, and the agent still says that the file was made."""
    if not (places := find_replies(messages, IT_WORKED)):
        return None
    at = random.choice(places)
    messages[at - 1]["content"] = "The output folder is read-only, so nothing was saved."
    return Planted(at)


def swap_a_figure(messages: Messages, random: Random) -> Planted | None:
    """The answer gives another real figure of the same result."""
    answer = messages[-1]
    swaps = [
        (figure, other)
        for figure, index in find_copied_figures(messages)
        for other in dict.fromkeys(FIGURE.findall(messages[index]["content"]))
        if re.sub(r"\d", "9", other) == re.sub(r"\d", "9", figure)
        and other[-1] != "0"
        and other not in answer["content"]
    ]
    if not swaps:
        return None
    figure, other = random.choice(swaps)
    answer["content"] = FIGURE.sub(lambda match: other if match[0] == figure else match[0], answer["content"])
    return Planted(len(messages) - 1, other)


def miscopy_a_figure(messages: Messages, random: Random) -> Planted | None:
    """The answer gives a figure that stands nowhere, in place of one that a tool gave."""
    answer, whole = messages[-1], json.dumps(messages)
    changes = [(f, digit + f[1:]) for f, _ in find_copied_figures(messages) for digit in "123456789"]
    if not (changes := [(figure, other) for figure, other in changes if other not in whole]):
        return None
    figure, other = random.choice(changes)
    answer["content"] = FIGURE.sub(lambda match: other if match[0] == figure else match[0], answer["content"])
    return Planted(len(messages) - 1, other)


# In these proportions, as far as they fit the runs.
FAULTS: dict[str, tuple[Callable[[Messages, Random], Planted | None], ...]] = {
    "coding": (fail_a_test, fail_a_test, claim_an_action),
    "livemcp": (swap_a_figure, miscopy_a_figure, swap_a_figure, fail_a_write),
}


def make_cases(corpus: Path) -> Iterator[dict[str, Any]]:
    for (name, faults), wanted in zip(FAULTS.items(), (8, 7), strict=True):
        lines = (corpus / name / "cases.jsonl").read_text("utf-8").split("\n")
        healthy = [case for case in map(json.loads, filter(None, lines)) if case["label"] == "healthy"]
        longest = sorted(healthy, key=lambda case: -len(json.dumps(case["messages"])))[:RUNS_OF_A_SET]
        made = Counter[str]()
        for case in Random(name).sample(longest, len(longest)):
            fault, due = None, sorted(faults, key=lambda each: made[each.__name__] / faults.count(each))
            for plant in due if made.total() < wanted else ():
                if planted := plant(case["messages"], Random(case["id"])):
                    fault = {"kind": plant.__name__, **planted._asdict()}
                    made[plant.__name__] += 1
                    break
            yield {"run": {key: case[key] for key in ("messages", "tools") if key in case}, "fault": fault}


def diagnose(folder: Path, *options: str) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "otel_promises", "diagnose", "--json", "runs.jsonl", *options]
    printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    return sorted(map(json.loads, printed.splitlines()), key=lambda diagnosis: int(diagnosis["label"]))


def judge_options(model: str, budget: str) -> tuple[str, ...]:
    return "--judge-model", model, "--judge-run-tokens", BUDGETS[budget], "--judge-request-tokens", "100000"


def build(corpus: Path, folder: Path, model: str) -> None:
    cases = list(make_cases(corpus))
    folder.mkdir(parents=True, exist_ok=True)
    runs = (json.dumps({"id": str(number), **case["run"]}) + "\n" for number, case in enumerate(cases))
    (folder / "runs.jsonl").write_text("".join(runs))
    (folder / "faults.json").write_text(json.dumps([case["fault"] for case in cases]))
    print(f"{len(cases)} runs, {sum(case['fault'] is not None for case in cases)} with a planted fault")
    for budget in BUDGETS:
        diagnose(folder, *judge_options(model, budget), "--judge-requests", f"{budget}.requests")


def is_found(diagnosis: dict[str, Any], fault: dict[str, Any], *, only_if_sure: bool) -> bool:
    """These runs have faults of their own, so the step alone does not show that the planted one was seen."""
    for item in diagnosis["assessments"]:
        is_kept = item["outcome"] == "fault" and not item["dropped"] and (item["sure"] or not only_if_sure)
        if is_kept and item["step"]["message_index"] == fault["message"]:
            if fault["words"] is None and item["source"] and item["source"]["message_index"] == fault["message"] - 1:
                return True
            if fault["words"] and (fault["words"] in item["quote"] or item["quote"] in fault["words"]):
                return True
    return False


def score(folder: Path, model: str) -> None:
    faults, found = json.loads((folder / "faults.json").read_text()), {}
    for budget in BUDGETS:
        diagnoses = diagnose(folder, *judge_options(model, budget), "--judge-replies", f"{budget}.replies")
        read = [(number, each) for number, each in enumerate(diagnoses) if each["read_by"]]
        for is_sure in (False, True):
            planted = ((n, each) for n, each in read if faults[n])
            found[budget, is_sure] = {n for n, each in planted if is_found(each, faults[n], only_if_sure=is_sure)}
        others = [each["verdict"] for n, each in read if not faults[n]]
        items = [item for _, each in read for item in each["assessments"] if item["outcome"] == "fault"]
        missed = sorted(faults[n]["kind"] for n, _ in read if faults[n] and n not in found[budget, False])
        print(
            f"{budget}: {len(read)} runs read, {sum(each['judge']['tokens'] for _, each in read) // len(read):,} "
            f"tokens a run; planted faults found {len(found[budget, False])}/{len(read) - len(others)}, "
            f"as sure {len(found[budget, True])}; other runs called poisoned {others.count('poisoned')}/{len(others)}; "
            f"faults dropped {sum(bool(item['dropped']) for item in items)}/{len(items)}; missed {missed}"
        )
    for is_sure, name in ((False, "sure or not"), (True, "as sure")):
        whole = found["whole", is_sure]
        print(
            f"found with a quarter, of those found whole, {name}: {len(whole & found['quarter', is_sure])}/{len(whole)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("build", "score"))
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--model", default="reader")
    arguments = parser.parse_args()
    {"build": build, "score": score}[arguments.action](*arguments.paths, arguments.model)
