"""What a call does, from its name and arguments, unless the user's settings say."""

import re
from typing import Any, Literal

from otel_promises._analysis import words
from otel_promises._model.run import Call
from otel_promises._model.settings import Settings

# "notes" only holds the agent's own words. "unknown" may or may not change something.
Effect = Literal["reads", "writes", "computes", "notes", "delegates", "unknown"]

_READS = frozenset(
    "get list search find lookup look fetch read query check retrieve view show describe count browse "
    "load select inspect scan status info details has is can estimate quote preview validate verify grep "
    "ls cat geocode".split()
)
WRITES = frozenset(
    "create update delete remove set add send submit place cancel book modify change edit write save post "
    "put patch insert issue refund pay charge transfer return exchange order ship apply give grant revoke "
    "enable disable activate deactivate suspend resume reset restart deploy publish upload schedule "
    "reschedule reserve assign approve reject close open move rename replace bill invoice notify start "
    "stop turn toggle make commit merge push archive register subscribe unsubscribe purchase buy sell "
    "adjust record mark lock unlock rollback scale append forward reply invite renew freeze block confirm "
    "dispatch restock reorder release pause attach".split()
)
_COMPUTES = frozenset(
    "calculate calculator calc compute math arithmetic evaluate eval sum multiply divide subtract".split()
)
_NOTES = frozenset(
    ["think", "thinking", "thought", "reflect", "reason", "scratchpad", "plan", "planning", "todo", "todos"]
)
_DESCRIBING = ("next", "last", "latest", "current", "recent", "pending", "upcoming", "available")
_NOUNS_TOO = frozenset("order invoice bill charge record schedule refund return transfer issue purchase".split())
_DELEGATES = re.compile(r"transfer.?to|hand.?(?:off|over)|delegat|escalat", re.IGNORECASE)
ROUTING_FIELDS = ("tool_name", "server_name", "tool", "server", "action", "operation")
CODE_FIELDS = frozenset("code script expression expr formula equation sql command cmd program source statement".split())
SQL = re.compile(
    r"\s*(?:select\b.*|with\b.*\bselect\b.*|(insert\s+into|update\s+\S+\s+set|delete\s+from)\b.*)", re.I | re.S
)
ARITHMETIC = re.compile(r"(?:[\d\s.,+*/()%^×xX$-]|round|sum|abs)*")


def name_of(call: Call) -> str:
    """A gateway tool takes the real tool's name as an argument."""
    if isinstance(call.arguments, dict):
        for key in ("tool_name", "tool", "action", "operation"):
            if isinstance(inner := call.arguments.get(key), str) and len(inner) < 60:
                return inner if key.startswith("tool") else f"{inner} {call.tool}"
    return call.tool


def verbs_of(call: Call) -> list[str]:
    return [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name_of(call))]


def effect_of(call: Call, settings: Settings) -> Effect:
    configured = settings.tool(call.tool)
    if configured.computes:
        return "computes"
    if configured.writes is not None:
        return "writes" if configured.writes else "reads"
    guess = _guess(call)
    return "reads" if guess == "computes" and configured.computes is False else guess


def code_of(call: Call) -> str | None:
    """The program or the sum that a call asks to have run."""
    for key, text in scalars(call.arguments):
        if not isinstance(text, str) or not text.strip():
            continue
        is_sum = ARITHMETIC.fullmatch(text) and re.search(
            r"\d\s*+\)?\s*[+*×^]\s*+\(?\s*[\d$.]|\d\)? [-/xX] \(?[\d$.]", text
        )
        is_program = words.concepts(key) & CODE_FIELDS and re.search(r"[\s(=*+/]", text.strip())
        if (
            is_sum
            or is_program
            or (SQL.fullmatch(text) and re.search(r"(?i)\b(?:from|set|values)\b|\d", text) and key in ("", "query"))
        ):
            return text
    return None


def is_sum(call: Call) -> bool:
    """Plain arithmetic, which can read nothing and change nothing."""
    code = code_of(call)
    return code is not None and ARITHMETIC.fullmatch(re.sub(r"(?i)\bprint\b|\bselect\b|;", "", code)) is not None


def is_arithmetic(call: Call) -> bool:
    """A tool named for one operation, such as `multiply`, whose arguments are all operands."""
    return set(verbs_of(call)) - {"numbers", "values", "tool"} <= _COMPUTES | {"add"}


def scalars(arguments: Any, path: str = "") -> list[tuple[str, Any]]:
    """Each string and number in the arguments, with the name of the field that holds it."""
    if isinstance(arguments, dict):
        return [pair for key, item in arguments.items() for pair in scalars(item, str(key))]
    if isinstance(arguments, list):
        return [pair for item in arguments for pair in scalars(item, path)]
    return [(path, arguments)] if isinstance(arguments, str | int | float) and not isinstance(arguments, bool) else []


def _guess(call: Call) -> Effect:
    verbs = verbs_of(call)
    if _DELEGATES.search(call.tool):
        return "delegates"
    if _NOTES.intersection(verbs) and not _READS.intersection(verbs) and not WRITES.intersection(verbs[:1]):
        return "notes"
    code = code_of(call)
    if code and (statement := SQL.fullmatch(code)):
        return "writes" if statement[1] else "reads" if re.search(r"(?i)\bfrom\b", code) else "computes"
    first = next((verb for verb in verbs if verb in _READS or verb in WRITES), None)
    only_numbers = all(isinstance(value, int | float) for _, value in scalars(call.arguments))
    if (code and first not in WRITES) or (_COMPUTES.intersection(verbs) and only_numbers) or verbs == ["add"]:
        return "computes"
    # In `open_orders` and `next_scheduled_run` the first word describes what is listed.
    if verbs and (verbs[0] in _DESCRIBING or (verbs[0] == "open" and words.stem(verbs[-1]) != verbs[-1])):
        return "reads"
    # In `order_status` the first word is a noun.
    ends_in_a_read = verbs and verbs[-1] in ("status", "info", "details", "lookup", "search", "history")
    if first in _READS or (ends_in_a_read and first in _NOUNS_TOO):
        return "reads"
    return "writes" if first else "unknown"
