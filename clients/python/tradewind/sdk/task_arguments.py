"""The arguments that every operator takes: their defaults, and how a given value is checked."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from enum import StrEnum
from operator import is_
from typing import Any, NamedTuple

from tradewind.rules import is_airflow_3
from tradewind.sdk.configuration import conf
from tradewind.states import TriggerRule

Convert = Callable[[Any], Any]


class WeightRule(StrEnum):
    DOWNSTREAM = "downstream"
    UPSTREAM = "upstream"
    ABSOLUTE = "absolute"


class PriorityWeightStrategy:
    """A weight rule of the user's own. It is asked once for each task, when the file is parsed."""

    def get_weight(self, ti: Any) -> int:
        raise NotImplementedError


def to_timedelta(value: Any) -> timedelta | None:
    if value is None or isinstance(value, timedelta):
        return value
    if isinstance(value, int | float):
        return timedelta(seconds=value)
    raise TypeError("it must be a timedelta")


def to_date(value: Any) -> datetime | str | None:
    """Checks a date. Giving it a time zone is costly, and waits until it is read."""
    if value is None or isinstance(value, datetime | str):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    raise TypeError("it must be a datetime")


def _at_least(least: int, *, default: int | None = None) -> Convert:
    def convert(value: Any) -> int | None:
        if value is None:
            return default
        if not least <= int(value) < 2**31:
            raise ValueError(f"it must be from {least} to {2**31 - 1}")
        return int(value)

    return convert


def _trigger_rule(value: Any) -> TriggerRule:
    try:
        return TriggerRule(value)
    except ValueError:
        raise ValueError(f"the rules are {', '.join(TriggerRule)}") from None


def _weight_rule(value: Any) -> Any:
    if hasattr(value, "get_weight") or "." in str(value):
        return value
    if value in tuple(WeightRule):
        return WeightRule(value)
    raise ValueError(f"it must be one of {', '.join(WeightRule)}, or a PriorityWeightStrategy")


def _backoff(value: Any) -> float:
    """Airflow 2 takes a flag and doubles; Airflow 3 takes the factor too."""
    if not value:
        return 0.0
    return float(value) if is_airflow_3() and value is not True else 2.0


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | set):
        return list(value)
    return [value] if value else []


# An argument's name, and what checks and converts it. Each is stored in the attribute of the same
# name, unless STORED_AS has another.
ARGUMENTS: dict[str, Convert | None] = {
    "retries": _at_least(0, default=0),
    "retry_delay": to_timedelta,
    "retry_exponential_backoff": _backoff,
    "max_retry_delay": to_timedelta,
    "execution_timeout": to_timedelta,
    "sla": to_timedelta,
    "start_date": to_date,
    "end_date": to_date,
    "trigger_rule": _trigger_rule,
    "priority_weight": lambda weight: 1 if weight is None else int(weight),
    "weight_rule": _weight_rule,
    "pool": lambda name: name or "default_pool",
    "pool_slots": _at_least(1, default=1),
    "task_concurrency": _at_least(0),
    "max_active_tis_per_dag": _at_least(0),
    "max_active_tis_per_dagrun": _at_least(0),
    "inlets": _as_list,
    "outlets": _as_list,
    "executor_config": lambda config: config or {},
    **dict.fromkeys(
        [
            *("owner", "email", "email_on_retry", "email_on_failure", "retry_policy", "queue"),
            *("depends_on_past", "ignore_first_depends_on_past", "wait_for_downstream"),
            *("wait_for_past_depends_before_skipping", "pre_execute", "post_execute"),
            *("on_execute_callback", "on_success_callback", "on_failure_callback"),
            *("on_retry_callback", "on_skipped_callback", "do_xcom_push", "multiple_outputs"),
            *("resources", "run_as_user", "executor", "map_index_template", "logger_name"),
            *("doc", "doc_md", "doc_json", "doc_yaml", "doc_rst", "task_display_name"),
            *("allow_nested_operators", "render_template_as_native_obj"),
            # Airflow 1.10 asked for this. A function's own parameters now decide.
            "provide_context",
        ]
    ),
}
_MADE_FOR_EACH = ("inlets", "outlets", "executor_config", "retry_exponential_backoff")
STORED_AS = {
    "start_date": "_given_start_date",
    "end_date": "_given_end_date",
    "pre_execute": "_pre_execute_hook",
    "post_execute": "_post_execute_hook",
    "logger_name": "_logger_name",
    "task_concurrency": "max_active_tis_per_dag",
}


class _Defaults(NamedTuple):
    # An argument's name, its attribute and its converted value.
    ready: list[tuple[str, str, Any]]
    # Those that each task converts for itself: to get a list of its own, or an error in its name.
    others: dict[str, Any]


# Most tasks of a file have the same `default_args`.
_last: tuple[tuple[str, ...], list[Any], _Defaults] = ((), [], _Defaults([], {}))


def usable_defaults(defaults: Mapping[str, Any]) -> _Defaults:
    """Those that every operator takes."""
    global _last
    names, values, usable = _last
    if names == tuple(defaults) and all(map(is_, values, defaults.values())):
        return usable
    usable = _Defaults([], {})
    for name, value in defaults.items():
        if name not in ARGUMENTS:
            continue
        if name not in _MADE_FOR_EACH:
            with suppress(TypeError, ValueError):
                converted = convert(value) if (convert := ARGUMENTS[name]) else value
                usable.ready.append((name, STORED_AS.get(name, name), converted))
                continue
        usable.others[name] = value
    _last = tuple(defaults), list(defaults.values()), usable
    return usable


class Setting:
    """A default that an `AIRFLOW__*` setting may change. It is looked up only if it is read."""

    def __init__(self, section: str, key: str, read: Callable[[str, str], Any] = conf.get) -> None:
        self._section, self._key, self._read = section, key, read

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._read(self._section, self._key)


def seconds(section: str, key: str) -> timedelta | None:
    return timedelta(seconds=conf.getfloat(section, key)) if conf.get(section, key) else None
