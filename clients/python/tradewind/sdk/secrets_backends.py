"""Where variables and connections are looked for before Tradewind's own store."""

import functools
import json
import logging
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from tradewind.connections import parse_connection
from tradewind.sdk import scope
from tradewind.sdk.configuration import conf
from tradewind.sdk.exceptions import AirflowConfigException
from tradewind.sdk.imports import import_string

if TYPE_CHECKING:
    from tradewind.sdk.connections import Connection

T = TypeVar("T")

log = logging.getLogger(__name__)


class BaseSecretsBackend:
    """Override `get_variable`, and `get_conn_value` or `get_connection`. None means not here."""

    @staticmethod
    def build_path(path_prefix: str, secret_id: str, sep: str = "/") -> str:
        return f"{path_prefix}{sep}{secret_id}"

    def get_variable(self, key: str) -> Any:
        return None

    def get_conn_value(self, conn_id: str) -> str | None:
        """The connection as a URI or as JSON."""
        return self.get_conn_uri(conn_id)

    def get_conn_uri(self, conn_id: str) -> str | None:
        """What backends written before Airflow 2.3 override."""
        return None

    def deserialize_connection(self, conn_id: str, value: str) -> "Connection":
        from tradewind.sdk.connections import Connection

        return Connection.from_message(parse_connection(conn_id, value))

    def get_connection(self, conn_id: str) -> "Connection | None":
        value = self.get_conn_value(conn_id=conn_id)
        return self.deserialize_connection(conn_id=conn_id, value=value) if value else None


class EnvironmentVariablesBackend(BaseSecretsBackend):
    def get_variable(self, key: str) -> str | None:
        return os.environ.get(f"AIRFLOW_VAR_{key.upper()}")

    def get_conn_value(self, conn_id: str) -> str | None:
        return os.environ.get(f"AIRFLOW_CONN_{conn_id.upper()}")


class LocalFilesystemBackend(BaseSecretsBackend):
    """Reads its JSON, YAML or env files at every lookup, so an edit applies at once."""

    def __init__(
        self, variables_file_path: str | None = None, connections_file_path: str | None = None
    ) -> None:
        self.variables_file = variables_file_path
        self.connections_file = connections_file_path

    def get_variable(self, key: str) -> Any:
        from tradewind.secret_files import read_mapping

        return read_mapping(self.variables_file).get(key) if self.variables_file else None

    def get_connection(self, conn_id: str) -> "Connection | None":
        from tradewind.sdk.connections import Connection
        from tradewind.secret_files import read_connections

        listed = read_connections(self.connections_file) if self.connections_file else []
        return next(
            (Connection.from_message(one) for one in listed if one.conn_id == conn_id), None
        )


def search_backends(look_up: Callable[[BaseSecretsBackend], T | None]) -> Iterator[T]:
    """What the configured backend has, then the environment. One that raises is passed over."""
    if scope.current_file:
        scope.spoils_load = True
    for backend in load_backends():
        try:
            found = look_up(backend)
        except Exception as error:
            name = type(backend).__name__
            log.error("Passing over %s, which raised %s: %s", name, type(error).__name__, error)
            continue
        if found is not None:
            yield found


def load_backends() -> list[BaseSecretsBackend]:
    # Airflow 3 lets workers name a backend of their own.
    for section, key in (("workers", "secrets_backend"), ("secrets", "backend")):
        if path := conf.get(section, key, fallback=""):
            arguments = conf.get(section, f"{key}_kwargs", fallback="")
            return [_build_backend(path, arguments), EnvironmentVariablesBackend()]
    return [EnvironmentVariablesBackend()]


@functools.cache
def _build_backend(path: str, arguments: str) -> BaseSecretsBackend:
    try:
        backend: BaseSecretsBackend = import_string(path)(**json.loads(arguments or "{}"))
    except (ImportError, TypeError, ValueError) as error:
        raise AirflowConfigException(
            f"The secrets backend {path} cannot be built: {error}. AIRFLOW__SECRETS__BACKEND must"
            " name a class, and AIRFLOW__SECRETS__BACKEND_KWARGS hold its arguments as JSON."
        ) from error
    return backend
