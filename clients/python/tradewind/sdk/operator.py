"""`BaseOperator`, and how `default_args` reach the arguments of its subclasses."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar

from tradewind.sdk import scope
from tradewind.sdk.callables import parameters_of
from tradewind.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred
from tradewind.sdk.mapping import MappedOperator, OperatorPartial
from tradewind.sdk.task import Task, inherited_defaults
from tradewind.sdk.task_arguments import ARGUMENTS
from tradewind.sdk.templates import Templater
from tradewind.sdk.xcom import XCOM_RETURN_KEY

if TYPE_CHECKING:
    from tradewind.sdk.dag import DAG
    from tradewind.sdk.task_group import TaskGroup

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The `next_method` with which a task resumes when its trigger has failed or timed out.
FAIL_METHOD = "__fail__"
_PLACEMENT = ("task_id", "dag", "task_group", "params", "default_args")


def apply_defaults(function: _Function) -> _Function:
    """Airflow 1.10 needed this on each `__init__`. Every subclass now gets it by itself."""
    return function


def taking_defaults(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap an `__init__` so that `default_args` fill the arguments that it names.

    Each class of a hierarchy is served in its turn, because a subclass may pass its own value up.
    """
    parameters = parameters_of(init)
    names = parameters.names[1:]
    known = frozenset(names)

    @wraps(init)
    def __init__(self: "BaseOperator", *args: Any, **kwargs: Any) -> None:
        if defaults := inherited_defaults(kwargs):
            if not known.isdisjoint(defaults):
                for name in names[len(args) :]:
                    if name in defaults:
                        kwargs.setdefault(name, defaults[name])
            if parameters.takes_any_keyword:
                kwargs["default_args"] = defaults
        init(self, *args, **kwargs)
        if scope.xcom_args_exist and type(self).__init__ is __init__ and not self._mapped_from:
            self.set_xcomargs_dependencies()

    __init__.argument_names = names  # type: ignore[attr-defined]
    return __init__


class BaseOperator(Task, Templater):
    """A kind of task. A subclass takes its arguments in `__init__` and works in `execute`."""

    template_fields_renderers: ClassVar[dict[str, str]] = {}
    shallow_copy_attrs: Sequence[str] = ()
    operator_extra_links: Collection[Any] = ()
    ui_color = "#fff"
    ui_fgcolor = "#000"
    start_from_trigger = False
    start_trigger_args: Any = None
    # The scheduler may mark the task a success without running it.
    _is_empty = False
    # The mapped task of which this is one instance.
    _mapped_from: MappedOperator | None = None
    # As in Airflow, `retries = 3` in a subclass's body loses to the argument's default.
    _hidden_defaults: tuple[str, ...] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isinstance(cls.template_fields, str):
            # `("sql")`, without the comma
            cls.template_fields = (cls.template_fields,)
        named = vars(cls).keys() & vars(Task).keys() & ARGUMENTS.keys()
        cls._hidden_defaults += tuple(n for n in named if not hasattr(vars(cls)[n], "__get__"))
        if not hasattr(cls.__init__, "argument_names"):
            cls.__init__ = taking_defaults(cls.__init__)  # type: ignore[method-assign]

    def __init__(
        self,
        task_id: str,
        *,
        dag: "DAG | None" = None,
        task_group: "TaskGroup | None" = None,
        params: Mapping[str, Any] | None = None,
        default_args: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if self._mapped_from:
            self._mapped_from.lend_place(self)
        else:
            self._join_dag(task_id, dag, task_group)
        for name in self._hidden_defaults:
            setattr(self, name, getattr(Task(), name))
        if params:
            self._own_params = params
        group = self.task_group
        if default_args or (group and (group.default_args or group.dag.default_args)):
            defaults = group.defaults_with(default_args) if group else default_args
            self._store_arguments(kwargs, defaults or {})
        elif kwargs:
            self._store_arguments(kwargs, {})

    @classmethod
    def argument_names(cls) -> set[str]:
        """Every keyword that some `__init__` of this class's hierarchy names."""
        inits = [base.__init__ for base in cls.__mro__]  # type: ignore[misc]
        return {*ARGUMENTS, *_PLACEMENT}.union(*(getattr(f, "argument_names", ()) for f in inits))

    @property
    def operator_class(self) -> type["BaseOperator"]:
        return type(self)

    def _known_arguments(self) -> Collection[str]:
        return self.argument_names()

    @classmethod
    def partial(cls, **kwargs: Any) -> OperatorPartial:
        """The arguments that all instances of a mapped task share. `expand` gives the rest."""
        return OperatorPartial(cls, kwargs)

    def execute(self, context: Any) -> Any:
        raise NotImplementedError(f"{self.task_type} does not define execute()")

    def pre_execute(self, context: Any) -> Any:
        """Called before `execute`, with the templates rendered."""

    def post_execute(self, context: Any, result: Any = None) -> Any:
        """Called after `execute` has returned."""

    def on_kill(self) -> None:
        """Called when the task is stopped or times out, to end work that it started elsewhere."""

    def prepare_for_execution(self) -> Self:
        return copy.copy(self)

    def defer(
        self,
        *,
        trigger: Any,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> NoReturn:
        raise TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)

    def resume_execution(
        self, next_method: str, next_kwargs: dict[str, Any] | None, context: Any
    ) -> Any:
        kwargs = next_kwargs or {}
        if next_method == FAIL_METHOD:
            failure = TaskDeferralTimeout if kwargs.get("timed_out") else TaskDeferralError
            raise failure(kwargs.get("error"))
        return getattr(self, next_method)(context, **kwargs)

    @staticmethod
    def xcom_push(context: Any, key: str, value: Any) -> None:
        context["ti"].xcom_push(key=key, value=value)

    @staticmethod
    def xcom_pull(
        context: Any,
        task_ids: Any = None,
        dag_id: str | None = None,
        key: str = XCOM_RETURN_KEY,
        include_prior_dates: bool | None = None,
    ) -> Any:
        return context["ti"].xcom_pull(
            task_ids=task_ids, dag_id=dag_id, key=key, include_prior_dates=bool(include_prior_dates)
        )


class BaseOperatorLink:
    """A link from a task to a page of the outside system that did its work."""

    operators: ClassVar[list[type[BaseOperator]]] = []
    name: Any

    @property
    def xcom_key(self) -> str:
        return f"_link_{type(self).__name__}"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        raise NotImplementedError
