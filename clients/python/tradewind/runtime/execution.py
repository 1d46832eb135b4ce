"""Running a task's own code: its templates, its hooks, `execute`, and what it returns."""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from types import FrameType
from typing import Any

from tradewind.limits import KIB, MIB
from tradewind.rules import is_airflow_3
from tradewind.runtime.callbacks import call_each, logged
from tradewind.runtime.deferrals import defer_if_kept_from_spec, resume
from tradewind.runtime.operator_links import has_links
from tradewind.runtime.task_instance import RunningTaskInstance
from tradewind.sdk import scope
from tradewind.sdk.assets import asset_events
from tradewind.sdk.callables import finish
from tradewind.sdk.configuration import conf
from tradewind.sdk.context import context_to_airflow_vars
from tradewind.sdk.exceptions import (
    AirflowFailException,
    AirflowTaskTimeout,
    UnmappableXComLengthPushed,
    UnmappableXComTypePushed,
    XComForMappingNotPushed,
)
from tradewind.sdk.mapping import MappedOperator
from tradewind.sdk.operator import BaseOperator
from tradewind.sdk.operators.branch import DownstreamTasksSkipped
from tradewind.sdk.xcom import XCOM_RETURN_KEY
from tradewind.sdk.xcom_codec import split_list

_KEPT_ITEM_BYTES, _KEPT_LIST_BYTES = 4 * KIB, 16 * MIB


def prepare(ti: RunningTaskInstance) -> BaseOperator:
    """Give the instance its own operator, with its templates rendered."""
    context = ti.get_template_context()
    unrendered: set[int] = set()
    if isinstance(ti.task, MappedOperator):
        ti.task = context["task"] = ti.task.unmap(context, unrendered)
    task: BaseOperator = ti.task
    if task._own_params or ti.assignment.run.conf_json not in ("", "{}"):
        # A conf that breaks the task's own schemas fails it, whether or not it reads them.
        task.params = context["params"]
    if type(task).prepare_template is not BaseOperator.prepare_template:
        task.resolve_template_files()
    if unrendered:
        task._do_render_template_fields(task, task.template_fields, context, None, unrendered)
    else:
        task.render_template_fields(context)
    if task._was_templated or ti.assignment.render_only or _has_text_field(task):
        ti.keep_rendered_fields()
    return task


def _has_text_field(task: BaseOperator) -> bool:
    """A statement or a command is worth showing as it ran. Plain arguments are not worth a row."""
    return any(isinstance(getattr(task, name, None), str) for name in task.template_fields)


def execute(ti: RunningTaskInstance, task: BaseOperator) -> None:
    context = ti.get_template_context()
    if task.run_as_user and task.run_as_user != ti.unixname:
        raise AirflowFailException(
            f"The task has run_as_user={task.run_as_user!r}, but its executor runs as "
            f"{ti.unixname!r}. Send it to an executor of that user by `queue`."
        )
    for name, text in context_to_airflow_vars(context, in_env_var_format=True).items():
        os.environ[name] = text
    has_post_execute = type(task).post_execute is not BaseOperator.post_execute
    has_hooks = task.on_success_callback or task._post_execute_hook or has_post_execute
    if has_hooks or has_links(task):
        # They may pull the return value, and the result is not stored until they have ended.
        ti.room_in_result = 0
    if task._pre_execute_hook:
        finish(task._pre_execute_hook(context), context)
    finish(task.pre_execute(context), context)
    call_each(task.on_execute_callback, context)
    try:
        value = _within_timeout(ti, task)
        if is_airflow_3():
            _post_execute(task, context, value)
            _keep(ti, task, value)
        else:
            _keep(ti, task, value)
            _post_execute(task, context, value)
    except DownstreamTasksSkipped:
        pass
    except SystemExit as leaving:
        if is_airflow_3() or leaving.code not in (None, 0):
            raise
    if task.outlets:
        ti.result.asset_events.extend(asset_events(task.outlets, context["outlet_events"]))


def _post_execute(task: BaseOperator, context: Any, value: Any) -> None:
    if task._post_execute_hook:
        finish(task._post_execute_hook(context, value), context)
    # Airflow 3 passes the result to the hook above, but not to the method.
    finish(task.post_execute(*([context] if is_airflow_3() else [context, value])), context)


def deadline_of(ti: RunningTaskInstance) -> datetime | None:
    """When the `execution_timeout` is up. It spans the try's deferrals, but not its reschedules."""
    timeout = ti.task.execution_timeout
    if not timeout:
        return None
    deadline: datetime = (
        ti.try_started_at if ti.assignment.HasField("resume") else ti.began
    ) + timeout
    return deadline


def _within_timeout(ti: RunningTaskInstance, task: BaseOperator) -> Any:
    deadline = deadline_of(ti)
    if deadline is None:
        return _call(ti, task)
    with _alarm_at(deadline, task):
        return _call(ti, task)


def _call(ti: RunningTaskInstance, task: BaseOperator) -> Any:
    context = ti.get_template_context()
    if ti.assignment.HasField("resume"):
        return finish(resume(task, ti.assignment.resume, context), context)
    if task.start_from_trigger:
        defer_if_kept_from_spec(task)
    return finish(task.execute(context), context)


@contextmanager
def _alarm_at(deadline: datetime, task: BaseOperator) -> Iterator[None]:
    def expire(number: int = 0, frame: FrameType | None = None) -> None:
        scope.spoils_process = True
        limit = task.execution_timeout.total_seconds()
        raise AirflowTaskTimeout(f"The task timed out: its execution_timeout is {limit:g} s")

    signal.signal(signal.SIGALRM, expire)
    try:
        try:
            if (left := (deadline - datetime.now(UTC)).total_seconds()) <= 0:
                expire()
            signal.setitimer(signal.ITIMER_REAL, left)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except AirflowTaskTimeout:
        logged(task.on_kill)
        raise


def _keep(ti: RunningTaskInstance, task: BaseOperator, value: Any) -> None:
    """Push the return value, and say how many instances a map over it has."""
    value = value if task.do_xcom_push else None
    if ti.map_index >= 0:
        ti.result.result_length = int(value is not None)
    elif task.feeds_map:
        ti.result.result_length = _map_length(value)
    if value is None:
        return
    if task.multiple_outputs:
        if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
            raise TypeError(
                "With multiple_outputs, a task must return a dict whose keys are text, not this "
                f"{type(value).__name__}"
            )
        for key, item in value.items():
            ti.push_with_result(key, item)
    returned = ti.push_with_result(XCOM_RETURN_KEY, value)
    if task.feeds_map:
        ti.result.map_items.extend(_map_items(returned.value, is_item=ti.map_index >= 0))


def _map_items(returned: bytes, *, is_item: bool) -> list[bytes]:
    """The scheduler keeps these in memory while the run lasts, so only if they are small."""
    if is_item:
        return [returned] if len(returned) <= _KEPT_ITEM_BYTES else []
    return split_list(returned) if len(returned) <= _KEPT_LIST_BYTES else []


def _map_length(value: Any) -> int:
    if value is None:
        raise XComForMappingNotPushed("Other tasks are mapped over this one, but it returned None")
    if isinstance(value, str | bytes) or not isinstance(value, Sequence | dict):
        raise UnmappableXComTypePushed(
            "Other tasks are mapped over this one, so it must return a list or a dict, not a "
            f"{type(value).__name__}"
        )
    limit = conf.getint("core", "max_map_length")
    if len(value) > limit:
        raise UnmappableXComLengthPushed(
            f"It returned {len(value):,} items to map over, and the limit is {limit:,}. "
            "Raise AIRFLOW__CORE__MAX_MAP_LENGTH, or return them in batches."
        )
    return len(value)
