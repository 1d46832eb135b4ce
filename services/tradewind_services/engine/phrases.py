"""Phrases that explanations share."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from tradewind_services.engine.records import InstanceRecord
from tradewind_services.engine.state import Dag

MOST_NAMED = 10


def when(moment: datetime | None) -> str:
    return moment.isoformat(timespec="seconds") if moment else "an unknown time"


def by_state(records: Iterable[InstanceRecord]) -> str:
    counts = Counter(each.state or "waiting" for each in records)
    return ", ".join(f"{number:,} {name}" for name, number in sorted(counts.items()))


def paused(dag: Dag) -> str:
    record, spec = dag.record, dag.definition.spec
    failing = 0 < spec.max_consecutive_failed_dag_runs <= record.consecutive_failures
    cause = f", after {record.consecutive_failures} failed runs in a row" if failing else ""
    return f"The DAG is paused{cause}: tradewind dags unpause {record.dag_id}"
