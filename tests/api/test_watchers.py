"""The scheduler's side of `WatchChanges`."""

import asyncio
import tracemalloc
from datetime import UTC, datetime

from tradewind.internal.v1.scheduler_service_pb2 import WatchRequest
from tradewind.states import DagRunState
from tradewind.v1.resources_pb2 import RUN_STATE_QUEUED, RUN_STATE_SUCCESS
from tradewind_services.engine.effects import Effects
from tradewind_services.engine.records import DagRecord, InstanceRecord, RunRecord
from tradewind_services.scheduler import journal
from tradewind_services.scheduler.watchers import Watchers

NOW = datetime(2020, 1, 1, tzinfo=UTC)


def run(key, team="a", **fields):
    return RunRecord("d", f"r{key}", team, "manual", *[NOW] * 5, run_key=key, **fields)


def commit(watchers, changed, tasks=0, **fields):
    instances = {
        InstanceRecord(changed.run_key, f"t{n}", 0, -1, 0, **fields): changed for n in range(tasks)
    }
    watchers.publish(Effects(runs={changed: None}, instances=instances))


async def begin(watchers, token=""):
    stream = watchers.watch(WatchRequest(reach={"teams": ["a"]}, filter={"resume_token": token}))
    return stream, await anext(stream)


def test_a_watch_resumes_with_what_it_missed_and_may_see():
    async def scenario():
        watchers = Watchers()
        stream, first = await begin(watchers)
        await stream.aclose()
        for each in (run(1), run(2, team="b"), run(1, state=DagRunState.SUCCESS)):
            commit(watchers, each, tasks=1)
        stream, again = await begin(watchers, first.resume_token)
        missed = await anext(stream)
        assert not again.read_again
        assert [(each.run_id, each.state) for each in missed.runs] == [("r1", RUN_STATE_SUCCESS)]
        assert len(missed.task_instances) == 1

        for token in (missed.resume_token, "nonsense"):
            assert (await begin(Watchers(), token))[1].read_again

    asyncio.run(scenario())


def test_a_watcher_is_passed_over_only_by_commits_that_it_does_not_want():
    async def scenario():
        watchers, elsewhere = Watchers(), run(2)
        elsewhere.dag_id = "other"
        stream = watchers.watch(WatchRequest(reach={"teams": ["a"]}, filter={"dag_ids": ["d"]}))
        await anext(stream)
        commit(watchers, run(1))
        reading = asyncio.ensure_future(anext(stream))
        await asyncio.sleep(0)
        commit(watchers, elsewhere)
        assert [each.run_id for each in (await asyncio.wait_for(reading, 30)).runs] == ["r1"]

    asyncio.run(scenario())


def test_nothing_is_shown_before_its_commit():
    async def scenario():
        watchers, record = Watchers(), run(1)
        stream, _ = await begin(watchers)
        commit(watchers, record)
        record.state = DagRunState.SUCCESS
        assert (await anext(stream)).runs[0].state == RUN_STATE_QUEUED
        commit(watchers, record)
        assert (await anext(stream)).runs[0].state == RUN_STATE_SUCCESS

    asyncio.run(scenario())


def test_a_large_commit_comes_in_small_parts_with_its_run_last():
    async def scenario():
        watchers = Watchers()
        stream, _ = await begin(watchers)
        commit(watchers, run(1, conf_json="x" * 2**10), tasks=3000, reason="y" * 1000)
        parts = [await anext(stream)]
        while not parts[-1].runs:
            parts.append(await anext(stream))
        assert sum(len(part.task_instances) for part in parts) == 3000
        assert max(part.ByteSize() for part in parts) < 1.1 * 2**20
        read = 0
        for part in parts[:-1]:
            read += len(part.task_instances)
            resumed, _ = await begin(watchers, part.resume_token)
            assert int((await anext(resumed)).task_instances[0].task_id[1:]) <= read

    asyncio.run(scenario())


def test_a_watch_that_resumes_far_behind_is_served_in_short_turns():
    async def scenario():
        watchers, sizes = Watchers(), []
        _, first = await begin(watchers)
        for key in range(60):
            commit(watchers, run(key), tasks=100)
        stream, _ = await begin(watchers, first.resume_token)
        while sum(sizes) < 6000:
            sizes.append(len((await anext(stream)).task_instances))
        assert sizes == [2000] * 3

    asyncio.run(scenario())


def test_readers_that_stall_cost_no_more_memory_and_are_told_to_read_again(monkeypatch):
    monkeypatch.setattr(journal, "_JOURNAL_WEIGHT", 1000)

    async def scenario():
        watchers, sizes = Watchers(), []
        streams = [(await begin(watchers))[0] for _ in range(20)]
        tracemalloc.start()
        for key in range(2000):
            commit(watchers, run(key), tasks=10)
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert sizes[-1] < 2 * sizes[200]
        assert (await anext(streams[0])).read_again
        commit(watchers, run(-1))
        assert (await anext(streams[0])).runs[0].run_id == "r-1"

    asyncio.run(scenario())


def test_changes_to_the_deployment_go_to_those_who_ask_and_may_see_them():
    async def scenario():
        watchers = Watchers()
        request = WatchRequest(reach={"teams": ["a"]}, filter={"include_deployment": True})
        asking, (plain, _) = watchers.watch(request), await begin(watchers)
        await anext(asking)
        ours, theirs = DagRecord("ours", "a", "b", False), DagRecord("theirs", "b", "b", False)

        def errors(team):
            return {"import_errors": {("b", "f"): []}, "teams_with_changed_errors": [team]}

        async def news(**effects):
            watchers.note_health("well")
            watchers.publish(Effects(**effects))
            told = await anext(asking)
            return list(told.changed_dag_ids), told.import_errors_changed, told.health_changed

        assert await news() == ([], False, True)
        assert await news(dags={ours: None, theirs: None}, **errors("b")) == (
            ["ours"],
            False,
            False,
        )
        assert await news(deleted_dags=[ours], **errors("a")) == (["ours"], True, False)
        commit(watchers, run(1))
        told = await anext(plain)
        assert [field.name for field, _ in told.ListFields()] == ["runs", "resume_token"]

    asyncio.run(scenario())
