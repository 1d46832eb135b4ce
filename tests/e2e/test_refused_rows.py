"""A row that Postgres refuses stops only what it belongs to."""

import pytest

from tests.standalone.running import eventually
from tradewind.client import FailedPreconditionError
from tradewind.standalone_state import read_state
from tradewind.v1.resources_pb2 import Pool
from tradewind_services.store.database import Database

DAG = """
with make({name!r}):
    @task
    def echo(dag_run):
        return dag_run.conf.get("word")

    echo()
"""


@pytest.fixture(scope="module")
def deployment(shared):
    database = Database(read_state(shared.home).database_url)
    for table, column in (("xcoms", "value"), ("runs", "run_id"), ("pools", "name")):
        word = "'\\x22706f69736f6e22'" if table == "xcoms" else "'poison'"
        rule = f"ALTER TABLE {table} ADD CONSTRAINT no_poison CHECK ({column} <> {word})"
        database.call(lambda connection, rule=rule: connection.exec_driver_sql(rule))
    database.engine.dispose()
    for name in ("one", "two"):
        shared.add(name, DAG.format(name=name))
    return shared


def works(deployment):
    run = deployment.trigger("one", conf={"word": "fine"})
    return deployment.results(run) == {"echo": ("success", "fine")}


def test_a_result_that_is_refused_fails_its_run_with_the_cause(deployment):
    report = deployment.report(run := deployment.trigger("one", conf={"word": "poison"}))
    assert report["state"] == "failed"
    assert "no_poison" in deployment.client.get_run("one", run.run_id).reason
    assert works(deployment)
    eventually(lambda: all(each.outcome for each in deployment.attempts(run)))


def test_a_command_whose_row_is_refused_is_told_why(deployment):
    with pytest.raises(FailedPreconditionError, match=r"this DAG.*no_poison"):
        deployment.trigger("two", run_id="poison")
    with pytest.raises(FailedPreconditionError, match=r"this team.*no_poison"):
        deployment.client.set_pools([Pool(name="poison", slots=1)])
    assert works(deployment)
