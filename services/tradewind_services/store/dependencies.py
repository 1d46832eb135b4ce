"""The graph of dependencies across DAGs, from the labels of their current versions."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, or_, select

from tradewind.v1 import dependency_service_pb2 as pb
from tradewind_services.common.permissions import Caller, Permission, Reach
from tradewind_services.engine.labels import ALIAS_LABEL, ASSET_LABEL, LINK_LABEL
from tradewind_services.store.filters import one_of
from tradewind_services.store.recall import CURRENT_VERSION
from tradewind_services.store.scoping import within
from tradewind_services.store.tables import assets, dag_versions, dags

_NODE_KINDS = {
    LINK_LABEL: pb.DEPENDENCY_NODE_KIND_DAG,
    ASSET_LABEL: pb.DEPENDENCY_NODE_KIND_ASSET,
    ALIAS_LABEL: pb.DEPENDENCY_NODE_KIND_ASSET_ALIAS,
}
# By a label's second word: the edge, and whether the DAG that has the label is its source.
_EDGES = {
    "outlet": (pb.DEPENDENCY_KIND_OUTLET, True),
    "schedule": (pb.DEPENDENCY_KIND_SCHEDULE, False),
    "inlet": (pb.DEPENDENCY_KIND_INLET, False),
    "trigger": (pb.DEPENDENCY_KIND_TRIGGER, True),
    "sensor": (pb.DEPENDENCY_KIND_SENSOR, False),
    "marker": (pb.DEPENDENCY_KIND_MARKER, True),
}
_DAG_COLUMNS = dags.c["dag_id", "team", "paused"]


class Dag(NamedTuple):
    dag_id: str
    team: str
    paused: bool


# A DAG with one of its labels: what it names, how, the name, the URI and the task's id.
Use = tuple[Dag, list[str]]


def dependency_graph(
    connection: Connection, reach: Reach, caller: Caller
) -> pb.GetDependencyGraphResponse:
    """What the DAGs in `reach` declare. What they name is looked up in all that `caller` sees."""
    uses = list(labelled(connection, reach, _NODE_KINDS))
    named_dags = _dags_named(connection, caller.reach(Permission.DAGS_READ), uses)
    by_uri = _assets_by_uri(connection, caller.reach(Permission.ASSETS_READ), uses)
    graph = _Graph()
    for dag, (label, how, name, uri, task_id) in uses:
        own = graph.node(pb.DEPENDENCY_NODE_KIND_DAG, dag.dag_id, dag.team, dag.paused)
        if label != LINK_LABEL:
            names = [name] if name else by_uri.get((dag.team, uri), [uri])
            others = [graph.node(_NODE_KINDS[label], each, dag.team) for each in names]
        elif found := named_dags.get(name):
            others = [graph.node(pb.DEPENDENCY_NODE_KIND_DAG, name, found.team, found.paused)]
        else:
            others = [graph.node(pb.DEPENDENCY_NODE_KIND_UNKNOWN_DAG, name, "")]
        kind, is_source = _EDGES[how]
        for other in others:
            graph.edge(*((own, other) if is_source else (other, own)), kind, task_id)
    for (source, target, kind), task_ids in graph.edges.items():
        graph.message.edges.add(source=source, target=target, kind=kind, task_ids=task_ids)
    return graph.message


class _Graph:
    def __init__(self) -> None:
        self.message = pb.GetDependencyGraphResponse()
        self._positions: dict[tuple[int, str, str], int] = {}
        # The ids of each one's tasks, as a set that keeps its order.
        self.edges: dict[tuple[int, int, Any], dict[str, None]] = {}

    def node(self, kind: Any, name: str, team: str, paused: bool = False) -> int:
        if (key := (kind, name, team)) not in self._positions:
            self._positions[key] = len(self._positions)
            self.message.nodes.add(kind=kind, name=name, team=team, paused=paused)
        return self._positions[key]

    def edge(self, source: int, target: int, kind: Any, task_id: str) -> None:
        task_ids = self.edges.setdefault((source, target, kind), {})
        if task_id:
            task_ids[task_id] = None


def labelled(
    connection: Connection, reach: Reach, kinds: Collection[str], *only: ColumnElement[bool]
) -> Iterator[Use]:
    """Each active DAG, by id, with each of its labels of these kinds."""
    query = select(*_DAG_COLUMNS, dag_versions.c.labels).where(
        CURRENT_VERSION,
        dags.c.active,
        within(reach, dags.c.team, dags.c.dag_id),
        or_(*(dag_versions.c.labels.contains(f'["{kind}", ') for kind in kinds)),
        *only,
    )
    for *columns, labels in connection.execute(query.order_by(dags.c.dag_id)).all():
        dag = Dag(*columns)
        yield from ((dag, label) for label in json.loads(labels) if label[0] in kinds)


def _dags_named(connection: Connection, reach: Reach, uses: Sequence[Use]) -> dict[str, Any]:
    dag_ids = {name for _, (label, _, name, _, _) in uses if label == LINK_LABEL}
    query = select(*_DAG_COLUMNS).where(
        one_of(dags.c.dag_id, dag_ids),
        dags.c.active,
        within(reach, dags.c.team, dags.c.dag_id),
    )
    return {row.dag_id: row for row in connection.execute(query)}


def _assets_by_uri(
    connection: Connection, reach: Reach, uses: Sequence[Use]
) -> dict[tuple[str, str], list[str]]:
    """For references that have no name."""
    uris = {uri for _, (_, _, name, uri, _) in uses if not name}
    query = select(*assets.c["team", "uri", "name"]).where(
        one_of(assets.c.uri, uris), within(reach, assets.c.team)
    )
    found = defaultdict(list)
    for row in connection.execute(query.order_by(assets.c.name)):
        found[row.team, row.uri].append(row.name)
    return found
