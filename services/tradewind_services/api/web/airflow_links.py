"""Where the addresses of Airflow's UI lead. They live on in bookmarks, alerts and runbooks."""

import re
from collections.abc import Mapping
from urllib.parse import quote

_PAGES = {
    path: ours
    for ours, theirs in {
        "/": "/auth/login",
        "/dags": "/home",
        "/runs": "/dagrun/list /dag_runs",
        "/tasks": "/taskinstance/list /task_instances",
        "/assets": "/datasets",
        "/dependencies": "/dag-dependencies",
        "/admin/variables": "/variable/list /variables",
        "/admin/connections": "/connection/list /connections",
        "/admin/pools": "/pool/list /pools",
        "/admin/bundles": "/dag_bundles",
        "/admin/users": "/users/list /security/users",
        "/admin/roles": "/roles/list /security/roles",
        "/admin/audit": "/log/list /events",
    }.items()
    for path in theirs.split()
}
_VIEWS_OF_A_DAG = {
    view: ours
    for ours, theirs in {
        "": "details tasks events audit_log versions",
        "/grid": "tree grid",
        "/graph": "graph",
        "/gantt": "gantt",
        "/calendar": "calendar",
        "/source": "code",
        "/durations": "duration landing-times landing_times tries",
    }.items()
    for view in theirs.split()
}
# In Airflow 2, these name their task instance in the query string.
_VIEWS_OF_A_TASK = ("log", "task", "xcom", "rendered-templates")
_TABS = "details|code|events|asset_events|callbacks|required_actions|deadlines"
_TASK_TABS = f"{_TABS}|xcom|rendered_templates|task_instances|mapped"
_IN_A_DAG = re.compile(r"/dags/(?P<dag>[^/]+)/(?P<view>[^/]+)(?:(?<=/tasks)/.+)?")
_WITH_A_TAB = re.compile(
    rf"(/dags/[^/]+/runs/[^/]+)/(?:{_TABS}|tasks/group/[^/]+)"
    rf"|(/dags/[^/]+/runs/[^/]+/tasks/[^/]+(?:/mapped/\d+)?)/(?:{_TASK_TABS})"
)


def our_address(path: str, query: Mapping[str, str]) -> str | None:
    """None unless Airflow's address differs from ours. `path` is as it was sent, still encoded."""
    path = path.removesuffix("/")
    if found := _WITH_A_TAB.fullmatch(path):
        return found[1] or found[2]
    if found := _IN_A_DAG.fullmatch(path):
        ours = _in_a_dag(found["dag"], found["view"], query)
        return None if ours == path else ours
    if dag_id := query.get("dag_id"):
        if ours := _in_a_dag(quote(dag_id, safe=""), path[1:], query):
            return ours
    return _PAGES.get(path)


def _in_a_dag(dag: str, view: str, query: Mapping[str, str]) -> str | None:
    if view not in _VIEWS_OF_A_DAG and view not in _VIEWS_OF_A_TASK:
        return None
    if not (run_id := query.get("dag_run_id")):
        tab = query.get("tab", "") if view == "grid" else ""
        return f"/dags/{dag}{_VIEWS_OF_A_DAG.get(tab) or _VIEWS_OF_A_DAG.get(view, '')}"
    address = f"/dags/{dag}/runs/{quote(run_id, safe='')}"
    if task_id := query.get("task_id"):
        index = query.get("map_index", "")
        address += f"/tasks/{quote(task_id, safe='')}" + f"/mapped/{index}" * index.isdecimal()
    return address
