"""Where our own spans go, and under which rules. `instrument()` sets both."""

from dataclasses import dataclass, field
from typing import Any

from opentelemetry import trace

from otel_promises._instrument.open_runs import OpenRuns
from otel_promises._instrument.privacy import Privacy
from otel_promises._model.span import OWN_SCOPE, Attributes
from otel_promises._model.version import __version__


@dataclass
class Emitter:
    """The provider and the privacy settings for the spans that this package makes."""

    # None stands for the global provider.
    provider: trace.TracerProvider | None = None
    open_runs: OpenRuns | None = None
    privacy: Privacy = field(default_factory=Privacy)

    @property
    def tracer(self) -> trace.Tracer:
        return trace.get_tracer(OWN_SCOPE, __version__, self.provider)

    def filter_attributes(self, attributes: Attributes, trace_id: int | None = None) -> dict[str, Any]:
        """Apply the privacy settings. This happens as the span is made, so it holds for every exporter."""
        given = {key: value for key, value in attributes.items() if value is not None}
        trace_id = trace_id or trace.get_current_span().get_span_context().trace_id
        return dict(self.privacy.filter_attributes(trace_id, given, withhold=not self.privacy.capture_content))


emitter = Emitter()
