import os

from xdist.scheduler import LoadFileScheduling

# Tests start programs from a process that holds gRPC channels. Each fork execs at once, and gRPC's
# own fork handlers can crash it before that.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

# These take longest. Started last, they would leave the other workers idle.
_FIRST = ("providers", "clients", "e2e", "packaging", "rest", "isolation", "migration", "queries")


class _ByFile(LoadFileScheduling):
    def _split_scope(self, nodeid):
        """The browser tests share one deployment, and so one worker."""
        return "tests/ui" if nodeid.startswith("tests/ui/") else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return _ByFile(config, log) if config.getvalue("dist") == "loadfile" else None


def pytest_collection_modifyitems(items):
    items.sort(
        key=lambda item: (item.path.parent.name != "ui", item.path.parent.name not in _FIRST)
    )
