"""Operators that call a Python function."""

import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from tradewind.sdk.callables import determine_kwargs, finish
from tradewind.sdk.exceptions import AirflowException
from tradewind.sdk.operator import BaseOperator
from tradewind.sdk.operators.branch import BranchMixIn, SkipMixin
from tradewind.sdk.secrets_masking import redact

_LONGEST_LOGGED_VALUE = 4096
_DEEPEST_CUT = 4


def _abridged(value: object) -> str:
    text = str(_beginning(value, iter(range(_LONGEST_LOGGED_VALUE)), 0))
    if len(text) <= _LONGEST_LOGGED_VALUE:
        return text
    # Masked before it is cut short, or half a secret could stay.
    return f"{redact(text)[:_LONGEST_LOGGED_VALUE]}... (cut short)"


def _beginning(value: Any, room: Iterator[int], depth: int) -> Any:
    """With more items than the log has room for, but not with all of a million."""
    if type(value) is str and len(value) > _LONGEST_LOGGED_VALUE:
        return redact(value)[: _LONGEST_LOGGED_VALUE + 1]
    if depth < _DEEPEST_CUT and type(value) is list:
        return [_beginning(item, room, depth + 1) for item, _ in zip(value, room, strict=False)]
    if depth < _DEEPEST_CUT and type(value) is dict:
        items = zip(value.items(), room, strict=False)
        return {key: _beginning(item, room, depth + 1) for (key, item), _ in items}
    return value


class PythonOperator(BaseOperator):
    """Calls `python_callable` with its arguments, and the keys of the context that it names."""

    template_fields: Collection[str] = ("templates_dict", "op_args", "op_kwargs")
    ui_color = "#ffefeb"

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: Mapping[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not callable(python_callable):
            raise AirflowException(
                f"The python_callable of {self.task_id!r} must be a function, not "
                f"{reprlib.repr(python_callable)}: pass the function without calling it"
            )
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        self.show_return_value_in_logs = show_return_value_in_logs
        if templates_exts:
            self.template_ext = templates_exts

    def execute(self, context: Any) -> Any:
        context.update(self.op_kwargs, templates_dict=self.templates_dict)
        self.op_kwargs = self.determine_kwargs(context)
        value = finish(self.execute_callable(), context)
        if value is not None and self.show_return_value_in_logs:
            self.log.info("Returned %s", _abridged(value))
        return value

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        return determine_kwargs(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        return self.python_callable(*self.op_args, **self.op_kwargs)


class BranchPythonOperator(PythonOperator, BranchMixIn):
    """Follows the tasks or groups whose ids the function returns."""

    def execute(self, context: Any) -> Any:
        return self.do_branch(context, super().execute(context))


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """Skips what is downstream, teardowns apart, unless the function returns something true."""

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Any) -> Any:
        condition = super().execute(context)
        if not condition:
            whole_way = self.ignore_downstream_trigger_rules
            below = self.get_flat_relatives() if whole_way else self.get_direct_relatives()
            self.skip(tasks=[each for each in below if not each.is_teardown])
        return condition
