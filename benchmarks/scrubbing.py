"""How many credentials the scrubber misses, and how much ordinary text it changes.

python -m benchmarks.scrubbing [FOLDER...]

Each folder's Python and JSON Lines files count as ordinary text. The default is Python's own library.
"""

import sys
import sysconfig
from pathlib import Path

from benchmarks import scrubbing_cases as cases
from otel_promises._instrument.redaction import Redactor
from otel_promises._model.span import PLACEHOLDER

if __name__ == "__main__":
    credentials = cases.CREDENTIALS + cases.MISSED_CREDENTIALS
    missed = sum(secret in Redactor().scrub_text(template.format(secret)) for template, secret in credentials)
    print(f"credentials missed: {missed} of {len(credentials)}")
    ordinary = cases.ORDINARY + cases.DAMAGED_ORDINARY
    print(f"ordinary texts changed: {sum(Redactor().scrub_text(text) != text for text in ordinary)} of {len(ordinary)}")
    for folder in map(Path, sys.argv[1:] or [sysconfig.get_path("stdlib")]):
        files = [*folder.rglob("*.py"), *folder.rglob("*.jsonl")]
        files = [path for path in files if not {"test", "site-packages"} & set(path.relative_to(folder).parts)]
        texts = [path.read_text("utf-8", "replace") for path in files]
        lines = [line for text in texts for line in text.split("\n")]
        changed = sum(bool(PLACEHOLDER.search(Redactor().scrub_text(line))) for line in lines)
        print(f"{folder.name}: {changed:,} of {len(lines):,} lines changed, in {sum(map(len, texts)) / 1e6:.0f} MB")
