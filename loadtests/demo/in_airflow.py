"""The demo's large things in an Airflow 3.4, with the same history."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtests.bench.on_airflow import Airflow, run_airflow
from loadtests.demo.scale import LOG_LINE, OWN_DAGS, History, Size, histories, write_dags

_SETTINGS = {
    "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
    "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    # Only pages are timed, so its scheduler should leave them the machine.
    "CORE__PARALLELISM": "2",
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "1",
}
_SEED = """
WITH new_runs AS (
    INSERT INTO dag_run (
        dag_id, run_id, run_type, triggered_by, state, conf, queued_at, logical_date, run_after,
        data_interval_start, data_interval_end, start_date, end_date, created_at, updated_at,
        log_template_id, created_dag_version_id
    )
    SELECT
        dag_id,
        coalesce(%(run_id)s, 'scheduled__' || to_char(due, 'YYYY-MM-DD"T"HH24:MI:SS+00:00')),
        'scheduled', 'TIMETABLE',
        CASE WHEN (age + place * 387) %% 1000 = 0 OR %(run_id)s IS NOT NULL THEN 'failed'
            ELSE 'success' END,
        '{}', due, due, due, due, due, due, due + (40 + age %% 15) * interval '1 second', due, due,
        (SELECT max(id) FROM log_template), version.id
    FROM generate_series(%(runs)s, 1, -1) AS age,
        unnest(%(dag_ids)s) WITH ORDINALITY AS dag (dag_id, place)
        JOIN dag_version AS version USING (dag_id),
        LATERAL (SELECT date_trunc('minute', now()) - age * interval '1 minute') AS moment (due)
    ORDER BY age DESC, place
    RETURNING *, (end_date - start_date) / cardinality(%(task_ids)s) AS step
)
INSERT INTO task_instance (
    id, dag_id, run_id, task_id, task_display_name, state, try_number, max_tries, pool, pool_slots,
    queue, priority_weight, operator, hostname, unixname, queued_dttm, scheduled_dttm, start_date,
    end_date, duration, updated_at, dag_version_id
)
SELECT
    gen_random_uuid(), dag_id, run_id, task_id, task_id, state, 1, 0, 'default_pool', 1, 'default',
    1, 'BashOperator', '', '', started, started, started, started + step,
    extract(epoch FROM step), started, created_dag_version_id
FROM new_runs, unnest(%(task_ids)s) WITH ORDINALITY AS task (task_id, place),
    LATERAL (SELECT start_date + (place - 1) * step) AS moment (started)
"""


@contextmanager
def large_airflow(venv: Path, folder: Path, size: Size) -> Iterator[Airflow]:
    write_dags(folder / "dags", size)
    with run_airflow(venv, folder, folder / "dags", size.dags + OWN_DAGS, **_SETTINGS) as airflow:
        for history in histories(size):
            _seed(airflow, history)
        _seed(airflow, History(["loud"], ["talk"], 1), "once")
        _write_log(folder / "logs/dag_id=loud/run_id=once/task_id=talk/attempt=1.log", size)
        airflow.sql("ANALYZE")
        yield airflow


def _seed(airflow: Airflow, history: History, run_id: str | None = None) -> None:
    dag_ids, task_ids, runs = history
    airflow.sql(_SEED, dag_ids=dag_ids, task_ids=task_ids, runs=runs, run_id=run_id)


def _write_log(file: Path, size: Size) -> None:
    """The lines that the task prints, in the form in which Airflow keeps them."""
    file.parent.mkdir(parents=True)
    fields = {"timestamp": "2026-01-01T00:00:00Z", "level": "info", "logger": "task.stdout"}
    with file.open("w") as log:
        for number in range(size.log_mb * 10**6 // len(LOG_LINE % 0)):
            print(json.dumps(fields | {"event": (LOG_LINE % number).rstrip()}), file=log)
