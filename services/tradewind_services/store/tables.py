"""The schema. A change here needs a migration in `migrations/versions`; a test compares the two.

The scheduler's tables have no foreign keys. It is their only writer, it writes related rows in one
transaction, and each key would cost a lookup and a row lock for every task.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Computed,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    func,
    literal_column,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
    }
)

# Compared byte by byte: quick, and in the same order under every locale.
Name = Text(collation="C")
Time = DateTime(timezone=True)


def _key(name: str, kind: Any = Name, *more: Any) -> Column[Any]:
    return Column(name, kind, *more, primary_key=True, autoincrement=bool(more) and "auto")


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _number() -> Column[Any]:
    """For callers that need an integer for an id."""
    return Column("number", BigInteger, Identity(), nullable=False)


def _time_of_insert(name: str) -> Column[Any]:
    return Column(name, Time, nullable=False, server_default=func.now())


def or_last(time: ColumnElement[Any]) -> ColumnElement[Any]:
    """A time to sort and page by, since a null cannot be compared."""
    return func.coalesce(time, literal_column("'9999-01-01 00:00:00+00'::timestamptz"))


def beginning(name: ColumnElement[str] | str) -> ColumnElement[str]:
    """As much of a name as is sure to fit an index."""
    return func.left(name, literal_column("200"))


def _instance_key() -> list[Column[Any]]:
    return [
        _key("run_key", BigInteger),
        _key("task_id"),
        _key("iteration", Integer),
        _key("map_index", Integer),
    ]


# One row. Its epoch grows with each new leader, and fences the writes of the old.
leader = Table(
    "leader",
    metadata,
    _key("id", Integer),
    _required("epoch", Integer),
    _required("address"),
    _required("expires_at", Time),
)

teams = Table(
    "teams", metadata, _key("name"), _required("description"), _required("created_at", Time)
)

# Custom roles. The built-in ones are in the code, so that they gain a release's new permissions.
roles = Table(
    "roles",
    metadata,
    _key("name"),
    _required("description"),
    _required("permissions", ARRAY(Text)),
)

users = Table(
    "users",
    metadata,
    _key("username"),
    _required("provider", Name),
    _required("subject", Name),
    _required("display_name"),
    _required("email"),
    # As the provider gave them at the last sign-in or refresh.
    _required("groups", ARRAY(Name)),
    Column("password_hash", Text),
    _required("disabled", Boolean),
    _required("created_at", Time),
    Column("signed_in_at", Time),
    UniqueConstraint("provider", "subject"),
)

service_accounts = Table(
    "service_accounts",
    metadata,
    _key("name"),
    # Whose administrators manage it. Empty if only those of everything do.
    _required("team", Name),
    _required("description"),
    _required("disabled", Boolean),
    _required("created_at", Time),
)

# With no `team`, a grant is for everything. One for a DAG holds only while `team` owns that DAG.
grants = Table(
    "grants",
    metadata,
    _key("subject"),
    _key("role"),
    _key("team"),
    _key("dag_id"),
    _required("created_at", Time),
    Index("grants_by_team", "team"),
)

tokens = Table(
    "tokens",
    metadata,
    _key("token_id"),
    Column("digest", Name, nullable=False, unique=True),
    _required("kind"),
    _required("description"),
    Column("username", Name, ForeignKey("users.username", ondelete="CASCADE")),
    Column("service_account", Name, ForeignKey("service_accounts.name", ondelete="CASCADE")),
    # The token that this one was given in exchange for, and ends with.
    Column("parent_id", Name, ForeignKey("tokens.token_id", ondelete="CASCADE")),
    # Of a session that stands for a JWT. They count in place of its user's.
    Column("own_groups", ARRAY(Name)),
    # Whom a parser or an executor serves.
    _required("teams", ARRAY(Name)),
    # Where not empty, these narrow what a service account's grants allow.
    _required("permissions", ARRAY(Text)),
    _required("team", Name),
    _required("dag_id", Name),
    _required("created_by"),
    _required("created_at", Time),
    Column("expires_at", Time),
    Column("used_at", Time),
    Index("tokens_by_user", "username"),
    Index("tokens_by_service_account", "service_account"),
    Index("tokens_by_parent", "parent_id"),
)

audit_events = Table(
    "audit_events",
    metadata,
    _key("event_id"),
    _required("occurred_at", Time),
    _required("action"),
    _required("actor"),
    _required("actor_kind"),
    _required("address"),
    _required("outcome"),
    _required("denied", Boolean),
    _required("team"),
    _required("dag_id"),
    _required("details_json"),
    _required("count", BigInteger),
    Index("audit_events_by_time", "occurred_at", "event_id"),
    Index("audit_events_by_actor", "actor", "occurred_at", "event_id"),
    Index("audit_events_by_team", "team", "occurred_at", "event_id"),
    Index("audit_events_by_dag", "dag_id", "occurred_at", "event_id"),
    Index(
        "audit_events_of_strangers",
        "occurred_at",
        postgresql_where=text("denied AND actor_kind = 'anonymous'"),
    ),
)

# Attempts to sign in within a window, and states that have been used.
login_counts = Table(
    "login_counts",
    metadata,
    _key("digest"),
    _required("total", Integer),
    _required("expires_at", Time),
)

# What lets the API ask a provider again about someone who is signed in.
login_proofs = Table(
    "login_proofs",
    metadata,
    Column("username", Name, ForeignKey("users.username", ondelete="CASCADE"), primary_key=True),
    _required("provider"),
    # A Fernet token. With none, the user's sessions end when this is due.
    Column("sealed", LargeBinary),
    _required("confirmed_at", Time),
    _required("due_at", Time),
    Index("login_proofs_by_due_at", "due_at"),
)

# Terminals that are waiting to be let in.
device_logins = Table(
    "device_logins",
    metadata,
    _key("digest"),
    Column("user_code", Name, nullable=False, unique=True),
    _required("name"),
    _required("address"),
    _required("is_answered", Boolean),
    # The session that approved it. Its end takes the approval back.
    Column("approver_id", Name, ForeignKey("tokens.token_id", ondelete="CASCADE")),
    _required("created_at", Time),
    _required("expires_at", Time),
)

# `declaration` is a tradewind.v1.Bundle. The API writes these, and the leader `bundle_states`.
bundles = Table(
    "bundles",
    metadata,
    _key("name"),
    Column("team", Name, ForeignKey("teams.name"), nullable=False),
    _required("declaration", LargeBinary),
)

bundle_states = Table(
    "bundle_states",
    metadata,
    _key("bundle"),
    _required("team", Name),
    _required("origin"),
    _required("airflow_version", Integer),
    _required("declared", Boolean),
    _required("commit"),
    Column("fetched_at", Time),
)

import_errors = Table(
    "import_errors",
    metadata,
    _key("bundle"),
    _key("file"),
    _key("position", Integer),
    _required("team"),
    _required("line", Integer),
    _required("message"),
    _required("traceback"),
    _number(),
    _time_of_insert("found_at"),
)

dags = Table(
    "dags",
    metadata,
    _key("dag_id"),
    _required("team"),
    _required("bundle", Name),
    _required("paused", Boolean),
    _required("file"),
    _required("snapshot", Name),
    _required("version", Name),
    _required("active", Boolean),
    _required("stale", Boolean),
    Column("last_logical_date", Time),
    Column("last_interval_start", Time),
    Column("last_interval_end", Time),
    Column("last_run_after", Time),
    Column("next_logical_date", Time),
    Column("next_run_after", Time),
    _required("schedule_error"),
    _required("consecutive_failures", Integer),
    _required("last_backfill_id", Name),
    Column("last_success_at", Time),
    Column("last_failure_at", Time),
    Column("failed_run_after", Time),
    _required("commit"),
    _required("shares_json"),
    Index("dags_by_team", "team", "dag_id"),
    Index("dags_by_share", text("(shares_json::jsonb)"), postgresql_using="gin"),
)

dag_versions = Table(
    "dag_versions",
    metadata,
    _key("dag_id"),
    _key("version"),
    _required("spec", LargeBinary),
    _required("outline", LargeBinary),
    _required("labels"),
)

# `digest` names one of the team's blobs.
dag_sources = Table(
    "dag_sources",
    metadata,
    _key("dag_id"),
    _key("number", BigInteger, Identity()),
    _required("team", Name),
    _required("file"),
    _required("digest", Name),
    _required("commit"),
    _required("found_at", Time),
    _required("is_alone", Boolean),
)

pools = Table(
    "pools",
    metadata,
    _key("team"),
    _key("name"),
    _required("slots", Integer),
    _required("description"),
)

executors = Table(
    "executors",
    metadata,
    _key("executor_id"),
    _required("teams"),
    _required("incarnation"),
    _required("hostname"),
    _required("lease_seconds", Double),
    _required("hello_sequence", BigInteger),
)

# Always true. Only a query that says it can use the indexes over all DAGs, which Postgres would
# otherwise also choose for a large DAG, and then search through every other DAG's later runs.
ACROSS_DAGS = text("runs.run_key > 0")
# Likewise, so that only a list in this order uses its index, and no search by DAG does.
BY_CREATION = text("runs.run_id <> ''")
_FAILED = text("state = 'failed'")
runs = Table(
    "runs",
    metadata,
    _key("run_key", BigInteger, Identity()),
    _required("dag_id", Name),
    _required("run_id", Name),
    _required("team"),
    _required("run_type"),
    Column("logical_date", Time),
    Column("data_interval_start", Time),
    Column("data_interval_end", Time),
    _required("run_after", Time),
    Column(
        "sort_date",
        Time,
        Computed("coalesce(logical_date, run_after)", persisted=True),
        nullable=False,
    ),
    _required("queued_at", Time),
    _required("conf_json"),
    Column("request_id", Name),
    _required("state"),
    _required("dag_version", Name),
    Column("started_at", Time),
    Column("ended_at", Time),
    _required("reason"),
    Column("alerted_until", Time),
    Column("backfill_id", Name),
    _required("marked_as"),
    _required("commit"),
    _required("snapshot", Name),
    _required("file"),
    UniqueConstraint("dag_id", "run_id"),
    UniqueConstraint("dag_id", "logical_date"),
    UniqueConstraint("dag_id", "request_id"),
    Index("runs_by_date", "dag_id", "sort_date", "run_key"),
    Index("runs_by_snapshot", "snapshot", postgresql_where=text("snapshot <> ''")),
    # These, and the three below the table, serve only the API's lists.
    Index("runs_by_queue_time", "dag_id", "queued_at", "run_key"),
    Index("runs_by_creation", "dag_id", "run_key", postgresql_where=BY_CREATION),
    Index("runs_by_due_time", "dag_id", "run_after", "run_key"),
    Index("runs_of_all_by_date", "sort_date", "run_key", postgresql_where=ACROSS_DAGS),
    Index("runs_of_team_by_date", "team", "sort_date", "run_key", postgresql_where=ACROSS_DAGS),
    Index("runs_failed", "dag_id", "sort_date", "run_key", postgresql_where=_FAILED),
    Index(
        "runs_of_all_failed",
        "sort_date",
        "run_key",
        postgresql_where=text("state = 'failed' AND runs.run_key > 0"),
    ),
    Index(
        "runs_unfinished",
        "state",
        "dag_id",
        "sort_date",
        "run_key",
        postgresql_where=text("ended_at IS NULL"),
    ),
)
Index("runs_by_start", runs.c.dag_id, or_last(runs.c.started_at), runs.c.run_key)
Index("runs_by_end", runs.c.dag_id, or_last(runs.c.ended_at), runs.c.run_key)
Index("runs_of_all_by_end", or_last(runs.c.ended_at), runs.c.run_key, postgresql_where=ACROSS_DAGS)

# A run's own has an empty `task_id`. The API writes these.
notes = Table("notes", metadata, *_instance_key(), _required("note"))

receipts = Table(
    "receipts",
    metadata,
    _key("run_key", BigInteger),
    _key("receipt_id"),
    _required("instance_count", Integer),
)

# `key` is a digest of the caller, the method and the request id.
requests = Table(
    "requests",
    metadata,
    _key("key"),
    _required("fingerprint"),
    _required("claimed_at", Time),
    Column("response", LargeBinary),
)

backfills = Table(
    "backfills",
    metadata,
    _key("backfill_id"),
    _required("dag_id", Name),
    _required("team"),
    _required("from_date", Time),
    _required("to_date", Time),
    _required("reprocess", Integer),
    _required("max_active_runs", Integer),
    _required("run_backwards", Boolean),
    _required("conf_json"),
    _required("plan", LargeBinary),
    _required("total", Integer),
    _required("created_at", Time),
    _required("state"),
    _required("position", Integer),
    _required("succeeded", Integer),
    _required("failed", Integer),
    _required("passed_over", Integer),
    Column("ended_at", Time),
    _number(),
    UniqueConstraint("number"),
    Index("backfills_by_dag", "dag_id", "created_at"),
    Index("backfills_by_time", "created_at", "backfill_id"),
)

task_instances = Table(
    "task_instances",
    metadata,
    *_instance_key(),
    _required("max_tries", Integer),
    Column("state", Text),
    _required("try_number", Integer),
    _required("reschedule_count", Integer),
    Column("attempt_id", Name),
    Column("first_started_at", Time),
    Column("started_at", Time),
    Column("ended_at", Time),
    Column("due_at", Time),
    Column("deferral", LargeBinary),
    _required("result_length", Integer),
    _required("skipped_task_ids"),
    _required("reason"),
)

attempts = Table(
    "attempts",
    metadata,
    _key("attempt_id"),
    _required("run_key", BigInteger),
    _required("team"),
    _required("queued_at", Time),
    _required("task_id", Name),
    _required("iteration", Integer),
    _required("map_index", Integer),
    _required("try_number", Integer),
    Column("callback", LargeBinary),
    _required("pool"),
    _required("pool_slots", Integer),
    Column("executor_id", Name),
    Column("started_at", Time),
    Column("ended_at", Time),
    _required("outcome"),
    _required("reason"),
    _required("log_bytes", BigInteger),
    _required("rendered_fields_json"),
    _required("links_json"),
    Index("attempts_by_instance", "run_key", "task_id", "map_index"),
    Index("attempts_open", "attempt_id", postgresql_where=text("ended_at IS NULL")),
)

launches = Table(
    "launches",
    metadata,
    _key("attempt_id"),
    _required("team"),
    _required("launcher"),
    _required("launcher_id", Name),
    _required("wait_seconds", Double),
    _required("token_digest"),
)

xcoms = Table(
    "xcoms",
    metadata,
    *_instance_key(),
    _key("key"),
    _required("value", LargeBinary),
    _required("is_plain", Boolean),
    _required("written_at", Time),
)

# What a task instance keeps from one try to the next.
task_state = Table(
    "task_state", metadata, *_instance_key(), _key("key"), _required("value", LargeBinary)
)

assets = Table(
    "assets",
    metadata,
    _key("team"),
    _key("name"),
    _required("uri"),
    _required("asset_group"),
    _required("asset_extra"),
    _number(),
    _time_of_insert("created_at"),
)

asset_state = Table(
    "asset_state",
    metadata,
    _key("team"),
    _key("name"),
    _key("key"),
    _required("value", LargeBinary),
)

asset_events = Table(
    "asset_events",
    metadata,
    _key("event_id"),
    _required("team"),
    _required("name"),
    _required("uri"),
    _required("asset_group"),
    _required("asset_extra"),
    _required("aliases_json"),
    _required("extra_json"),
    _required("timestamp", Time),
    _required("source_dag_id"),
    _required("source_run_id"),
    _required("source_task_id"),
    _required("source_map_index", Integer),
    Column("request_key", Name, unique=True),
    _number(),
    Index("asset_events_by_time", "timestamp", "number"),
    Index("asset_events_of_team", "team", "timestamp", "number"),
    # Hash indexes take values of any length.
    Index("asset_events_by_name", "name", postgresql_using="hash"),
    Index("asset_events_by_uri", "uri", postgresql_using="hash"),
)
Index(
    "asset_events_of_asset", beginning(asset_events.c.name), *asset_events.c["timestamp", "number"]
)

asset_updates = Table(
    "asset_updates",
    metadata,
    _key("dag_id"),
    _key("condition_key"),
    _key("event_id"),
    _required("timestamp", Time),
    _required("interval_start", Time),
    _required("interval_end", Time),
    Column("run_id", Name),
    Index("asset_updates_by_run", "run_id", "dag_id"),
    Index("asset_updates_by_event", "event_id"),
)

# `sealed` is a Fernet token: of the public message of a "variable" or a "connection", or of a
# team's key for deferrals.
SEALING_KEY = "sealing key"
secrets = Table(
    "secrets",
    metadata,
    _key("team"),
    _key("kind"),
    _key("name"),
    _required("sealed", LargeBinary),
    _required("shared", Boolean),
    Index("secrets_shared", "kind", "name", unique=True, postgresql_where=text("shared")),
)

snapshots = Table(
    "snapshots",
    metadata,
    _key("team"),
    _key("digest"),
    _required("manifest", LargeBinary),
    _required("blob_digests", ARRAY(Name)),
    _required("used_at", Time),
)

blobs = Table(
    "blobs",
    metadata,
    _key("team"),
    _key("digest"),
    _required("content", LargeBinary),
    _required("stored_at", Time),
)
