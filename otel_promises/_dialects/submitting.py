"""Tool calls through which an agent hands in its answer and ends the run."""

import re
from collections.abc import Mapping

from otel_promises._dialects.tree import normalize_tool_name
from otel_promises._model.run import Call, Step

# Matched against the whole name, so `submit_answer` submits and `submit_order` is a write like any other.
_WORK = r"(?:task|work|run|turn|episode|answer|solution|results?|response|output|patch|findings)"
_NAME = re.compile(
    rf"(?:mark)?{_WORK}?(?:submit|finish(?:ed)?|done|completed?|terminate)(?:final)?{_WORK}?"
    rf"|end{_WORK}|attemptcompletion|(?:respond|reply)touser|respond"
    r"|\w*final(?:json)?(?:answer|result|response|output)\w*"
    r"|structured(?:output|response)|setmodelresponse|json(?:toolcall)?"
)
# An agent whose only tool is a shell runs `submit`, or prints a marker that its harness waits for.
_COMMAND = re.compile(r"""(?:^|&&|;)\s*(?:submit\s*$|echo\s+["']?[A-Z_]*(?:FINAL_OUTPUT|FINAL_ANSWER|TASK_COMPLETE))""")
# A structured-output tool is named after the user's schema, so only its description or its result shows what it is.
_DESCRIPTION = re.compile(
    r"final (?:answer|response|result|output)\W+(?:\w+\W+){0,6}(?:ends?|finish\w*|completes?)\b",
    re.IGNORECASE,
)
_ACKNOWLEDGEMENT = re.compile(r"Returning structured response|Final result processed|Structured output provided")


def is_submission(call: Call, result: Step | None, definitions: Mapping[str, str]) -> bool:
    """Whether the call hands in the agent's work, and was not turned down."""
    if result and result.error:
        return False
    arguments = call.arguments if isinstance(call.arguments, dict) else {"command": call.arguments}
    command = next((arguments[key] for key in ("command", "cmd", "code") if key in arguments), None)
    # A call that takes an id changes one of the user's records, even if it is named like a submission.
    names_a_record = any(re.search(r"(?:^|_)id$|[a-z]Id$", str(key)) for key in arguments)
    return bool(
        (_NAME.fullmatch(normalize_tool_name(re.split(r"__|[./]", call.tool)[-1])) and not names_a_record)
        or (isinstance(command, str) and _COMMAND.search(command.strip()))
        or _DESCRIPTION.search(definitions.get(call.tool, ""))
        or (result and _ACKNOWLEDGEMENT.match(result.text))
    )
