"""The entry point through which `opentelemetry-instrument` switches the processor on, with no change to the code."""

import os
from typing import Any


class Instrumentor:
    """Shaped like `BaseInstrumentor`, whose package we do not need for anything else."""

    def instrument(self, **_: Any) -> None:
        from otel_promises._instrument.setup import instrument

        withholds = os.environ.get("OTEL_PROMISES_CAPTURE_CONTENT", "").strip().lower() in ("false", "0", "no")
        kept = os.environ.get("OTEL_PROMISES_KEEP_ATTRIBUTES", "").replace(",", " ").split()
        instrument(
            store=os.environ.get("OTEL_PROMISES_STORE") or None,
            capture_content=False if withholds else None,
            keep_attributes=kept or None,
        )
