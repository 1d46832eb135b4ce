"""The way out when the store refuses a row, which every new leader would only write again.

The next term keeps away from whatever the row belonged to, for a while, and all else goes on.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import NamedTuple

from tradewind_services.engine import records
from tradewind_services.engine.effects import Effects
from tradewind_services.refusal import Refusal

LASTS = timedelta(minutes=5)


class Kind(StrEnum):
    # It fails, and of its attempts' results only the outcome is stored.
    RUN = auto()
    # It gets no new run, edit or command. Its running runs go on.
    DAG = auto()
    # These two are hung up on.
    BUNDLE = auto()
    EXECUTOR = auto()
    # Its pools, its callers' asset events and edits of its DAGs are refused.
    TEAM = auto()


class Owner(NamedTuple):
    kind: Kind
    key: str | int


@dataclass(frozen=True, slots=True)
class Quarantine:
    # What the store said.
    cause: str
    until: datetime

    def __str__(self) -> str:
        until = self.until.isoformat(timespec="seconds")
        return f"the database refused a change ({self.cause}), so none is made until {until}"

    def refusal(self, subject: str) -> Refusal:
        return Refusal("FAILED_PRECONDITION", f"For {subject}, {self}.")


def owner_of(row: object, effects: Effects) -> Owner | None:
    """The narrowest thing without which the engine would not have written this row."""
    if isinstance(row, records.AssetEventRecord):
        for run in effects.instances.values():
            if (run.dag_id, run.run_id) == (row.source_dag_id, row.source_run_id):
                return Owner(Kind.RUN, run.run_key)
    for kind, field in (
        (Kind.RUN, "run_key"),
        (Kind.DAG, "dag_id"),
        (Kind.BUNDLE, "bundle"),
        (Kind.EXECUTOR, "executor_id"),
        (Kind.EXECUTOR, "launcher_id"),
        (Kind.TEAM, "team"),
    ):
        if key := getattr(row, field, None):
            return Owner(kind, key)
    return None
