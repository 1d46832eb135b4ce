"""The reads that are timed on the demo at its largest."""

import pkgutil
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any, NamedTuple

from google.protobuf.descriptor import MethodDescriptor

from loadtests.demo.deployment import Demo
from tradewind import v1
from tradewind.v1 import resources_pb2 as pb


def _public_methods() -> Iterator[MethodDescriptor]:
    for module in pkgutil.iter_modules(v1.__path__):
        if module.name.endswith("_pb2"):
            file = import_module(f"{v1.__name__}.{module.name}").DESCRIPTOR
            for service in file.services_by_name.values():
                yield from service.methods


METHODS = {method.name: method for method in _public_methods()}

_FAILED_RUNS, _FAILED_TASKS = {"states": [pb.RUN_STATE_FAILED]}, {"states": [pb.TASK_STATE_FAILED]}
_COUNTED = {"include_total_size": True}


class Case(NamedTuple):
    method: str
    name: str
    fields: dict[str, Any]
    user: str = "admin"
    # How many items come before the page, which is reached by its token.
    depth: int = 0


class _Subject(NamedTuple):
    """Another each time, so that not all that is read is in Postgres's cache."""

    dag: dict[str, Any]
    run: dict[str, Any]
    run_ids: list[str]
    hour: dict[str, datetime]
    wide_run_ids: list[str]


def cases(demo: Demo, chance: random.Random) -> list[Case]:
    dag = {"dag_id": f"busy_{chance.randrange(90):02}"}

    def page(dag_id: str, size: int, skip: int = 0) -> list[pb.Run]:
        runs = demo.client.list_runs(dag_id, page_size=size, skip=skip)
        return [run for _, run in zip(range(size), runs, strict=False)]

    oldest = next(demo.client.list_runs(dag["dag_id"], order_by="logical_date", page_size=1))
    newest = demo.latest_run(dag["dag_id"])
    minutes = (newest.logical_date.seconds - oldest.logical_date.seconds) // 60
    runs = page(dag["dag_id"], 50, chance.randrange(minutes - 50))
    then = runs[0].logical_date.ToDatetime(UTC)
    subject = _Subject(
        dag,
        dag | {"run_id": runs[0].run_id},
        [run.run_id for run in runs],
        {"earliest": then - timedelta(hours=1), "latest": then},
        [run.run_id for run in page("wide", 25)],
    )
    chosen = [*_of_runs(subject), *_of_instances(subject), *_of_dags(), *_of_pages(subject)]
    named = {case.method for case in chosen}
    others = (name for name in METHODS if name.startswith("List") and name not in named)
    return chosen + [Case(name, "first page", {}) for name in others]


def _of_runs(subject: _Subject) -> Iterator[Case]:
    orders = ("logical_date desc", "logical_date", "creation desc", "ended_at desc")
    filters: dict[str, dict[str, Any]] = {
        **{f"by {order}": {"order_by": order} for order in orders},
        "counted": _COUNTED,
        "failed": _FAILED_RUNS,
        "failed, counted": _FAILED_RUNS | _COUNTED,
        "failed, by end": _FAILED_RUNS | {"order_by": "ended_at desc"},
        "running": {"states": [pb.RUN_STATE_RUNNING]},
        "failed or running": {"states": [pb.RUN_STATE_FAILED, pb.RUN_STATE_RUNNING]},
        "succeeded": {"states": [pb.RUN_STATE_SUCCESS]},
        "of a rare type": {"run_types": ["manual"]},
        "a search that finds nothing": {"run_id_contains": "absent"},
        **{
            f"an hour by {time}": {time: subject.hour}
            for time in ("logical_date", "run_after", "started_at", "ended_at")
        },
    }
    yield from _in_each_scope("ListRuns", subject, filters)
    for order in ("started_at desc", "run_after desc", "queued_at desc"):
        yield Case("ListRuns", f"one DAG: by {order}", subject.dag | {"order_by": order})
    yield Case("ListRuns", "three DAGs", {"dag_ids": ["busy_07", "hostile", "long"]})
    yield Case("ListRuns", "two quiet DAGs", {"dag_ids": ["daily_sales", "hostile"]})


def _of_instances(subject: _Subject) -> Iterator[Case]:
    newest = {"order_by": "logical_date desc"}
    filters: dict[str, dict[str, Any]] = {
        "oldest": {},
        "newest": newest,
        "counted": newest | _COUNTED,
        "failed": newest | _FAILED_TASKS,
        "failed, counted": newest | _FAILED_TASKS | _COUNTED,
        "running": newest | {"states": [pb.TASK_STATE_RUNNING]},
        "of one task": newest | {"task_ids": ["step_07"]},
        "with return values": newest | {"include_return_values": True},
        **{f"an hour by {time}": {time: subject.hour} for time in ("logical_date", "ended_at")},
    }
    yield from _in_each_scope("ListTaskInstances", subject, filters)
    yield Case("ListTaskInstances", "one run", subject.run)
    wide = {"dag_id": "wide", "run_id": subject.wide_run_ids[0]}
    yield Case("ListTaskInstances", "a run of 2,000 tasks, counted", wide | _COUNTED)
    yield Case("ListTaskInstances", "a DAG of 2,000 tasks", {"dag_id": "wide"} | newest)
    yield Case("ListTaskInstances", "50 runs", subject.dag | {"run_ids": subject.run_ids})


def _in_each_scope(
    method: str, subject: _Subject, filters: dict[str, dict[str, Any]]
) -> Iterator[Case]:
    for scope, user in (("one DAG", "admin"), ("all", "admin"), ("a team", "growth-op")):
        narrowed = subject.dag if scope == "one DAG" else {}
        for name, fields in filters.items():
            yield Case(method, f"{scope}: {name}", narrowed | fields, user)
        yield Case(method, f"{scope}: a deep page", narrowed, user, 4000 if narrowed else 20_000)
    yield Case(method, "all: 1,000 on a page", {"page_size": 1000})
    yield Case(method, "all: skipping 10,000", {"skip": 10_000})


def _of_dags() -> Iterator[Case]:
    filters: dict[str, dict[str, Any]] = {
        "first page": {},
        "counted": _COUNTED,
        "by next run": {"order_by": "next_run_after"},
        "a search": {"dag_id_contains": "0499"} | _COUNTED,
        "a rare tag": {"tags": ["ml"]} | _COUNTED,
        "paused": {"paused": True},
        "a team": {"team": "growth"},
    }
    for name, fields in filters.items():
        yield Case("ListDags", name, fields)
    yield Case("ListDags", "a deep page", {}, depth=4000)


def _of_pages(subject: _Subject) -> Iterator[Case]:
    dag, run, task = subject.dag, subject.run, subject.run | {"task_id": "step_07"}
    for method in ("GetDag", "GetDagSource", "ListDagSources", "Explain", "ExplainUnpause"):
        yield Case(method, "one DAG", dag)
    for method in ("GetRun", "ListAttempts", "ListXComs", "GetTimeline"):
        yield Case(method, "one run", run)
    yield Case("GetTaskInstance", "one", task)
    wide = {"dag_id": "wide"}
    for method in ("GetGrid", "GetTaskDurations"):
        yield Case(method, "50 runs of 20 tasks", dag | {"run_ids": subject.run_ids})
        yield Case(method, "25 runs of 2,000 tasks", wide | {"run_ids": subject.wide_run_ids})
    yield Case("GetDag", "2,000 tasks", wide)
    yield Case("GetTimeline", "2,000 tasks", wide | {"run_id": subject.wide_run_ids[0]})
    days = [subject.hour["latest"] + timedelta(day) for day in range(-300, 66)]
    yield Case("GetCalendar", "a year", dag | {"boundaries": days})
    for method in ("GetOverview", "GetActivity", "GetDependencyGraph", "GetHealth", "GetCaller"):
        yield Case(method, "all", {})
        yield Case(method, "a team", {}, "growth-op")
    some_dags = [f"busy_{number:02}" for number in range(50)]
    yield Case("GetRecentRuns", "50 DAGs", {"dag_ids": some_dags, "runs_per_dag": 14})
