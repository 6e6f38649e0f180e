"""A plain substring matcher, to score beside the analyzer. It answers `diagnose --json FILE...` for transcripts.

A model message is poisoned if a number or an id in it is in no earlier prompt, user message or tool result.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

VALUE = re.compile(r"[A-Za-z#_-]*\d[\w.-]*\w")


def diagnose(label: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    shown, verdict, step = "", "undecidable", None
    for index, message in enumerate(messages):
        text = str(message.get("content") or "").replace(",", "").lower()
        if message["role"] != "assistant":
            shown += f"\n{text}"
            continue
        arguments = " ".join(call["function"]["arguments"] for call in message.get("tool_calls") or ())
        values = [re.sub(r"\.0+$|(?<=\.\d)0$", "", value) for value in VALUE.findall(f"{text} {arguments.lower()}")]
        if any(value not in shown for value in values):
            verdict, step = "poisoned", {"message_index": index, "kind": "fabricated"}
            break
        verdict = "grounded" if values else verdict
    return {
        "label": label,
        "trace_ids": [],
        "verdict": verdict,
        "poisoned_step": step,
        "suspects": [step] if step else [],
    }


if __name__ == "__main__":
    for name in sys.argv[3:]:
        for line in Path(name).read_text(encoding="utf-8").split("\n")[:-1]:
            run = json.loads(line)
            print(json.dumps(diagnose(run["id"], run["messages"])))
