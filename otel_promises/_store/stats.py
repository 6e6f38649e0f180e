"""Rates and causes over many runs, all worked out in SQL."""

import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from otel_promises._store import engine, views
from otel_promises._store.cache import run_rows
from otel_promises._store.cache.cache_files import LAYOUT
from otel_promises._store.engine import Connection
from otel_promises._store.store import RECORDS

if TYPE_CHECKING:
    from otel_promises._service import DiagnosedRun

_VERDICTS = (
    "SELECT verdict, count(*) AS runs, count(*) / sum(count(*)) OVER () AS rate FROM chosen GROUP BY 1 ORDER BY 2 "
    "DESC, 1"
)
_TERMINATIONS = "SELECT termination, count(*) AS runs FROM chosen GROUP BY 1 ORDER BY 2 DESC, 1"
_READERS = """
    SELECT r.role, r.name, count(*) AS runs, count(*) FILTER (verdict = 'poisoned' AND found_by = r.role) AS found
    FROM (SELECT verdict, found_by, unnest(readers) AS r FROM chosen) GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2
"""
_CAUSES = """
    SELECT kind, tool, count(*) AS runs, arg_max(run_id, (start_time, run_id)) AS example
    FROM chosen WHERE verdict = 'poisoned' GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2
"""
_OPEN_ITEMS = """
    SELECT open, suspect_tool AS tool, count(*) AS runs, arg_max(run_id, (start_time, run_id)) AS example
    FROM chosen WHERE open IS NOT NULL GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2
"""
_FINDINGS = """
    SELECT code, count(*) AS runs, arg_max(run_id, (start_time, run_id)) AS example
    FROM (SELECT run_id, start_time, unnest(warning_codes) AS code FROM chosen) GROUP BY 1 ORDER BY 2 DESC, 1
"""
_RATES = """
    WITH counted(place, name, count, total, unit) AS (
        SELECT 1, 'grounding', sum(supported_claims), sum(delivered_claims), 'claims' FROM chosen
        UNION ALL
        SELECT 2, 'substitution', count(*) FILTER (substitutions > 0), count(*), 'runs' FROM chosen
        UNION ALL
        SELECT 3, 'recovery', sum(recovered_calls), sum(failed_calls), 'failed calls' FROM chosen
        UNION ALL
        SELECT 4, 'loop', count(*) FILTER (list_contains(finding_codes, 'loop')), count(*), 'runs' FROM chosen
        UNION ALL
        SELECT 5, 'premature_end', count(*) FILTER (
                   termination IN ('error', 'budget', 'aborted')
                   OR list_has_any(finding_codes, ['premature_conclusion', 'announced_call', 'silent_agent'])
               ), count(*), 'runs' FROM chosen
    )
    SELECT name, coalesce(count, 0) AS count, coalesce(total, 0) AS total, unit, count / nullif(total, 0) AS rate
    FROM counted ORDER BY place
"""
_STEP_ACCURACY = """
    WITH rate AS (
        SELECT sum(steps_at_risk)::BIGINT AS steps,
               1 - count(*) FILTER (verdict = 'poisoned') / sum(steps_at_risk) AS accuracy,
               quantile_disc(model_steps, 0.5) AS median_steps, avg((verdict <> 'poisoned')::INTEGER) AS observed
        FROM chosen WHERE verdict IN ('poisoned', 'grounded') AND model_steps > 0
    )
    SELECT *, list_transform(list_sort(list_distinct([median_steps, 10, 50])),
                             lambda n: {'steps': n, 'sound': pow(accuracy, n)}) AS predicted
    FROM rate WHERE steps > 0
"""
_TRUST = "SELECT * EXCLUDE (last_assessed) FROM internal.trust_of('chosen_ledger') ORDER BY estimate, promiser, name"
_ANALYZER_TRUST = """
    SELECT * EXCLUDE (last_assessed) FROM internal.analyzer_trust_of('chosen_observed')
    ORDER BY broken = 0, estimate, role, promiser
"""
_CHOSEN = """
    run_id, start_time, verdict, termination, kind, tool, delivered_claims, supported_claims, substitutions,
    failed_calls, recovered_calls, model_steps, steps_at_risk, finding_codes, warning_codes, open, suspect_tool,
    found_by, readers
"""


def compute(connection: Connection, condition: str, parameters: Sequence[Any]) -> dict[str, Any]:
    """Return what `stats --json` prints. The tables `chosen`, `chosen_ledger` and `chosen_observed` remain."""
    rows = partial(engine.fetch_dicts, connection)
    connection.execute(f"CREATE TEMP TABLE chosen AS SELECT {_CHOSEN} FROM internal.runs WHERE {condition}", parameters)
    # With no filter, an assessment counts even where its trace is no run.
    within = "SEMI JOIN chosen USING (run_id)" if parameters else ""
    connection.execute(f"CREATE TEMP TABLE chosen_ledger AS SELECT * FROM ledger {within}")
    connection.execute("CREATE TEMP VIEW chosen_observed AS FROM internal.observed SEMI JOIN chosen USING (run_id)")
    verdicts = rows(_VERDICTS)
    return {
        "schema": 1,
        "runs": sum(row["runs"] for row in verdicts),
        "verdicts": verdicts,
        "terminations": rows(_TERMINATIONS),
        "causes": rows(_CAUSES),
        "findings": rows(_FINDINGS),
        "rates": {row.pop("name"): row for row in rows(_RATES)},
        "step_accuracy": next(iter(rows(_STEP_ACCURACY)), None),
        "trust": rows(_TRUST),
        "open_items": rows(_OPEN_ITEMS),
        "analyzer_trust": rows(_ANALYZER_TRUST),
        "readers": rows(_READERS),
    }


def compute_for_runs(runs: Iterable["DiagnosedRun"]) -> dict[str, Any]:
    """Like `compute`, for runs that are in no store."""
    keyed = (
        {"trace_id": found.run.run_id, "run_id": found.run.run_id} | run_rows.describe_run(*found) for found in runs
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, engine.open_database() as connection:
        engine.write_nested(map(orjson.dumps, keyed), LAYOUT.columns, path := Path(folder, "runs.parquet"))
        connection.execute(
            f"CREATE SCHEMA internal; CREATE VIEW internal.records AS {engine.scan([], RECORDS.columns)}; "
            f"CREATE VIEW internal.analyses AS {engine.scan([path], LAYOUT.columns)}; {views.read_definitions()}"
        )
        return compute(connection, "true", [])
