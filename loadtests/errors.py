"""How a load test fails."""


class LoadTestError(Exception):
    """The test cannot give a figure. The message says why."""
