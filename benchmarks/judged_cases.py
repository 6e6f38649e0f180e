"""What `diagnose --judge` gains and loses on labelled cases.

python benchmarks/judged_cases.py http://127.0.0.1:8080/v1 MODEL benchmarks/cases/commerce/cases.jsonl
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any


def judged(case: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as store:
        command = [sys.executable, "-m", "otel_promises", "diagnose", "-", "--json", "--store", store, "--judge"]
        command += ["--judge-url", sys.argv[1], "--judge-model", sys.argv[2], "--judge-timeout", "600"]
        done = subprocess.run(
            command, input=json.dumps(case["messages"]), stdout=subprocess.PIPE, text=True, check=True
        )
    return dict(json.loads(done.stdout))


if __name__ == "__main__":
    cases = [json.loads(line) for line in Path(sys.argv[3]).read_text("utf-8").split("\n") if line]
    with ThreadPoolExecutor(6) as pool:
        diagnoses = list(pool.map(judged, cases))
    counts: Counter[str] = Counter()
    for case, diagnosis in zip(cases, diagnoses, strict=True):
        fault = diagnosis["poisoned_step"]
        opinions = {
            code: {found["steps"][0]["message_index"] for found in diagnosis["findings"] if found["code"] == code}
            for code in ("model_contradicted", "model_supported")
        }
        counts.update({key: diagnosis["judge"][key] for key in ("asked", "discarded", "unasked", "tokens")})
        if case["label"] == "healthy":
            counts.update(
                {"healthy": 1, "healthy, and contradicted by the model": bool(opinions["model_contradicted"])}
            )
        elif not fault or fault["message_index"] not in case["poisoned_messages"]:
            counts["missed by the rules"] += 1
            for code, steps in opinions.items():
                counts[f"missed by the rules, and {code} at the right step"] += not steps.isdisjoint(
                    case["poisoned_messages"]
                )
    print(*(f"{count:6}  {what}" for what, count in sorted(counts.items())), sep="\n")
