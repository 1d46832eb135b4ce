"""A gRPC-Web client, on an HTTP client."""

import base64
import struct
from typing import NamedTuple
from urllib.parse import unquote

from google.protobuf.message_factory import GetMessageClass
from google.rpc import code_pb2, status_pb2

from tests.access.calls import METHODS, path_of

HEADERS = {"Content-Type": "application/grpc-web+proto"}


class Ending(NamedTuple):
    code: str
    message: str
    status: status_pb2.Status


class Reply(NamedTuple):
    messages: list
    ending: Ending
    headers: dict


def framed(data):
    return struct.pack(">BI", 0, len(data)) + data


def sending(name, headers=(), content=None, **fields):
    """The arguments of the HTTP request."""
    if content is None:
        request = GetMessageClass(METHODS[path_of(name)].input_type)(**fields)
        content = framed(request.SerializeToString())
    headers = HEADERS | dict(headers)
    return {"method": "POST", "url": f"/rpc{path_of(name)}", "content": content, "headers": headers}


def frames(name, response):
    """Each message as it arrives, and then the `Ending`."""
    assert response.status_code == 200
    pending = b""
    for piece in response.iter_bytes():
        pending += piece
        while len(pending) >= 5 and len(pending) >= (end := 5 + int.from_bytes(pending[1:5])):
            flags, data, pending = pending[0], pending[5:end], pending[end:]
            if not flags:
                yield GetMessageClass(METHODS[path_of(name)].output_type).FromString(data)
                continue
            fields = dict(line.split(": ", 1) for line in data.decode().splitlines())
            details = base64.b64decode(fields.get("grpc-status-details-bin", ""))
            yield Ending(
                code_pb2.Code.Name(int(fields["grpc-status"])),
                unquote(fields.get("grpc-message", "")),
                status_pb2.Status.FromString(details),
            )


def call(http, name, /, **options):
    response = http.request(**sending(name, **options))
    *messages, ending = frames(name, response)
    return Reply(messages, ending, response.headers)
