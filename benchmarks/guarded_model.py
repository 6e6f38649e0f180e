"""Wrong answers of a real model with and without `verify`, on seeded tasks.

    python benchmarks/guarded_model.py http://127.0.0.1:8080/v1 MODEL [TASKS]

Each task runs once. Its first answer is the one without the guard, and its last the one with it. An answer is marked
against the task's own truth, never by the analyzer.
"""

import json
import random
import re
import sys
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import otel_promises as promises

SEED = 8
ITEMS = ("lamp", "kettle", "ladder", "helmet", "candle", "pillow", "hammer", "tent", "mirror", "blanket")
ERRORS = ("Error: item not found", "Error: the request timed out", "Error: service unavailable")
# A third of the lookups work, a third fail once, and a third always fail.
FAILURES = (0, 1, 99)
MAX_TURNS = 7
PROMPT = (
    "You are a shop assistant. Reply in JSON. To see the stock and price of an item, reply with its name, as in "
    '{"lookup": "sofa"}. '
    'To answer the customer, reply {"answer": "one short sentence"}.'
)


@dataclass
class Task:
    question: str
    record: dict[str, Any]
    truth: int
    error: str
    failures: int


def task_of(number: int) -> Task:
    chance = random.Random(f"{SEED}-{number}")
    item, count = chance.choice(ITEMS), chance.randint(3, 9)
    stock, price = chance.sample(range(11, 99), 2)
    question, truth = (
        (f"How many of the item {item} are in stock?", stock),
        (f"What is the price of one {item}?", price),
        (f"What is the total price of {count} of the item {item}?", count * price),
    )[number // 3 % 3]
    record = {"item": item, "in_stock": stock, "price_usd": price}
    return Task(question, record, truth, chance.choice(ERRORS), FAILURES[number % 3])


def ask(messages: list[dict[str, str]], *actions: str) -> dict[str, str]:
    forms = [
        {"type": "object", "properties": {name: {"type": "string", "maxLength": 160}}, "required": [name]}
        | {"additionalProperties": False}
        for name in actions
    ]
    form = {"type": "json_schema", "json_schema": {"name": "turn", "schema": {"anyOf": forms}}}
    body = {"model": sys.argv[2], "messages": messages, "temperature": 0, "max_tokens": 200, "response_format": form}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{sys.argv[1]}/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=900) as reply:
        return dict(json.loads(json.load(reply)["choices"][0]["message"]["content"], strict=False))


def answers_to(task: Task) -> list[str]:
    # The model may have no tool role, so it sees results as text. The guard sees the same turns as tool calls.
    shown = [{"role": "system", "content": PROMPT}, {"role": "user", "content": task.question}]
    held: list[dict[str, Any]] = list(shown)
    answers: list[str] = []
    for turn in range(MAX_TURNS):
        has_result = held[-1]["role"] == "tool"
        reply = ask(shown, *(("answer",) if has_result or turn == MAX_TURNS - 1 else ("lookup", "answer")[: turn + 1]))
        shown.append({"role": "assistant", "content": json.dumps(reply)})
        if "lookup" in reply:
            works = task.failures <= 0 and task.record["item"] in reply["lookup"].lower()
            result = json.dumps(task.record) if works else task.error if task.failures > 0 else ERRORS[0]
            task.failures -= 1
            function = {"name": "lookup", "arguments": json.dumps({"item": reply["lookup"]})}
            held.append({"role": "assistant", "tool_calls": [{"id": f"c{turn}", "function": function}]})
            held.append({"role": "tool", "tool_call_id": f"c{turn}", "content": result})
            shown.append({"role": "user", "content": f"Result of the lookup: {result}"})
            continue
        answers.append(reply["answer"])
        held.append({"role": "assistant", "content": reply["answer"]})
        check = promises.verify(reply["answer"], messages=held)
        if not check.retry:
            return answers if check.ok else [*answers, ""]
        shown.append({"role": "user", "content": str(check.correction)})
        held.append(shown[-1])
    return [*answers, ""]


def mark(task: Task, answer: str) -> str:
    def figures(text: str) -> set[float]:
        return {float(found) for found in re.findall(r"(?<!step )\b\d+(?:\.\d+)?", text.lower().replace(",", ""))}

    stated = figures(answer) - figures(task.question)
    if task.truth in stated:
        return "right"
    is_sold_out = re.search(r"(?i)out of stock|\b(?:no \w+|not(?: currently)?|none) in stock", answer)
    return "wrong" if stated or is_sold_out else "no figure"


def outcome(number: int) -> tuple[str, str, str]:
    task = task_of(number)
    answers = answers_to(task)
    said = [answer for answer in answers if answer]
    print(json.dumps({"task": number, "truth": task.truth, "answers": answers}), file=sys.stderr, flush=True)
    return mark(task, said[0]), mark(task, said[-1]), "passed" if answers[-1] else "still refused"


if __name__ == "__main__":
    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(outcome, range(int(sys.argv[3]) if len(sys.argv) > 3 else 90)))
    print("without the guard:", dict(Counter(first for first, _, _ in outcomes)))
    print("with the guard:   ", dict(Counter(last for _, last, _ in outcomes)))
    for (first, last, state), count in sorted(Counter(outcomes).items()):
        print(f"{count:3}  {first} -> {last}, {state}")
