"""Find the step that poisoned an LLM agent's answer, from its OpenTelemetry trace."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from otel_promises._model.version import __version__

if _TYPE_CHECKING:
    from otel_promises._api import connect, diagnose, diagnose_async, label
    from otel_promises._guard.errors import explicit_errors
    from otel_promises._guard.verify import Check, verify, verify_async, verify_call
    from otel_promises._instrument.delegation import Delegation, delegate
    from otel_promises._instrument.log_processor import PromiseLogProcessor
    from otel_promises._instrument.processor import PromiseSpanProcessor
    from otel_promises._instrument.promise import Promise, offer
    from otel_promises._instrument.recording import Recording, record
    from otel_promises._instrument.setup import Handle, instrument
    from otel_promises._instrument.tools import tool
    from otel_promises._model.diagnosis import (
        CheckedAssessment,
        Claim,
        Coverage,
        Diagnosis,
        FailedStep,
        Finding,
        Gap,
        PoisonedStep,
        Reader,
        Source,
        StepRef,
        Suspect,
    )
    from otel_promises._model.errors import InputError
    from otel_promises._model.rules import CallView, Fault, RunView, StepView, ValueView, rule
    from otel_promises._testing.recorded_runs import RecordedRuns

__all__ = [
    "CallView",
    "Check",
    "CheckedAssessment",
    "Claim",
    "Coverage",
    "Delegation",
    "Diagnosis",
    "FailedStep",
    "Fault",
    "Finding",
    "Gap",
    "Handle",
    "InputError",
    "PoisonedStep",
    "Promise",
    "PromiseLogProcessor",
    "PromiseSpanProcessor",
    "Reader",
    "RecordedRuns",
    "Recording",
    "RunView",
    "Source",
    "StepRef",
    "StepView",
    "Suspect",
    "ValueView",
    "__version__",
    "connect",
    "delegate",
    "diagnose",
    "diagnose_async",
    "explicit_errors",
    "instrument",
    "label",
    "offer",
    "record",
    "rule",
    "tool",
    "verify",
    "verify_async",
    "verify_call",
]

# Loaded on first use, so an agent that only wants the processor never pays for DuckDB.
_HOMES = {
    "CallView": "_model.rules",
    "Check": "_guard.verify",
    "CheckedAssessment": "_model.diagnosis",
    "Claim": "_model.diagnosis",
    "Coverage": "_model.diagnosis",
    "Delegation": "_instrument.delegation",
    "Diagnosis": "_model.diagnosis",
    "FailedStep": "_model.diagnosis",
    "Fault": "_model.rules",
    "Finding": "_model.diagnosis",
    "Gap": "_model.diagnosis",
    "Handle": "_instrument.setup",
    "InputError": "_model.errors",
    "PoisonedStep": "_model.diagnosis",
    "Promise": "_instrument.promise",
    "PromiseLogProcessor": "_instrument.log_processor",
    "PromiseSpanProcessor": "_instrument.processor",
    "Reader": "_model.diagnosis",
    "RecordedRuns": "_testing.recorded_runs",
    "Recording": "_instrument.recording",
    "RunView": "_model.rules",
    "Source": "_model.diagnosis",
    "StepRef": "_model.diagnosis",
    "StepView": "_model.rules",
    "Suspect": "_model.diagnosis",
    "ValueView": "_model.rules",
    "connect": "_api",
    "delegate": "_instrument.delegation",
    "diagnose": "_api",
    "diagnose_async": "_api",
    "explicit_errors": "_guard.errors",
    "instrument": "_instrument.setup",
    "label": "_api",
    "offer": "_instrument.promise",
    "record": "_instrument.recording",
    "rule": "_model.rules",
    "tool": "_instrument.tools",
    "verify": "_guard.verify",
    "verify_async": "_guard.verify",
    "verify_call": "_guard.verify",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
