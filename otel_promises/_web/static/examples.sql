-- The latest poisoned runs
SELECT run_id, start_time, kind, tool, explanation
FROM runs
WHERE verdict = 'poisoned'
ORDER BY start_time DESC
LIMIT 20

-- Verdicts by model
SELECT model, verdict, count(*) AS runs
FROM runs
GROUP BY ALL
ORDER BY model, runs DESC

-- The results that get misread
SELECT s.tool, left(s.text, 120) AS result, count(*) AS times
FROM runs r JOIN steps s ON s.run_id = r.run_id AND s.step = r.observation_step
GROUP BY ALL
ORDER BY times DESC

-- Actions taken on a poisoned value
SELECT run_id, step, text
FROM claims
WHERE place = 'action' AND status IN ('unsupported', 'contaminated')

-- Walk back from the latest answer
SELECT run_id, step, text, status, source_steps
FROM walk_back((SELECT arg_max(run_id, start_time) FROM runs))

-- Tokens and cost by model
SELECT model, count(*) AS calls, sum(input_tokens) AS input, sum(output_tokens) AS output, round(sum(cost), 4) AS dollars
FROM model_calls
GROUP BY model
ORDER BY dollars DESC

-- The slowest tools, and how often they fail
SELECT tool, count(*) AS calls, count(*) FILTER (outcome = 'failed') AS failed,
       round(quantile_cont(duration_ms, 0.95), 1) AS p95_ms
FROM tool_calls
GROUP BY tool
ORDER BY p95_ms DESC
