"""The operator that starts a run of another DAG."""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from tradewind.rules import is_airflow_3
from tradewind.sdk import timezone
from tradewind.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowSkipException,
    DagRunAlreadyExists,
)
from tradewind.sdk.metadata import queries
from tradewind.sdk.metadata.runs import DagRun, clear_run, latest_run, start_run
from tradewind.sdk.operator import BaseOperator
from tradewind.sdk.sensors.base import is_deferrable
from tradewind.sdk.sentinels import NOTSET
from tradewind.sdk.triggers.external import DagStateTrigger
from tradewind.sdk.triggers.polling import eager_interval
from tradewind.states import DagRunState

XCOM_RUN_ID = "trigger_run_id"
XCOM_LOGICAL_DATE_ISO = "trigger_logical_date_iso"


class TriggerDagRunOperator(BaseOperator):
    """The new run is dated now, unless `logical_date` says. On Airflow 3, None means no date."""

    template_fields = (
        "trigger_dag_id",
        "trigger_run_id",
        "logical_date",
        "conf",
        "wait_for_completion",
        "skip_when_already_exists",
    )
    ui_color = "#ffefeb"
    _dag_link = ("trigger", "trigger_dag_id")

    def __init__(
        self,
        *,
        trigger_dag_id: str,
        trigger_run_id: str | None = None,
        conf: dict[str, Any] | str | None = None,
        logical_date: datetime | str | None = NOTSET,
        execution_date: datetime | str | None = None,
        run_after: datetime | str | None = None,
        reset_dag_run: bool = False,
        wait_for_completion: bool = False,
        poke_interval: float = 60,
        allowed_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        skip_when_already_exists: bool = False,
        fail_when_dag_is_paused: bool = False,
        deferrable: bool | None = None,
        durable: bool = True,
        note: str | None = None,
        openlineage_inject_parent_info: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if run_after is not None:
            raise ValueError(
                "run_after is not supported. Put a DateTimeSensorAsync before this task instead."
            )
        self.trigger_dag_id = trigger_dag_id
        self.trigger_run_id = trigger_run_id
        self.conf = conf
        self.logical_date = execution_date or logical_date
        self.reset_dag_run = reset_dag_run
        self.wait_for_completion = wait_for_completion
        self.poke_interval = poke_interval
        self.allowed_states = list(map(DagRunState, allowed_states or ["success"]))
        failed_states = ["failed"] if failed_states is None else failed_states
        self.failed_states = list(map(DagRunState, failed_states))
        self.skip_when_already_exists = skip_when_already_exists
        self.fail_when_dag_is_paused = fail_when_dag_is_paused
        self.deferrable = is_deferrable(deferrable)
        self.durable = durable and is_airflow_3()
        self.note = note

    def execute(self, context: Any) -> None:
        run = self._run_of_earlier_try(context) or self._start(context)
        context["ti"].xcom_push(key=XCOM_RUN_ID, value=run.run_id)
        if not is_airflow_3():
            context["ti"].xcom_push(key=XCOM_LOGICAL_DATE_ISO, value=run.logical_date.isoformat())
        if not self.wait_for_completion:
            return
        watch = DagStateTrigger(
            self.trigger_dag_id,
            [*self.allowed_states, *self.failed_states],
            run_ids=[run.run_id],
            poll_interval=self.poke_interval,
        )
        if self.deferrable:
            self.defer(trigger=watch, method_name="execute_complete")
        started = time.monotonic()
        while not (states := watch.check()):
            time.sleep(eager_interval(time.monotonic() - started, self.poke_interval))
        self._conclude(run.run_id, states[run.run_id])

    def execute_complete(self, context: Any, event: tuple[str, dict[str, Any]]) -> None:
        [run_id] = event[1]["run_ids"]
        self._conclude(run_id, event[1][run_id])

    def _conclude(self, run_id: str, state: str) -> None:
        outcome = f"Run {run_id} of DAG {self.trigger_dag_id} reached the state {state}."
        if state in self.failed_states:
            raise AirflowException(outcome)
        self.log.info(outcome)

    def _run_of_earlier_try(self, context: Any) -> DagRun | None:
        """With `durable`, a retry goes back to the run that it started, unless that has failed."""
        run_id = context["task_state_store"].get(XCOM_RUN_ID) if self.durable else None
        run = latest_run(self.trigger_dag_id, run_ids=run_id) if run_id else None
        return None if run and self.wait_for_completion and run.state in self.failed_states else run

    def _start(self, context: Any) -> DagRun:
        dag = queries.find_dag(self.trigger_dag_id)
        if dag and dag.paused:
            if self.fail_when_dag_is_paused:
                raise AirflowException(f"DAG {dag.dag_id} is paused.")
            self.log.warning("DAG %s is paused. The run waits until it is unpaused.", dag.dag_id)
        date = self.logical_date
        if date is NOTSET or (date is None and not is_airflow_3()):
            date = timezone.utcnow()
        run_id = str(self.trigger_run_id or "")
        try:
            run = start_run(self.trigger_dag_id, run_id, self.conf, date)
        except DagRunAlreadyExists as error:
            if self.reset_dag_run and (existing := self._existing_run(run_id, date)):
                self.log.info("%s Clearing it.", error)
                clear_run(run := existing)
            elif self.skip_when_already_exists:
                raise AirflowSkipException(str(error)) from None
            elif is_airflow_3():
                raise AirflowFailException(str(error)) from None
            else:
                raise
        if self.durable:
            context["task_state_store"].set(XCOM_RUN_ID, run.run_id)
        self.log.info("Started run %s of DAG %s. %s", run.run_id, run.dag_id, self.note or "")
        return run

    def _existing_run(self, run_id: str, date: datetime | str | None) -> DagRun | None:
        """The run that has taken the id or, if none has, the date."""
        named = latest_run(self.trigger_dag_id, run_ids=run_id) if run_id else None
        return named or (latest_run(self.trigger_dag_id, logical_dates=date) if date else None)
