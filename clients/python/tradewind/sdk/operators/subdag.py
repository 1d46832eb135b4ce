"""Airflow 2's sub-DAGs: a task that runs a DAG of its own on the same date, and waits for it."""

from enum import Enum
from typing import TYPE_CHECKING, Any

from tradewind.sdk.exceptions import AirflowException
from tradewind.sdk.metadata.runs import DagRun, clear_run, date_of_run, latest_run, start_run
from tradewind.sdk.operators.branch import SkipMixin
from tradewind.sdk.sensors.base import BaseSensorOperator
from tradewind.sdk.triggers.polling import eager_interval
from tradewind.states import DagRunState, DagRunType, TaskInstanceState

if TYPE_CHECKING:
    from tradewind.sdk.dag import DAG


class SkippedStatePropagationOptions(Enum):
    """Which of the sub-DAG's last tasks must be skipped for the operator to skip what follows."""

    ALL_LEAVES = "all_leaves"
    ANY_LEAF = "any_leaf"


def _predates_backfill(run: DagRun, parent: DagRun) -> bool:
    """A backfill that reruns a date clears only the parent's run."""
    has_ended_before = run.end_date is not None and run.end_date < parent.queued_at
    return bool(has_ended_before and parent.run_type == DagRunType.BACKFILL_JOB)


class SubDagOperator(BaseSensorOperator, SkipMixin):
    ui_color = "#555"
    ui_fgcolor = "#fff"
    _dag_link = ("trigger", "_subdag_id")

    def __init__(
        self,
        *,
        subdag: "DAG",
        conf: dict[str, Any] | None = None,
        propagate_skipped_state: SkippedStatePropagationOptions | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        expected = f"{self.dag.dag_id}.{kwargs['task_id']}"
        if subdag.dag_id != expected:
            raise ValueError(f"The sub-DAG's id must be {expected!r}, not {subdag.dag_id!r}.")
        self.subdag, self._subdag_id = subdag, subdag.dag_id
        self.conf = conf
        self.propagate_skipped_state = propagate_skipped_state
        # It runs when this task says so, and pausing the parent holds it back.
        subdag.parent_dag = self.dag
        subdag.is_paused_upon_creation = False

    def execute(self, context: Any) -> Any:
        if not context["ti"].reschedule_count:
            run = latest_run(self.subdag.dag_id, logical_dates=date_of_run(context))
            if run and run.state is DagRunState.FAILED:
                self.log.info("Running the failed tasks of %s again.", run.dag_id)
                clear_run(run, only_failed=True)
            elif run and _predates_backfill(run, context["dag_run"]):
                self.log.info("Running %s again.", run.dag_id)
                clear_run(run, only_failed=False)
        return super().execute(context)

    def poke(self, context: Any) -> bool:
        dag_id, date = self.subdag.dag_id, date_of_run(context)
        interval = context.get("data_interval_start"), context.get("data_interval_end")
        run = latest_run(dag_id, logical_dates=date)
        run = run or start_run(dag_id, None, self.conf, date, interval)
        if run.state is DagRunState.FAILED:
            raise AirflowException(f"Run {run.run_id} of {dag_id} failed.")
        if run.state is DagRunState.SUCCESS and self._passes_skip_on(run):
            self.skip(context["dag_run"], date, self.downstream_list)
        return run.state is DagRunState.SUCCESS

    def _passes_skip_on(self, run: DagRun) -> bool:
        if not self.propagate_skipped_state:
            return False
        leaves = {task.task_id for task in self.subdag.leaves}
        skipped = [
            instance.state is TaskInstanceState.SKIPPED
            for instance in run.get_task_instances()
            if instance.task_id in leaves
        ]
        option = SkippedStatePropagationOptions(self.propagate_skipped_state)
        return any(skipped) if option is SkippedStatePropagationOptions.ANY_LEAF else all(skipped)

    def _pause_after(self, pokes: int, waited: float) -> float:
        pause = super()._pause_after(pokes, waited)
        return pause if self.reschedule else eager_interval(waited, pause)
