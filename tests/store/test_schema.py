from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from tests.store.test_lists import FILL, RUNS
from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.settings import SettingsError
from tradewind.v1.dag_service_pb2 import ListDagsRequest
from tradewind_services.common.permissions import Reach
from tradewind_services.engine.definition import version_record
from tradewind_services.engine.records import DagRecord
from tradewind_services.store import reads, schema
from tradewind_services.store.database import Database, DatabaseError
from tradewind_services.store.tables import dag_versions, dags, metadata


def test_the_migrations_produce_the_declared_schema(database):
    def differences(connection):
        options = {"version_table": "tradewind_version"}
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    assert database.call(differences) == []


def test_a_filled_database_of_the_first_schema_upgrades_whole(empty):
    def contents(connection):
        return [
            connection.execute(text(f"SELECT {columns} FROM {table} ORDER BY 1, 2")).all()
            for table, columns in first_columns.items()
        ]

    empty.call(schema.upgrade, "0001")
    empty.call(lambda c: c.execute(text(FILL.replace(str(RUNS - 1), "99"))))
    first_columns = {
        table: ", ".join(each["name"] for each in inspect(empty.engine).get_columns(table))
        for table in ("runs", "task_instances")
    }
    before = empty.call(contents)
    assert not inspect(empty.engine).has_table("dag_sources")
    empty.call(schema.upgrade)
    assert inspect(empty.engine).has_table("dag_sources")
    assert [len(rows) for rows in before] == [100, 200]
    assert empty.call(contents) == before


def test_a_dag_from_before_the_upgrade_is_found_by_its_display_name(empty):
    def found(connection):
        page = reads.page_of_dags(connection, Reach(everything=True), ListDagsRequest(search="pay"))
        return [row.dag_id for row in page.rows]

    version = replace(version_record(DagSpec(dag_id="d", display_name="Payroll")), labels="[]")
    dag = DagRecord("d", "default", "dags", False, version=version.version, active=True)
    empty.call(schema.upgrade, "0001")
    empty.call(lambda c: c.execute(dag_versions.insert().values(asdict(version))))
    empty.call(lambda c: c.execute(dags.insert().values(asdict(dag))))
    assert empty.call(found) == []
    empty.call(schema.upgrade)
    assert empty.call(found) == ["d"]


def test_services_that_start_together_migrate_once(empty):
    with ThreadPoolExecutor() as pool:
        list(pool.map(empty.call, [schema.upgrade] * 4))
    assert empty.call(lambda c: c.scalar(text("SELECT count(*) FROM leader"))) == 1


def test_a_database_of_a_newer_release_is_refused(database):
    database.call(lambda c: c.execute(text("UPDATE tradewind_version SET version_num = '9999'")))
    with pytest.raises(SettingsError, match="newer Tradewind"):
        database.call(schema.upgrade)


def test_airflows_own_database_is_left_alone(empty):
    empty.call(lambda c: c.execute(text("CREATE TABLE alembic_version (version_num text)")))
    with pytest.raises(SettingsError, match="another program"):
        empty.call(schema.upgrade)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_each_spelling_of_the_url_connects(postgres, scheme):
    database = Database(postgres.url.replace("postgresql", scheme, 1) + "\n")
    assert database.call(lambda c: c.scalar(text("SHOW synchronous_commit"))) == "on"
    database.engine.dispose()


def test_errors_name_the_cause_and_never_the_password(postgres):
    with pytest.raises(SettingsError, match="must look like"):
        Database("mysql://user:hunter2@host/name")
    wrong = Database(f"postgresql://tradewind:hunter2@{postgres.url.partition('@')[2]}")
    with pytest.raises(DatabaseError, match="password authentication failed") as failure:
        wrong.call(schema.upgrade)
    assert "hunter2" not in str(failure.value)
