"""The Python client against answers that a real server seldom gives."""

import socket
from concurrent.futures import ThreadPoolExecutor

from tests.clients.scripted import serving
from tradewind.client import Client
from tradewind.v1 import resources_pb2 as pb
from tradewind.v1.run_service_pb2 import TriggerRunResponse
from tradewind_services.refusal import Refusal


def test_a_call_that_the_server_cancels_is_repeated_with_its_request_id():
    done = TriggerRunResponse(run=pb.Run(run_id="r"))
    with serving() as script, Client(script.address, "secret") as client:
        script.answers["TriggerRun"] = [Refusal("CANCELLED", "Swamped."), done]
        assert client.trigger("d").run.run_id == "r"
    first, second = script.requests["TriggerRun"]
    assert first.request_id and first.request_id == second.request_id


def test_a_call_that_closing_the_client_cancels_is_not_repeated():
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}", "secret")
        call = pool.submit(client.get_version)
        with silent.accept()[0]:
            client.close()
            assert call.exception().code == "CANCELLED"
