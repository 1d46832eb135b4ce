"""The API process. It holds no state of its own, so any number may run."""

from functools import partial
from importlib import import_module

from google.protobuf import descriptor_pool

from tradewind.settings import Settings
from tradewind_services.api.assets import AssetServicer
from tradewind_services.api.audit import AuditServicer
from tradewind_services.api.backend import Backend
from tradewind_services.api.backfills import BackfillServicer
from tradewind_services.api.bundles import BundleServicer
from tradewind_services.api.cleaning import collect_garbage, keep_history_short, trim_audit_log
from tradewind_services.api.dags import DagServicer
from tradewind_services.api.data import DataServicer
from tradewind_services.api.dependencies import DependencyServicer
from tradewind_services.api.directory.accounts import ServiceAccountServicer
from tradewind_services.api.directory.declarations import DeclarationServicer
from tradewind_services.api.directory.grants import GrantServicer, RoleServicer
from tradewind_services.api.directory.teams import TeamServicer
from tradewind_services.api.directory.tokens import TokenServicer
from tradewind_services.api.directory.users import UserServicer
from tradewind_services.api.errands import QueryServicer
from tradewind_services.api.history import HistoryServicer
from tradewind_services.api.imports import ImportServicer
from tradewind_services.api.leader import Leader
from tradewind_services.api.log_service import LogServicer
from tradewind_services.api.log_store import LogStore
from tradewind_services.api.login.logins import Logins
from tradewind_services.api.login.sessions import SessionServicer
from tradewind_services.api.overview import OverviewServicer
from tradewind_services.api.pools import PoolServicer
from tradewind_services.api.runs import RunServicer
from tradewind_services.api.secrets import ConnectionServicer, VariableServicer
from tradewind_services.api.system import SystemServicer
from tradewind_services.api.web.app import build_app
from tradewind_services.api.web.grpc_web import GrpcWeb
from tradewind_services.api.web.site import Site
from tradewind_services.api.xcoms import XComServicer
from tradewind_services.common.service import Service
from tradewind_services.store import schema
from tradewind_services.store.audit import AuditLog
from tradewind_services.store.database import Database, explain, once_available
from tradewind_services.store.directory.callers import Callers
from tradewind_services.store.scoping import Owners
from tradewind_services.store.vault import Vault

_SERVICERS = [
    AssetServicer,
    AuditServicer,
    BackfillServicer,
    BundleServicer,
    ConnectionServicer,
    DagServicer,
    DeclarationServicer,
    DependencyServicer,
    GrantServicer,
    HistoryServicer,
    ImportServicer,
    LogServicer,
    OverviewServicer,
    PoolServicer,
    QueryServicer,
    RoleServicer,
    RunServicer,
    ServiceAccountServicer,
    SessionServicer,
    SystemServicer,
    TeamServicer,
    TokenServicer,
    UserServicer,
    VariableServicer,
    XComServicer,
]


def _add(service: Service, package: str, servicer: object) -> None:
    """An `XServicer` serves the package's `XService`."""
    name = type(servicer).__name__.removesuffix("r")
    described = descriptor_pool.Default().FindServiceByName(f"{package}.{name}")
    stubs = import_module(described.file.name.replace("/", ".").replace(".proto", "_pb2_grpc"))
    service.add(described.full_name, getattr(stubs, f"add_{name}Servicer_to_server"), servicer)


async def serve(settings: Settings) -> None:
    url = settings.require("database_url", "The API needs a database")
    # A server that freezes must not keep rows locked that the leader has to write.
    database = Database(url, longest_stall_seconds=5)
    vault = Vault(settings.fernet_key.get_secret_value() if settings.fernet_key else None)
    logs = LogStore(settings.logs_url or str(settings.home / "logs"))
    backend = Backend(
        database,
        Leader(database, settings),
        vault,
        logs,
        Owners(database),
        AuditLog(database),
        Callers(database),
    )
    logins = Logins(settings, backend)
    service = Service(
        "api",
        settings,
        logins.authenticate,
        explain,
        find_owner=backend.owners,
        audit=backend.audit,
    )
    for servicer in _SERVICERS:
        _add(service, "tradewind.v1", servicer(backend))
    site = Site(settings, backend, service.guard, logins)
    grpc_web = GrpcWeb(site)
    service.mount(build_app(site, grpc_web, int(service.address.rpartition(":")[2])))
    _add(
        service, "tradewind.internal.v1", DataServicer(backend, service.guard, settings.max_log_mb)
    )

    await once_available(partial(database.run, schema.upgrade))
    await once_available(backend.leader.enrol)
    try:
        await service.serve(
            service.set_ready(True),
            backend.leader.keep_in_touch(),
            logins.refresher.run(),
            grpc_web.end_calls_when_cancelled(),
            collect_garbage(backend),
            trim_audit_log(backend.database, settings.audit_retention_days),
            keep_history_short(backend, settings.retention_days),
        )
    finally:
        await backend.audit.settle()
        await backend.leader.resign()
