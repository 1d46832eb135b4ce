"""How a load test fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from tradewind.cli.output import fail
from tradewind.client import ClientError
from tradewind.standalone_state import NotRunningError
from tradewind_services.standalone.errors import StartError


class LoadTestError(Exception):
    """The test cannot give a figure. The message says why."""


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Ends a command with the message of a failure that is expected."""
    try:
        yield
    except (LoadTestError, ClientError, NotRunningError, StartError) as error:
        fail(error)
    except ExceptionGroup as errors:
        with reporting_failures():
            raise errors.exceptions[0] from None
