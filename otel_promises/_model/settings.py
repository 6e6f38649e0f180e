"""What only the user knows about their tools."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from otel_promises._model.promises import Manifest


@dataclass(frozen=True, slots=True)
class ToolSettings:
    name: str = "*"
    failure: tuple[re.Pattern[str], ...] = ()
    not_failure: tuple[re.Pattern[str], ...] = ()
    writes: bool | None = None
    computes: bool | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    tools: tuple[ToolSettings, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_patterns: tuple[re.Pattern[str], ...] = ()
    manifest: Manifest | None = None

    def tool(self, name: str) -> ToolSettings:
        """The entry with this exact name, else the first whose wildcard matches."""
        exact = next((tool for tool in self.tools if tool.name == name), None)
        return exact or next((tool for tool in self.tools if fnmatchcase(name, tool.name)), _UNCONFIGURED)


_UNCONFIGURED = ToolSettings()
