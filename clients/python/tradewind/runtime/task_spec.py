"""A task as the plain data that the scheduler sees."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

from tradewind import wire
from tradewind.internal.v1.dag_spec_pb2 import TaskSpec
from tradewind.internal.v1.schedule_pb2 import Schedule
from tradewind.isolation import Isolation
from tradewind.rules import is_airflow_3
from tradewind.runtime.dag_links import dag_links
from tradewind.runtime.deferrals import starting_deferral
from tradewind.runtime.placement import isolation_named, launcher_named, pod_config_json
from tradewind.runtime.priorities import summed_weights
from tradewind.runtime.task_limits import limits_of
from tradewind.sdk.assets import asset_refs
from tradewind.sdk.configuration import conf
from tradewind.sdk.dag import DAG
from tradewind.sdk.mapping import MappedOperator
from tradewind.sdk.params import ParamsDict
from tradewind.sdk.priority import custom_priority
from tradewind.sdk.sentinels import NOTSET
from tradewind.sdk.task import Task
from tradewind.sdk.task_arguments import WeightRule, to_timedelta
from tradewind.sdk.xcom import XCOM_RETURN_KEY
from tradewind.sdk.xcom_arg import find_references
from tradewind.states import TriggerRule

_FAIL_FAST_RULES = (TriggerRule.ALL_SUCCESS, TriggerRule.ALL_DONE_SETUP_SUCCESS)
_QUOTED = re.compile(r"""['"]([\w.-]+)['"]""")
_LARGEST_PRIORITY = 2**63 - 1
_DEEPEST_MARKER = 2**31 - 1


class TaskDescriber:
    def __init__(self, dag: DAG, ordered: Sequence[Task], schedule: Schedule) -> None:
        self._dag, self._ordered = dag, ordered
        self._earliest = wire.read_datetime(schedule, "start_date")
        self._latest = wire.read_datetime(schedule, "end_date")
        # Used as a set that keeps its order.
        self.warnings: dict[str, None] = {}

    def describe(self, task: Task, spec: TaskSpec) -> None:
        try:
            self._check(task)
            self._describe_graph(task, spec)
            self._describe_tries(task, spec)
            self._describe_limits(task, spec)
            self._describe_for_people(task, spec)
        except Exception as error:
            error.add_note(f"task {task.task_id!r}")
            error.line = task._source_line  # type: ignore[attr-defined]
            raise

    def _check(self, task: Task) -> None:
        if self._dag.fail_fast and task.trigger_rule not in _FAIL_FAST_RULES:
            raise ValueError(
                f"A fail-fast DAG stops at its first failure, so trigger_rule="
                f"'{task.trigger_rule}' could not be kept. Use all_success, or a teardown."
            )
        if task.is_setup:
            for after in task.downstream_list:
                if not after.is_teardown and after.trigger_rule != TriggerRule.ALL_SUCCESS:
                    raise ValueError(
                        f"{after.task_id!r} follows this setup directly, so its trigger rule "
                        f"must be all_success, not {after.trigger_rule}"
                    )
        for name, param in ParamsDict(task.params).items() if task._own_params else ():
            if param.value is not NOTSET and param.value is not None:
                param.check(name, param.value)
        if task.run_as_user:
            self.warnings[
                f"Tasks run as their executor's user, and fail if run_as_user="
                f"{task.run_as_user!r} is another. Give that user an executor and a queue."
            ] = None
        if task.sla and is_airflow_3():
            self.warnings["Airflow 3 ignores `sla`, and so do its rules. Use `deadline`."] = None

    def _describe_graph(self, task: Task, spec: TaskSpec) -> None:
        spec.task_id = task.task_id
        spec.downstream_task_ids.extend(sorted(task.downstream_task_ids))
        spec.trigger_rule = TriggerRule(task.trigger_rule).value
        spec.is_empty = _has_nothing_to_run(task)
        spec.is_setup, spec.is_teardown = bool(task.is_setup), bool(task.is_teardown)
        spec.on_failure_fail_dagrun = bool(task.on_failure_fail_dagrun)
        spec.indirect_setup_ids.extend(self._indirect_setups.get(task.task_id, ()))
        if task.is_teardown and is_airflow_3():
            spec.covered_task_ids.extend(sorted(self._covered_by(task)))
        spec.reads_task_ids.extend(sorted(self._reads(task)))
        if mapped := task if isinstance(task, MappedOperator) else task._mapped_group:
            for source in mapped.expansion.feeding_tasks():
                if source._loop_group and source._loop_group is not task._loop_group:
                    raise ValueError(
                        f"It maps over {source.task_id!r}, which has a value for each iteration "
                        "of its loop. Gather them in a task after the loop, and map over that."
                    )
            spec.map_length.CopyFrom(mapped.expansion.length())
        if task._mapped_group:
            spec.mapped_group_id = task._mapped_group.group_id or ""
        if task._loop_group:
            spec.loop_id = task._loop_group.group_id or ""
            spec.is_loop_gate = task is task._loop_group.gate
        spec.subdag_id = vars(task).get("_subdag_id", "")
        spec.marker_depth = min(vars(task).get("_marker_depth", 0), _DEEPEST_MARKER)
        if links := dag_links(task):
            spec.dag_links.extend(links)
        if task.inlets or task.outlets:
            spec.inlets.extend(asset_refs(task.inlets))
            spec.outlets.extend(asset_refs(task.outlets))

    def _describe_tries(self, task: Task, spec: TaskSpec) -> None:
        spec.retries = int(task.retries or 0)
        _set_duration(spec, "retry_delay", task.retry_delay)
        _set_duration(spec, "execution_timeout", task.execution_timeout)
        if backoff := task.retry_exponential_backoff:
            spec.retry_backoff = 2 if backoff is True else backoff
            cap = timedelta(seconds=conf.getint("core", "max_task_retry_delay"))
            _set_duration(spec, "max_retry_delay", min(cap, task.max_retry_delay or cap))
        if not is_airflow_3():
            _set_duration(spec, "sla", task.sla)
        given = {
            "success": task.on_success_callback,
            "failure": task.on_failure_callback or (task.email and task.email_on_failure),
            "retry": task.on_retry_callback or (task.email and task.email_on_retry),
            "skipped": task.on_skipped_callback,
        }
        spec.callbacks.extend(kind for kind, callback in given.items() if callback)
        if deferral := starting_deferral(task):
            spec.start_deferral = deferral.SerializeToString(deterministic=True)

    def _describe_limits(self, task: Task, spec: TaskSpec) -> None:
        spec.pool, spec.pool_slots = task.pool, task.pool_slots
        spec.queue = task.queue or Task.queue
        if task.executor:
            spec.launcher = launcher_named(str(task.executor), spec.queue)
            if not spec.launcher:
                self.warnings[
                    f"executor={task.executor!r} names no launcher, so `queue` alone decides "
                    "where its tasks run. The launchers are fork, kubernetes and celery."
                ] = None
        if config := vars(task).get("executor_config"):
            spec.executor_config_json = pod_config_json(config)
            spec.isolation = isolation_named(config)
        # What other attempts had left in a process would count against them.
        if limits_of(task):
            spec.isolation = Isolation.FRESH
        spec.priority = max(-_LARGEST_PRIORITY, min(self._priority(task), _LARGEST_PRIORITY))
        if task.max_active_tis_per_dag is not None:
            spec.max_active_tis_per_dag = task.max_active_tis_per_dag
        if task.max_active_tis_per_dagrun is not None:
            spec.max_active_tis_per_dagrun = task.max_active_tis_per_dagrun
        if task.depends_on_past:
            spec.depends_on_past = True
            spec.wait_for_downstream = bool(task.wait_for_downstream)
            spec.ignore_first_depends_on_past = bool(task.ignore_first_depends_on_past)
        # A date with microseconds came from the clock, and would make each parse a new version.
        start = task._given_start_date and task.start_date
        if start and start != self._earliest and not start.microsecond:
            spec.start_date.FromDatetime(start)
        if task._given_end_date and (end := task.end_date) and end != self._latest:
            spec.end_date.FromDatetime(end)

    def _describe_for_people(self, task: Task, spec: TaskSpec) -> None:
        spec.operator = task.operator_name
        spec.owner = str(task.owner)
        spec.group_id = (task.task_group.group_id if task.task_group else None) or ""
        if (name := task.task_display_name) and name != task.task_id:
            spec.display_name = name
        spec.doc_md = str(task.doc_md or task.doc or "")
        kind = task.operator_class if isinstance(task, MappedOperator) else task
        if (renderers := getattr(kind, "template_fields_renderers", None)) and isinstance(
            renderers, dict
        ):
            for path, language in renderers.items():
                spec.field_renderers.add(path=str(path), language=str(language))

    def _priority(self, task: Task) -> int:
        match task.weight_rule:
            case WeightRule.DOWNSTREAM:
                return self._weights_below[task.task_id]
            case WeightRule.UPSTREAM:
                return self._weights_above[task.task_id]
            case WeightRule.ABSOLUTE:
                return task.priority_weight
        priority, warning = custom_priority(task)
        if warning:
            self.warnings[warning] = None
        return priority

    @cached_property
    def _weights_below(self) -> dict[str, int]:
        return summed_weights(self._ordered, upstream=False)

    @cached_property
    def _weights_above(self) -> dict[str, int]:
        return summed_weights(self._ordered, upstream=True)

    @cached_property
    def _indirect_setups(self) -> dict[str, list[str]]:
        """A setup serves the tasks between it and its teardowns or, with none, all below it."""
        setups = defaultdict(list)
        edges = self._dag.edges
        for setup in (task for task in self._ordered if task.is_setup):
            served = setup.get_flat_relative_ids() - setup.downstream_task_ids
            if teardowns := [task.task_id for task in setup.downstream_list if task.is_teardown]:
                served &= edges.reachable(teardowns, upstream=True)
            for task_id in served:
                if not self._dag.task_dict[task_id].is_teardown:
                    setups[task_id].append(setup.task_id)
        return setups

    def _covered_by(self, teardown: Task) -> set[str]:
        """The tasks between it and its setups, less those that it follows directly."""
        setups = [task.task_id for task in teardown.upstream_list if task.is_setup]
        between = self._dag.edges.reachable(setups, upstream=False)
        between &= teardown.get_flat_relative_ids(upstream=True)
        return between - teardown.upstream_task_ids

    def _reads(self, task: Task) -> set[str]:
        inputs = task._templated_inputs()
        if task._mapped_group:
            inputs.append(task._mapped_group.expansion.sources)
        references = find_references(inputs)
        read = {each.operator.task_id for each in references if each.key == XCOM_RETURN_KEY}
        read |= _ids_pulled(task, inputs) & task.upstream_task_ids
        sources = (self._dag.task_dict[task_id] for task_id in read)
        return {
            each.task_id for each in sources if not (each.get_needs_expansion() or each._loop_group)
        }


def _ids_pulled(task: Task, inputs: list[Any]) -> set[str]:
    """Words that stand near an `xcom_pull`. A wrong guess costs only a few bytes, or a query."""
    templates = [text for text in inputs if isinstance(text, str) and "xcom_pull" in text]
    words = {word for text in templates for word in _QUOTED.findall(text)}
    code = getattr(getattr(task, "python_callable", None), "__code__", None)
    if code and "xcom_pull" in code.co_names:
        words.update(constant for constant in code.co_consts if isinstance(constant, str))
    return words


def _has_nothing_to_run(task: Task) -> bool:
    kind = task.operator_class if isinstance(task, MappedOperator) else task
    if not getattr(kind, "_is_empty", False):
        return False
    return not (task.on_execute_callback or task.on_success_callback or task.outlets)


def _set_duration(spec: TaskSpec, field: str, value: object) -> None:
    if span := to_timedelta(value):
        getattr(spec, field).CopyFrom(wire.duration(span))
