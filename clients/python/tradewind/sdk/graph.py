"""Dependencies: `>>`, labels, and `chain` with its kin."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tradewind.sdk.exceptions import AirflowException

if TYPE_CHECKING:
    from tradewind.sdk.task import Task

_Other = TypeVar("_Other")


class Node:
    """What may stand on either side of `>>`: a task, its output, a group or a label."""

    _is_task = False
    # It stands for its one `operator`.
    _is_output = False

    @property
    def roots(self) -> Sequence["Task"]:
        """The tasks at which an edge into this node ends."""
        raise NotImplementedError

    @property
    def leaves(self) -> Sequence["Task"]:
        """The tasks at which an edge out of this node starts."""
        raise NotImplementedError

    def _note_sources(self, sources: Sequence["Task"]) -> None:
        """It has been put after these tasks."""

    def _note_relative(self, other: "Node", is_upstream: bool, was_asked: bool) -> None:
        """`was_asked`: the edge was made by a method of this node, not of the other."""

    def set_downstream(self, task_or_task_list: "Nodes", edge_modifier: Any = None) -> None:
        connect(self, task_or_task_list, edge_modifier)

    def set_upstream(self, task_or_task_list: "Nodes", edge_modifier: Any = None) -> None:
        connect(task_or_task_list, self, edge_modifier, by_downstream=True)

    def __rshift__(self, other: _Other) -> _Other:
        connect(self, other)
        return other

    def __lshift__(self, other: _Other) -> _Other:
        connect(other, self, by_downstream=True)
        return other

    def __rrshift__(self, other: "Nodes") -> Self:
        connect(other, self, by_downstream=True)
        return self

    def __rlshift__(self, other: "Nodes") -> Self:
        connect(self, other)
        return self


Nodes = Node | Sequence[Node]


class EdgeModifier(Node):
    """A label. Whatever leads into it is joined to whatever it leads to."""

    roots = leaves = ()

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self.before: list[Node] = []
        self.after: list[Node] = []


def Label(label: str) -> EdgeModifier:
    return EdgeModifier(label)


def connect(
    upstream: Any, downstream: Any, label: EdgeModifier | None = None, by_downstream: bool = False
) -> None:
    """Make every node of `downstream` wait for every node of `upstream`."""
    sources: list[Task] = []
    targets: list[Task] = []
    for node in _each(upstream):
        if getattr(node, "_is_task", False):
            sources.append(node)
        elif getattr(node, "_is_output", False):
            sources.append(node.operator)
        elif isinstance(node, EdgeModifier):
            node.after += _each(downstream)
            connect(node.before, downstream, node)
        else:
            sources += _checked(node).leaves
            for other in _each(downstream):
                node._note_relative(other, False, not by_downstream)
    for node in _each(downstream):
        if getattr(node, "_is_task", False):
            targets.append(node)
        elif getattr(node, "_is_output", False):
            targets.append(node.operator)
        elif isinstance(node, EdgeModifier):
            node.before += _each(upstream)
            connect(upstream, node.after, node)
        else:
            targets += _checked(node).roots
            node._note_sources(sources)
            for other in _each(upstream):
                node._note_relative(other, True, by_downstream)
    if sources and targets:
        _add_edges(sources, targets, label.label if label else None)


def _each(nodes: Any) -> Sequence[Any]:
    return nodes if isinstance(nodes, (list, tuple)) else (nodes,)


def _checked(node: object) -> Node:
    if isinstance(node, Node):
        return node
    hint = ": call it first" if callable(node) else ""
    raise AirflowException(
        f"A dependency joins tasks, groups or flat lists of them, not {node!r}{hint}"
    )


def _add_edges(sources: list["Task"], targets: list["Task"], label: str | None) -> None:
    tasks = sources + targets
    dag = sources[0]._dag or next((task._dag for task in tasks if task._dag), None)
    if dag is None:
        raise AirflowException(
            f"{sources[0].task_id!r} and {targets[0].task_id!r} belong to no DAG: "
            "create them inside `with DAG(...)` or pass `dag=`"
        )
    for task in tasks:
        if task._dag is not dag:
            dag.add_task(task)
    dag.edges.add(sources, targets, label)


def chain(*steps: Nodes) -> None:
    """Join each step to the next. Two lists in a row are joined item by item."""
    for before, after in pairwise(steps):
        if not (isinstance(before, Sequence) and isinstance(after, Sequence)):
            connect(before, after)
        elif len(before) == len(after):
            for source, target in zip(before, after, strict=True):
                connect(source, target)
        else:
            raise AirflowException(
                f"chain() joins two lists item by item, but these have {len(before)} and "
                f"{len(after)} items: use chain_linear() to join every pair"
            )


def chain_linear(*steps: Nodes) -> None:
    """Join everything in each step to everything in the next."""
    if len(steps) < 2:
        raise ValueError("chain_linear() needs two steps or more: unpack a list with `*`")
    for before, after in pairwise(steps):
        connect(before, after)


def cross_downstream(from_tasks: Sequence[Node], to_tasks: Nodes) -> None:
    connect(list(from_tasks), to_tasks)
