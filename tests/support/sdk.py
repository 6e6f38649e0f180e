from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_promises import PromiseSpanProcessor

MODEL = {"gen_ai.operation.name": "chat"}
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "shop"}


def tool(name="get_stock", result="14"):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.result": result}


class Pipeline:
    """The real SDK, with our processor wrapping an exporter or standing beside it."""

    def __init__(self, mode="wrapping", span_limits=None, **options):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(span_limits=span_limits, shutdown_on_exit=False)
        theirs = SimpleSpanProcessor(self.exporter)
        self.processor = PromiseSpanProcessor(theirs if mode == "wrapping" else None, **options)
        for processor in [self.processor] if mode == "wrapping" else [theirs, self.processor]:
            self.provider.add_span_processor(processor)
        self.tracer = self.provider.get_tracer("test")

    def open(self, name, attributes=None):
        return self.tracer.start_as_current_span(name, attributes=attributes)

    def emit(self, name, attributes=None):
        with self.open(name, attributes):
            pass

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def span(self, name):
        (span,) = [span for span in self.spans if span.name == name]
        return span

    def tags(self, name):
        """The promise tags of a span, and of its companion where the SDK needed one."""
        span = self.span(name)
        companions = [
            s for s in self.spans if s.name.startswith("promise.") and s.parent.span_id == span.context.span_id
        ]
        found = {key: value for s in (span, *companions) for key, value in s.attributes.items()}
        return {key.removeprefix("promise."): value for key, value in found.items() if key.startswith("promise.")}
