"""What every task of a DAG has, mapped or not: its id, its settings and its place in the graph."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pendulum import DateTime

from tradewind.limits import MAX_ID_LENGTH
from tradewind.rules import is_airflow_3
from tradewind.sdk import scope, timezone
from tradewind.sdk.configuration import conf
from tradewind.sdk.graph import Node, Nodes, connect
from tradewind.sdk.ids import validate_key
from tradewind.sdk.params import ParamsDict
from tradewind.sdk.setup_teardown import SetupTeardownBlock
from tradewind.sdk.task_arguments import ARGUMENTS, STORED_AS, Setting, seconds, usable_defaults
from tradewind.sdk.xcom_arg import PlainXComArg, find_references
from tradewind.states import TriggerRule

if TYPE_CHECKING:
    from tradewind.sdk.dag import DAG
    from tradewind.sdk.loops import LoopTaskGroup
    from tradewind.sdk.mapping import MappedTaskGroup
    from tradewind.sdk.task_group import TaskGroup

_Other = TypeVar("_Other")


def inherited_defaults(kwargs: Mapping[str, Any]) -> Mapping[str, Any]:
    """The `default_args` of a task made with these arguments: the DAG's, its group's, its own."""
    group = kwargs.get("task_group")
    dag = scope.dag_of(kwargs.get("dag"), group)
    own = kwargs.get("default_args")
    return (group or dag.open_group).defaults_with(own) if dag else own or {}


class Task(Node):
    """Each attempt builds all of its DAG's tasks again, so a task stores only what it is given.

    Every default lives on the class.
    """

    _is_task = True
    template_fields: Collection[str] = ()

    owner: Any = Setting("operators", "default_owner")
    email: str | Iterable[str] | None = None
    email_on_retry: Any = Setting("email", "default_email_on_retry", conf.getboolean)
    email_on_failure: Any = Setting("email", "default_email_on_failure", conf.getboolean)
    retries: Any = Setting("core", "default_task_retries", conf.getint)
    retry_delay: Any = Setting("core", "default_task_retry_delay", seconds)
    retry_exponential_backoff = 0.0
    max_retry_delay: timedelta | None = None
    retry_policy: Any = None
    execution_timeout: Any = Setting("core", "default_task_execution_timeout", seconds)
    sla: timedelta | None = None
    depends_on_past = False
    wait_for_downstream = False
    wait_for_past_depends_before_skipping = False
    trigger_rule = TriggerRule.ALL_SUCCESS
    priority_weight = 1
    weight_rule: Any = Setting("core", "default_task_weight_rule")
    queue: Any = Setting("operators", "default_queue")
    pool = "default_pool"
    pool_slots = 1
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None
    on_execute_callback: Any = None
    on_success_callback: Any = None
    on_failure_callback: Any = None
    on_retry_callback: Any = None
    on_skipped_callback: Any = None
    do_xcom_push = True
    multiple_outputs = False
    resources: Any = None
    run_as_user: str | None = None
    executor: str | None = None
    map_index_template: str | None = None
    allow_nested_operators = True
    render_template_as_native_obj: bool | None = None
    doc: str | None = None
    doc_md: str | None = None
    doc_json: str | None = None
    doc_yaml: str | None = None
    doc_rst: str | None = None
    is_setup = False
    is_teardown = False
    on_failure_fail_dagrun = False
    is_mapped = False
    # Some task or group is mapped over its return value.
    feeds_map = False

    task_id: str
    task_group: "TaskGroup | None" = None
    _dag: "DAG | None" = None
    _mapped_group: "MappedTaskGroup | None" = None
    _loop_group: "LoopTaskGroup | None" = None
    _given_start_date: datetime | str | None = None
    _given_end_date: datetime | str | None = None
    _pre_execute_hook: Callable[..., Any] | None = None
    _post_execute_hook: Callable[..., Any] | None = None
    _own_params: Mapping[str, Any] | None = None
    # Where the DAG file creates it; known only in a parse.
    _source_line = 0

    def _store_arguments(self, arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        """Store the arguments, and those of the defaults that every operator takes."""
        if defaults:
            ready, others = usable_defaults(defaults)
            for name, attribute, value in ready:
                if name not in arguments:
                    setattr(self, attribute, value)
            if others:
                arguments = {**others, **arguments}
            if shared := defaults.get("params"):
                self._own_params = {**(self._own_params or {}), **shared}
        for name, value in arguments.items():
            if name not in ARGUMENTS:
                self._refuse_argument(name)
                continue
            if convert := ARGUMENTS[name]:
                try:
                    value = convert(value)
                except (TypeError, ValueError) as error:
                    raise ValueError(
                        f"Task {self.task_id!r} cannot have {name}={value!r}: {error}"
                    ) from None
            setattr(self, STORED_AS.get(name, name), value)
        if self.wait_for_downstream:
            self.depends_on_past = True

    def _known_arguments(self) -> Collection[str]:
        return ARGUMENTS

    def _refuse_argument(self, name: str) -> None:
        if conf.getboolean("operators", "allow_illegal_arguments"):
            return
        close = ["do_xcom_push"] if name == "xcom_push" else []
        close = close or get_close_matches(name, self._known_arguments(), n=1)
        hint = f": did you mean {close[0]!r}?" if close else ""
        raise TypeError(f"{self.task_type} {self.task_id!r} takes no argument {name!r}{hint}")

    def _join_dag(self, task_id: str, dag: "DAG | None", group: "TaskGroup | None") -> None:
        """Take an id and a place: in the DAG and group given, else in those that are open."""
        if not (type(task_id) is str and task_id.isidentifier() and len(task_id) <= MAX_ID_LENGTH):
            validate_key(task_id, kind="task id")
        self.task_id = task_id
        if dag := scope.dag_of(dag, group):
            dag.place(self, group or dag.open_group)

    def __rshift__(self, other: _Other) -> _Other:
        # Most edges join two tasks of one DAG, and every attempt declares them all again.
        if isinstance(other, Task) and (dag := self._dag) and other._dag is dag:
            dag.edges.add((self,), (other,))
        else:
            connect(self, other)
        return other

    def set_xcomargs_dependencies(self) -> None:
        """Depend on every task whose output is among this one's arguments."""
        if references := find_references(self._templated_inputs()):
            self.set_upstream([reference.operator for reference in references])

    def _templated_inputs(self) -> list[Any]:
        """The values in which other tasks' outputs and templates may stand."""
        return [getattr(self, field, None) for field in self.template_fields]

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {getattr(self, 'task_id', '?')}>"

    @property
    def task_type(self) -> str:
        return type(self).__name__

    @property
    def operator_name(self) -> str:
        return getattr(self, "custom_operator_name", None) or self.task_type

    @property
    def node_id(self) -> str:
        return self.task_id

    @cached_property
    def task_display_name(self) -> str:
        return self.task_id

    @property
    def label(self) -> str:
        return self.task_display_name.removeprefix(
            self.task_group.id_prefix if self.task_group else ""
        )

    @property
    def dag(self) -> "DAG":
        if self._dag is None:
            raise RuntimeError(f"Task {self.task_id!r} belongs to no DAG")
        return self._dag

    @dag.setter
    def dag(self, dag: "DAG | None") -> None:
        if dag is not None:
            dag.add_task(self)

    @property
    def dag_id(self) -> str:
        return self._dag.dag_id if self._dag else f"adhoc_{self.owner}"

    def has_dag(self) -> bool:
        return self._dag is not None

    def get_dag(self) -> "DAG | None":
        return self._dag

    @cached_property
    def ignore_first_depends_on_past(self) -> bool:
        key = "ignore_first_depends_on_past_by_default"
        return not is_airflow_3() and conf.getboolean("scheduler", key)

    @cached_property
    def inlets(self) -> list[Any]:
        return []

    @cached_property
    def outlets(self) -> list[Any]:
        return []

    def add_inlets(self, inlets: Iterable[Any]) -> None:
        self.inlets = [*self.inlets, *inlets]

    def add_outlets(self, outlets: Iterable[Any]) -> None:
        self.outlets = [*self.outlets, *outlets]

    @cached_property
    def executor_config(self) -> dict[str, Any]:
        return {}

    @cached_property
    def params(self) -> ParamsDict:
        params = ParamsDict(self._dag.params if self._dag else None)
        params.update(self._own_params or {})
        return params

    @property
    def start_date(self) -> DateTime | None:
        return self._narrowest(max, self._given_start_date, self._dag and self._dag.start_date)

    @start_date.setter
    def start_date(self, value: datetime | None) -> None:
        self._given_start_date = value

    @property
    def end_date(self) -> DateTime | None:
        return self._narrowest(min, self._given_end_date, self._dag and self._dag.end_date)

    @end_date.setter
    def end_date(self, value: datetime | None) -> None:
        self._given_end_date = value

    def _narrowest(self, pick: Any, own: datetime | str | None, of_dag: Any) -> DateTime | None:
        if isinstance(own, str):
            own = timezone.parse(own, self._dag.timezone if self._dag else None)
        dates = [date for date in (timezone.convert_to_utc(own), of_dag) if date]
        narrowest: DateTime | None = pick(dates, default=None)
        return narrowest

    @property
    def output(self) -> PlainXComArg:
        return PlainXComArg(self)

    @property
    def roots(self) -> list["Task"]:
        return [self]

    leaves = roots

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        return self._dag.edges.of(self.task_id, upstream) if self._dag else set()

    def get_direct_relatives(self, upstream: bool = False) -> list["Task"]:
        return self._tasks_by_id(self.get_direct_relative_ids(upstream))

    def get_flat_relative_ids(self, upstream: bool = False) -> set[str]:
        return self._dag.edges.reachable([self.task_id], upstream) if self._dag else set()

    def get_flat_relatives(self, upstream: bool = False) -> list["Task"]:
        return self._tasks_by_id(self.get_flat_relative_ids(upstream))

    def _tasks_by_id(self, task_ids: set[str]) -> list["Task"]:
        return [self.dag.task_dict[task_id] for task_id in sorted(task_ids)]

    @property
    def upstream_task_ids(self) -> set[str]:
        return self.get_direct_relative_ids(upstream=True)

    @property
    def downstream_task_ids(self) -> set[str]:
        return self.get_direct_relative_ids(upstream=False)

    @property
    def upstream_list(self) -> list["Task"]:
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> list["Task"]:
        return self.get_direct_relatives(upstream=False)

    def get_closest_mapped_task_group(self) -> "MappedTaskGroup | None":
        return self._mapped_group

    def get_needs_expansion(self) -> bool:
        return self.is_mapped or self._mapped_group is not None

    def as_setup(self) -> Self:
        if self.is_teardown:
            raise ValueError(f"Task {self.task_id!r} cannot be both a setup and a teardown")
        self.is_setup = True
        return self

    def as_teardown(
        self, *, setups: Nodes | None = None, on_failure_fail_dagrun: bool | None = None
    ) -> Self:
        if self.is_setup:
            raise ValueError(f"Task {self.task_id!r} cannot be both a setup and a teardown")
        self.is_teardown = True
        self.trigger_rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
        if on_failure_fail_dagrun is not None:
            self.on_failure_fail_dagrun = on_failure_fail_dagrun
        for node in setups if isinstance(setups, Sequence) else [setups] if setups else []:
            for setup in node.leaves:
                self.set_upstream(setup.as_setup())
        return self

    def __enter__(self) -> SetupTeardownBlock:
        self._setup_teardown_block = SetupTeardownBlock([self])
        return self._setup_teardown_block.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._setup_teardown_block.__exit__(*exception)
