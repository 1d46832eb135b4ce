"""What a deployment starts with Python itself still hears of each fork."""

import os

import pytest

HOOK = """
import os
os.register_at_fork(after_in_child=lambda: os.environ.update(FORK=str(os.getpid())))
"""


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("site")).joinpath("sitecustomize.py").write_text(HOOK)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield None


def test_the_hooks_of_sitecustomize_run_in_each_attempt(bench):
    bench.run("print(os.environ['FORK'] == str(os.getpid()))")
    assert bench.log == "True\n"
