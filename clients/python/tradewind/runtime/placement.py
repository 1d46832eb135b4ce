"""A task's `executor` and `executor_config`, as the plain data that executors work from."""

import json
import re
from collections.abc import Mapping
from typing import Any

from tradewind.isolation import Isolation
from tradewind.launchers import Launcher
from tradewind.limits import KIB

_MAX_CONFIG_BYTES = 64 * KIB
_POD_KEYS = ("pod_override", "pod_template_file", "KubernetesExecutor", "image", "resources")
_LAUNCHERS = {
    **dict.fromkeys(("fork", "local", "sequential", "debug", "localkubernetes"), Launcher.FORK),
    **dict.fromkeys(("celery", "celerykubernetes"), Launcher.CELERY),
    "kubernetes": Launcher.KUBERNETES,
}


def launcher_named(executor: str, queue: str) -> str:
    """From our name, or Airflow's with or without its module. Empty if it is neither."""
    name = re.split("[.:]", executor.strip().lower())[-1].removesuffix("executor")
    # Airflow's two hybrid executors choose by the queue.
    if name in ("localkubernetes", "celerykubernetes") and queue == "kubernetes":
        return Launcher.KUBERNETES
    return _LAUNCHERS.get(name, "")


def isolation_named(config: object) -> str:
    if not isinstance(config, Mapping) or (given := config.get("isolation")) is None:
        return ""
    if (name := str(given).strip().lower()) not in tuple(Isolation):
        raise ValueError(
            f"Its executor_config has isolation={given!r}, which must be 'fresh' or 'reuse'."
        )
    return name


def pod_config_json(config: object) -> str:
    """Keys that are meant for other executors, or for the task itself, are left out."""
    if not isinstance(config, Mapping):
        return ""
    wanted = {key: config[key] for key in _POD_KEYS if config.get(key)}
    text = json.dumps(_plain(wanted), sort_keys=True) if wanted else ""
    if len(text) > _MAX_CONFIG_BYTES:
        raise ValueError(f"Its executor_config is larger than {_MAX_CONFIG_BYTES // KIB} KiB.")
    return text


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    # A model of the Kubernetes client, which is not imported here.
    if isinstance(names := getattr(value, "attribute_map", None), dict):
        value = {key: getattr(value, attribute) for attribute, key in names.items()}
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items() if each is not None}
    if hasattr(value, "__fspath__"):
        return str(value)
    # Not an error here: the task may never meet Kubernetes, which is what would refuse this.
    return f"<{type(value).__name__}>"
