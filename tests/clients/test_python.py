"""The Python client against answers that a real server seldom gives."""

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
