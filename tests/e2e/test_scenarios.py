"""Whole DAG runs against what real Airflow did, with no server and on the four services.

With TRADEWIND_ISOLATION=reuse in the environment, all of them run in reused processes.
"""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.e2e.deployment import Deployment
from tests.standalone.running import TRADEWIND

SCENARIOS = Path(__file__).parents[1] / "conformance" / "scenarios"
FILES = sorted(SCENARIOS.glob("*/*.py"))
DATE = datetime(2024, 3, 1, tzinfo=UTC)

each_scenario = pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}-{f.stem}")


def recording(file):
    return json.loads(file.with_suffix(".json").read_text())


def assert_as_recorded(report, file):
    recorded = recording(file)
    assert report["tasks"] == recorded["tasks"]
    assert report["state"] == recorded["state"]


def run_offline(file, **variables):
    command = [TRADEWIND, "dags", "test", file.stem, DATE.isoformat(), "-f", file, "-o", "json"]
    command += ["--airflow-version", file.parent.name]
    command += ["--conf", json.dumps(recording(file)["conf"])]
    env = os.environ | variables
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)


@pytest.fixture(scope="module")
def offline_runs(request):
    """Many scenarios mostly wait, so a few run at a time."""
    tests = [item for item in request.session.items if "offline_runs" in item.fixturenames]
    files = [test.callspec.params["file"] for test in tests]
    with ThreadPoolExecutor(4) as pool:
        yield {file: pool.submit(run_offline, file) for file in files}


@each_scenario
def test_without_a_server(offline_runs, file):
    done = offline_runs[file].result()
    assert done.stdout, done.stderr
    assert_as_recorded(json.loads(done.stdout), file)
    assert done.returncode == (recording(file)["state"] == "failed")


@pytest.mark.parametrize(
    "name", ["callbacks", "custom_operator", "params_conf", "retries", "variables", "xcom_types"]
)
def test_in_reused_processes(name):
    file = SCENARIOS / "3" / f"core_{name}.py"
    assert_as_recorded(json.loads(run_offline(file, TRADEWIND_ISOLATION="reuse").stdout), file)


@pytest.fixture(scope="module")
def served_runs(tmp_path_factory):
    """Each scenario names its Variables and assets after itself, so they can share a store."""
    runs, isolation = {}, {"TRADEWIND_ISOLATION": os.environ.get("TRADEWIND_ISOLATION", "")}
    with (
        Deployment(tmp_path_factory.mktemp("two")) as two,
        Deployment(tmp_path_factory.mktemp("three")) as three,
    ):
        for version, deployment in (("2", two), ("3", three)):
            shutil.copytree(SCENARIOS / version, deployment.dags, dirs_exist_ok=True)
            deployment.start("--airflow-version", version, env=isolation)
            files = [file for file in FILES if file.parent.name == version]
            deployment.wait_for_dags(*(file.stem for file in files))
            for file in files:
                deployment.client.unpause(file.stem)
                conf = recording(file)["conf"]
                runs[file] = deployment, deployment.trigger(file.stem, conf=conf, logical_date=DATE)
        yield runs


@each_scenario
def test_on_the_services(served_runs, file):
    deployment, run = served_runs[file]
    assert_as_recorded(deployment.report(run), file)
