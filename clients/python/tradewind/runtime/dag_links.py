"""The other DAGs that a task names, as far as that is known before it runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tradewind.internal.v1.dag_spec_pb2 import DagLink
from tradewind.limits import MAX_ID_LENGTH
from tradewind.sdk.mapping import MappedOperator, Product
from tradewind.sdk.task import Task


def dag_links(task: Task) -> list[DagLink]:
    """An operator's `_dag_link` is the kind of link, and the argument that holds the DAG's id."""
    operator = task.operator_class if isinstance(task, MappedOperator) else type(task)
    if not (declared := getattr(operator, "_dag_link", None)):
        return []
    kind, argument = declared
    dag_ids = {value for value in _values(task, argument) if _is_plain_id(value)}
    return [DagLink(kind=kind, dag_id=dag_id) for dag_id in sorted(dag_ids)]


def _values(task: Task, argument: str) -> Iterator[Any]:
    if not isinstance(task, MappedOperator):
        yield getattr(task, argument, None)
        return
    yield task.partial_kwargs.get(argument)
    if isinstance(task.expansion, Product):
        yield from _literal(task.expansion.columns.get(argument))
        return
    for rows in task.expansion.sources:
        yield from (row.get(argument) for row in _literal(rows) if isinstance(row, Mapping))


def _literal(items: object) -> Sequence[Any]:
    return items if isinstance(items, Sequence) else ()


def _is_plain_id(value: object) -> bool:
    is_id = isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH and value.isprintable()
    return is_id and "{" not in str(value)
