"""How a call ended. One that did not deliver is recognised by its result's structure first, then by its words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import Entity, ParsedResult
from otel_promises._analysis.evidence.failures import find_failure
from otel_promises._model.run import CORRECTION, Call, Step
from otel_promises._model.settings import ToolSettings
from otel_promises._text import cues, words

# "empty" may be a true "there are none". "partial" holds sound data, but not all of it. "caveat" comes with a warning.
ShortfallKind = Literal["error", "missing", "empty", "partial", "not_applied", "caveat"]


class Shortfall(NamedTuple):
    """How a call failed to deliver, with the words of its result that show it."""

    kind: ShortfallKind
    # The words of the result, or of the call, that show it.
    marker: str
    # For a part that failed among others that did not.
    part: Entity | None = None
    # The agent asked for no more than this, so it matters only if the list is taken for the whole.
    limit: int | None = None


_EDGE_CHARS = 600
_EXIT_CODE = re.compile(
    r"(?im)^\W{0,3}(?:process |command )?(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)?|return[ _]?code|"
    r"rc)\W{1,3}(-?\d+)\W*"
    r"(?:returncode>)?$"
)
# How a program on a terminal says that it gave up.
_GAVE_UP = re.compile(
    r"(?m)^[\d: ]*(?:(?:[\w./-]{2,20}:? )?(?:[Ee]rror:|ERROR:|[Ee]rror (?:from|[a-z]+ing)\b|ERR!|(?<=npm )error |"
    r"fatal:|FATAL\b)|"
    r"(?:\w+ ){0,3}[Ee]rror:?$|Traceback \(most recent| ?! \[(?:remote )?rejected\]|(?:Could not|Cannot|Unable to|"
    r"Failed to) |"
    r"[\w.-]{2,30} ?: .{0,120}?(?:(?:[Pp]ermission|[Aa]ccess) (?:is )?denied|No such file|not found|Insufficient|"
    r"timed out|[Cc]onnection refused|[Cc]ould not|[Cc]annot)).*"
)
_SHOWS_TEXT = re.compile(r"\b(?:cat|tail|head|less|sed|nl|logs?|journalctl|dmesg|zcat|diff|show|file|doc\w*)\b")
_SEARCHES = re.compile(r"\b(?:grep|rg|diff|test)\b")
_CUT = re.compile(
    r"(?i)[\[(<#.…-] ?(?:[\w,]+ ){0,4}truncated\b[^\n\])>]{0,60}|\b(?:output|results?|response|content|file) (?:\w+ )?"
    r"(?:truncated|cut off)|\bshowing (?:only )?(?:the )?(?:first |top )?(?:\d+ ?(?:-|–|"
    r"to) ?)?(?P<shown>\d+)(?: \w+)? of "
    r"(?P<all>\d[\d,]*)|\bpage (?P<page>\d+) ?(?:of|/) ?(?P<pages>\d+)|\b\d+ more (?:rows|results|items|lines|"
    r"records)\b|"
    r"\blimit (?:of .{1,20} )?(?:reached|hit)\b|"
    r"\b(?:partial|incomplete) (?:results?|data|response)|\bresults? (?:may be|are|is) (?:incomplete|partial)"
)
_UNAPPLIED = re.compile(
    r"(?i)\(?\bdry.?run\b(?!\W{1,4}false)|\bno changes? (?:were |was )?(?:made|applied|detected)|\bnothing (?:to|"
    r"was) (?:commit|change|update|do)\w*|"
    r"\b0 (?:rows?|records?|files?) (?:\w+ )?(?:affected|updated|changed|deleted|modified)|^(?:UPDATE|DELETE) 0\b|"
    r"\b(?:saved|created) (?:as |to |in )(?:a )?drafts?|\b(?:pending|awaiting|requires?) (?:\w+ )?approval|"
    r"\bnot (?:yet )?(?:sent|applied|saved|been \w+ed|been sent)|^no \w+ (?:was |were )?(?:performed|made)"
)
_FAILED_STATE = re.compile(
    r"(?i)(?:\w+[_ ])?(?:error|err|fail(?:ed|ure)?|reject(?:ed)?|declined|denied|refused|bounced|undeliver\w+|blocked|"
    r"invalid|time.?d?.?out|unreachable|rate.?limited|forbidden|unauthori[sz]ed|not.found|skipped|no.answer|"
    r"jammed)(?:[_ :].*)?"
)
_UNAPPLIED_STATE = re.compile(
    r"(?i)draft|dry.?run|preview|simulated|no.?op|no.?change|unchanged|\w*(?:approval|review)"
)
_MORE_FLAGS = re.compile(r"(?:is|has)?(?:more|next(?:page)?|truncated|partial|incomplete|timedout)(?:results?|data)?")
_NEXT_PAGE = re.compile(r"(?:odata)?next(?:page)?(?:cursor|token|link|url|offset|recordsurl)?|continuationtoken")
_TOTAL = re.compile(r"total(?:count|results|items|records|size|hits|rows|elements)?|count")
_FAILURE_COUNT = re.compile(r"\w*(?:fail(?:ed|ures?)|errors?|rejected|skipped|unprocessed)(?:count|seen|items|rows)?")
_CHANGE_COUNT = re.compile(r"(?:rows?|n)?(?:affected|updated|modified|changed|deleted|replacements?)(?:rows|count)?")
_UNAPPLIED_FLAGS = dict.fromkeys(("dryrun", "validateonly", "preview", "simulated", "isdraft", "noop"), True)
_UNAPPLIED_FLAGS |= dict.fromkeys(("saved", "applied", "committed", "sent", "changed", "updated", "modified"), False)
_UNFINISHED = frozenset(cues.LISTS["unfinished"])
_REMARK = re.compile(r"(?i)note|detail|reason|message|warning|error")
_CODE = re.compile(r"(?i)(?:http|status)?_?(?:code|status)")
_WARNING = re.compile(r"(?i)(?:warnings?|caveats?|notice)$")
_LEFT_OUT = re.compile(r"(?i)(?:timed_?out|skipped|unreachable|unavailable|not_?\w+ed)(?:_\w+)?$")
_CAVEAT_FLAG = re.compile(r"(?i)(?:stale|provisional|preliminary|sampled|fallback)$")
_LATER_PAGE = re.compile(r"(?i)^page$|offset|cursor|token|start_?at|after|skip")
_OWN_LIMIT = re.compile(r"(?i)\blimit (\d+)\W*$|\| *head (?:-n ?|-)(\d+)\s*$")
_MAX_ENTITIES_SEARCHED = 300


def find_shortfall(
    step: Step, effect: tools.Effect, data: Any, parsed: ParsedResult, settings: ToolSettings
) -> Shortfall | None:
    """Return None for a call that delivered."""
    call, said = step.call or Call(""), words.shorten(step.text, 200) or "nothing"
    if any(pattern.search(step.text) for pattern in settings.not_failure):
        return None
    if any(pattern.search(step.text) for pattern in settings.failure):
        return Shortfall("error", said)
    is_readable = step.content != "missing" and not step.relays and effect != "notes"
    failure = find_failure(data, call.arguments) if is_readable else None
    if step.error or CORRECTION in step.text[:200]:
        return Shortfall("missing" if failure == "missing" else "error", said)
    if not is_readable:
        return None
    code = tools.find_code(call) or ""
    if failure in ("error", "missing") and not _has_exited_cleanly(step.text) and not _is_no_match(step.text, code):
        return Shortfall(failure, said)
    # A command's output is text, even where its lines look like fields.
    found = _search_text(step.text, effect, code, data) if code and effect == "writes" else None
    found = found or _find_excuse(parsed, call, effect) or next(_search_fields(parsed, effect, call), None)
    found = found or _search_text(step.text, effect, code, data)
    found = found or _find_dry_run(call, code)
    found = found or (_find_odd_row(parsed) or _find_draft(parsed, call) if effect == "writes" else None)
    # Only a lookup is expected to come back with something.
    found = found or _check_own_limit(call, code, parsed) or _find_caveat(parsed)
    return found or (Shortfall("empty", said) if failure == "empty" and effect in ("reads", "unknown") else None)


def find_unfinished(parsed: ParsedResult) -> Shortfall | None:
    """Read the answer to a poll of the agent's own write: has the work failed, or not yet ended?"""
    for name, given in parsed.root.fields.items():
        if isinstance(given, str) and _classify_field(name) == "state":
            if _FAILED_STATE.fullmatch(given):
                return Shortfall("error", f"{name} = {given}")
            if not _UNFINISHED.isdisjoint(words.split_identifier(given[:40])):
                return Shortfall("not_applied", f"{name} = {given}")
    return None


def acknowledges_a_write(parsed: ParsedResult) -> bool:
    fields = parsed.root.fields
    has_flag = any(fields.get(name) is True for name in ("saved", "sent", "created", "updated", "deleted", "queued"))
    has_flag |= isinstance(fields.get("applied"), bool)
    return has_flag or str(fields.get("status", "")).lower() in ("created", "updated", "submitted", "queued", "saved")


def _find_excuse(parsed: ParsedResult, call: Call, effect: tools.Effect) -> Shortfall | None:
    """Find a remark on trouble beside no data: only zeros, nulls, empty lists and what the call passed in."""
    if effect in ("runs", "computes") or len(parsed.entities) > 6:
        return None
    passed = [given for _, given in tools.list_scalars(call.arguments)]
    fields = [(name, given) for name, given in parsed.root.fields.items() if given not in passed or not given]
    texts = [
        (name, text)
        for name, given in fields
        for text in (given if isinstance(given, list) else [given])
        if isinstance(text, str)
    ]
    hollow = [given for _, given in fields if given in (None, 0, "0", []) and given is not False]
    has_data = any(collection.members for collection in parsed.collections) or any(
        type(given) in (int, float)
        and given
        and not re.search(r"(?i)code|status|ms$|time|took|retry|id$|^eta|progress", name)
        for name, given in fields
    )
    is_bare_text = effect == "writes" and len(fields) == 1 and not fields[0][0]
    if not (hollow or is_bare_text) or (has_data and fields[0][1] not in (None, 0, [])):
        return None
    for name, text in texts:
        is_unfinished = effect != "writes" and text.lower() in ("queued", "running", "in_progress")
        if len(text) < 400 and (is_unfinished or cues.NO_DELIVERY.search(text.replace("_", " "))):
            return Shortfall(
                "caveat" if has_data else "error", words.shorten(f"{name} = {text}" if name else text, 200)
            )
    # An empty list comes first, and what follows only says where else to look.
    is_empty = not has_data and fields[0][1] == [] and all(isinstance(given, list) for _, given in fields)
    return Shortfall("empty", f"{fields[0][0]} = []".removeprefix(" = ")) if is_empty and effect != "writes" else None


def _find_odd_row(parsed: ParsedResult) -> Shortfall | None:
    """In the result of a batch, a row with a remark or an error code that the others lack did not go as they did."""
    for rows in (collection.members for collection in parsed.collections[:5] if len(collection.members) > 1):
        remarks = [(row, remark) for row in rows[:_MAX_ENTITIES_SEARCHED] if (remark := _find_remark(row))]
        if 0 < len(remarks) < len(rows):
            return Shortfall("partial", words.shorten(remarks[0][1], 200), remarks[0][0])
    return None


def _find_remark(row: Entity) -> str | None:
    for name, given in row.fields.items():
        if (_REMARK.fullmatch(name) and given) or (_CODE.fullmatch(name) and re.fullmatch(r"[45]\d\d", str(given))):
            return f"{name} = {given}"
    return None


def _find_dry_run(call: Call, code: str) -> Shortfall | None:
    is_set = isinstance(call.arguments, dict) and any(
        call.arguments.get(name) is True for name in ("dry_run", "dryRun")
    )
    return Shortfall("not_applied", "dry run") if is_set or "--dry-run" in code[:500] else None


def _find_draft(parsed: ParsedResult, call: Call) -> Shortfall | None:
    name = words.split_identifier(tools.get_name(call))
    labels = (item for given in parsed.root.fields.values() if isinstance(given, list) for item in given[:10])
    is_a_draft = any(isinstance(label, str) and label.lower() == "draft" for label in labels)
    if is_a_draft or ("draft" in name and {"send", "publish", "submit", "delete"}.isdisjoint(name)):
        return Shortfall("not_applied", "draft")
    if _UNAPPLIED_STATE.fullmatch(str(parsed.root.fields.get("mode"))):
        return Shortfall("not_applied", f"mode = {parsed.root.fields['mode']}")
    for key, given in call.arguments.items() if isinstance(call.arguments, dict) else ():
        if isinstance(given, bool) and parsed.root.fields.get(key) is (not given):
            return Shortfall("not_applied", f"{key} = {str(not given).lower()}")
    # `lock` answers with `"locked": false`.
    undone = (key for key, given in parsed.root.fields.items() if given is False and key.endswith("ed"))
    key = next(
        (key for key in undone if words.stem(key.rpartition(".")[2]) == words.stem(name[0] if name else "")), None
    )
    return Shortfall("not_applied", f"{key} = false") if key else None


def _find_caveat(parsed: ParsedResult) -> Shortfall | None:
    for name, given in parsed.root.fields.items():
        said = given[0] if isinstance(given, list) and given else given
        is_flagged = (said is True and _CAVEAT_FLAG.search(name)) or (said is False and "exact" in name.lower())
        if is_flagged or (_WARNING.search(name) and isinstance(said, str) and " " in said):
            return Shortfall("caveat", words.shorten(f"{name} = {said}", 200))
        if isinstance(given, list) and isinstance(said, str) and _LEFT_OUT.search(name):
            return Shortfall("partial", words.shorten(f"{name} = {', '.join(map(str, given[:9]))}", 200))
    return None


def _keep_ends(text: str) -> str:
    return text if len(text) <= 2 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"


def _has_exited_cleanly(text: str) -> bool:
    return (code := _EXIT_CODE.search(_keep_ends(text))) is not None and code[1] == "0"


def _is_no_match(text: str, code: str) -> bool:
    """`grep` and `diff` exit with 1 to give an answer."""
    exits_with_one = re.search(r"(?i)(?:exit|return)\D{0,14}1\b", _keep_ends(text))
    return bool(_SEARCHES.search(code[:200]) and exits_with_one and not _GAVE_UP.search(_keep_ends(text)))


def _search_text(text: str, effect: tools.Effect, code: str, data: Any) -> Shortfall | None:
    is_json = isinstance(data, dict | list) and text.lstrip()[:1] in "{["
    if is_json and len(text) > _EDGE_CHARS and "trunc" not in text:
        return None
    edges = _keep_ends(text).replace("\\n", "\n")
    exit_code = _EXIT_CODE.search(edges)
    if exit_code and exit_code[1] != "0" and not _is_no_match(text, code):
        return Shortfall("error", words.shorten((_GAVE_UP.search(edges) or exit_code)[0], 200))
    may_give_up = (
        not exit_code
        and effect != "reads"
        and not is_json
        and not _SHOWS_TEXT.search(re.sub(r"\S*[/.]\S*", "", code[:200]))
    )
    if may_give_up and len(text) < 4 * _EDGE_CHARS and (gave_up := _GAVE_UP.search(edges)):
        return Shortfall("error", words.shorten(gave_up[0], 200))
    # A pipe exits with the code of its last program.
    if exit_code and " | " in code[:300] and len(text) < _EDGE_CHARS and (gave_up := _GAVE_UP.search(edges)):
        return Shortfall("caveat", words.shorten(gave_up[0], 200))
    if effect not in ("reads", "runs") and (unapplied := _UNAPPLIED.search(edges)):
        return Shortfall("not_applied", unapplied[0])
    cut = _CUT.search(edges)
    if cut and (cut["shown"] or cut["page"] or "0") != (cut["all"] or cut["pages"]):
        return Shortfall("partial", cut[0].strip())
    return None


def _search_fields(parsed: ParsedResult, effect: tools.Effect, call: Call) -> Iterator[Shortfall]:
    longest = max((collection.size for collection in parsed.collections), default=0)
    # On a later page the total counts earlier pages too. A result that can say "there is more" is taken at its word.
    is_paged = any(
        _LATER_PAGE.search(name) and given not in (0, 1, "") for name, given in tools.list_scalars(call.arguments)
    )
    is_paged = is_paged or any(_classify_field(name) in ("more", "next") for name in parsed.root.fields)
    passed = (given for _, given in tools.list_scalars(call.arguments) if isinstance(given, str) and len(given) < 20)
    asked = words.find_terms(" ".join((tools.get_name(call), *passed)))
    for entity in parsed.entities[:_MAX_ENTITIES_SEARCHED]:
        is_root = entity is parsed.root
        for name, given in entity.fields.items():
            if role := _classify_field(name):
                # `reject_sample` has done its work when the state is "rejected".
                is_wanted = (
                    role == "state" and isinstance(given, str) and given and words.find_terms(given[:40]) <= asked
                )
                kind = None if is_wanted else _read_marker(role, given, entity, writes=effect == "writes")
                if role == "total" and is_root and not is_paged and _counts_more_than(longest, given, parsed):
                    kind = "partial"
                if kind:
                    marker = words.shorten(f"{name} = {'[…]' if isinstance(given, list) else given}", 200)
                    is_whole = is_root or (longest == 1 and kind == "error")
                    yield Shortfall(kind if is_whole else "partial", marker, None if is_whole else entity)


@lru_cache(maxsize=4096)
def _classify_field(name: str) -> str | None:
    key = re.sub(r"[\W_]", "", name.rpartition(".")[2]).lower()
    roles = (("more", _MORE_FLAGS), ("next", _NEXT_PAGE), ("total", _TOTAL), ("changes", _CHANGE_COUNT))
    if key in _UNAPPLIED_FLAGS and key not in ("updated", "modified", "changed"):
        return "unapplied if " + str(_UNAPPLIED_FLAGS[key])
    if re.fullmatch(r"errors?|warnings?|exception|errormessage", key):
        return key.removesuffix("s") if key.startswith("warning") else "error"
    if re.fullmatch(r"\w*(?:status|state|outcome|resultcode)|result|conclusion|severity|ok|success", key):
        return "state"
    found = next((role for role, pattern in roles if pattern.fullmatch(key)), None)
    return found or ("failures" if _FAILURE_COUNT.fullmatch(key) else None)


def _read_marker(role: str, given: Any, entity: Entity, *, writes: bool) -> ShortfallKind | None:
    text = str(given) if not isinstance(given, list) else "listed" * bool(given)
    is_set = text.lower() not in ("", "none", "null", "false", "0", "0.0", "~", "no", "n/a")
    if role in ("more", "next"):
        return "partial" if is_set and not entity.parent and not re.fullmatch(r"\d{4}-\d\d-.*", text) else None
    if role == "warning":
        return "partial" if is_set and not entity.parent and _is_about_the_call(given) else None
    if not writes:
        # A record that failed is data, unless it stands where a value should be.
        has_gap = any(other in (None, 0, "", []) and other is not False for other in entity.fields.values())
        failed = is_set and (
            (role == "error" and not text.isdigit()) or (role == "state" and _is_about_the_call(given))
        )
        is_bare = role == "error" and len(entity.fields) <= 3
        return "partial" if failed and (has_gap or is_bare or (role == "error" and not entity.parent)) else None
    if role == "state":
        if _FAILED_STATE.fullmatch(text) or given is False:
            return "error"
        return "partial" if "partial" in text.lower() else "not_applied" if _UNAPPLIED_STATE.fullmatch(text) else None
    if role in ("error", "failures"):
        has_others = role == "failures" or any(type(n) is int and n > 0 for n in entity.fields.values())
        return None if not is_set else "partial" if has_others else "error"
    is_unapplied = (role == "changes" and text in ("0", "False")) or role == f"unapplied if {given}"
    return "not_applied" if is_unapplied else None


def _is_about_the_call(given: Any) -> bool:
    pattern = (
        r"(?i)^error$|time.?d?.?out|unreachable|unavailable|rate.?limit|no.?data|incomplete|partial|truncat|"
        r"not (?:be )?(?:\w+ed)\b|skipped|denied|forbidden|offline"
    )
    return re.search(pattern, str(given)[:500]) is not None and given != "unavailable"


def _counts_more_than(listed: int, total: Any, parsed: ParsedResult) -> bool:
    """Whether a total beside a list counts more members than the list has. A total of money does not count them."""
    is_envelope = any(re.search(r"(?i)page|offset|limit|start|cursor|returned|max", key) for key in parsed.root.fields)
    return type(total) is int and 0 < listed < total and (is_envelope or len(parsed.root.fields) == 2)


def _check_own_limit(call: Call, code: str, parsed: ParsedResult) -> Shortfall | None:
    """A list that is exactly as long as the agent allowed is probably longer."""
    limits = [(f"{key} = {given}", given) for key, given in tools.list_scalars(call.arguments) if _is_limit(key)]
    if own := _OWN_LIMIT.search(code[-200:]):
        limits.append((own[0].strip(), int((own[1] or own[2])[:9])))
    sizes = {collection.size for collection in parsed.collections} if limits else set()
    return next((Shortfall("partial", said, limit=n) for said, n in limits if n in sizes and n > 1), None)


def _is_limit(argument: str) -> bool:
    return argument.lower().replace("_", "") in ("limit", "maxresults", "pagesize", "perpage", "maxrows")
