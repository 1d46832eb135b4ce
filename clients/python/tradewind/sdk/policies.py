"""Cluster policies: functions of the deployment that check or change every DAG and task."""

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

from tradewind.sdk import configuration, templates
from tradewind.sdk.exceptions import (
    AirflowClusterPolicyError,
    AirflowClusterPolicySkipDag,
    AirflowClusterPolicyViolation,
)
from tradewind.sdk.plugins import entry_points, import_file, searched_folders
from tradewind.sdk.priority import SCHEDULING_SETTINGS, FutureTaskInstance, NotKnownYet

_MODULE = "airflow_local_settings"
# Airflow 1.10 called `task_policy` just `policy`.
_POLICIES = ("dag_policy", "task_policy", "policy", "task_instance_mutation_hook")
_UNUSED = ("get_airflow_context_vars", "get_dagbag_import_timeout")


@cache
def _is_installed() -> bool:
    return importlib.util.find_spec(_MODULE) is not None


def preload() -> None:
    """Search the installed packages, which is too slow to do in each attempt."""
    entry_points("airflow.policy")
    _is_installed()


@cache
def _sources() -> list[object]:
    """The local settings, then installed packages' policies. If one is broken, no DAG loads."""
    settings = _local_settings()
    installed = [entry_point.load() for entry_point in entry_points("airflow.policy")]
    return [settings, *installed] if settings else installed


def load_policies() -> None:
    _sources()


def _local_settings() -> ModuleType | None:
    # The deployment's own come first, so that a bundle cannot replace them with others.
    folder = os.path.join(configuration.AIRFLOW_HOME, "config")
    if os.path.isfile(path := os.path.join(folder, f"{_MODULE}.py")):
        sys.path.append(folder)
        return import_file(_MODULE, path)
    folders = (configuration.conf.get("core", "dags_folder"), *searched_folders)
    if _is_installed() or any(map(_holds_settings, folders)):
        return importlib.import_module(_MODULE)
    return None


def _holds_settings(folder: str) -> bool:
    if folder not in sys.path:
        return False
    for copy in templates.copies_of_folder(folder):
        # A parse notes the files that it tried to open, and is repeated when one appears.
        with suppress(FileNotFoundError), open(f"{copy}/{_MODULE}.py", "rb"):
            return True
    return False


def _functions(name: str) -> list[Callable[..., Any]]:
    offering = (source for source in _sources() if name in getattr(source, "__all__", [name]))
    return [found for source in offering if callable(found := getattr(source, name, None))]


def policy_warnings() -> list[str]:
    return [f"The cluster policy {name} is not used." for name in _UNUSED if _functions(name)]


def pod_mutation_hook(pod: Any) -> None:
    """The Kubernetes provider calls this on each pod before it creates it."""
    for hook in _functions("pod_mutation_hook"):
        _call(hook, pod)


def apply_policies(dag: Any) -> None:
    """Raises AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation or, for a bug, ...Error."""
    if not _sources():
        return
    for_dag, for_task, for_old_task, for_instance = map(_functions, _POLICIES)
    for policy in for_dag:
        _call(policy, dag)
    for task in dag.tasks:
        for policy in for_task or for_old_task:
            _call(policy, task)
        for hook in for_instance:
            _mutate_instances(hook, task)


def _call(policy: Callable[..., Any], *arguments: object) -> None:
    try:
        policy(*arguments)
    except (AirflowClusterPolicyViolation, AirflowClusterPolicySkipDag, NotKnownYet):
        raise
    except Exception as error:
        raise AirflowClusterPolicyError(
            f"The cluster policy {policy.__name__} raised {type(error).__name__}: {error}"
        ) from error


class _FutureRun:
    def __init__(self, instance: FutureTaskInstance) -> None:
        self._instance = instance

    def __getattr__(self, name: str) -> Any:
        return self._instance.dag_id if name == "dag_id" else self._instance.dag_run


def _mutate_instances(hook: Callable[..., Any], task: Any) -> None:
    """Honour a hook that treats all of a task's instances alike, and refuse any other."""
    instance = FutureTaskInstance(task)
    before = dict(vars(instance))
    takes_run = len(inspect.signature(hook).parameters) > 1
    with suppress(NotKnownYet):
        _call(hook, instance, *([_FutureRun(instance)] if takes_run else []))
    changes = {name: new for name, new in vars(instance).items() if before.get(name) != new}
    if beyond := instance.asked_for or sorted(changes.keys() - SCHEDULING_SETTINGS):
        raise AirflowClusterPolicyError(
            f"task_instance_mutation_hook uses the {beyond[0]} of {task.task_id!r}. Tradewind "
            "calls it once for each task, before any run, and takes only "
            f"{', '.join(SCHEDULING_SETTINGS)} from it. Move the rule into task_policy."
        )
    for name, value in changes.items():
        setattr(task, name, value)
    if "priority_weight" in changes:
        task.weight_rule = "absolute"
