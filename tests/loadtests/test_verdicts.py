"""Each of the load tool's checks passes what is right, and fails what is wrong."""

import asyncio
import codecs
import random
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from loadtests.__main__ import app
from loadtests.load import shapes
from loadtests.load.figures import build_report
from loadtests.load.judge import Mark, judge
from loadtests.load.pacing import OpenLoop
from loadtests.load.plan import Arrival, Plan
from loadtests.load.report import Chart, Report
from loadtests.load.samples import Latency, Phase, Reading, Samples, Series, Usage


def in_order(graph):
    instances = [
        (task_id, index)
        for task_id in graph.upstream
        for index in (range(graph.mapped[task_id]) if task_id in graph.mapped else [-1])
    ]
    return [Mark(*each, 2 * at, 2 * at + 1) for at, each in enumerate(instances)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(list(shapes.SHAPES.values())), st.integers(3, 40), st.integers(0, 99))
def test_any_task_that_is_lost_repeated_or_early_is_found(shape, tasks, seed):
    graph = shape.wire(tasks, seed)
    marks = in_order(graph)
    assert len(marks) == graph.size == tasks
    assert not judge(graph, marks).faults

    place = seed % tasks
    one, rest = marks[place], marks[:place] + marks[place + 1 :]
    assert not judge(graph, marks[:place], has_ended=False).faults
    assert "never ran" in judge(graph, rest).faults[0]
    assert "ran 2 times" in judge(graph, [*marks, one]).faults[0]
    assert "should not exist" in judge(graph, [*marks, one._replace(map_index=tasks)]).faults[0]
    for upstream in (each for each in rest if each.task_id in graph.upstream[one.task_id]):
        early = one._replace(started=upstream.ended - 0.001)
        assert "did not wait" in judge(graph, [*rest, early]).faults[0]


def test_two_executors_clocks_may_differ_a_little():
    first = Mark("t0", -1, 0, 10, "here")
    assert not judge(shapes.line(2), [first, Mark("t1", -1, 9.9, 11, "there")]).faults
    assert judge(shapes.line(2), [first, Mark("t1", -1, 9, 11, "there")]).faults


def test_calls_are_made_when_due_though_none_is_answered():
    async def offer():
        dues, all_made = [], asyncio.Event()

        async def call(due):
            dues.append(due)
            await all_made.wait()

        async with asyncio.TaskGroup() as calls:
            began = time.time()
            await OpenLoop(call, calls, Series()).offer(100, began, began + 0.095)
            all_made.set()
        return [due - began for due in dues]

    assert asyncio.run(offer()) == pytest.approx([n / 100 for n in range(10)], abs=1e-5)


def soak_faults(*, memory=0, descriptors=0, latency=0, kept=50, every=1):
    """Half an hour of noise and spikes after a warm-up, with this much growth in all."""
    chance = random.Random(0)
    samples = Samples(measured=Phase(0, 1800, 1), runs_ended=1800, extras={"runs_kept": kept})
    for at in range(1801):
        noise = chance.uniform(0.95, 1.05) * (5 if 1500 < at < 1600 else 1) * min(at / 300, 1)
        own = 100 * noise + memory * at / 1800
        # Other programs that shared its libraries end meanwhile.
        share_of_files = 10 + 20 * at / 1800
        used = Usage(at, own + share_of_files, int(30 * noise + descriptors * at / 1800), own)
        samples.readings.append(Reading(at, {"api": used}, {}))
        samples.latencies[Latency.WHOLE_RUN].add(at, 0.1 * noise + latency * at / 1800)
    samples.starts.extend(range(0, 1800, every))
    plan = Plan(shape="many", dags=1, tasks=1, arrival=Arrival.STEADY, retention_seconds=60)
    return build_report(plan, samples, is_soak=True, target="standalone").faults


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"memory": 12}, "api memory grew"),
        ({"descriptors": 10}, "api descriptors grew"),
        ({"latency": 0.06}, "whole run p50 grew"),
        ({"kept": 1800}, "Retention fell behind"),
        ({"every": 2}, "not held"),
    ],
)
def test_a_soak_tells_growth_from_noise(flaw, words):
    assert words in soak_faults(**flaw)[0]
    assert soak_faults() == []


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_compare_fails_only_for_a_figure_that_got_worse(tmp_path):
    slow, fast, page = tmp_path / "slow.json", tmp_path / "fast.json", tmp_path / "both.html"
    for file, rate in ((slow, 100), (fast, 150)):
        report = Report(
            began_at="",
            machine=f"<script>{rate}",
            settings={},
            faults=[],
            fault_count=0,
            figures={"tasks_per_s": rate},
            charts=[Chart(title="Throughput", unit="", lines={"ran": [(1, rate)]})],
        )
        text = report.model_dump_json(indent=1).replace("\n", "\r\n")
        file.write_bytes(codecs.BOM_UTF8 + text.encode())
    assert invoke("compare", slow, fast).exit_code == 0
    assert invoke("compare", fast, slow, "--tolerance", 40).exit_code == 0
    worse = invoke("compare", fast, slow, "--html", page)
    assert worse.exit_code == 1 and "-33%" in worse.output and "differ in machine" in worse.output
    assert "&lt;script&gt;150" in page.read_text() and "<script" not in page.read_text()
    assert "is not JSON" in invoke("compare", slow, page).output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run ring", "No shape is named ring"),
        ("run fan --tasks 2", "at least 3"),
        ("run many --rate fast", "--rate takes"),
        ("run many --seconds inf", "finite"),
        ("run many --rate 5 --ramp", "Choose one"),
        ("soak cron", "arrive together"),
        ("run many --via . --finished 5", "would change the deployment"),
        ("run many --via nowhere", "is neither"),
        ("clean sales --via .", "not a load test's name"),
    ],
)
def test_wrong_usage_names_its_cause(words, cause):
    result = invoke(*words.split())
    assert result.exit_code == 2 and cause in result.output
