"""The runs of one test."""

from typing import Self

from otel_promises._api.sources import Sources
from otel_promises._config.rule_loading import Rules
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.setup import instrument
from otel_promises._judge.judge import Judge
from otel_promises._judge.models import Function, JudgeFunction
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._report import answer
from otel_promises._report.text import fit_line
from otel_promises._service import DiagnosedRun, diagnose_records, load_settings
from otel_promises._testing.gate import lenient_verdict, list_findings


class RecordedRuns:
    def __init__(self) -> None:
        # Whether a suspect run fails the test.
        self.strict = False
        # Takes a prompt and returns a model's reply. If it is set, that model reads each run too.
        self.judge: JudgeFunction | None = None
        # Rules of the user's own: functions, or the paths of Python files.
        self.rules: Rules = []
        self._judged: dict[tuple[str, int], DiagnosedRun] = {}
        # What is open in each suspect run that was let through.
        self._allowed: list[str] = []
        # Why the judge did not read a run.
        self._unread: list[str] = []
        self._records: list[Record] = []
        self._has_had_a_run = False

    def __enter__(self) -> Self:
        if emitter.open_runs is None:
            instrument()
        assert emitter.open_runs is not None
        self._listeners = emitter.open_runs.listeners
        self._listeners.append(self._records.append)
        return self

    def __exit__(self, *_: object) -> None:
        self._listeners.remove(self._records.append)

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Of the runs that have not been judged yet."""
        return [diagnosis for _, diagnosis in self._diagnosed()]

    def take(self) -> list[Diagnosis]:
        """The same, for a test that judges these runs itself."""
        return [diagnosis for _, diagnosis in self._taken()]

    def assert_grounded(self, *, allow_undecidable: bool = False, strict: bool | None = None) -> None:
        __tracebackhide__ = True
        if complaint := self._complaint(allow_undecidable=allow_undecidable, strict=strict):
            raise AssertionError(complaint)

    def _diagnosed(self) -> list[DiagnosedRun]:
        settings = load_settings(rules=self.rules)
        runs = [found for records in Sources.grouped(self._records) if (found := diagnose_records(records, settings))]
        return [self._ask(self.judge, found, settings) for found in runs] if self.judge else runs

    def _ask(self, judge: JudgeFunction, found: DiagnosedRun, settings: Settings) -> DiagnosedRun:
        """Once for each run, however often the test looks at it."""
        if (key := (found.run.run_id, len(found.run.steps))) not in self._judged:
            self._judged[key], usage = Judge(Function(judge), settings).assess(found)
            if usage.error:
                self._unread.append(fit_line(usage.error))
        return self._judged[key]

    def _taken(self) -> list[DiagnosedRun]:
        found = self._diagnosed()
        self._records.clear()
        self._has_had_a_run |= bool(found)
        return found

    def _complaint(self, *, allow_undecidable: bool, strict: bool | None = None) -> str | None:
        import click

        passing = ("grounded", "undecidable") if allow_undecidable else ("grounded",)
        is_strict = self.strict if strict is None else strict
        failing = []
        for found in self._taken():
            diagnosis = found.diagnosis
            verdict = diagnosis.verdict if is_strict else lenient_verdict(diagnosis)
            if verdict not in passing or list_findings(found, None):
                failing.append(found)
            elif diagnosis.verdict == "suspect":
                self._allowed.append(fit_line(f"step {diagnosis.suspects[0].step}: {diagnosis.suspects[0].why}"))
        if not self._has_had_a_run:
            return "No agent run was recorded in this test; is the agent instrumented?"
        return "\n\n".join(click.unstyle(answer.render(*found, 100)) for found in failing) or None
