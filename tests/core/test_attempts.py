import json
import signal
import textwrap
from datetime import UTC, datetime, timedelta

import pytest

from tradewind import wire
from tradewind.internal.v1 import attempt_pb2 as pb
from tradewind.internal.v1.query_pb2 import Answer
from tradewind.limits import INLINE_XCOM_BYTES
from tradewind.v1.resources_pb2 import Run, Variable


@pytest.fixture
def one_task(folder):
    """A DAG of one `@task`, with this body."""

    def write(body, options="", parameters="**context", before=""):
        body = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
        return folder.write(
            f"{textwrap.dedent(before)}\nwith DAG('d'):\n    @task({options})\n"
            f"    def t({parameters}):\n{body}\n    t()"
        )

    return write


def pushed(folder):
    return [query.put_xcom.key for query in folder.queries if query.HasField("put_xcom")]


def echo_variables(query):
    return Answer(variables=[Variable(key=query.get_variable, value=query.get_variable)])


def test_a_plain_task_asks_for_nothing_and_imports_nothing(folder):
    folder.write("""
        loaded = set(sys.modules)
        with DAG("d", schedule="0 3 * * *", start_date=pendulum.datetime(2024, 1, 1, tz="UTC")):
            @task
            def t(day, **context):
                return [day, sorted(set(sys.modules) - loaded)]
            t("{{ ds }}")
    """)
    assert folder.run().value == ["2024-03-01", []]
    assert not folder.queries


def test_a_failure_has_a_reason_and_a_traceback_of_the_users_code(one_task):
    outcome = one_task("raise ValueError('jammed')").run()
    assert (outcome.result.outcome, outcome.result.reason) == (
        pb.OUTCOME_FAILED,
        "ValueError: jammed",
    )
    assert "raise ValueError('jammed')" in outcome.log
    assert "/tradewind/" not in outcome.log


def test_a_file_that_no_longer_loads_fails_the_attempt(folder):
    result = folder.write("raise OSError('gone')").run().result
    assert (result.outcome, result.no_retry) == (pb.OUTCOME_FAILED, False)
    assert result.reason == "OSError: gone (while loading dag.py)"


def test_prints_and_logging_reach_the_log(one_task):
    body = "import logging; print('one', end=''); logging.getLogger('mine').info('two')"
    log = one_task(body).run().log
    assert "one" in log
    assert "INFO two" in log


def test_only_small_return_values_travel_with_the_result(one_task, folder):
    one_task("context['ti'].xcom_push('early', 1); return 'x' * context['params']['n']")
    assert folder.run(conf={"n": 3}).xcoms == {"return_value": "xxx"}
    assert pushed(folder) == ["early"]
    assert folder.run(conf={"n": INLINE_XCOM_BYTES}).xcoms == {}
    assert pushed(folder) == ["early", "early", "return_value"]


def test_an_xcom_past_the_limit_is_refused(one_task):
    result = one_task("return 'x' * 65 * 2**20", "show_return_value_in_logs=False").run().result
    assert "the limit is 64 MiB" in result.reason


def test_values_sent_with_the_assignment_need_no_query(one_task, folder):
    one_task("return ti.xcom_pull('up')", parameters="ti")
    sent = pb.XCom(task_id="up", key="return_value", value=b"7", map_index=-1)
    assert folder.run(xcoms=[sent]).value == 7
    assert not folder.queries


@pytest.mark.parametrize("version", [2, 3])
def test_the_context_is_a_dict(one_task, version):
    body = """
        import copy
        context = get_current_context()
        twin = copy.copy(context)
        popped = twin.pop("ds")
        return [
            isinstance(context, dict), "ds" in context, "ds" in twin, popped, {**context}["ds"],
            "{ds}".format(**context), dict(context).keys() == context.keys(),
        ]
    """
    day = "2024-03-01"
    found = one_task(body, parameters="").run(version=version).value
    assert found == [True, True, False, day, day, day, True]


def test_a_run_with_no_date_has_no_date_keys(one_task):
    folder = one_task("return ['ds' in context, context['task_instance_key_str']]")
    assert folder.run(run={"logical_date": None}).value == [False, "d__t__r"]


def test_threads_and_forks_get_their_own_answers(one_task, folder):
    one_task(
        """
        import multiprocessing.pool
        keys = [f"key{n}" for n in range(40)]
        with multiprocessing.get_context("fork").Pool(3) as forks:
            with multiprocessing.pool.ThreadPool(3) as threads:
                return [pool.map(look_up, keys) == keys for pool in (forks, threads)]
        """,
        before="def look_up(key): return Variable.get(key)",
    )
    folder.on_query = echo_variables
    assert folder.run().value == [True, True]


@pytest.mark.parametrize(("ending", "code"), [("return 'fork'", 0), ("sys.exit(3)", 3)])
def test_a_fork_never_reports_for_its_task(one_task, ending, code):
    body = f"""
        if not (pid := os.fork()):
            {ending}
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    """
    outcome = one_task(body).run()
    assert (len(outcome.replies), outcome.value) == (1, code)


def test_each_attempt_has_its_own_random_numbers(one_task):
    folder = one_task("import random; return random.random()")
    assert folder.run().value != folder.run().value


def test_sigterm_calls_on_kill_and_leaves_callbacks_to_the_scheduler(folder):
    folder.write("""
        class Wait(BaseOperator):
            def execute(self, context):
                Variable.get("started", None)
                time.sleep(600)
            def on_kill(self):
                print("cleaned up")
        with DAG("d"): Wait(task_id="t", on_failure_callback=print)
    """)
    folder.on_query = lambda query: folder.signal(signal.SIGTERM)
    outcome = folder.run()
    assert "cleaned up" in outcome.log
    assert "SIGTERM" in outcome.result.reason
    assert not outcome.result.callbacks_ran


def test_a_bash_command_may_be_long_and_signal_its_own_group(folder):
    folder.write("""
        command = "#" + "x" * 200_000 + "\\ntrap '' TERM; kill 0; printf 'a\\\\rb'"
        with DAG("d"): BashOperator(task_id="t", bash_command=command)
    """)
    assert folder.run().value == "a\rb"


def test_a_bash_function_has_multiple_outputs_only_under_3(folder):
    folder.write("""
        import json
        with DAG("d"):
            @task.bash(multiple_outputs=True, output_processor=json.loads)
            def t():
                return f"echo '{json.dumps(dict(rows=3))}'"
            t()
    """)
    assert [folder.run(version=version).xcoms.get("rows") for version in (2, 3)] == [None, 3]


def test_under_3_a_sensor_does_not_wait_for_a_group_that_does_not_exist(folder):
    folder.on_query = lambda query: Answer(dag={"dag_id": "other"})
    folder.write("""
        from airflow.sensors.external_task import ExternalTaskSensor
        with DAG("d"):
            ExternalTaskSensor(task_id="t", external_dag_id="other", external_task_group_id="typo")
    """)
    assert "no task group 'typo' to wait for" in folder.run().result.reason


def test_a_bash_command_that_times_out_runs_its_traps(folder):
    folder.write("""
        command = "trap 'echo tidied $((1 + 1)); exit' TERM; sleep 600 & wait"
        with DAG("d"):
            BashOperator(task_id="t", bash_command=command, execution_timeout=timedelta(seconds=2))
    """)
    outcome = folder.run()
    assert outcome.result.reason.startswith("AirflowTaskTimeout")
    assert "tidied 2" in outcome.log


def test_a_dag_tells_of_its_runs(one_task, folder):
    one_task("return [str(dag.get_active_runs()[0]), dag.get_last_dagrun().run_id]", "", "dag")
    earlier = Run(run_id="x", logical_date=wire.timestamp(datetime(2024, 2, 1, tzinfo=UTC)))
    folder.on_query = lambda query: Answer(runs=[earlier])
    assert folder.run(version=2).value == ["2024-02-01 00:00:00+00:00", "x"]


@pytest.mark.parametrize(("max_tries", "kind"), [(1, "up_for_retry"), (0, "failed")])
def test_the_result_is_sent_before_and_after_callbacks(one_task, max_tries, kind):
    outcome = one_task(
        "raise KeyError('k')",
        "on_retry_callback=[fail, note], on_failure_callback=note",
        before="""
            def fail(context): sys.exit(1)
            def note(context): print("saw", context["ti"].state, repr(context["exception"]))
        """,
    ).run(max_tries=max_tries)
    assert [reply.result.callbacks_ran for reply in outcome.replies] == [False, True]
    assert f"saw {kind} KeyError('k')" in outcome.log


def test_a_success_callback_can_pull_the_return_value(one_task, folder):
    one_task("return 1", "on_success_callback=print").run()
    assert pushed(folder) == ["return_value"]


@pytest.mark.parametrize(
    ("task_id", "kind", "expected"),
    [
        ("t", "failure", "task failed lost"),
        ("", "dag_failure", "run r lost"),
        ("", "sla_miss", "late t on 2024-03-01T00:00:00+00:00"),
    ],
)
def test_callback_jobs(folder, task_id, kind, expected):
    folder.write("""
        def of_task(context): print("task", context["ti"].state, context["exception"])
        def of_run(context): print("run", context["run_id"], context["reason"])
        def of_sla(dag, task_list, blocking_task_list, slas, blocking_tis): print("late", task_list)
        with DAG("d", on_failure_callback=of_run, sla_miss_callback=of_sla):
            BashOperator(task_id="t", bash_command="exit 1", on_failure_callback=of_task)
    """)
    callback = pb.Callback(kind=kind, reason="lost", task_ids=["t"])
    outcome = folder.run(task_id, version=2, callback=callback)
    assert outcome.result.outcome == pb.OUTCOME_SUCCESS
    assert expected in outcome.log


class TestDeferral:
    @pytest.fixture(autouse=True)
    def _dag(self, folder):
        folder.write("""
            from airflow.triggers.temporal import TimeDeltaTrigger
            class Nap(BaseOperator):
                def execute(self, context):
                    trigger = TimeDeltaTrigger(timedelta(days=1))
                    kwargs = {"day": date(2024, 5, 6)}
                    self.defer(trigger=trigger, method_name="wake", kwargs=kwargs)
                def wake(self, context, event, day):
                    return [event, day.month]
            with DAG("d"): Nap(task_id="t", execution_timeout=timedelta(hours=1))
        """)

    def resume(self, folder, started_ago, **event):
        deferral = folder.run().result.deferral
        deferral.event.CopyFrom(pb.TriggerEvent(**event))
        started = wire.timestamp(datetime.now(UTC) - started_ago)
        return folder.run(resume=deferral, try_started_at=started)

    def test_it_resumes_with_its_arguments_and_the_event(self, folder):
        assert self.resume(folder, timedelta(0), payload=b'"rang"').value == ["rang", 5]

    def test_a_failed_trigger_fails_it(self, folder):
        result = self.resume(folder, timedelta(0), error="no signal").result
        assert result.reason == "TaskDeferralError: no signal"

    def test_execution_timeout_spans_both_parts(self, folder):
        limit = wire.to_datetime(folder.run().result.deferral.timeout_at)
        assert limit <= datetime.now(UTC) + timedelta(hours=1)
        result = self.resume(folder, timedelta(hours=2), payload=b"1").result
        assert result.reason.startswith("AirflowTaskTimeout")


def test_an_instance_of_a_map_over_a_map_fetches_one_value(folder):
    folder.write("""
        with DAG("d"):
            echo = task(lambda x: x)
            echo.override(task_id="t").expand(x=echo.override(task_id="up").expand(x=range(3)))
    """)
    for index, value in [(0, "a"), (2, "{{ not rendered }}")]:
        folder.store("up", value, map_index=index)
    outcome = folder.run(map_index=1, map_length=2)
    assert (outcome.value, outcome.result.result_length) == ("{{ not rendered }}", 1)
    assert [query.get_xcoms.position for query in folder.queries] == [1]


@pytest.mark.parametrize(
    ("task_id", "index", "under_2", "under_3"),
    [
        ("branch", -1, {"plain"}, {"plain", "literal"}),
        ("each.gate", 0, {"each.child"}, {"each.child", "each.grandchild"}),
        ("mapped_gate", 0, {"literal"}, set()),
    ],
)
def test_a_skip_reaches_as_far_as_in_airflow(folder, task_id, index, under_2, under_3):
    folder.write("""
        with DAG("d"):
            gate = task.short_circuit(lambda item: False, task_id="gate")
            literal = BashOperator.partial(task_id="literal").expand(bash_command=["true"])
            plain = EmptyOperator(task_id="plain")
            task.branch(lambda: None, task_id="branch")() >> [plain, literal]
            gate.override(task_id="mapped_gate").expand(item=[1]) >> literal

            @task_group
            def each(item):
                gate(item) >> EmptyOperator(task_id="child") >> EmptyOperator(task_id="grandchild")

            each.expand(item=[1]) >> plain
    """)
    results = (folder.run(task_id, version, map_index=index).result for version in (2, 3))
    assert [set(result.skip_task_ids) for result in results] == [under_2, under_3]


def test_a_map_past_max_map_length_fails_its_source(folder):
    folder.write("""
        with DAG("d"):
            source = task(task_id="t")(lambda params: [0] * params["n"])
            task(task_id="m")(lambda x: x).expand(x=source())
    """)
    assert folder.run(conf={"n": 1024}).result.result_length == 1024
    assert "MAX_MAP_LENGTH" in folder.run(conf={"n": 1025}).result.reason


def test_rendered_fields_are_masked_and_only_kept_if_templated_or_text(folder):
    folder.write("""
        os.environ["AIRFLOW_VAR_API_KEY"] = "swordfish"
        with DAG("d"):
            BashOperator(task_id="t", bash_command="exit 1 {{ ds }} {{ var.value.api_key }}")
            BashOperator(task_id="plain", bash_command="true")
            task(task_id="function")(lambda n: n)(1)
    """)
    result = folder.run(render_only=True).result
    assert result.outcome == pb.OUTCOME_SUCCESS
    assert json.loads(result.rendered_fields_json)["bash_command"] == "exit 1 2024-03-01 ***"
    assert json.loads(folder.run("plain").result.rendered_fields_json)["bash_command"] == "true"
    assert not folder.run("function").result.rendered_fields_json


def test_run_if_skips_with_its_message(folder):
    folder.write("""
        with DAG("d"):
            @task.run_if(lambda context: (context["params"]["go"], "not today"))
            @task
            def t(): return "ran"
            t()
    """)
    assert folder.run(conf={"go": True}).value == "ran"
    result = folder.run(conf={"go": False}).result
    assert (result.outcome, result.reason) == (pb.OUTCOME_SKIPPED, "not today")


def test_an_operator_can_be_executed_by_hand(one_task):
    body = """
        shell = BashOperator(task_id="t", bash_command="echo $AIRFLOW_CTX_DAG_ID")
        python = PythonOperator(task_id="p", python_callable=lambda n: n, op_kwargs={"n": 2})
        return [shell.execute(context), shell.execute({}), python.execute({})]
    """
    assert one_task(body).run().value == ["d", "d", 2]


@pytest.mark.parametrize("version", [2, 3])
def test_an_operator_sees_its_defaults_and_the_runs_params(folder, version):
    folder.write("""
        class Own(BaseOperator):
            retries = 3
            def execute(self, context):
                return [self.retries, Own.retries, self.params["p"]]
        with DAG("d", params={"p": 1}): Own(task_id="t")
    """)
    assert folder.run(version=version, conf={"p": 2}).value == [0, 3, 2]


def test_run_as_another_user_is_refused(one_task):
    result = one_task("pass", "run_as_user='somebody-else'").run().result
    assert result.no_retry
    assert "run_as_user" in result.reason
