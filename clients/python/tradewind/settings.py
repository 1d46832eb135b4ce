"""Every setting, from a flag, a `TRADEWIND_*` variable or `tradewind.toml`, in that order."""

import os
import re
import tomllib
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from tradewind.environments import NAME_PATTERN
from tradewind.isolation import Isolation
from tradewind.launchers import Launcher
from tradewind.private_files import read_secret

_PREFIX = "TRADEWIND_"
_DEFAULT_HOME = "~/.tradewind"


class SettingsError(ValueError):
    """A setting is missing or wrong. The message is for the user."""

    @classmethod
    def of(cls, error: ValidationError, *table: str) -> Self:
        # Pydantic's own message would quote the value, which may be a secret.
        problems = [
            ".".join(map(str, [*table, *problem["loc"][:1]]))
            + ": "
            + ("no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        ]
        return cls(f"Bad setting {'; '.join(problems).replace('Value error, ', '')}")


def _split(value: object) -> object:
    if isinstance(value, str):
        return [word for part in value.split(",") if (word := part.strip())]
    return value


def _lower(name: object) -> str:
    return str(name).strip().lower()


def _origin(url: str) -> str:
    """As a browser writes it."""
    origin = url.strip().rstrip("/").lower()
    if not re.fullmatch(r"https?://[a-z0-9_.:\[\]-]+", origin):
        raise ValueError("must be like https://tradewind.example.com, with no path")
    return origin.removesuffix(":443" if origin.startswith("https") else ":80")


def _frame_ancestor(source: str) -> str:
    if source.strip("'").lower() == "self":
        return "'self'"
    return _origin(source.replace("://*.", "://_.")).replace("://_.", "://*.")


Folder = Annotated[Path, AfterValidator(lambda path: Path(os.path.abspath(path.expanduser())))]
Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Networks = Annotated[list[IPv4Network | IPv6Network], NoDecode, BeforeValidator(_split)]
Port = Annotated[int, Field(ge=0, le=65535)]


class Settings(BaseSettings):
    """`docs/configuration.md` describes each of these."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, extra="forbid")

    home: Folder = Path(_DEFAULT_HOME)
    log_level: Annotated[
        str,
        Field(pattern="(?i)^(debug|info|warning|error)$"),
        AfterValidator(lambda level: level.upper()),
    ] = "INFO"
    log_format: Annotated[
        str, Field(pattern="(?i)^(auto|json|text)$"), AfterValidator(lambda name: name.lower())
    ] = "auto"

    # Where a service listens.
    host: str = "127.0.0.1"
    port: Port | None = None
    http_port: Port | None = None
    internal_port: Port | None = None
    advertised_host: str | None = None
    metrics_token: SecretStr | None = None
    trusted_proxies: Networks = Field(default_factory=list)
    api_rate_limit: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 500

    # TLS.
    tls_folder: Folder | None = None
    public_tls_folder: Folder | None = None
    tls_proxy: bool = False
    ca_file: Folder | None = None

    # Whom a service or a command calls.
    database_url: SecretStr | None = None
    api_address: str | None = None
    scheduler_addresses: Words = Field(default_factory=list)
    token: SecretStr | None = None

    # The parser.
    dags_folder: Folder | None = None
    bundle: Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")] = "dags"
    airflow_version: Annotated[int, Field(ge=2, le=3)] | None = None
    parse_timeout_seconds: PositiveFloat = 30
    parse_memory_mb: PositiveInt = 2048
    reparse_seconds: PositiveFloat = 30
    bundle_team: str = ""
    bundle_roots: Words = Field(default_factory=list)

    # Where a parser's and an executor's user code runs.
    environment: Annotated[str, Field(pattern=f"^({NAME_PATTERN})?$")] = ""
    environments_folder: Folder | None = None

    # The executor.
    never_preload: Words = Field(default_factory=list)
    parallelism: PositiveInt = 32
    isolation: Annotated[Isolation, BeforeValidator(_lower)] = Isolation.FRESH
    reuse_attempts: PositiveInt = 10_000
    reuse_seconds: PositiveFloat = 600
    reuse_memory_mb: PositiveInt = 512
    queues: Words = Field(default_factory=list)
    max_log_mb: PositiveInt = 64
    task_memory_mb: PositiveInt | None = None
    task_max_memory_mb: PositiveInt | None = None
    task_cpus: PositiveFloat | None = None
    task_max_cpus: PositiveFloat | None = None
    drain_seconds: Annotated[float, Field(ge=0)] = 600

    # Launchers and workers.
    launcher: Annotated[Launcher, BeforeValidator(_lower)] = Launcher.FORK
    launch_timeout_seconds: Annotated[float, Field(ge=1)] = 600
    kubernetes_file: Folder | None = None
    broker_url: SecretStr | None = None
    broker_tls_folder: Folder | None = None

    # The scheduler.
    attempt_lease_seconds: Annotated[float, Field(ge=3)] = 300
    leader_lease_seconds: Annotated[float, Field(ge=3)] = 15

    # The API.
    logs_url: str | None = None
    fernet_key: SecretStr | None = None
    audit_retention_days: Annotated[float, Field(gt=0, le=36_500)] = 400
    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None = None

    # Signing in, at the API.
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    public_api_address: str | None = None
    frame_ancestors: Annotated[
        Words, AfterValidator(lambda sources: list(map(_frame_ancestor, sources)))
    ] = Field(default_factory=list)
    password_login: bool = True
    owner_link_key: Annotated[SecretStr, Field(min_length=32)] | None = None
    session_hours: Annotated[float, Field(gt=0, le=8760)] = 12
    session_refresh_seconds: Annotated[float, Field(ge=1, le=1800)] = 300
    # It may hold secrets. The API checks it, in `api/login/config.py`.
    login: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False, exclude=True)

    @field_validator("*")
    @classmethod
    def _trim_secret(cls, value: object) -> object:
        """A Kubernetes Secret that was made from a file keeps that file's last newline."""
        if isinstance(value, SecretStr):
            return SecretStr(text) if (text := value.get_secret_value().strip()) else None
        return value

    @property
    def environments(self) -> Path:
        return self.environments_folder or self.home / "environments"

    def require(self, name: str, purpose: str) -> Any:
        """A setting's value, revealed if it is a secret, or an error that says how to set it."""
        value = getattr(self, name)
        if not value:
            raise SettingsError(f"{purpose}: set {_PREFIX}{name.upper()}.")
        return value.get_secret_value() if isinstance(value, SecretStr) else value


# The variables that name a file with a secret, and the setting that each is for.
SECRET_FILE_VARIABLES = {
    f"{_PREFIX}{name.upper()}_FILE": name
    for name, field in Settings.model_fields.items()
    if SecretStr in get_args(field.annotation)
}


def load_settings(**flags: object) -> Settings:
    """A flag that is None was not given."""
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    given = EnvSettingsSource(Settings)() | given
    for variable, name in SECRET_FILE_VARIABLES.items():
        if name not in given and (path := os.environ.get(variable)):
            given[name] = _read_secret_file(variable, Path(path).expanduser())
    home = Path(str(given.get("home", _DEFAULT_HOME))).expanduser()
    stored = _read_file(home / "tradewind.toml") | _read_file(Path("tradewind.toml"))
    try:
        return Settings(**(stored | given))
    except ValidationError as error:
        raise SettingsError.of(error) from None


def _read_secret_file(variable: str, path: Path) -> str:
    try:
        secret = read_secret(path)
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "It is not UTF-8 text"
        raise SettingsError(f"Cannot read {path}, which {variable} names: {cause}.") from None
    if not secret:
        raise SettingsError(f"{path}, which {variable} names, is empty.")
    return secret


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path}: {error}") from None
    settings = _with_plain_keys(table)
    if isinstance(logins := settings.get("login"), dict):
        settings["login"] = {
            name: _read_login(keys, path.parent) if isinstance(keys, dict) else keys
            for name, keys in _with_plain_keys(logins).items()
        }
    if isinstance(folder := settings.get("dags_folder"), str):
        settings["dags_folder"] = path.parent / Path(folder).expanduser()
    return settings


def _with_plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _read_login(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    return {
        key: folder / Path(str(value)).expanduser() if key.endswith("_file") else value
        for key, value in _with_plain_keys(table).items()
    }
