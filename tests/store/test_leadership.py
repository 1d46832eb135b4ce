import asyncio
from contextlib import closing
from dataclasses import astuple, replace
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tradewind_services.engine.effects import Effects
from tradewind_services.engine.records import AttemptRecord, PoolRecord, RunRecord
from tradewind_services.scheduler.term import Term
from tradewind_services.store import recall
from tradewind_services.store.database import DatabaseError
from tradewind_services.store.leadership import DeposedError, Leadership, leader_address
from tradewind_services.store.refusals import RefusedError

NOW = datetime(2024, 3, 1, tzinfo=UTC)


async def lead(database, lease_seconds=600):
    leadership = Leadership(database, "here", lease_seconds)
    await leadership.connect()
    await leadership.acquire()
    return leadership


def commit(database, effects):
    async def as_leader():
        with closing(await lead(database)) as leadership:
            await leadership.commit(effects, even_if_empty=False)

    asyncio.run(as_leader())


def new_pool(name):
    return Effects(pools={("default", name): PoolRecord("default", name, 1, "")})


def pool_names(database):
    return {pool.name for pool in database.call(recall.load).pools}


def new_run(run_id, logical_date=None, **fields):
    return RunRecord("d", run_id, "default", "manual", logical_date, None, None, NOW, NOW, **fields)


def test_a_deposed_leader_writes_nothing(database):
    async def two_leaders():
        with closing(await lead(database, 0.1)) as old, closing(await lead(database)) as new:
            await new.commit(new_pool("new"), even_if_empty=False)
            for effects in (new_pool("old"), Effects()):
                with pytest.raises(DeposedError):
                    await old.commit(effects, even_if_empty=True)

    asyncio.run(two_leaders())
    assert pool_names(database) == {"default_pool", "new"}


@pytest.mark.parametrize(("code", "is_of_row"), [("XX000", False), ("XX001", True)])
def test_a_servers_own_trouble_is_blamed_on_no_row(database, code, is_of_row):
    trouble = f"""
        CREATE FUNCTION trouble() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE SQLSTATE ''{code}''; END';
        CREATE TRIGGER trouble BEFORE INSERT ON pools FOR EACH ROW EXECUTE FUNCTION trouble()
    """
    database.call(lambda connection: connection.exec_driver_sql(trouble))
    try:
        with pytest.raises(DatabaseError) as raised:
            commit(database, new_pool("fine"))
    finally:
        database.call(
            lambda connection: connection.exec_driver_sql("DROP FUNCTION trouble CASCADE")
        )
    assert isinstance(raised.value, RefusedError) == is_of_row


def test_a_batch_is_written_whole_or_not_at_all(database):
    effects = new_pool("half")
    effects.new_runs.append(new_run("r", conf_json=None))
    with pytest.raises(RefusedError):
        commit(database, effects)
    assert pool_names(database) == {"default_pool"}


def test_of_runs_that_clash_the_first_is_created_and_the_others_are_told_which(database):
    runs = [
        new_run("a", NOW, request_id="r"),
        new_run("a"),
        new_run("same date", NOW),
        new_run("same request", request_id="r"),
        new_run("undated"),
    ]
    effects = Effects(new_runs=runs)
    commit(database, effects)
    assert [bool(run.run_key) for run in runs] == [True, False, False, False, True]
    conflicts = [event.conflict.run_key for event in database.call(recall.answer, effects)]
    assert conflicts == [runs[0].run_key] * 3


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(text=st.text(), data=st.none() | st.binary(), at=st.datetimes(timezones=st.just(UTC)))
@example(text='NULL, "a\\" {} %s \0 \'', data=b"\0\\", at=NOW)
@example(text="],[", data=None, at=NOW)
@example(text="NULL", data=b"", at=NOW)
def test_any_value_comes_back_as_it_was_written(database, text, data, at):
    attempt = AttemptRecord("id", 1, "default", at, callback=data, reason=text)
    commit(database, Effects(attempts={attempt: None}))
    (loaded,) = database.call(recall.load).attempts
    assert astuple(loaded) == astuple(replace(attempt, reason=text.replace("\0", "\ufffd")))


def test_a_leader_keeps_the_lead_while_its_loading_outlasts_the_lease(database):
    class Slow:
        async def run(self, query):
            # A standby tries eight times, which takes longer than the lease.
            tries = asyncio.Queue()
            with closing(Leadership(database, "there", 600)) as standby:
                await standby.connect()
                waiting = asyncio.create_task(standby.acquire(lambda: tries.put(None)))
                for _ in range(8):
                    await asyncio.wait_for(tries.get(), 10)
                waiting.cancel()
                await asyncio.wait([waiting])
            return await database.run(query)

    async def load_slowly():
        with closing(await lead(database, 2)) as leadership:
            await Term(Slow(), leadership, 1, 300).load()

    asyncio.run(load_slowly())
    assert database.call(leader_address) == "here"
