"""Starting the demo, and making its history by really running it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection, make_url

from loadtests.demo.redating import redate
from loadtests.errors import LoadTestError
from loadtests.rig.programs import wait_for
from loadtests.rig.standalone import standalone
from tradewind.client import Client
from tradewind.settings import load_settings
from tradewind.standalone_state import wait_until_ready
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.bundle_service_pb2 import Bundle
from tradewind_services.store.bundles import put_bundle
from tradewind_services.store.database import Database
from tradewind_services.store.directory import accounts, grants, passwords, sessions, teams, users
from tradewind_services.store.directory.authority import DATABASE_OWNER
from tradewind_services.store.directory.resolving import Grant

# Each one's role, and the team in which it holds if not in all.
USERS = {"admin": ("Admin", ""), "viewer": ("Viewer", ""), "growth-op": ("Op", "growth")}
HOSTILE_RUN_ID = '"><img id=pwned src=x onerror=alert(1)>run/?#%41'

_FILES = Path(__file__).with_name("dags")
_FIRST_DAGS = 10
_PATIENCE_SECONDS = 600
_SCHEDULED = ("daily_sales", "customer_sync", "inventory_snapshot", "ad_spend")
_UNDER_WAY = ("train_ranker", "partner_feed")


class Demo:
    """The one that is running in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.home, self.dags = folder, folder / "home", folder / "default"
        self.state = wait_until_ready(self.home)
        self.url = self.state.http_url
        self.client = Client.connect(load_settings(home=self.home))
        self.database = Database(self.state.database_url)

    def close(self) -> None:
        self.client.close()
        self.database.engine.dispose()

    def session(self, username: str) -> str:
        return self.database.call(sessions.open_session, username, timedelta(hours=12)).secret

    def set_password(self, username: str, password: str) -> None:
        hashed = passwords.hash_password(password)
        self.database.call(users.reset_password, DATABASE_OWNER, username, hashed)

    def latest_run(self, dag_id: str) -> pb.Run:
        return next(self.client.list_runs(dag_id, page_size=1))

    def require(self, condition: Callable[[], object], what: str) -> None:
        if not wait_for(condition, _PATIENCE_SECONDS):
            raise LoadTestError(f"Gave up waiting for {what}. See {self.folder}/output.log.")


@contextmanager
def run_demo(folder: Path, **variables: str) -> Iterator[Demo]:
    """In a folder that has held it before, it goes on from where it was."""
    made = folder / "made"
    if not made.exists():
        shutil.copytree(_FILES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    variables["AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION"] = "False"
    variables["PYTHONPATH"] = str(folder / "packages")
    variables["TRADEWIND_MAX_LOG_MB"] = "1000"
    with standalone(folder, folder / "default", _FIRST_DAGS, **variables):
        demo = Demo(folder)
        try:
            if not made.exists():
                _furnish(demo)
                _make_history(demo)
                made.touch()
            yield demo
        finally:
            demo.close()


def _add_people(connection: Connection, growth_folder: Path) -> None:
    teams.create(connection, DATABASE_OWNER, "growth")
    put_bundle(connection, Bundle(name="growth", team="growth", folder=str(growth_folder)))
    for name, (role, team) in USERS.items():
        users.create(connection, DATABASE_OWNER, name, email=f"{name}@example.com")
        grants.add(connection, DATABASE_OWNER, Grant(f"user:{name}", role, team))
    accounts.create(connection, DATABASE_OWNER, "deploys", team="default")
    grants.add(connection, DATABASE_OWNER, Grant("service-account:deploys", "User", "default"))


def _furnish(demo: Demo) -> None:
    """Its connections lead only to the demo itself."""
    demo.database.call(_add_people, demo.folder / "growth")
    client, database = demo.client, make_url(demo.state.database_url)
    client.set_pools(
        [
            pb.Pool(name="gpu", slots=1, description="The training machine"),
            pb.Pool(name="warehouse", slots=8, description="Queries on the warehouse"),
        ]
    )
    client.set_variables(
        [
            pb.Variable(key="regions", value='["americas", "emea", "apac"]'),
            pb.Variable(key="report_currency", value="EUR", description="Of every report"),
            pb.Variable(key="crm_api_key", value="not a real key"),
        ]
    )
    warehouse = pb.Connection(conn_id="warehouse", conn_type="postgres", schema="warehouse")
    warehouse.host, warehouse.port = str(database.host), database.port or 0
    warehouse.login, warehouse.password = "loader", "not a real password"
    crm = pb.Connection(conn_id="crm", conn_type="http", host=demo.url, description="The CRM's API")
    client.set_connections([warehouse, crm])


def _make_history(demo: Demo) -> None:
    client = demo.client
    demo.require(lambda: any(client.list_dags(team="growth")), "the second team's DAGs")
    for dag_id in ("train_ranker", *_UNDER_WAY):
        client.trigger(dag_id)
    client.trigger("export_orders", conf={"region": "apac"}, note="For the quarterly review.")
    markup = "<img id=pwned src=x onerror=alert(1)>"
    conf = {"text": f"{markup}conf"}
    client.trigger("hostile", run_id=HOSTILE_RUN_ID, conf=conf, note=f"{markup}note")
    _wait_until_quiet(demo)

    today = datetime.now(UTC)
    client.create_backfill("inventory_snapshot", today - timedelta(12), today - timedelta(9))
    _wait_until_quiet(demo)
    _edit(demo)
    _wait_until_quiet(demo)
    for dag_id in _SCHEDULED:
        demo.database.call(redate, client.get_dag(dag_id))


def _edit(demo: Demo) -> None:
    file, draft = demo.dags / "inventory.py", demo.folder / "draft"
    check = 'count >> BashOperator(task_id="check", bash_command="echo plausible") >> store'
    draft.write_text(
        file.read_text().replace("count >> store", check).replace("shelves", "shelves and pallets")
    )
    draft.replace(file)
    demo.require(lambda: len(demo.client.get_dag("inventory_snapshot").tasks) == 3, "the edit")
    demo.client.trigger("inventory_snapshot")


def _wait_until_quiet(demo: Demo) -> None:
    def is_quiet() -> bool:
        now, client = datetime.now(UTC), demo.client
        dags = [client.get_dag(dag_id, brief=True) for dag_id in _SCHEDULED]
        going = client.list_runs(states=[pb.RUN_STATE_QUEUED, pb.RUN_STATE_RUNNING])
        return (
            all(dag.next_run_after.ToDatetime(UTC) > now for dag in dags)
            and all(each.HasField("ended_at") for each in client.list_backfills())
            and all(run.dag_id in _UNDER_WAY for run in going)
        )

    demo.require(is_quiet, "the history")
