"""The views that are timed, and what a page must show to count as usable."""

from typing import NamedTuple


class Sign(NamedTuple):
    """An element that the selector finds, with the text in it."""

    selector: str
    text: str = ""


class View(NamedTuple):
    # `{wide_run}` is the latest run of the DAG `wide`, and `{run}` a run of `gated`.
    address: str
    sign: Sign
    # Airflow keeps the choice of grid, graph or Gantt in the browser.
    panel: str = "grid"


_ROW = "main [role=row]"
_OF_ADMIN = {
    "variables": "regions",
    "connections": "warehouse",
    "pools": "default_pool",
    "bundles": "growth",
    "executors": "",
    "users": "viewer",
    "service-accounts": "deploys",
    "teams": "growth",
    "roles": "Viewer",
    "grants": "viewer",
    "tokens": "",
    "audit": "",
}
OURS = {
    "home": View("/", Sign("main a", "loud")),
    "DAGs": View("/dags", Sign(_ROW, "table_0000")),
    "DAGs, searched": View("/dags?search=table_0049", Sign(_ROW, "table_0049")),
    "grid, wide": View("/dags/wide/grid", Sign("[role=gridcell][data-state=success]")),
    "grid, long": View("/dags/long/grid", Sign("[role=gridcell][data-state=success]")),
    "graph": View("/dags/wide/graph", Sign("[role=application] canvas")),
    "Gantt": View("/dags/wide/gantt", Sign("main", "step_0001")),
    "durations": View("/dags/wide/durations", Sign("main", "step_")),
    "calendar": View("/dags/long/calendar", Sign("main a[aria-label*=uccess]")),
    "source": View("/dags/wide/source", Sign("main", "layer_above")),
    "docs": View("/dags/daily_sales/docs", Sign("main table", "If this fails")),
    "a DAG's runs": View("/dags/long/runs", Sign(f"{_ROW} [data-state=success]")),
    "backfills": View("/dags/inventory_snapshot/backfills", Sign("main [role=progressbar]")),
    "a run": View("/dags/wide/runs/{wide_run}", Sign(_ROW, "step_0")),
    "log": View("/dags/loud/runs/once/tasks/talk", Sign("[aria-label=Log]", "Copied row")),
    "runs": View("/runs", Sign(f"{_ROW} [data-state]")),
    "failed runs": View("/runs?state=failed", Sign(f"{_ROW} [data-state=failed]")),
    "task instances": View("/tasks", Sign(f"{_ROW} [data-state]")),
    "failed task instances": View("/tasks?state=failed", Sign(f"{_ROW} [data-state=failed]")),
    "assets": View("/assets", Sign(f"{_ROW}[data-index]")),
    "an asset": View("/assets/default/warehouse.orders", Sign(f"{_ROW}[data-index]")),
    "dependencies": View("/dependencies", Sign("[role=application] canvas")),
    "query": View("/admin/query", Sign("main", "Name a connection")),
    **{
        name: View(f"/admin/{name}", Sign(f"{_ROW}[data-index]", text))
        for name, text in _OF_ADMIN.items()
    },
}


def _marked(test_id: str, text: str = "") -> Sign:
    return Sign(f"[data-testid^={test_id}]", text)


_BADGE = Sign("[data-testid=table-list] [data-testid=state-badge]")
AIRFLOWS = {
    "home": View("/", Sign("[data-testid=main-content]", "%")),
    "DAGs": View("/dags", _marked("dag-card", "table_0000")),
    "grid, wide": View("/dags/wide", _marked("task-state-badge")),
    "grid, long": View("/dags/long", _marked("task-state-badge")),
    "graph": View("/dags/wide", _marked("rf__node-"), "graph"),
    "Gantt": View("/dags/wide/runs/{wide_run}", _marked("task-state-badge"), "gantt"),
    "calendar": View(
        "/dags/long/calendar",
        Sign("[data-testid=dag-calendar-root]:not(:has([data-testid=calendar-loading-overlay]))"),
    ),
    "source": View("/dags/wide/code", Sign(".view-line", "import")),
    "a DAG's runs": View("/dags/long/runs", _BADGE),
    "a run": View("/dags/wide/runs/{wide_run}", _BADGE),
    "log": View("/dags/loud/runs/once/tasks/talk", _marked("virtualized-list", "Copied row")),
    "runs": View("/dag_runs", _BADGE),
    "task instances": View("/task_instances", _BADGE),
    "pools": View("/pools", _marked("card-list", "default_pool")),
}

# Each sign is there while a run of `gated` is going, and must vanish when that ends.
_RUNNING = Sign("main [data-state=running]")
OUR_CHANGES = {
    "task": View("/dags/gated/runs/{run}/tasks/wait", _RUNNING),
    "run": View("/dags/gated/runs/{run}", _RUNNING),
    "a DAG's runs": View("/dags/gated/runs", _RUNNING),
    "task instances": View("/tasks?dag=gated", _RUNNING),
    "grid": View("/dags/gated/grid", Sign("[role=gridcell][data-state=running]")),
    "graph": View("/dags/gated/graph?run={run}", Sign("[role=application] [data-state=running]")),
    "DAGs": View("/dags?search=gated", Sign(f"{_ROW} [data-state=running]")),
    "home": View("/", Sign("main a[href*='/dags/gated']")),
}
AIRFLOWS_CHANGES = {
    "task": View("/dags/gated/runs/{run}/tasks/wait", _marked("header-card", "Running")),
    "run": View("/dags/gated/runs/{run}", _marked("header-card", "Running")),
    "a DAG's runs": View("/dags/gated/runs", _BADGE._replace(text="Running")),
}
