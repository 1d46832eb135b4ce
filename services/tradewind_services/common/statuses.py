"""A refusal as a gRPC status with `google.rpc` details."""

from typing import Any, NoReturn

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2

from tradewind.error_details import DETAILS_KEY
from tradewind.reasons import ERROR_DOMAIN
from tradewind_services.refusal import Refusal

# The message travels in headers, twice and escaped, and peers cap those at 8 KiB.
_MOST_MESSAGE_BYTES = 1000


def status_of(refusal: Refusal) -> Any:
    message = str(refusal).encode(errors="replace")[:_MOST_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code_pb2.Code.Value(refusal.code), message=message)
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=refusal.reason, domain=ERROR_DOMAIN)
    )
    if refusal.field:
        violations = error_details_pb2.BadRequest()
        violations.field_violations.add(field=refusal.field, description=message)
        status.details.add().Pack(violations)
    if refusal.retry_after is not None:
        retry = error_details_pb2.RetryInfo()
        retry.retry_delay.FromMicroseconds(round(refusal.retry_after * 1e6))
        status.details.add().Pack(retry)
    return status


async def abort(context: "grpc.aio.ServicerContext[Any, Any]", refusal: Refusal) -> NoReturn:
    status = status_of(refusal)
    trailers = ((DETAILS_KEY, status.SerializeToString()),)
    await context.abort(grpc.StatusCode[refusal.code], status.message, trailers)
