"""`@task` and its variants: functions that become tasks when they are called."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial, update_wrapper
from typing import Any, get_origin

from tradewind.providers.naming import MissingProviderError
from tradewind.rules import is_airflow_3
from tradewind.sdk import scope
from tradewind.sdk.assets import Asset
from tradewind.sdk.callables import Parameters, call_with_context, parameters_of
from tradewind.sdk.context import CONTEXT_KEYS
from tradewind.sdk.exceptions import AirflowException, AirflowSkipException
from tradewind.sdk.imports import import_string, import_target
from tradewind.sdk.mapping import Expansion, MappedOperator, Product, Rows, refuse_repeats
from tradewind.sdk.operator import BaseOperator
from tradewind.sdk.operators.bash import BashOperator
from tradewind.sdk.operators.python import (
    BranchPythonOperator,
    PythonOperator,
    ShortCircuitOperator,
)
from tradewind.sdk.providers import ProvidersManager
from tradewind.sdk.sentinels import SET_DURING_EXECUTION
from tradewind.sdk.task import Task
from tradewind.sdk.xcom_arg import PlainXComArg

# `@task.<name>`, and the decorator factory that it stands for, or where to import that from.
TASK_DECORATORS: dict[str, str | Callable[..., Any]] = {
    "sensor": "tradewind.sdk.sensors.python:sensor_task",
    **{
        name: f"tradewind.sdk.operators.virtualenv:{name}_task"
        for name in ("virtualenv", "external_python", "branch_virtualenv", "branch_external_python")
    },
}
# What to install for each of the others.
_PROVIDERS_OF_DECORATORS = {
    "docker": "docker",
    "kubernetes": "cncf-kubernetes",
    "kubernetes_cmd": "cncf-kubernetes",
    "pyspark": "apache-spark",
    "sftp_sensor": "sftp",
    "snowpark": "snowflake",
    "sql": "common-sql",
}

_MAPPING_ANNOTATION = re.compile(
    r"(\w+\.)*(dict|Dict|Mapping|MutableMapping|OrderedDict)\b(\[.*])?"
)


def get_unique_task_id(task_id: str, dag: Any = None, task_group: Any = None) -> str:
    dag = scope.dag_of(dag, task_group)
    return dag.free_id(task_id, task_group or dag.open_group) if dag else task_id


class DecoratedOperator(BaseOperator):
    """Comes first in the bases of an operator that a decorator makes from a function."""

    template_fields: Collection[str] = ("op_args", "op_kwargs")
    # A later base takes the function and its arguments too.
    _shares_callable = False
    python_callable: Callable[..., Any]
    op_args: Collection[Any]
    op_kwargs: Mapping[str, Any]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        later = cls.__mro__[cls.__mro__.index(DecoratedOperator) + 1 :]
        names = (getattr(vars(base).get("__init__"), "argument_names", ()) for base in later)
        cls._shares_callable = any("python_callable" in each for each in names)

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        task_id: str,
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        kwargs_to_upstream: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        op_args, op_kwargs = op_args or [], op_kwargs or {}
        parameters = parameters_of(python_callable)
        if defaults := kwargs.get("default_args"):
            if by_keyword := parameters.names[len(op_args) :]:
                op_kwargs = {**{k: defaults[k] for k in by_keyword if k in defaults}, **op_kwargs}
        self.python_callable, self.op_args, self.op_kwargs = python_callable, op_args, op_kwargs
        if not self._mapped_from:
            task_id = get_unique_task_id(task_id, kwargs.get("dag"), kwargs.get("task_group"))
        if kwargs_to_upstream:
            kwargs = dict(**kwargs_to_upstream, **kwargs)
        if self._shares_callable:
            kwargs["python_callable"] = python_callable
            kwargs["op_args"], kwargs["op_kwargs"] = op_args, op_kwargs
        kwargs["task_id"] = task_id
        super().__init__(**kwargs)
        _check_call(self, parameters, len(op_args), op_kwargs)

    def execute(self, context: Any) -> Any:
        """The assets that the function takes become inlets, and those that it returns outlets."""
        self.inlets = [*self.inlets, *_assets_among([*self.op_args, *self.op_kwargs.values()])]
        value = super().execute(context)
        self.outlets = [*self.outlets, *_assets_among(value if type(value) is list else [value])]
        return value

    def get_python_source(self) -> str:
        """For a decorator that runs the function somewhere else."""
        from tradewind.sdk.operators.interpreter import source_of

        return source_of(self.python_callable)


def _assets_among(values: list[Any]) -> list[Asset]:
    return [each for each in values if isinstance(each, Asset)]


def _check_call(
    task: Task, parameters: Parameters, by_position: int, by_keyword: Collection[str]
) -> None:
    """Refuse now a call that would fail when the task runs."""
    if not by_keyword and by_position == parameters.positional_count == len(parameters.names):
        return
    if by_position > parameters.positional_count and not parameters.takes_any_positional:
        raise TypeError(
            f"{task.task_id}() takes {parameters.positional_count} positional arguments, but got "
            f"{by_position}"
        )
    _check_keywords(task.task_id, parameters, by_keyword)
    filled = parameters.names[: min(by_position, parameters.positional_count)]
    for name in filled:
        if name in by_keyword:
            raise TypeError(f"{task.task_id}() got the argument {name!r} twice")
    missing = parameters.required.difference(filled, by_keyword) - CONTEXT_KEYS
    if missing and (missing := missing - ({"loop"} if task._loop_group else set())):
        raise TypeError(f"{task.task_id}() needs the argument {min(missing)!r}")


def _check_keywords(name: str, parameters: Parameters, keywords: Collection[str]) -> None:
    if not parameters.takes_any_keyword:
        for keyword in keywords:
            if keyword not in parameters.names:
                raise TypeError(f"{name}() takes no argument {keyword!r}")


class TaskDecorator:
    """A function under `@task`. Calling it adds a task, and gives that task's output."""

    def __init__(
        self,
        function: Callable[..., Any],
        operator_class: type[BaseOperator],
        kwargs: Mapping[str, Any],
    ) -> None:
        if not callable(function):
            raise TypeError(f"@task takes its arguments by keyword, not {function!r} by position")
        update_wrapper(self, function, updated=())
        self.function = function
        self.operator_class = operator_class
        self.kwargs = dict(kwargs)
        self._multiple_outputs: bool | None = None
        self.is_setup = self.is_teardown = self.on_failure_fail_dagrun = False

    def _returns_mapping(self) -> bool:
        if (returns := getattr(self.function, "__annotations__", {}).get("return")) is None:
            return False
        if isinstance(returns, str):
            if _MAPPING_ANNOTATION.fullmatch(returns):
                return True
            returns = getattr(self.function, "__globals__", {}).get(returns)
        kind = get_origin(returns) or returns
        return isinstance(kind, type) and issubclass(kind, Mapping)

    @property
    def multiple_outputs(self) -> bool:
        """Unless it is given, true for a function that says that it returns a dict."""
        if self._multiple_outputs is None:
            self._multiple_outputs = self._returns_mapping()
        return self._multiple_outputs

    @multiple_outputs.setter
    def multiple_outputs(self, value: bool) -> None:
        self._multiple_outputs = value

    def __call__(self, *args: Any, **kwargs: Any) -> PlainXComArg:
        arguments = self._arguments()
        shared = arguments.get("op_kwargs")
        arguments["op_kwargs"] = {**shared, **kwargs} if shared else kwargs
        return self._finish(self.operator_class(op_args=args, **arguments))

    def _arguments(self) -> dict[str, Any]:
        arguments = {"python_callable": self.function, **self.kwargs}
        if "task_id" not in arguments:
            arguments["task_id"] = self.function.__name__
        if arguments.get("multiple_outputs") is None:
            arguments["multiple_outputs"] = self.multiple_outputs
        return arguments

    def _finish(self, task: Task) -> PlainXComArg:
        if self.is_setup:
            task.as_setup()
        if self.is_teardown:
            task.as_teardown(on_failure_fail_dagrun=self.on_failure_fail_dagrun)
        if self.function.__doc__ and not (task.doc or task.doc_md):
            task.doc_md = self.function.__doc__
        return PlainXComArg(task)

    def override(self, **kwargs: Any) -> "TaskDecorator":
        changed = object.__new__(TaskDecorator)
        changed.__dict__ = vars(self).copy()
        changed.kwargs = {**self.kwargs, **kwargs}
        fails_run = changed.kwargs.pop("on_failure_fail_dagrun", self.on_failure_fail_dagrun)
        changed.on_failure_fail_dagrun = fails_run
        return changed

    def partial(self, **kwargs: Any) -> "TaskDecorator":
        _check_keywords(self.function.__name__, parameters_of(self.function), kwargs)
        return self.override(op_kwargs={**self.kwargs.get("op_kwargs", {}), **kwargs})

    def expand(self, **columns: Any) -> PlainXComArg:
        _check_keywords(self.function.__name__, parameters_of(self.function), columns)
        refuse_repeats(self.kwargs.get("op_kwargs", ()), columns)
        return self._expand(Product(columns), strict=True)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> PlainXComArg:
        return self._expand(Rows(kwargs), strict)

    def _expand(self, expansion: Expansion, strict: bool) -> PlainXComArg:
        arguments = self._arguments()
        arguments["task_id"] = get_unique_task_id(
            arguments["task_id"], arguments.get("dag"), arguments.get("task_group")
        )
        return self._finish(
            MappedOperator(
                self.operator_class, arguments, expansion, strict=strict, into="op_kwargs"
            )
        )


def task_decorator_factory(
    python_callable: Callable[..., Any] | None = None,
    *,
    decorated_operator_class: type[BaseOperator],
    **kwargs: Any,
) -> Any:
    """Serves both `@decorator` and `@decorator(...)`."""
    decorate = partial(TaskDecorator, operator_class=decorated_operator_class, kwargs=kwargs)
    return decorate if python_callable is None else decorate(python_callable)


class _PythonDecoratedOperator(DecoratedOperator, PythonOperator):
    template_fields = PythonOperator.template_fields
    custom_operator_name = "@task"


class _BranchPythonDecoratedOperator(DecoratedOperator, BranchPythonOperator):
    template_fields = PythonOperator.template_fields
    custom_operator_name = "@task.branch"


class _ShortCircuitDecoratedOperator(DecoratedOperator, ShortCircuitOperator):
    template_fields = PythonOperator.template_fields
    custom_operator_name = "@task.short_circuit"


class _BashDecoratedOperator(DecoratedOperator, BashOperator):
    """The function returns the command, which is rendered in its turn."""

    template_fields = (*DecoratedOperator.template_fields, *BashOperator.template_fields)
    custom_operator_name = "@task.bash"

    def __init__(self, *, multiple_outputs: bool = False, **kwargs: Any) -> None:
        # Airflow 2 does not pass it on.
        kwargs["multiple_outputs"] = multiple_outputs and is_airflow_3()
        super().__init__(bash_command=SET_DURING_EXECUTION, **kwargs)

    def execute(self, context: Any) -> Any:
        command = call_with_context(self.python_callable, self.op_args, self.op_kwargs, context)
        if not isinstance(command, str) or not command.strip():
            raise TypeError(f"A @task.bash function must return a command, not {command!r}")
        self.bash_command = command
        # The function may have set `env` or `cwd` on its task, too.
        self._do_render_template_fields(self, BashOperator.template_fields, context, None, set())
        context["ti"].keep_rendered_fields()
        return super().execute(context)


TASK_DECORATORS |= {
    name: partial(task_decorator_factory, decorated_operator_class=operator_class)
    for name, operator_class in {
        "python": _PythonDecoratedOperator,
        "branch": _BranchPythonDecoratedOperator,
        "short_circuit": _ShortCircuitDecoratedOperator,
        "bash": _BashDecoratedOperator,
    }.items()
}


def _conditional(
    condition: Callable[[Any], Any], message: str | None, skip_when: bool
) -> Callable[[TaskDecorator], TaskDecorator]:
    def decorate(decorated: TaskDecorator) -> TaskDecorator:
        if not isinstance(decorated, TaskDecorator):
            raise TypeError("run_if and skip_if go above @task, not below it")
        earlier = decorated.kwargs.get("pre_execute")

        def check(context: Any) -> None:
            if earlier:
                earlier(context)
            answer = condition(context)
            holds, reason = answer if isinstance(answer, tuple) else (answer, None)
            if bool(holds) is skip_when:
                raise AirflowSkipException(reason or message or "Its condition skips it")

        return decorated.override(pre_execute=check)

    return decorate


class TaskDecoratorCollection:
    """`task` itself."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.python(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if factory := TASK_DECORATORS.get(name):
            return import_target(factory) if isinstance(factory, str) else factory
        provided = {} if name.startswith("_") else ProvidersManager().task_decorator_paths
        if name in provided:
            return import_string(provided[name])
        if name in _PROVIDERS_OF_DECORATORS:
            raise MissingProviderError(_PROVIDERS_OF_DECORATORS[name])
        known = ", ".join(sorted({*TASK_DECORATORS, *provided}))
        raise AttributeError(f"There is no @task.{name}. There are: {known}.")

    @staticmethod
    def run_if(condition: Callable[[Any], Any], skip_message: str | None = None) -> Any:
        return _conditional(condition, skip_message, skip_when=False)

    @staticmethod
    def skip_if(condition: Callable[[Any], Any], skip_message: str | None = None) -> Any:
        return _conditional(condition, skip_message, skip_when=True)


task = TaskDecoratorCollection()


def _as_task(function: Any) -> TaskDecorator:
    if hasattr(function, "group_kwargs"):
        raise AirflowException("A group cannot be a setup or a teardown: mark its tasks")
    decorated: TaskDecorator = function if isinstance(function, TaskDecorator) else task(function)
    return decorated


def setup(function: Any) -> TaskDecorator:
    decorated = _as_task(function)
    decorated.is_setup = True
    return decorated


def teardown(function: Any = None, *, on_failure_fail_dagrun: bool = False) -> Any:
    if function is None:
        return partial(teardown, on_failure_fail_dagrun=on_failure_fail_dagrun)
    decorated = _as_task(function)
    decorated.is_teardown = True
    decorated.on_failure_fail_dagrun = on_failure_fail_dagrun
    return decorated
