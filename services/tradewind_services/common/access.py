"""Who may call what. A method or an HTTP route that `RULES` does not name is denied to everyone."""

import hmac
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from tradewind_services.common.permissions import Caller, Kind
from tradewind_services.common.permissions import Permission as P
from tradewind_services.common.rules import (
    OPEN,
    SIGNED_IN,
    Rule,
    along_with,
    audited,
    everywhere,
    filtered,
    for_served_team,
    for_services,
    on_dag,
    on_stored,
    on_team,
    somewhere,
)

# Gives the holder of a token, or None. With no token, it is asked for the holder of "".
Authenticate = Callable[[str], Awaitable[Caller | None]]

current_caller: ContextVar[Caller] = ContextVar("current_caller")

# Health checks hold no data, and probes hold no token.
OPEN_SERVICE = "grpc.health.v1.Health"

_REVEALING = {"include_secrets": P.SECRETS_REVEAL}

_METHODS: dict[str, dict[str, Rule]] = {
    "grpc.reflection.v1alpha.ServerReflection": {"ServerReflectionInfo": SIGNED_IN},
    "tradewind.v1.DagService": {
        "ListDags": filtered(P.DAGS_READ, also={"failing": P.RUNS_READ, "running": P.RUNS_READ}),
        "GetDag": on_dag(P.DAGS_READ),
        "GetDagSource ListDagSources": on_dag(P.SOURCE_READ),
        "PauseDag UnpauseDag": on_dag(P.DAGS_EDIT),
        "ListImportErrors": filtered(P.SOURCE_READ),
        "DeleteDag": on_dag(P.DAGS_DELETE),
        "Explain ExplainUnpause": on_dag(P.RUNS_READ),
    },
    "tradewind.v1.RunService": {
        "TriggerRun": on_dag(P.RUNS_CREATE),
        "GetRun GetTaskInstance ListAttempts": on_dag(P.RUNS_READ),
        "ListRuns": filtered(P.RUNS_READ),
        "UpdateRun": on_dag(P.RUNS_EDIT, "run.dag_id"),
        "UpdateTaskInstance": on_dag(P.RUNS_EDIT, "task_instance.dag_id"),
        "ListTaskInstances": filtered(P.RUNS_READ, also={"include_return_values": P.XCOMS_READ}),
        "WatchChanges": filtered(P.RUNS_READ),
        "StreamLog": on_dag(P.LOGS_READ),
        "ClearTaskInstances MarkTaskInstances": on_dag(P.RUNS_EDIT, "selection.dag_id"),
        "MarkRun": on_dag(P.RUNS_EDIT),
        "DeleteRun": on_dag(P.RUNS_DELETE),
    },
    "tradewind.v1.HistoryService": {
        "GetGrid GetTaskDurations GetTimeline GetCalendar": on_dag(P.RUNS_READ)
    },
    "tradewind.v1.LogService": {"GetLog GetLogRange SearchLog": on_dag(P.LOGS_READ)},
    "tradewind.v1.OverviewService": {
        "GetOverview GetActivity GetRecentRuns": filtered(P.RUNS_READ),
        "ListTags": filtered(P.DAGS_READ),
    },
    "tradewind.v1.BackfillService": {
        "CreateBackfill": on_dag(P.BACKFILLS_EDIT),
        "GetBackfill": on_stored(P.RUNS_READ, "backfill", "backfill_id"),
        "ListBackfills": filtered(P.RUNS_READ),
        "PauseBackfill UnpauseBackfill CancelBackfill": on_stored(
            P.BACKFILLS_EDIT, "backfill", "backfill_id"
        ),
    },
    "tradewind.v1.BundleService": {
        "ListBundles": filtered(P.BUNDLES_READ),
        "GetBundle": on_stored(P.BUNDLES_READ, "bundle", "name"),
        "CreateBundle": on_team(P.BUNDLES_EDIT, "bundle.team"),
        "UpdateBundle": on_stored(P.BUNDLES_EDIT, "bundle", "bundle.name"),
        "DeleteBundle": on_stored(P.BUNDLES_EDIT, "bundle", "name"),
        "RefreshBundle": on_stored(P.BUNDLES_REFRESH, "bundle", "name"),
    },
    "tradewind.v1.ImportService": {"ImportRuns": on_team(P.DAGS_IMPORT)},
    "tradewind.v1.XComService": {"ListXComs GetXCom": on_dag(P.XCOMS_READ)},
    "tradewind.v1.AssetService": {
        "ListAssets ListAssetEvents": filtered(P.ASSETS_READ),
        "GetAsset": on_team(P.ASSETS_READ),
        "CreateAssetEvent": on_team(P.ASSETS_EDIT),
    },
    "tradewind.v1.DependencyService": {"GetDependencyGraph": filtered(P.DAGS_READ)},
    "tradewind.v1.SystemService": {
        "GetVersion GetHealth": SIGNED_IN,
        "ListExecutors": filtered(P.EXECUTORS_READ),
    },
    "tradewind.v1.PoolService": {
        "ListPools GetPool": on_team(P.POOLS_READ),
        "CreatePool UpdatePool SetPools DeletePool": on_team(P.POOLS_EDIT),
    },
    "tradewind.v1.VariableService": {
        "ListVariables GetVariable": on_team(P.VARIABLES_READ, also=_REVEALING),
        "CreateVariable UpdateVariable SetVariables DeleteVariable": on_team(P.VARIABLES_EDIT),
        "ImportVariables": on_team(P.VARIABLES_EDIT),
        "ExportVariables": along_with(P.SECRETS_REVEAL, on_team(P.VARIABLES_READ)),
    },
    "tradewind.v1.ConnectionService": {
        "ListConnections GetConnection": on_team(P.CONNECTIONS_READ, also=_REVEALING),
        "CreateConnection UpdateConnection SetConnections DeleteConnection": on_team(
            P.CONNECTIONS_EDIT
        ),
    },
    "tradewind.v1.QueryService": {
        "TestConnection": on_team(P.CONNECTIONS_TEST),
        "TestUnsavedConnection": along_with(P.CONNECTIONS_EDIT, on_team(P.CONNECTIONS_TEST)),
        "RunQuery": on_team(P.QUERIES_RUN, also={"allow_writes": P.QUERIES_WRITE}),
    },
    "tradewind.v1.SessionService": {"EndSession": audited(SIGNED_IN)},
    "tradewind.v1.TeamService": {
        "ListTeams GetTeam": SIGNED_IN,
        "CreateTeam DeleteTeam": everywhere(P.TEAMS_EDIT),
        "UpdateTeam": somewhere(P.ACCESS_EDIT),
    },
    "tradewind.v1.UserService": {
        "GetCaller": for_services(*Kind),
        "ChangePassword": audited(for_services(Kind.USER)),
        "ListUsers GetUser": everywhere(P.ACCESS_READ),
        "CreateUser UpdateUser DeleteUser ResetPassword": everywhere(P.USERS_EDIT),
    },
    "tradewind.v1.ServiceAccountService": {
        "ListServiceAccounts GetServiceAccount": somewhere(P.ACCESS_READ),
        "CreateServiceAccount UpdateServiceAccount DeleteServiceAccount": somewhere(P.ACCESS_EDIT),
    },
    "tradewind.v1.RoleService": {
        "ListRoles GetRole": somewhere(P.ACCESS_READ),
        "CreateRole UpdateRole DeleteRole": everywhere(P.ROLES_EDIT),
    },
    "tradewind.v1.GrantService": {
        "ListGrants": somewhere(P.ACCESS_READ),
        "CreateGrant DeleteGrant": somewhere(P.ACCESS_EDIT),
    },
    "tradewind.v1.TokenService": {
        "ListTokens GetToken": somewhere(P.ACCESS_READ),
        "CreateToken RevokeToken": somewhere(P.ACCESS_EDIT),
    },
    "tradewind.v1.DeclarationService": {
        "ExportDeclaration": everywhere(P.ACCESS_READ),
        "ApplyDeclaration": everywhere(P.ACCESS_EDIT),
    },
    "tradewind.v1.AuditService": {"ListAuditEvents": filtered(P.AUDIT_READ)},
    "tradewind.internal.v1.SchedulerService": {
        "ConnectExecutor": for_services(Kind.EXECUTOR, Kind.ATTEMPT),
        "ConnectParser": for_services(Kind.PARSER),
        "Execute Watch RunErrand": for_services(Kind.API),
    },
    "tradewind.internal.v1.DataService": {
        "Ask": for_services(Kind.EXECUTOR, Kind.ATTEMPT, Kind.PARSER),
        "GetSnapshot GetBlobs": for_served_team(Kind.EXECUTOR, Kind.ATTEMPT, Kind.PARSER),
        "AppendLogs": for_services(Kind.EXECUTOR, Kind.ATTEMPT),
        "PutBlobs PutSnapshot": for_served_team(Kind.PARSER),
    },
}
# The page at these addresses holds no data.
UI_PATHS = [
    "/",
    *(
        f"/{section}{below}"
        for section in ("dags", "runs", "tasks", "assets", "dependencies", "admin", "account")
        for below in ("", "/{path:path}")
    ),
]
_IDENTIFIED = for_services(*SIGNED_IN.kinds, Kind.ANONYMOUS)
# By "METHOD /path/{template}". One that goes on to call handlers meets their rules too.
_ROUTES: dict[str, Rule] = {
    **{f"GET {path}": OPEN for path in UI_PATHS},
    "POST /rpc/{service}/{method}": _IDENTIFIED,
    "GET /download/log": _IDENTIFIED,
    "GET /static/app/{name:path}": OPEN,
    "GET /static/{name}": OPEN,
    # Leads from Airflow's addresses to ours.
    "GET /{path:path}": OPEN,
    "GET /enter": OPEN,
    "GET /login": OPEN,
    "POST /login": OPEN,
    "GET /login/{provider}": OPEN,
    "GET /login/{provider}/callback": OPEN,
    "POST /logout": OPEN,
    "POST /oauth/token": OPEN,
    "POST /oauth/device": OPEN,
    "GET /device": SIGNED_IN,
    "POST /device": SIGNED_IN,
    "POST /device/answer": audited(SIGNED_IN),
    "POST /auth/token": OPEN,
    "GET /api/v1/health": OPEN,
    "GET /api/v1/version": OPEN,
    "GET /api/v2/monitor/health": OPEN,
    "GET /api/v2/version": OPEN,
    # Airflow's REST API reads and changes nothing but through the methods above.
    **{
        f"{method} /api/{version}/{{path:path}}": _IDENTIFIED
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        for version in ("v1", "v2")
    },
}

# What user code asks through `Ask`. Its other queries never leave its team, and are not audited.
TASK_QUERY = "task."
_TASK_QUERIES = {
    "trigger_run": on_dag(P.RUNS_CREATE),
    "clear_run": on_dag(P.RUNS_EDIT),
    "get_dag": on_dag(P.DAGS_READ),
    "get_xcoms": on_dag(P.XCOMS_READ),
    "find_runs": on_dag(P.RUNS_READ),
    "find_task_instances": on_dag(P.RUNS_READ),
    "set_variable": on_team(P.VARIABLES_EDIT),
    "delete_variable": on_team(P.VARIABLES_EDIT),
}
# A team's code needs no grant for these in its own team.
OF_OWN_TEAM = frozenset(rule.permission for rule in _TASK_QUERIES.values() if rule.permission)

RULES = _ROUTES | {TASK_QUERY + kind: rule for kind, rule in _TASK_QUERIES.items()}
RULES |= {
    f"/{service}/{method}": rule
    for service, rules in _METHODS.items()
    for methods, rule in rules.items()
    for method in methods.split()
}


def accept_only(own_token: str, kind: Kind) -> Authenticate:
    """For a service with no database, which knows no token but its own."""

    async def authenticate(token: str) -> Caller | None:
        known = hmac.compare_digest(token.encode(), own_token.encode())
        return Caller(kind.value, kind) if known else None

    return authenticate
