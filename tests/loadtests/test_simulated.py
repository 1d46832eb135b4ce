import pytest

from loadtests.errors import LoadTestError
from loadtests.rig.programs import wait_for
from loadtests.rig.standalone import standalone
from loadtests.standins.simulated import Fleet, Script, new_queue, standalone_settings
from tradewind.v1 import resources_pb2 as pb

QUEUE = new_queue()
DAGS = f"""
from airflow.sdk import DAG, task

for name in ("ours", "theirs"):
    with DAG(name, default_args={{"queue": {QUEUE!r}}}, is_paused_upon_creation=False) as dag:
        items = task(lambda: [], task_id="items")()
        task(lambda x: x, task_id="each").expand(x=items) >> task(lambda: 0, task_id="poke")()
    globals()[name] = dag
"""


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    (folder / "dags").mkdir()
    (folder / "dags" / "both.py").write_text(DAGS)
    with standalone(folder, folder / "dags", 2) as (client, _):
        yield client, standalone_settings(folder / "home")


def test_they_play_their_script_and_give_back_any_other_work_unstarted(deployment):
    client, settings = deployment
    script = Script(QUEUE, {"ours"}, 0.06, {"items": 3}, {"poke": 1}, poke_seconds=0.01)
    with Fleet(settings, script, count=2) as fleet:
        run = client.trigger("ours").run
        assert wait_for(lambda: fleet.finished == 5, 60)
        assert client.get_run("ours", run.run_id).state == pb.RUN_STATE_SUCCESS
        recording = fleet.take()
        assert [each.task_id for each in recording.attempts] == [
            "items",
            *["each"] * 3,
            *["poke"] * 2,
        ]
        assert len(recording.beats) >= 2

        run = client.trigger("theirs").run
        with pytest.raises(LoadTestError, match="the DAG theirs"):
            wait_for(lambda: fleet.finished > 5, 60)
    states = {(t.task_id, t.state, t.try_number) for t in client.list_task_instances("theirs")}
    assert ("items", pb.TASK_STATE_SCHEDULED, 1) in states


def test_they_take_no_ordinary_queue(deployment):
    with pytest.raises(LoadTestError, match="must begin"):
        Fleet(deployment[1], Script("default", {"ours"}))
