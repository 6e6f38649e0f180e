"""Measures what docs/performance.md reports. Run it from the project's folder, on Linux:

pip install -e ".[bench]" && python -m benchmarks.speed
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import diagnosis, ingest, large_store, long_runs, pages, phoenix, processor, spark
from benchmarks.speed.measuring import Options

PARTS = {
    "processor": processor.figures,
    "memory": processor.memory,
    "agent": long_runs.in_the_agent,
    "scrubbing": long_runs.scrubbing,
    "guard": long_runs.guard,
    "open-runs": long_runs.open_runs,
    "stored-run": long_runs.stored_run,
    "live-run": long_runs.live_run,
    "ingest": ingest.figures,
    "phoenix": phoenix.figures,
    "diagnosis": diagnosis.figures,
    "growth": diagnosis.growth,
    "long-run": pages.of_a_long_run,
    "store": large_store.figures,
    "spark": spark.figures,
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
parser.add_argument("--spans", type=int, default=1_000_000, help="of the large store, and of the test of memory")
parser.add_argument("--rounds", type=int, default=5, help="more give steadier figures")
parser.add_argument("--transcripts", type=Path, help="JSON Lines of `messages`, to compare with figured on")
parser.add_argument("--phoenix", type=Path, metavar="PYTHON", help="of an environment that has arize-phoenix")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave the stores there")
given = parser.parse_args()
if unknown := set(given.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
for name in [name for name in os.environ if name.startswith("OTEL_")]:
    del os.environ[name]
with tempfile.TemporaryDirectory() as folder:
    if given.keep:
        given.keep.mkdir()
    options = Options(given.keep or Path(folder), given.spans, given.rounds, given.transcripts, given.phoenix)
    for part in given.parts or PARTS:
        for figure in PARTS[part](options):
            print(figure, flush=True)
