from tests.engine.world import LEASE, TEAM, World, dag, task
from tradewind.internal.v1 import scheduler_service_pb2 as pb
from tradewind_services.engine import events


def one_task(**options):
    world = World(dag("d", task("t", **options)))
    return world, world.trigger("d")


def pulses(world, number):
    for _ in range(number):
        world.step(events.Pulse())


def test_an_assignment_that_never_arrived_is_sent_again_without_using_a_try():
    world = World(dag("d", task("first", "second"), task("second")))
    world.trigger("d")
    world.end("first", deliver=False)
    assert world.running() == []
    world.restart()
    assert world.find("second").try_number == 1


def test_an_executor_that_shuts_down_gives_back_what_never_reached_it():
    first = task("first", "second", callbacks=["success"])
    world = World(dag("d", first, task("second")))
    run = world.trigger("d")
    world.end("first", deliver=False)
    world.capacity = 0
    world.connect()
    assert (world.running(), world.states(run)["second"]) == ([], "scheduled")
    world.capacity = 2
    world.restart_executor()
    assert world.find("success").callback.kind == "success"
    assert world.find("second").try_number == 1


def test_a_running_attempt_survives_a_change_of_leader():
    world, run = one_task()
    world.restart()
    world.end("t")
    assert (world.run(run).state, len(world.store.attempts)) == ("success", 1)


def test_a_restarted_executors_attempts_are_lost_at_once_and_follow_their_retries():
    world, _ = one_task(retries=1)
    world.restart_executor()
    assert world.find("t").try_number == 2
    assert [each.outcome for each in world.store.attempts.values()] == ["lost", ""]


def test_a_silent_executors_attempt_is_given_up_only_after_its_lease():
    world, run = one_task()
    world.step(events.Disconnected(world.session))
    world.wait(days=1)
    pulses(world, LEASE + 1)
    assert world.states(run) == {"t": "queued"}
    pulses(world, 3)
    assert world.states(run) == {"t": "failed"}


def test_a_new_leader_waits_out_the_whole_lease_again():
    world, run = one_task()
    pulses(world, LEASE)
    world.restart(connect=False)
    pulses(world, LEASE + 1)
    assert world.states(run) == {"t": "queued"}


def test_heartbeats_keep_a_lease():
    world, run = one_task()
    for beat in range(1, 5):
        pulses(world, LEASE - 1)
        world.say(heartbeat=beat)
    assert world.states(run) == {"t": "queued"}


def test_a_result_that_comes_twice_or_too_late_changes_nothing():
    world, run = one_task()
    attempt_id = world.find("t").attempt_id
    world.end("t", "failed")
    world.say(results=[{"attempt_id": attempt_id, "outcome": "OUTCOME_SUCCESS"}])
    assert world.states(run) == {"t": "failed"}


def test_another_teams_executor_gets_no_work_and_cannot_speak_for_ours():
    world, run = one_task()
    result = {"attempt_id": world.find("t").attempt_id, "outcome": "OUTCOME_FAILED"}
    hello = {"executor_id": "one", "incarnation": "forged", "capacity": 10**6}
    world.step(
        events.FromExecutor(999, "rivals", pb.ConnectExecutorRequest(hello=hello, results=[result]))
    )
    world.trigger("d")
    assert (world.states(run), world.running()) == ({"t": "queued"}, ["t", "t"])


def test_a_bundle_is_served_by_one_parser_of_its_own_team():
    world = World()
    hello = pb.ConnectParserRequest(hello={"bundle": "dags"})
    world.step(events.FromParser(998, "rivals", hello), events.FromParser(999, TEAM, hello))
    codes = [world.hang_ups[session].code for session in (998, 999)]
    assert codes == ["PERMISSION_DENIED", "UNAVAILABLE"]


def test_a_standby_parser_replaces_one_that_has_gone_silent():
    world = World()
    pulses(world, 5)
    world.step(events.FromParser(999, TEAM, pb.ConnectParserRequest(hello={"bundle": "dags"})))
    assert list(world.hang_ups) == [world.parser]
    assert world.to_parser[-1].HasField("welcome")


def test_an_executor_that_drains_gets_no_triggers():
    world, _ = one_task()
    world.capacity = 0
    world.connect()
    world.end("t", "deferred")
    assert not world.triggers
    world.capacity = 1
    world.restart_executor()
    assert world.triggers


def test_an_executor_that_is_gone_is_forgotten_even_by_a_later_leader():
    world = World()
    world.restart(connect=False)
    pulses(world, LEASE + 4)
    assert world.store.load().executors == []


def test_a_late_hello_of_a_dead_incarnation_gives_up_nothing_that_runs():
    world, run = one_task()
    world.restart(connect=False)
    hello = {"executor_id": "one", "incarnation": "dead", "sequence": 1}
    world.step(events.FromExecutor(999, TEAM, pb.ConnectExecutorRequest(hello=hello)))
    assert (world.states(run), list(world.hang_ups)) == ({"t": "queued"}, [999])


def test_simulated_and_real_executors_are_never_given_each_others_work():
    simulated = dag("simulated", task("pretend", queue="tradewind-simulated-1"))
    world = World(simulated, dag("real", task("work"), callbacks=["dag_success"]), capacity=0)
    hello = {"executor_id": "two", "capacity": 9, "queues": ["tradewind-simulated-2", "*"]}
    world.step(events.FromExecutor(-1, TEAM, pb.ConnectExecutorRequest(hello=hello)))
    world.trigger("simulated")
    world.trigger("real")
    world.capacity = 9
    world.connect()
    assert world.running() == ["work"]
    world.capacity = 0
    world.connect()
    world.end("work")
    assert not world.told[-1].assignments

    hello |= {"queues": ["tradewind-simulated-1"], "sequence": 1}
    world.step(events.FromExecutor(-2, TEAM, pb.ConnectExecutorRequest(hello=hello)))
    assert [each.task_id for each in world.told[-2].assignments] == ["pretend"]


def test_a_heartbeat_is_answered_ahead_with_a_shorter_lease_unless_its_executor_is_suspect():
    world, _ = one_task()

    def answer():
        event = events.FromExecutor(world.session, TEAM, pb.ConnectExecutorRequest(heartbeat=7))
        return world.engine.answer_heartbeat(event, 0.25), event.message.heartbeat

    for _ in range(2):
        pulses(world, 4)
        reply, left = answer()
        assert (reply.heartbeat, reply.lease.ToMilliseconds(), left) == (7, LEASE * 1000 - 250, 0)
    pulses(world, 5)
    assert answer() == (None, 7)
