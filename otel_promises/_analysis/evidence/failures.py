"""Whether a tool's result is a failure. The result has to be one; data that merely mentions an error is sound."""

import re
from typing import Any, Literal

# "error" and "missing" are broken offers. "empty" may be one, or may be a true "there are none".
Failure = Literal["error", "missing", "empty"]

_MAX_MESSAGE_CHARS = 400
_ERROR_OPENING = re.compile(
    r"\W{0,3}(?:(?:[\w.]*(?:Error|Exception|Timeout)\b|(?i:error|exception|fatal|failure))\s*(?:[:(\[!-]|$|\d{3}\b)|"
    r"(?:[A-Z]+_)*[A-Z]*(?:FAIL|ERROR|DENIED|TIMEOUT|UNAVAILABLE|EXCEEDED)[A-Z_]*:|E[45]\d\d:|"
    r"Traceback \(most recent|[\w.]+\.(?:errors|exceptions?)\.\w+:|[45]\d\d [45]\.\d\.\d|(?i:"
    r"(?:an? |unexpected |internal |unknown |tool |mcp |api |http |server |execution |validation |network )+error\b|"
    r"error (?:executing|calling|running|while|in|fetching|retrieving|getting|occurred|code|from)\b|"
    r"(?:failed|unable) to\b|could ?n[o']t\b|can ?not\b|can't\b|sorry\b|invalid\b|unauthori[sz]ed|forbidden\b\W*$|"
    r"exit ?code:? ?[1-9]|(?!\d+ failed, )(?:\w+ ){1,3}failed\b(?! \w+:)|fehler\b|erreur\b|错误))"
)
_HTTP_FAILURE = re.compile(
    r"\W*(?:HTTP(?:/[\d.]+)?|status(?: code)?)?[ :]*[45]\d\d\b[ :-]*(?:Request |Payload |Payment Req|Locked|"
    r"Not \w+ed|Bad |Unauthori|Forbidden|Not Found|Too Many|"
    r"Internal|Service Un|Gateway|Request Time|Conflict|Gone|Unprocessable|Client Error|Server Error)|HTTP [45]\d\d",
    re.IGNORECASE,
)
_TROUBLE = re.compile(
    r"\b(?:did|does)(?: not|n't) (?:answer|respond|reply)\b|\btimed? ?out\b|\brate.?limit(?:ed| exceeded| reached)|"
    r"^\W*\w+ error\b|exceeded (?:\w+ ){0,3}(?:quota|limit)|(?:quota|deadline) exceeded|too many requests|"
    r"\b(?:request|query|call) (?:was )?(?:rejected|refused|blocked|aborted)|\bconnect(?:ion)? error|(?:under|for|"
    r"scheduled) maintenance|"
    r"(?:verify|confirm)\w* (?:that )?you are (?:a )?human|enable javascript|checking your browser|(?:session|"
    r"token) (?:has )?expired|"
    r"(?:sign|log) ?in (?:required|.{0,40}to continue)|subscribe to (?:continue|read)|not (?:authori[sz]ed|permitted|"
    r"licensed)|"
    r"unable to (?:respond|process|complete|connect|reach)|"
    r"connection (?:refused|reset|error|failed|closed)|(?:permission|access) denied|try again later|"
    r"(?:service|server|temporarily|database|backend|upstream|api) (?:is )?(?:currently )?(?:unavailable|down|"
    r"unreachable)",
    re.IGNORECASE,
)
_MISSING = re.compile(
    r"\bnot found\b|\bdoes(?: not|n't) exist|\bno such\b|^\W*unknown \w+|"
    r"nicht gefunden|introuvable|no encontrad|未找到|"
    r"^\W*no (?:\w+ ){0,2}(?:record|entry|data|information|item|match)\b(?! (?:is|was|has) )|"
    r"^\W*no \w+ (?:named|called|with)\b|\b(?:unknown|no such) (?:product|item|user|id|sku)",
    re.IGNORECASE,
)
_NONE_FOUND = re.compile(
    r"\W*(?:no|0|zero) (?:\w+ ){0,3}(?:results?|rows?|records|matches|hits|found|returned|defined|available)\b|"
    r"Empty set|"
    r"\W*(?:none|null|n/a|nan|undefined)\W*$|"
    r"Empty DataFrame",
    re.IGNORECASE,
)
_LOG_LINE = re.compile(r"\W*\d{4}-\d\d-\d\d|\W*\d\d:\d\d:\d\d")
_BAD_STATUS = re.compile(
    r"not.\w+|error|fail(?:ed|ure)?|timeout|timed.out|unavailable|denied|forbidden|unauthori[sz]ed|rate.?limited", re.I
)
# Beside nothing but zeros and empty lists, these say that the zeros are no measurement.
_NO_READING = re.compile(
    r"(?:\W*|\w+_)(?:[45]\d\d$|error|fault|abort|timeout|timed.out|un(?:available|reachable)|offline|no.?(?:data|"
    r"signal)|"
    r"disconnected|invalid|degraded|fail)",
    re.IGNORECASE,
)
_PLACEHOLDERS: tuple[object, ...] = (0, -1, -999, -9999, "0", "-1", "0.0", "0.00", None, "", [], {})
_ENVELOPE_KEYS = frozenset(
    "error errors err fault exception state status statuscode code message msg detail details reason success ok found "
    "iserror type retryafter retry retryable requestid traceid timestamp jsonrpc id result data hint "
    "suggestion traceback stack body stdout stderr output exitcode returncode errorcode errormessage "
    "errortype httpstatus path url headers meta".split()
)


def find_failure(data: Any, asked: Any = None) -> Failure | None:
    """`data` is the parsed result; `asked` the call's arguments, which a failure often repeats."""
    if isinstance(data, str):
        return _classify_text(data.strip(), whole=True)
    if isinstance(data, list):
        if not data:
            return "empty"
        if isinstance(data[0], str):  # lines of text, of which only the first can announce a failure
            return _classify_text(data[0].strip(), whole=len(data) == 1)
        opening = find_failure(data[0], asked) if len(data) == 1 or _has_exit_code(data[0]) else None
        return opening if len(data) == 1 or opening != "empty" else None
    if isinstance(data, dict):
        return _classify_object(data, asked if isinstance(asked, dict) else {})
    return "empty" if data is None else None


def _has_exit_code(data: Any) -> bool:
    return isinstance(data, dict) and any(_normalize_key(key) in ("exitcode", "error") for key in data)


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()


def _classify_text(text: str, *, whole: bool) -> Failure | None:
    if not text:
        return "empty"
    if _LOG_LINE.match(text):
        return None
    head = text[:_MAX_MESSAGE_CHARS]
    if head.startswith("<"):
        head = text = " ".join(re.sub(r"<[^<>]*>", " ", text[: 10 * _MAX_MESSAGE_CHARS]).split())
    short = whole and len(text) <= _MAX_MESSAGE_CHARS and len(re.findall(r"[.!?] [A-Z]", text)) < 4
    opens_as_error = _ERROR_OPENING.match(head) or _HTTP_FAILURE.match(head)
    # Further into a sentence, such words are as likely a ticket's subject as the tool's own complaint.
    early = re.split(r"[:\"“]", head, maxsplit=1)[0][:120] if short else ""
    if _MISSING.search(head if opens_as_error else early):
        return "missing"
    if opens_as_error or _TROUBLE.search(early) or (short and re.search(r"\(HTTP [45]\d\d\)\W*$", head)):
        return "error"
    return "empty" if short and _NONE_FOUND.match(head) else None


def _holds_only_placeholders(own: dict[str, Any], fields: dict[str, Any]) -> bool:
    """A result that keeps its usual shape, with zeros in it, and says on the side that it did not work."""
    data = [
        value
        for key, value in own.items()
        if _normalize_key(key) not in _ENVELOPE_KEYS and value is not True and value is not False
    ]
    states = (value for key, value in fields.items() if re.search(r"(?:status|statuscode|quality|warning|error)$", key))
    has_errors = isinstance(fields.get("errors"), list) and fields["errors"]
    complains = (
        fields.get("timedout") is True or bool(has_errors) or any(_NO_READING.match(str(state)) for state in states)
    )
    return complains and bool(data) and data[0] in _PLACEHOLDERS


def _classify_object(data: dict[str, Any], asked: dict[str, Any]) -> Failure | None:
    meta = data.get("meta") or data.get("metadata")
    fields = {_normalize_key(key): value for key, value in {**(meta if isinstance(meta, dict) else {}), **data}.items()}
    own = {key: value for key, value in data.items() if key not in asked and value not in asked.values()}
    payload = [
        value
        for key, value in own.items()
        if _normalize_key(key) not in _ENVELOPE_KEYS and value not in (None, "", [], {})
    ]
    said = " ".join(
        str(fields[key])[:200] for key in ("error", "errors", "message", "detail", "status") if key in fields
    )
    broken: Failure = "missing" if _MISSING.search(said.replace("_", " ")) or fields.get("found") is False else "error"

    if fields.get("iserror") is True or _holds_only_placeholders(own, fields):
        return broken
    # A record with fields of its own, such as a job that failed, is data about a failure and not a failed call.
    if len(payload) < 2:
        code = next(
            (fields[key] for key in ("statuscode", "httpstatus", "status", "state", "code") if key in fields), None
        )
        exit_code = str(fields.get("exitcode", fields.get("returncode", 0)))
        is_message = not payload and not fields.get("result") and not fields.get("data")
        error = next(
            (
                fields[key]
                for key in ("error", "errors", "err", "fault", "exception", "errormessage", "errormessages")
                if fields.get(key)
            ),
            None,
        )
        if (
            (
                error is not None
                and type(error) not in (int, float)
                and str(error).lower() not in ("none", "null", "false")
            )
            or any(str(fields.get(key)).lower() == "false" for key in ("success", "ok", "found"))
            or re.match(r"-?[1-9]", exit_code)
            or (not payload and re.fullmatch(r"[45]\d\d", str(code)))
            or (is_message and "id" not in fields and (_BAD_STATUS.fullmatch(str(code)) or broken == "missing"))
        ):
            return broken
    content = [
        value
        for key, value in own.items()
        if _normalize_key(key) not in ("status", "success", "ok", "meta", "error", "type")
    ]
    if (
        len(content) == 1
        and isinstance(content[0], str | dict)
        and _normalize_key(next(k for k, v in own.items() if v is content[0])) in _ENVELOPE_KEYS
    ):
        inner = find_failure(content[0], asked)
        return None if inner == "empty" and len(own) > 1 else inner
    return "empty" if not data or (content and all(value in (None, "", [], {}) for value in content)) else None
