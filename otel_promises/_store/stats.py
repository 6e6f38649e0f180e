"""Rates and causes over many runs, all worked out in SQL."""

from collections.abc import Sequence
from typing import Any

from otel_promises._store.engine import Connection

_VERDICTS = (
    "SELECT verdict, count(*) AS runs, count(*) / sum(count(*)) OVER () AS rate FROM chosen GROUP BY 1 ORDER BY 2 "
    "DESC, 1"
)
_TERMINATIONS = "SELECT termination, count(*) AS runs FROM chosen GROUP BY 1 ORDER BY 2 DESC, 1"
_CAUSES = """
    SELECT kind, tool, count(*) AS runs, arg_max(run_id, (start_time, run_id)) AS example
    FROM chosen WHERE verdict = 'poisoned' GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2
"""
_FINDINGS = """
    SELECT code, count(DISTINCT run_id) AS runs, arg_max(run_id, (start_time, run_id)) AS example
    FROM findings JOIN chosen USING (run_id) WHERE severity <> 'info' GROUP BY 1 ORDER BY 2 DESC, 1
"""
_RATES = """
    WITH with_code AS (SELECT DISTINCT run_id, code FROM findings SEMI JOIN chosen USING (run_id)),
    counted(place, name, count, total, unit) AS (
        SELECT 1, 'grounding', count(*) FILTER (status = 'supported'), count(*), 'claims'
        FROM claims SEMI JOIN chosen USING (run_id) WHERE place IN ('answer', 'message', 'action')
        UNION ALL
        SELECT 2, 'substitution', count(*) FILTER (run_id IN (SELECT run_id FROM claims WHERE kind = 'substitution')),
               count(*), 'runs' FROM chosen
        UNION ALL
        SELECT 3, 'recovery', count(*) FILTER (recovered), count(*), 'failed calls'
        FROM steps SEMI JOIN chosen USING (run_id) WHERE failed
        UNION ALL
        SELECT 4, 'loop', count(*) FILTER (run_id IN (SELECT run_id FROM with_code WHERE code = 'loop')),
               count(*), 'runs' FROM chosen
        UNION ALL
        SELECT 5, 'premature_end', count(*) FILTER (
                   termination IN ('error', 'budget', 'aborted') OR run_id IN (
                       SELECT run_id FROM with_code
                       WHERE code IN ('premature_conclusion', 'announced_call', 'silent_agent'))
               ), count(*), 'runs' FROM chosen
    )
    SELECT name, count, total, unit, count / nullif(total, 0) AS rate FROM counted ORDER BY place
"""
# A model step is at risk until the first fault. What comes after it says nothing about how often one begins.
_STEP_ACCURACY = """
    WITH decided AS (
        SELECT any_value(verdict = 'poisoned') AS is_poisoned, count(*) AS length,
               count(*) FILTER (step <= coalesce(poisoned_step, step)) AS at_risk
        FROM steps JOIN chosen USING (run_id) WHERE role = 'model' AND verdict <> 'undecidable' GROUP BY run_id
    ), rate AS (
        SELECT sum(at_risk)::BIGINT AS steps, 1 - count(*) FILTER (is_poisoned) / sum(at_risk) AS accuracy,
               quantile_disc(length, 0.5) AS median_steps, avg((NOT is_poisoned)::INTEGER) AS observed
        FROM decided
    )
    SELECT *, list_transform(list_sort(list_distinct([median_steps, 10, 50])),
                             lambda n: {'steps': n, 'sound': pow(accuracy, n)}) AS predicted
    FROM rate WHERE steps > 0
"""
_TRUST = "SELECT * EXCLUDE (last_assessed) FROM internal.trust_of('chosen_ledger') ORDER BY estimate, promiser, name"


def compute(connection: Connection, condition: str, parameters: Sequence[Any]) -> dict[str, Any]:
    """The keys are those of `stats --json`."""

    def rows(query: str) -> list[dict[str, Any]]:
        found = connection.execute(query)
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]

    connection.execute(
        f"CREATE TEMP TABLE chosen AS SELECT * EXCLUDE (task, answer) FROM runs WHERE {condition}", parameters
    )
    # With no filter, an assessment counts even where its trace is no run.
    within = "SEMI JOIN chosen USING (run_id)" if parameters else ""
    connection.execute(f"CREATE TEMP TABLE chosen_ledger AS SELECT * FROM ledger {within}")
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
    }
