import asyncio
from collections import defaultdict

import pytest
import uvloop

from tests.sandbox.support import PATIENCE_SECONDS, TASKS, assignment
from tradewind.internal.v1.query_pb2 import Answer
from tradewind.limits import MIB
from tradewind.v1.resources_pb2 import Variable
from tradewind_services.sandbox.job import Roots
from tradewind_services.sandbox.runner import Runner
from tradewind_services.sandbox.sandbox import Sandbox


class Bench:
    """A runner's host, driven from synchronous tests."""

    def __init__(self, loop, sandbox, root):
        self._loop = loop
        self.sandbox = sandbox
        self.root = root
        self.roots = Roots(str(root), str(root))
        self.runner = Runner(sandbox, self, max_log_bytes=1 * MIB)
        self.logs = defaultdict(bytes)
        self.results = {}
        self.events = {}
        self.on_result = lambda: None

    async def ask(self, attempt_id, query, team):
        return Answer(variables=[Variable(key=query.get_variable, value=f"for {attempt_id}")])

    def write_log(self, attempt_id, offset, data):
        assert not attempt_id or offset == len(self.logs[attempt_id])
        self.logs[attempt_id] += data

    def finished(self, result):
        self.on_result()
        self.results[result.attempt_id] = result

    def fired(self, event):
        self.events[event.attempt_id] = event.event

    def call(self, function, *args, **kwargs):
        async def call():
            return function(*args, **kwargs)

        return self._loop.run(call())

    def until(self, condition):
        async def wait():
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not condition():
                    await asyncio.sleep(0.002)

        self._loop.run(wait())

    def start(self, code, attempt_id="a", **fields):
        self.call(self.runner.start, assignment(attempt_id, code, **fields), self.roots)

    def start_and_hold(self, code, attempt_id="a"):
        """Returns once `code` has run. The task then sleeps."""
        self.start(f"{code}\nprint('holding')\ntime.sleep(600)", attempt_id)
        self.until(lambda: b"holding" in self.logs[attempt_id])

    def result(self, attempt_id="a"):
        self.until(lambda: attempt_id in self.results)
        return self.results[attempt_id]

    def run(self, code, attempt_id="a", **fields):
        self.start(code, attempt_id, **fields)
        return self.result(attempt_id)

    @property
    def log(self):
        return self.logs["a"].decode()


@pytest.fixture(scope="module")
def settings():
    return None


@pytest.fixture(scope="module")
def open_sandbox(settings):
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as loop:
        sandbox = Sandbox(settings)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TRADEWIND_TOKEN", "a credential")
            patch.setenv("tradewind_database_url", "a credential")
            patch.setenv("AIRFLOW_VAR_IN_ENV", "there")
            loop.run(sandbox.__aenter__())
        yield loop, sandbox
        loop.run(sandbox.__aexit__())


@pytest.fixture
def bench(open_sandbox, tmp_path):
    (tmp_path / "tasks.py").write_text(TASKS)
    return Bench(*open_sandbox, tmp_path)
