"""The context that tasks, templates and callbacks receive."""

from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from datetime import datetime
from typing import Any

from tradewind.sdk.exceptions import AirflowException

Provider = Callable[[Any], Any]

# Every key that a context may have under either Airflow. A task's function may name these as
# parameters without being passed them.
CONTEXT_KEYS = frozenset(
    """asset_state_store conf conn dag dag_run data_interval_end data_interval_start ds ds_nodash
    exception execution_date expanded_ti_count inlet_events inlets logical_date macros
    map_index_template next_ds next_ds_nodash next_execution_date outlet_events outlets params
    partition_date partition_key prev_data_interval_end_success prev_data_interval_start_success
    prev_ds prev_ds_nodash prev_end_date_success prev_execution_date prev_execution_date_success
    prev_start_date_success reason run_id task task_instance task_instance_key_str
    task_reschedule_count task_state_store templates_dict test_mode ti tomorrow_ds
    tomorrow_ds_nodash triggering_asset_events triggering_dataset_events try_number ts ts_nodash
    ts_nodash_with_tz var yesterday_ds yesterday_ds_nodash""".split()  # noqa: SIM905
)


class Context(dict[str, Any]):
    """A dict whose values are made when they are first read. Most tasks read few, or none."""

    __slots__ = ("_providers", "_subject")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._providers: Mapping[str, Provider] = {}
        self._subject: Any = None

    @classmethod
    def lazy(cls, providers: Mapping[str, Provider], subject: Any) -> "Context":
        """Each key's value is what its provider makes of `subject`."""
        context = cls()
        context._providers, context._subject = providers, subject
        return context

    def __missing__(self, key: str) -> Any:
        value = self[key] = self._providers[key](self._subject)
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._providers or super().__contains__(key)

    def __bool__(self) -> bool:
        return bool(self._providers) or super().__len__() > 0

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._providers else super().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else super().setdefault(key, default)

    def copy(self) -> "Context":
        twin = Context.lazy(self._providers, self._subject)
        twin.update(super().items())
        return twin

    __copy__ = copy

    def _filled(self) -> Any:
        """The underlying dict, with every value made."""
        for key in self._providers:
            self[key]
        self._providers = {}
        return super()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> KeysView[str]:  # type: ignore[override]
        return self._filled().keys()  # type: ignore[no-any-return]

    def values(self) -> ValuesView[Any]:  # type: ignore[override]
        return self._filled().values()  # type: ignore[no-any-return]

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        return self._filled().items()  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.keys())

    def __eq__(self, other: object) -> bool:
        return dict(self.items()) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(dict(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, (dict(self.items()),)

    def __delitem__(self, key: str) -> None:
        self._filled().__delitem__(key)

    def pop(self, key: str, *default: Any) -> Any:
        return self._filled().pop(key, *default)

    def popitem(self) -> Any:
        return self._filled().popitem()

    def clear(self) -> None:
        self._providers = {}
        super().clear()


# A process runs one task at a time, so its threads and coroutines all share this.
_current: Context | None = None


def set_current_context(context: Context | None) -> None:
    global _current
    _current = context


def get_current_context() -> Context:
    if _current is None:
        raise AirflowException("get_current_context() works only while a task is running")
    return _current


def context_merge(context: Any, *args: Any, **kwargs: Any) -> None:
    context.update(*args, **kwargs)


DEFAULT_FORMAT_PREFIX, ENV_VAR_FORMAT_PREFIX = "airflow.ctx.", "AIRFLOW_CTX_"
AIRFLOW_VAR_NAME_FORMAT_MAPPING = {
    f"AIRFLOW_CONTEXT_{name}": {
        "default": DEFAULT_FORMAT_PREFIX + name.lower(),
        "env_var_format": ENV_VAR_FORMAT_PREFIX + name,
    }
    for name in (
        *("DAG_ID", "TASK_ID", "LOGICAL_DATE", "EXECUTION_DATE"),
        *("TRY_NUMBER", "DAG_RUN_ID", "DAG_OWNER", "DAG_EMAIL"),
    )
}


def context_to_airflow_vars(
    context: Mapping[str, Any], in_env_var_format: bool = False
) -> dict[str, str]:
    """Who is running, as `AIRFLOW_CTX_*` variables or as `airflow.ctx.*` settings."""
    task, ti = context.get("task"), context.get("task_instance")
    facts = {
        "DAG_EMAIL": getattr(task, "email", None),
        "DAG_OWNER": getattr(task, "owner", None),
        "DAG_ID": getattr(ti, "dag_id", None),
        "TASK_ID": getattr(ti, "task_id", None),
        getattr(ti, "date_variable", ""): getattr(ti, "plain_logical_date", None),
        "TRY_NUMBER": getattr(ti, "try_number", None),
        "DAG_RUN_ID": getattr(ti, "run_id", None),
    }
    return {
        f"AIRFLOW_CTX_{name}" if in_env_var_format else f"airflow.ctx.{name.lower()}": _text(value)
        for name, value in facts.items()
        if value
    }


def _text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return ",".join(value) if isinstance(value, list | tuple) else str(value)
