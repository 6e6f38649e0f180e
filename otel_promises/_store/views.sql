-- The public views. docs/sql.md describes each column; columns may be added, never renamed or removed.

CREATE VIEW spans AS
SELECT a.run_id, r.trace_id, r.span_id, r.parent_span_id, r.name, r.kind, r.service,
       make_timestamp(r.start_ns // 1000) AS start_time,
       (r.end_ns - r.start_ns) / 1e6 AS duration_ms,
       r.status, r.status_message,
       r.attributes::JSON AS attributes, r.events::JSON AS events, r.links::JSON AS links,
       r.origin::JSON -> 'resource' AS resource,
       r.origin::JSON ->> 'scope_name' AS scope_name,
       r.start_ns, r.end_ns
FROM internal.records r LEFT JOIN internal.analyses a USING (trace_id)
WHERE r.signal = 'span';

CREATE VIEW logs AS
SELECT a.run_id, r.trace_id, r.span_id, r.name, r.service,
       make_timestamp(coalesce(nullif(r.start_ns, 0), r.end_ns) // 1000) AS "time",
       r.body::JSON AS body, r.attributes::JSON AS attributes
FROM internal.records r LEFT JOIN internal.analyses a USING (trace_id)
WHERE r.signal = 'log';

CREATE VIEW internal.runs AS
SELECT *, make_timestamp(start_ns // 1000) AS start_time FROM internal.analyses WHERE verdict IS NOT NULL;

-- Each run's place in its conversation, and the conversation's first message that is longer than a greeting.
CREATE VIEW internal.turns AS
SELECT run_id, turn, first_opening
FROM (SELECT run_id, conversation_id, row_number() OVER (PARTITION BY conversation_id ORDER BY start_ns, run_id) AS turn
      FROM internal.runs WHERE conversation_id IS NOT NULL)
JOIN (SELECT conversation_id, arg_min(opening, (strlen(opening) <= 12, start_ns, run_id)) AS first_opening
      FROM internal.runs WHERE conversation_id IS NOT NULL GROUP BY 1) USING (conversation_id);

-- A message as brief as "Yes, please go ahead." says little without its conversation.
CREATE MACRO internal.title_of(task, opening) AS
CASE WHEN strlen(task) <= 30 AND opening <> task
     THEN if(length(opening) > 60, left(opening, 59) || '…', opening) || ' › ' || task
     ELSE coalesce(nullif(left(task, 300), ''), opening) END;

CREATE VIEW runs AS
SELECT run_id, trace_ids, label, conversation_id, service, agent, start_time, duration_ms, step_count,
       verdict, termination, kind, poisoned_step, observation_step, tool, explanation, gaps, task, answer,
       stop_reason, coverage, model, version, traced_claims, unread_sentences,
       open, suspect_step, suspect_why, suspect_observation_step, suspect_tool,
       user_id, turn, internal.title_of(task, coalesce(first_opening, opening)) AS title,
       found_by, list_transform(readers, lambda r: r.name) AS read_by
FROM internal.runs LEFT JOIN internal.turns USING (run_id);

CREATE VIEW steps AS
SELECT run_id, s.step, s.role, s.agent, s.depth, s.trace_id, s.span_id, s.message_index,
       s.tool, s.arguments, s.caller, s.text, s.error, s.poisoned, s.contaminated, s.failed, s.recovered, s.suspect,
       s.inherited
FROM (SELECT run_id, unnest(steps) AS s FROM internal.analyses);

CREATE VIEW claims AS
SELECT run_id, c.claim_id, c.step, c.place, c.text, c.value, c.status, c.kind,
       c.reason, c.explanation, c.formula, c.open, c.found_by
FROM (SELECT run_id, unnest(claims) AS c FROM internal.analyses);

CREATE VIEW evidence AS
SELECT run_id, claim_id, step, s.step AS source_step, s.claim_id AS source_claim_id, s.relation, s.path, s.excerpt
FROM (SELECT run_id, c.claim_id, c.step, unnest(c.sources) AS s
      FROM (SELECT run_id, unnest(claims) AS c FROM internal.analyses));

CREATE VIEW findings AS
SELECT run_id, f.code, f.severity, f.steps, f.message, f.fix
FROM (SELECT run_id, unnest(findings) AS f FROM internal.analyses);

-- One row of outcome 'read' for each judge or person who has read a run, and one for each thing that they said.
CREATE VIEW assessments AS
SELECT run_id, c.role, c.assessor, c.outcome, c.step, c.quote, c.kind, c.source_step, c.source_quote, c.expression,
       c.reason, c.sure, c.dropped
FROM (SELECT run_id, unnest(checked) AS c FROM internal.analyses)
UNION ALL BY NAME
SELECT run_id, r.role, r.name AS assessor, 'read' AS outcome, r.whole, r.complaint, r.tokens
FROM (SELECT run_id, unnest(readers) AS r FROM internal.analyses);

-- One row an act. A span has one main act, and may accept further promises besides.
CREATE VIEW promises AS
WITH tagged AS (
    SELECT run_id, trace_id, span_id, start_time, duration_ms, attributes AS a
    FROM spans WHERE contains(attributes, '"promise.')
), acts AS (
    SELECT run_id, a ->> 'promise.id' AS promise_id, a ->> 'promise.act' AS act, start_time AS "time",
           a ->> 'promise.name' AS name, a ->> 'promise.promiser' AS promiser, a ->> 'promise.promisee' AS promisee,
           a ->> 'promise.body' AS body, a ->> 'promise.constraint' AS "constraint",
           a ->> 'promise.version' AS version, a ->> 'promise.supersedes' AS supersedes,
           a ->> 'promise.expires' AS expires, a ->> 'promise.outcome' AS outcome,
           a ->> 'promise.assessor' AS assessor, a ->> 'promise.criterion' AS criterion,
           a ->> 'promise.reason' AS reason,
           coalesce(try_cast(a ->> 'promise.inferred' AS BOOLEAN), false) AS inferred, trace_id, span_id
    FROM tagged
)
-- An offer tagged at its span's start and again on a companion span is one act.
(SELECT * FROM acts WHERE act IS NOT NULL
 QUALIFY NOT (inferred AND act = 'offer')
      OR row_number() OVER (PARTITION BY promise_id, act, inferred ORDER BY "time" DESC, outcome) = 1)
UNION ALL BY NAME
SELECT run_id, unnest(try_cast(a -> 'promise.accepted' AS VARCHAR[])) AS promise_id, 'accept' AS act,
       start_time AS "time", true AS inferred, trace_id, span_id
FROM tagged;

CREATE VIEW ledger AS
WITH assessed AS MATERIALIZED (SELECT run_id, trace_id, unnest(assessments, recursive := true) FROM internal.analyses),
offered AS (
    SELECT promise_id, min(name) AS name, min(promiser) AS promiser
    FROM (SELECT unnest(offers, recursive := true) FROM internal.analyses) SEMI JOIN assessed USING (promise_id)
    GROUP BY 1
)
SELECT a.run_id, promise_id, make_timestamp(a.start_ns // 1000) AS "time",
       coalesce(a.name, o.name) AS name, coalesce(a.promiser, o.promiser) AS promiser,
       a.version, a.assessor, a.outcome, a.criterion, a.reason,
       coalesce(a.assessor = coalesce(a.promiser, o.promiser), false) AS self_assessed,
       coalesce(try_cast(a.inferred AS BOOLEAN), false) AS inferred, a.trace_id, a.span_id
FROM assessed a LEFT JOIN offered o USING (promise_id);

-- The estimate starts from one kept and one broken, and the interval is Wilson's at 95% on the same counts.
CREATE MACRO internal.trust_of(assessments) AS TABLE
WITH counts AS (
    SELECT promiser, name,
           count(*) FILTER (outcome = 'kept' AND NOT self_assessed) AS kept,
           count(*) FILTER (outcome = 'broken' AND NOT self_assessed) AS broken,
           count(*) FILTER (outcome = 'kept' AND self_assessed) AS self_kept,
           count(*) FILTER (outcome = 'broken' AND self_assessed) AS self_broken,
           max("time") AS last_assessed
    FROM query_table(assessments) GROUP BY 1, 2
), estimates AS (
    SELECT *, kept + broken + 2 AS n, (kept + 1) / n AS estimate,
           (estimate + 1.9208 / n) / (1 + 3.8416 / n) AS centre,
           1.96 * sqrt(estimate * (1 - estimate) / n + 0.9604 / n / n) / (1 + 3.8416 / n) AS margin
    FROM counts
)
SELECT promiser, name, kept, broken, self_kept, self_broken, estimate, centre - margin AS low, centre + margin AS high,
       CASE WHEN kept + broken = 0 THEN 'not checked by others' WHEN broken = 0 THEN 'no breach'
            WHEN broken = 1 THEN 'one breach, no trend' ELSE 'repeated breaches' END AS reading,
       last_assessed
FROM estimates;

CREATE VIEW trust AS SELECT * FROM internal.trust_of('ledger');

-- The same for the promises that nobody declared: that a tool delivers, and that an agent's claims hold.
CREATE VIEW analyzer_ledger AS
SELECT run_id, o.step, start_time AS "time", o.role, o.promiser,
       if(o.role = 'tool', 'delivers', 'claims hold') AS name, o.outcome, o.reason
FROM (SELECT run_id, start_time, unnest(observed) AS o FROM internal.runs);

CREATE VIEW internal.observed AS SELECT *, false AS self_assessed FROM analyzer_ledger;

CREATE MACRO internal.analyzer_trust_of(assessments) AS TABLE
SELECT if(name = 'delivers', 'tool', 'agent') AS role, * EXCLUDE (self_kept, self_broken)
FROM internal.trust_of(assessments) WHERE kept + broken > 0;

CREATE VIEW analyzer_trust AS SELECT * FROM internal.analyzer_trust_of('internal.observed');

CREATE MACRO internal.prefix_of(target_run) AS
if(target_run = 'last', (SELECT run_id FROM internal.runs ORDER BY start_ns DESC, run_id LIMIT 1), target_run);

-- Every claim that what reached the user rests on, the latest first. The poisoned or suspect step comes last.
CREATE MACRO walk_back(target_run) AS TABLE
WITH RECURSIVE
    stated AS MATERIALIZED (SELECT * FROM claims WHERE starts_with(run_id, internal.prefix_of(target_run))),
    edges AS MATERIALIZED (SELECT * FROM evidence WHERE starts_with(run_id, internal.prefix_of(target_run))),
    leads AS MATERIALIZED (
        SELECT run_id, suspect_claim_id AS claim_id, true AS is_lead FROM internal.analyses
        WHERE suspect_claim_id IS NOT NULL AND starts_with(run_id, internal.prefix_of(target_run))
    ),
    reached AS (
        SELECT run_id, claim_id FROM stated LEFT JOIN leads USING (run_id, claim_id)
        WHERE place IN ('answer', 'message', 'action') OR is_lead
        UNION
        SELECT e.run_id, e.source_claim_id FROM reached JOIN edges e USING (run_id, claim_id)
        WHERE e.source_claim_id IS NOT NULL
    ),
    sources AS (
        SELECT run_id, claim_id, list_sort(list(DISTINCT source_step)) AS source_steps FROM edges GROUP BY ALL
    )
SELECT run_id, step, claim_id, text, value, status, kind, coalesce(source_steps, []) AS source_steps,
       kind IS NOT NULL AND step = min(step) FILTER (kind IS NOT NULL) OVER (PARTITION BY run_id) AS poisoned,
       coalesce(is_lead, false) AS suspect, open, reason, explanation, formula
FROM reached JOIN stated USING (run_id, claim_id) LEFT JOIN sources USING (run_id, claim_id)
     LEFT JOIN leads USING (run_id, claim_id)
ORDER BY run_id, poisoned, suspect, step DESC, claim_id[2:]::INTEGER;
