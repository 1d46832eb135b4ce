"""Finished runs in bulk, written straight to the database as the scheduler would have left them."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

from tradewind_services.store.database import Database

# Few enough for one statement's rows to stay in memory.
_INSTANCES_AT_ONCE = 100_000

# Each DAG has a run a minute until now. They are written in order of time, as real ones are. In a
# failed run the middle task has failed, and those after it never started.
_SEED = text("""
WITH new_runs AS (
    INSERT INTO runs (
        dag_id, run_id, team, run_type, logical_date, data_interval_start, data_interval_end,
        run_after, queued_at, conf_json, state, dag_version, started_at, ended_at, reason,
        marked_as, commit, snapshot, file
    )
    SELECT
        dag.dag_id, 'scheduled__' || to_char(due, 'YYYY-MM-DD"T"HH24:MI:SS+00:00'), :team,
        'scheduled', due, due, due, due, due, '{}',
        CASE WHEN (age + place * 387) % 1000 = 0 THEN 'failed' ELSE 'success' END,
        coalesce((SELECT version FROM dags WHERE dags.dag_id = dag.dag_id), ''),
        due, due + (40 + (age * 7 + place) % 15) * interval '1 second', '', '', '', '', ''
    FROM generate_series(:oldest, :newest, -1) AS age,
        unnest(:dag_ids) WITH ORDINALITY AS dag (dag_id, place),
        LATERAL (SELECT :until - age * interval '1 minute') AS moment (due)
    ORDER BY age DESC, place
    RETURNING run_key, state, started_at, (ended_at - started_at) / :tasks AS step
), seeded AS (
    SELECT
        run_key, task_id, outcome, ran,
        CASE WHEN ran THEN lpad(to_hex(run_key), 20, '0') || lpad(to_hex(place), 6, '0') END AS id,
        CASE WHEN ran THEN started_at + (place - 1) * step END AS started,
        started_at + place * step AS ended,
        CASE WHEN outcome = 'failed' THEN 'ValueError: seeded' ELSE '' END AS reason
    FROM new_runs, unnest(:task_ids) WITH ORDINALITY AS task (task_id, place),
        LATERAL (
            SELECT CASE
                WHEN state = 'success' OR place < :failing THEN 'success'
                WHEN place = :failing THEN 'failed' ELSE 'upstream_failed'
            END, state = 'success' OR place <= :failing
        ) AS fate (outcome, ran)
), new_instances AS (
    INSERT INTO task_instances (
        run_key, task_id, iteration, map_index, max_tries, state, try_number, reschedule_count,
        attempt_id, first_started_at, started_at, ended_at, result_length, skipped_task_ids, reason
    )
    SELECT run_key, task_id, 0, -1, 0, outcome, ran::int, 0, id, started, started, ended, 0, '',
        reason
    FROM seeded
)
INSERT INTO attempts (
    attempt_id, run_key, team, queued_at, task_id, iteration, map_index, try_number, pool,
    pool_slots, executor_id, started_at, ended_at, outcome, reason, log_bytes,
    rendered_fields_json, links_json
)
SELECT id, run_key, :team, started, task_id, 0, -1, 1, 'default_pool', 1, :team || '/seeded',
    started, ended, outcome, reason, 0, '', ''
FROM seeded WHERE ran
""")


def seed(
    connection: Connection,
    dag_ids: Sequence[str],
    task_ids: Sequence[str],
    runs_per_dag: int,
    team: str = "default",
) -> None:
    """One run in a thousand has failed. The DAGs must have no scheduled runs yet."""
    until = connection.scalar(text("SELECT date_trunc('minute', now())"))
    given = {"dag_ids": list(dag_ids), "task_ids": list(task_ids), "team": team, "until": until}
    given |= {"tasks": len(task_ids), "failing": len(task_ids) // 2 + 1}
    minutes = max(_INSTANCES_AT_ONCE // (len(dag_ids) * len(task_ids)), 1)
    for oldest in range(runs_per_dag, 0, -minutes):
        ages = {"oldest": oldest, "newest": max(oldest - minutes + 1, 1)}
        connection.execute(_SEED, given | ages)
    connection.execute(text("ANALYZE runs, task_instances, attempts"))


def vacuum(database: Database) -> None:
    """As autovacuum would have, long before a history had grown so long."""
    with database.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as idle:
        idle.execute(text("VACUUM ANALYZE"))
