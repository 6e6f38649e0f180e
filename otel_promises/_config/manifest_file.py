"""A manifest of agents, promises and expectations, in YAML or JSON. Every error names its line."""

import difflib
import logging
import re
from datetime import UTC, datetime
from pathlib import Path

import yaml

from otel_promises._model.errors import InputError
from otel_promises._model.promises import Expectation, Manifest, ManifestPromise, Severity

MAX_BYTES = 2**20
_MAX_ENTRIES = 10_000
_MAX_KEYS = 30
_MAX_ERRORS_SHOWN = 10
_MAX_ERROR_CHARS = 300
_OUTSIDERS = ("human", "all", "any", "anyone", "*")
_SEVERITIES: dict[str, Severity] = {"info": "info", "warning": "warning", "error": "error"}
_SEVERITIES |= {"low": "info", "medium": "warning", "standard": "warning", "high": "error", "critical": "error"}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

Fields = dict[str, yaml.Node]


def load(path: str) -> Manifest:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB")
        # JSON may be indented with tabs, which YAML forbids.
        is_json = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        root = yaml.compose(content.replace(b"\t", b" ") if is_json else content, yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'unreadable').lower()}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML or JSON: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two from an escape beyond Unicode
        raise InputError(f"{path}: not YAML or JSON text, or nested too deeply") from None
    if root is None:
        raise InputError(f"{path}: empty; a manifest needs `agents`")
    reader = _Reader()
    manifest = reader.read(root)
    if errors := sorted(set(reader.errors)):
        more = f"; and {len(errors) - _MAX_ERRORS_SHOWN} more" if len(errors) > _MAX_ERRORS_SHOWN else ""
        raise InputError("; ".join(f"{path}:{line}: {cause}" for line, cause in errors[:_MAX_ERRORS_SHOWN]) + more)
    for line, cause in reader.warnings[:_MAX_ERRORS_SHOWN]:
        logging.getLogger("otel_promises").warning("%s:%d: %s", path, line, cause)
    return manifest


class _Reader:
    def __init__(self) -> None:
        self.errors: list[tuple[int, str]] = []
        self.warnings: list[tuple[int, str]] = []
        self._entries = 0

    def read(self, root: yaml.Node) -> Manifest:
        top = self._fields(root, "the manifest", ["agents"], "expectations", "version", "name", "description")
        agents = [
            self._fields(n, "an agent", ["id"], "role", "accepts", "promises") for n in self._items(top, "agents")
        ]
        names = self._unique(agents, "agent")
        keys = ("type", "target", "body", "constraint", "withdraw", "expires")
        promised = [
            (self._text(agent, "id") or "", self._fields(node, "a promise", ["id"], *keys))
            for agent in agents
            for node in self._items(agent, "promises")
        ]
        self._unique([fields for _, fields in promised], "promise")
        pledges = tuple(self._pledge(promiser, fields, names) for promiser, fields in promised if "id" in fields)
        promisers = {pledge.id: pledge.promiser for pledge in pledges}
        accepts = []
        for agent in agents:
            for node in self._items(agent, "accepts"):
                accepted = self._reference({"accepts": node}, "accepts", list(promisers), "promise")
                accepts.append((self._text(agent, "id") or "", accepted or ""))
                if promisers.get(accepted or "") == accepts[-1][0]:
                    self._fail(node, f"`{accepts[-1][0]}` accepts its own promise `{accepted}`")
        expected = [
            self._fields(node, "an expectation", ["id", "about"], "from", "verifier", "severity")
            for node in self._items(top, "expectations")
        ]
        self._unique(expected, "expectation")
        expectations = tuple(self._expectation(fields, names, list(promisers)) for fields in expected if "id" in fields)
        return Manifest(tuple(names), pledges, tuple(accepts), expectations)

    def _pledge(self, promiser: str, fields: Fields, agents: list[str]) -> ManifestPromise:
        expires, expires_ns, lasts_ns = self._text(fields, "expires"), None, None
        if expires and (length := re.fullmatch(r"(?ai)(?:PT?)?(\d{1,6}) ?([smhd])", expires)):
            lasts_ns = int(length[1]) * _SECONDS[length[2].lower()] * 10**9
        elif expires and expires != "never":
            try:
                moment = datetime.fromisoformat(expires)
                expires_ns = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * 10**9
            except (ValueError, OverflowError):
                self._fail(
                    fields["expires"], "`expires` must be a length such as 10m, or a time such as 2026-03-01T09:00Z"
                )
        return ManifestPromise(
            self._text(fields, "id") or "",
            promiser,
            _line(fields["id"]),
            self._reference(fields, "target", [*agents, *_OUTSIDERS], "agent"),
            self._text(fields, "body"),
            self._text(fields, "constraint"),
            expires_ns,
            lasts_ns,
        )

    def _expectation(self, fields: Fields, agents: list[str], promises: list[str]) -> Expectation:
        severity = self._reference(fields, "severity", list(_SEVERITIES), "severity")
        # `from` only documents who expects it, but a misspelled agent is still an error.
        self._reference(fields, "from", [*agents, "human"], "agent")
        return Expectation(
            self._text(fields, "id") or "",
            self._reference(fields, "about", promises, "promise") or "",
            _line(fields["id"]),
            self._verifier(fields, agents),
            _SEVERITIES.get(severity or "", "warning"),
        )

    def _verifier(self, fields: Fields, agents: list[str]) -> str | None:
        """None stands for anyone but the promiser."""
        name = self._text(fields, "verifier")
        if name is None or name == "human" or name in agents:
            return name
        if name in _OUTSIDERS:
            return None
        known = {agent.casefold(): agent for agent in [*agents[:200], "human"]}
        is_wanted = len(self.warnings) < 2 * _MAX_ERRORS_SHOWN
        close = difflib.get_close_matches(name[:80].casefold(), known, 1, 0.75) if is_wanted else []
        advice = (
            f"only an assessor of exactly that name will count (did you mean `{known[close[0]]}`?)"
            if close
            else "anyone but the promiser will count; write `anyone` if that is meant"
        )
        self.warnings.append((_line(fields["verifier"]), f"the verifier `{name[:80]}` is not an agent, so {advice}"))
        return name if close else None

    def _fields(self, node: yaml.Node, what: str, required: list[str], *optional: str) -> Fields:
        if not isinstance(node, yaml.MappingNode):
            self._fail(node, f"{what} must be a mapping")
            return {}
        if len(node.value) > _MAX_KEYS:
            self._fail(node, f"{what} has more than {_MAX_KEYS} keys")
            return {}
        fields: Fields = {}
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            if name in fields:
                self._fail(key, f"`{name}` is given twice")
            elif name not in (*required, *optional):
                self._fail(key, f"unknown key `{name}` in {what}{self._hint(name, [*required, *optional])}")
            elif not value.tag.endswith(":null"):
                fields[name] = value
        for name in (name for name in required if name not in fields):
            self._fail(node, f"{what} needs `{name}`")
        return fields

    def _items(self, fields: Fields, key: str) -> list[yaml.Node]:
        node = fields.get(key)
        if node is not None and not isinstance(node, yaml.SequenceNode):
            self._fail(node, f"`{key}` must be a list")
        items: list[yaml.Node] = node.value if isinstance(node, yaml.SequenceNode) else []
        # Aliases let a small file stand for a huge one.
        self._entries += len(items)
        if node is not None and self._entries > _MAX_ENTRIES:
            self._fail(node, f"more than the limit of {_MAX_ENTRIES:,} entries")
            return []
        return items

    def _text(self, fields: Fields, key: str) -> str | None:
        node = fields.get(key)
        if node is not None and not isinstance(node, yaml.ScalarNode):
            self._fail(node, f"`{key}` must be text")
        return str(node.value) if isinstance(node, yaml.ScalarNode) else None

    def _reference(self, fields: Fields, key: str, known: list[str], what: str) -> str | None:
        name = self._text(fields, key)
        if name is not None and name not in known:
            self._fail(fields[key], f"`{key}` names the unknown {what} `{name}`{self._hint(name, known)}")
        return name

    def _unique(self, entries: list[Fields], what: str) -> list[str]:
        seen: dict[str, None] = {}
        for fields in entries:
            if (name := self._text(fields, "id")) is not None:
                if name in seen:
                    self._fail(fields["id"], f"a second {what} has the id `{name}`")
                seen[name] = None
        return list(seen)

    def _fail(self, node: yaml.Node, cause: str) -> None:
        self.errors.append((_line(node), cause[:_MAX_ERROR_CHARS]))

    def _hint(self, name: str, known: list[str]) -> str:
        # Comparing spellings is slow, and only the first few errors are shown.
        is_wanted = len(self.errors) < 2 * _MAX_ERRORS_SHOWN and len(name) <= 80
        close = difflib.get_close_matches(name, known[:200], 1) if is_wanted else []
        return f" (did you mean `{close[0]}`?)" if close else ""


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
