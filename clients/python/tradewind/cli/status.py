"""`tradewind status` and `ui`."""

from typing import TYPE_CHECKING

from tradewind.cli.options import Output
from tradewind.cli.output import Format, fail, print_data, print_records, say
from tradewind.cli.session import settings_with

if TYPE_CHECKING:
    from tradewind.standalone_state import StandaloneState


def _running() -> "StandaloneState":
    from tradewind.standalone_state import NotRunningError, wait_until_ready

    try:
        return wait_until_ready(settings_with().home)
    except NotRunningError as error:
        fail(error)


def ui() -> None:
    """Print a new link that signs you in to the running standalone's web UI."""
    from tradewind.owner_link import new_link

    state = _running()
    print(new_link(state.http_url, state.owner_link_key))


def status(output: Output = Format.TABLE) -> None:
    """Show the addresses and the live services of the running standalone."""
    state = _running()
    services = [
        {"name": service.name, "pid": service.pid, "metrics_url": service.metrics_url}
        for service in state.services
        if service.is_alive()
    ]
    if output.is_data:
        addresses = {"grpc_address": state.grpc_address, "http_url": state.http_url}
        print_data({**addresses, "services": services}, output)
    else:
        say(f"Tradewind is running: gRPC at {state.grpc_address}, HTTP at {state.http_url}\n")
        print_records(services, ("name", "pid", "metrics_url"), output, "No service is alive.")
