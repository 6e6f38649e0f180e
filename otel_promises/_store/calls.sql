-- The public views of calls, and what is summed from them. docs/sql.md describes each column.

-- Dollars for one token, or for one request. prices.py fills it.
CREATE TABLE internal.prices (
    provider VARCHAR, model VARCHAR, from_ns BIGINT, until_ns BIGINT, above_tokens BIGINT, up_to_tokens BIGINT,
    input DOUBLE, cached DOUBLE, cache_write DOUBLE, output DOUBLE, request DOUBLE
);

CREATE VIEW internal.model_calls AS
SELECT * EXCLUDE (run_start_ns), least(coalesce(start_ns, run_start_ns), 2 ** 62)::BIGINT AS priced_at_ns
FROM (SELECT run_id, start_ns AS run_start_ns, unnest(model_calls, recursive := true) FROM internal.analyses);

CREATE VIEW model_calls AS
WITH priced AS (
    SELECT c.*, (c.input_tokens - coalesce(c.cached_tokens, 0) - coalesce(c.cache_write_tokens, 0)) * p.input
                + coalesce(c.cached_tokens, 0) * p.cached + coalesce(c.cache_write_tokens, 0) * p.cache_write
                + coalesce(c.output_tokens, 0) * p.output + p.request AS list_cost
    FROM internal.model_calls c LEFT JOIN internal.prices p
      ON p.provider = coalesce(c.provider, '') AND p.model = c.model
     AND c.priced_at_ns >= p.from_ns AND c.priced_at_ns < p.until_ns
     AND c.input_tokens > p.above_tokens AND c.input_tokens <= p.up_to_tokens
)
SELECT run_id, step, agent, provider, model, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
       tokens_estimated, coalesce(cost, list_cost) AS cost,
       CASE WHEN cost IS NOT NULL THEN 'span' WHEN list_cost IS NOT NULL THEN 'price_list' END AS cost_source,
       make_timestamp(start_ns // 1000) AS start_time, duration_ms, error, trace_id, span_id
FROM priced;

CREATE VIEW tool_calls AS
SELECT run_id, s.step, s.caller, s.agent, s.tool, s.call_id, s.arguments, if(s.is_missing, NULL, s.text) AS result,
       CASE WHEN s.failed THEN 'failed' WHEN s.is_missing THEN 'unknown' ELSE 'ok' END AS outcome,
       s.recovered, s.error, make_timestamp(s.start_ns // 1000) AS start_time, s.duration_ms, s.trace_id, s.span_id
FROM (SELECT run_id, unnest(steps) AS s FROM internal.analyses) WHERE s.role = 'tool' AND NOT s.inherited
UNION ALL BY NAME
SELECT run_id, c.caller, c.agent, c.tool, c.call_id, c.arguments, 'no_result' AS outcome, c.trace_id, c.span_id
FROM (SELECT run_id, unnest(unanswered_calls) AS c FROM internal.analyses) WHERE NOT c.is_waiting;

CREATE VIEW conversations AS
WITH used AS (
    SELECT run_id, count(*) AS calls, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
           sum(cached_tokens) AS cached_tokens, sum(cost) AS cost
    FROM model_calls GROUP BY 1
), called AS (
    SELECT run_id, count(*) AS calls, count(*) FILTER (outcome = 'failed') AS failures FROM tool_calls GROUP BY 1
)
SELECT conversation_id, any_value(first_opening) AS title, arg_min(user_id, turn) AS user_id,
       arg_min(service, turn) AS service, arg_min(agent, turn) AS agent,
       count(*) AS turns, list(run_id ORDER BY turn) AS run_ids,
       min(start_time) AS start_time, max(start_time + to_microseconds((coalesce(duration_ms, 0) * 1000)::BIGINT)) AS end_time,
       count(*) FILTER (verdict = 'poisoned') AS poisoned_turns, count(*) FILTER (verdict = 'suspect') AS suspect_turns,
       arg_min(run_id, turn) FILTER (verdict = 'poisoned') AS first_poisoned_run_id,
       coalesce(sum(used.calls), 0)::BIGINT AS model_calls, coalesce(sum(called.calls), 0)::BIGINT AS tool_calls,
       coalesce(sum(failures), 0)::BIGINT AS failed_tool_calls,
       sum(input_tokens)::BIGINT AS input_tokens, sum(output_tokens)::BIGINT AS output_tokens,
       sum(cached_tokens)::BIGINT AS cached_tokens, sum(cost) AS cost
FROM internal.runs JOIN internal.turns USING (run_id) LEFT JOIN used USING (run_id) LEFT JOIN called USING (run_id)
GROUP BY conversation_id;
