"""What the commands share: options, messages, progress and the exit status."""

import errno
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from otel_promises._model.errors import InputError

if TYPE_CHECKING:
    from otel_promises._api.sources import Sources
    from otel_promises._formats.problems import Problem
    from otel_promises._model.settings import Settings
    from otel_promises._model.span import Record
    from otel_promises._service import DiagnosedRun
    from otel_promises._store.engine import Connection
    from otel_promises._store.store import Store

Result = TypeVar("Result")

BAD_INPUT = 2
_WIDEST_PAGE = 100
_BYTES_WORTH_A_BAR = 4 * 2**20
_TRACES_WORTH_A_BAR = 50
_COUNT_FINDINGS = (
    "SELECT f.message, count(*) FROM (SELECT unnest(findings) AS f FROM internal.analyses) "
    "WHERE f.code = ? GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3"
)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.lower()}: {record.getMessage()}")


class CommandGroup(click.Group):
    """Lists the commands in the order of their adding, and turns expected errors into one line and exit status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        logging.getLogger("otel_promises").addHandler(handler := _StderrHandler(logging.WARNING))
        ctx.call_on_close(lambda: logging.getLogger("otel_promises").removeHandler(handler))
        try:
            return super().invoke(ctx)
        except InputError as error:
            say(f"error: {error}")
            ctx.exit(BAD_INPUT)
        except MemoryError:
            say("error: out of memory; `import` streams a large file, and its runs can then be diagnosed in the store")
            ctx.exit(BAD_INPUT)
        except RuntimeError as error:  # how DuckDB passes on Ctrl-C
            if "interrupted" in str(error).lower():
                raise click.Abort from None
            raise
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            say(f"error: cannot write: {(error.strerror or '').lower()}")
            sys.stdout = None  # or Python would try once more to flush it, at exit
            ctx.exit(BAD_INPUT)


class CommandState:
    """What one command needs: its store, its settings, and whether it has reported an error."""

    def __init__(self, store: str | None, settings: str | None, rules: Sequence[str] = ()) -> None:
        self.store_name = store
        self._settings_name = settings
        self._rule_files = rules
        self.failed = False

    @cached_property
    def settings(self) -> "Settings":
        from otel_promises._service import load_settings

        return load_settings(self._settings_name, self._rule_files)

    @cached_property
    def store(self) -> "Store":
        from otel_promises._store.store import Store

        return Store(self.store_name)

    @cached_property
    def sources(self) -> "Sources":
        from otel_promises._api.sources import Sources

        return Sources(self.store_name, self.settings, self.report)

    def report(self, problem: "Problem") -> None:
        say(f"{'error' if problem.fatal else 'warning'}: {problem.message}")
        self.failed |= problem.fatal

    def read_groups(self, names: Sequence[str]) -> "list[list[Record]]":
        """Return the records of each run that these names give."""
        with track_reading(names) as advance:
            return list(self.sources.runs(names, advance))

    def diagnose(
        self, names: Sequence[str], focus: str | None = None, groups: "list[list[Record]] | None" = None
    ) -> "Iterator[DiagnosedRun]":
        groups, found_any = self.read_groups(names) if groups is None else groups, False
        for found in filter(None, self.sources.diagnosed(groups, focus)):
            found_any = True
            yield found
        if groups and not found_any:
            say(f"warning: {', '.join(names[:3])}: no agent run; `otel-promises doctor` says what these spans are")

    def query_store(self, query: "Callable[[Connection], Result]") -> Result:
        """Run a query on the store's views, and run it again if a damaged file had to be set aside."""
        from otel_promises._store.cache import analyses

        with self.store.translate_errors(repairs=False):
            return analyses.read_with_repair(self.store, self.settings, lambda: query(self.connect()))

    def connect(self) -> "Connection":
        from otel_promises._store import views

        with open_progress_bar("Diagnosing") as show:
            connection = views.connect(self.store, self.settings, lambda done, of: show(done, of, _TRACES_WORTH_A_BAR))
        self.warn_of_failed_rules(connection)
        return connection

    def warn_of_failed_rules(self, connection: "Connection") -> None:
        """Say which of the user's own rules raised, since lists and totals show no findings."""
        from otel_promises._model.diagnosis import RULE_FAILED

        if self.settings.rules:
            for message, count in connection.execute(_COUNT_FINDINGS, [RULE_FAILED]).fetchall():
                say(f"warning: in {count:,} of the runs: {message}")


def with_state(function: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that every command has, and passes a `CommandState` first."""

    @click.option("--store", metavar="FOLDER", help="Default: $OTEL_PROMISES_STORE, else ./.otel-promises.")
    @click.option("--settings", metavar="FILE", help="Default: the nearest otel-promises.toml or pyproject.toml.")
    @click.option("--rules", metavar="FILE", multiple=True, help="A Python file of your own rules. It is run.")
    @wraps(function)
    def command(store: str | None, settings: str | None, rules: tuple[str, ...], **options: Any) -> None:
        context = click.get_current_context()
        state = CommandState(store or context.find_root().params.get("store"), settings, rules)
        function(state, **options)
        if state.failed:
            context.exit(BAD_INPUT)

    return command


def say(message: str) -> None:
    """Print one line for a person, on standard error."""
    from otel_promises._report.text import fit_line

    click.echo(fit_line(message), err=True)


def show(text: str) -> None:
    """Print a command's result, on standard output."""
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def show_json(value: Any) -> None:
    from otel_promises._report.text import dump_json

    click.echo(dump_json(value).encode())


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {(error.strerror or '').lower()}") from None


def get_page_width() -> int:
    return max(min(shutil.get_terminal_size().columns, _WIDEST_PAGE), 40)


@contextmanager
def track_reading(names: Sequence[str]) -> Iterator[Callable[[int], None]]:
    from otel_promises._api.sources import size_of

    total, done = size_of(names) if sys.stderr.isatty() else None, 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        draw(done, total, _BYTES_WORTH_A_BAR)

    with open_progress_bar("Reading") as draw:
        yield advance


@contextmanager
def open_progress_bar(label: str) -> Iterator[Callable[[int, int | None, int], None]]:
    """A bar on standard error, drawn only on a terminal and only for work of some size."""
    bars: list[Any] = []

    def draw(done: int, total: int | None, least: int) -> None:
        if not bars and max(done, total or 0) >= least and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bars.append((bar, bar.add_task(label, total=total or None)))
            bar.start()
        for bar, task in bars:
            bar.update(task, completed=done)

    try:
        yield draw
    finally:
        for bar, _ in bars:
            bar.stop()
