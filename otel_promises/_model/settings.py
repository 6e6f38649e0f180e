"""What only the user knows about their tools."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from otel_promises._model.promises import Manifest
from otel_promises._model.rules import Rule

# The `unit` of a field that holds a plain number, whatever its name suggests.
NO_UNIT = "none"


@dataclass(frozen=True, slots=True)
class FieldSettings:
    name: str
    unit: str | None = None
    currency: str | None = None
    scale: float | None = None
    names_record: bool | None = None
    # An amount that the agent states with one of these phrases must equal the field.
    stated_as: tuple[str, ...] = ()

    def matches(self, path: str) -> bool:
        """Whether the name fits the end of a dotted path, such as `items.price`."""
        return fnmatchcase(path, self.name) or fnmatchcase(path, f"*.{self.name}")


@dataclass(frozen=True, slots=True)
class ToolSettings:
    name: str = "*"
    failure: tuple[re.Pattern[str], ...] = ()
    not_failure: tuple[re.Pattern[str], ...] = ()
    writes: bool | None = None
    computes: bool | None = None
    fields: tuple[FieldSettings, ...] = ()
    off: tuple[str, ...] = ()

    def matches(self, tool: str) -> bool:
        return tool == self.name or fnmatchcase(tool, self.name)


@dataclass(frozen=True, slots=True)
class Settings:
    tools: tuple[ToolSettings, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_patterns: tuple[re.Pattern[str], ...] = ()
    manifest: Manifest | None = None
    # The reasons, kinds and own rules that accuse nothing.
    off: tuple[str, ...] = ()
    # The user's own rules. They never come from the settings file.
    rules: tuple[Rule, ...] = ()

    def tool(self, name: str) -> ToolSettings:
        """The entry with this exact name, else the first whose wildcard matches.

        `fields` and `off` add up over all entries, so an entry with nothing else hides no other.
        """
        return next((tool for tool in self._list_entries(name) if not _only_adds(tool)), _UNCONFIGURED)

    def list_fields(self, tool: str) -> list[FieldSettings]:
        return [field for entry in self._list_entries(tool) for field in entry.fields]

    def list_off(self, tool: str) -> list[str]:
        return [name for entry in self._list_entries(tool) for name in entry.off]

    def _list_entries(self, name: str) -> list[ToolSettings]:
        return sorted((tool for tool in self.tools if tool.matches(name)), key=lambda tool: tool.name != name)


def _only_adds(tool: ToolSettings) -> bool:
    return bool(tool.fields or tool.off) and tool == ToolSettings(tool.name, fields=tool.fields, off=tool.off)


_UNCONFIGURED = ToolSettings()
