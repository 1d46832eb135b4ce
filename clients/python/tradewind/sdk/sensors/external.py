"""Waiting for another DAG."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

from tradewind.rules import is_airflow_3
from tradewind.sdk.callables import determine_kwargs
from tradewind.sdk.exceptions import AirflowSkipException
from tradewind.sdk.metadata import queries
from tradewind.sdk.metadata.runs import date_of_run
from tradewind.sdk.metadata.states import State
from tradewind.sdk.operators.empty import EmptyOperator
from tradewind.sdk.sensors import errors
from tradewind.sdk.sensors.base import BaseSensorOperator, is_deferrable
from tradewind.sdk.triggers.external import WorkflowTrigger


class ExternalTaskSensor(BaseSensorOperator):
    """Waits for a run of another DAG, some of its tasks or one of its task groups.

    The run is the one with this run's date, unless `execution_delta` or `execution_date_fn` says.
    """

    template_fields = (
        "external_dag_id",
        "external_task_id",
        "external_task_ids",
        "external_task_group_id",
    )
    ui_color = "#4db7db"
    _dag_link = ("sensor", "external_dag_id")

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        allowed_states: Iterable[str | None] | None = None,
        skipped_states: Iterable[str | None] | None = None,
        failed_states: Iterable[str | None] | None = None,
        execution_delta: timedelta | None = None,
        execution_date_fn: Callable[..., Any] | None = None,
        check_existence: bool = False,
        poll_interval: float | None = None,
        deferrable: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.deferrable = is_deferrable(deferrable)
        # Airflow 2's trigger has an interval of its own; 3 merged the two.
        self.poll_interval = poll_interval or (self.poke_interval if is_airflow_3() else 2.0)
        if is_airflow_3():
            self.poke_interval = self.poll_interval
        targets = [external_task_id, external_task_ids, external_task_group_id]
        if sum(map(bool, targets)) > 1:
            raise ValueError(
                "Give only one of external_task_id, external_task_ids and external_task_group_id."
            )
        if execution_delta is not None and execution_date_fn is not None:
            raise ValueError("Give only one of execution_delta and execution_date_fn.")
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.external_task_ids = [external_task_id] if external_task_id else external_task_ids
        self.external_task_group_id = external_task_group_id
        self.allowed_states = list(allowed_states or [State.SUCCESS])
        self.skipped_states = list(skipped_states or ())
        self.failed_states = list(failed_states or ())
        self.execution_delta = execution_delta
        self.execution_date_fn = execution_date_fn
        self.check_existence = check_existence
        self._check_states(State.task_states if any(targets) else State.dag_states)

    def _check_states(self, possible: Collection[str | None]) -> None:
        states = [*self.allowed_states, *self.skipped_states, *self.failed_states]
        for state in states:
            if state not in possible:
                raise ValueError(
                    f"{state!r} is not a state of what this sensor waits for."
                    f" Those are {', '.join(map(str, possible))}."
                )
            if states.count(state) > 1:
                raise ValueError(
                    f"{state} is twice among allowed_states, skipped_states and failed_states."
                )

    def _get_dttm_filter(self, context: Any) -> list[datetime]:
        """Airflow's name for this, which users' subclasses call and override."""
        date = date_of_run(context)
        if self.execution_date_fn is None:
            return [date - self.execution_delta if self.execution_delta else date]
        offered = {**context, "context": context}
        for taken in ("execution_date", "logical_date"):
            offered.pop(taken, None)
        function = self.execution_date_fn
        return queries.as_list(function(date, **determine_kwargs(function, [date], offered)))

    def _watch(self, context: Any) -> WorkflowTrigger:
        # Airflow 3 fails on a group that does not exist, whether or not it is asked to check.
        if self.check_existence or (self.external_task_group_id and is_airflow_3()):
            self._check_existence()
        dates = self._get_dttm_filter(context)
        self.log.info("Waiting for %s on %s.", self._target, ", ".join(map(str, dates)))
        return WorkflowTrigger(
            self.external_dag_id,
            logical_dates=dates,
            external_task_ids=queries.as_list(self.external_task_ids),
            external_task_group_id=self.external_task_group_id,
            allowed_states=self.allowed_states,
            skipped_states=self.skipped_states,
            failed_states=self.failed_states,
            poke_interval=self.poll_interval,
        )

    @property
    def _target(self) -> str:
        part = self.external_task_group_id or ", ".join(queries.as_list(self.external_task_ids))
        return f"{part} of DAG {self.external_dag_id}" if part else f"DAG {self.external_dag_id}"

    def _check_existence(self) -> None:
        dag = queries.find_dag(self.external_dag_id)
        if dag is None:
            raise errors.ExternalDagNotFoundError(
                f"There is no DAG {self.external_dag_id!r} to wait for."
            )
        named = set(queries.as_list(self.external_task_ids))
        if missing := named - {task.task_id for task in dag.tasks}:
            raise errors.ExternalTaskNotFoundError(
                f"DAG {dag.dag_id!r} has no task {min(missing)!r} to wait for."
            )
        group_id = self.external_task_group_id
        if group_id and not any(group_id in task.group_ids for task in dag.tasks):
            raise errors.ExternalTaskGroupNotFoundError(
                f"DAG {dag.dag_id!r} has no task group {group_id!r} to wait for."
            )

    def poke(self, context: Any) -> bool:
        return self._conclude(self._watch(context).check())

    def execute(self, context: Any) -> None:
        if not self.deferrable:
            super().execute(context)
            return
        timeout = self.timeout if is_airflow_3() else None
        self.defer(trigger=self._watch(context), method_name="execute_complete", timeout=timeout)

    def execute_complete(self, context: Any, event: dict[str, str]) -> None:
        self._conclude(event["status"])

    def _conclude(self, status: str | None) -> bool:
        if status == "skipped":
            raise AirflowSkipException(f"{self._target} reached one of skipped_states.")
        if status == "failed":
            raise self._failure_class()(f"{self._target} reached one of failed_states.")
        return status == "success"

    def _failure_class(self) -> type[Exception]:
        if self.soft_fail:
            return AirflowSkipException
        if self.external_task_group_id:
            return errors.ExternalTaskGroupFailedError
        if self.external_task_ids:
            return errors.ExternalTaskFailedError
        return errors.ExternalDagFailedError


class ExternalTaskMarker(EmptyOperator):
    """Names a task of another DAG that is cleared with this one. It does nothing when it runs."""

    template_fields = ("external_dag_id", "external_task_id", "logical_date")
    ui_color = "#4db7db"
    _dag_link = ("marker", "external_dag_id")

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str,
        logical_date: datetime | str | None = None,
        execution_date: datetime | str | None = None,
        recursion_depth: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if recursion_depth < 1:
            raise ValueError(f"recursion_depth must be at least 1, not {recursion_depth}.")
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.logical_date = logical_date or execution_date
        self.recursion_depth = self._marker_depth = recursion_depth
