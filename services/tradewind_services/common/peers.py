"""Calling another service: channels that come back quickly, mutual TLS, and the token."""

import asyncio
from collections.abc import Callable
from functools import lru_cache, partialmethod
from typing import Any, cast

import grpc

from tradewind.limits import MAX_MESSAGE_BYTES
from tradewind.servers import LIVENESS_OPTIONS
from tradewind.settings import Settings, SettingsError
from tradewind.tls import host_of, is_loopback
from tradewind_services.common.certificates import Certificates, certificates_in, internal_name

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    *LIVENESS_OPTIONS,
    # A proxy that is set for the tasks' sake must not see the services' tokens.
    ("grpc.enable_http_proxy", 0),
    # Each channel has a connection of its own, and so no other's back-off.
    ("grpc.use_local_subchannel_pool", 1),
]
# How long calls may go on under a certificate that has been renewed.
_OLD_CALLS_SECONDS = 60


def require_privacy(settings: Settings, host: str, purpose: str) -> None:
    if not (settings.tls_folder or settings.tls_proxy or is_loopback(host)):
        raise SettingsError(
            f"{purpose} {host} needs TLS. Set TRADEWIND_TLS_FOLDER to a folder from "
            "`tradewind certs create` or, if a proxy ends TLS, TRADEWIND_TLS_PROXY=true."
        )


def open_channel(settings: Settings, service: str, address: str) -> grpc.aio.Channel:
    """`service` is "api" or "scheduler": the peer must prove that it is one."""
    require_privacy(settings, host_of(address), f"Calling the {service} at")
    if certificates := certificates_in(settings.tls_folder):
        return cast("grpc.aio.Channel", _MutualChannel(certificates, service, address))
    return grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)


def bearer(token: str) -> tuple[tuple[str, str], ...]:
    """The `metadata` of a call."""
    return (("authorization", f"Bearer {token}"),)


class _MutualChannel:
    """A gRPC channel keeps its certificate for life, so a renewal takes a new one."""

    def __init__(self, certificates: Certificates, service: str, address: str) -> None:
        self._certificates, self._address = certificates, address
        self._options = [*_CHANNEL_OPTIONS, ("grpc.default_authority", internal_name(service))]
        self._closing: set[asyncio.Task[None]] = set()
        self._open()

    def _open(self) -> None:
        self._material = mine = self._certificates.current()
        credentials = grpc.ssl_channel_credentials(mine.authority, mine.key, mine.chain)
        self._channel = grpc.aio.secure_channel(self._address, credentials, self._options)

    def _current(self) -> grpc.aio.Channel:
        if self._certificates.current() is not self._material:
            closing = asyncio.create_task(self._channel.close(_OLD_CALLS_SECONDS))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
            self._open()
        return self._channel

    def _method(self, kind: str, *description: Any, **codecs: Any) -> Callable[..., Any]:
        bind = lru_cache(1)(lambda channel: getattr(channel, kind)(*description, **codecs))
        return lambda *args, **options: bind(self._current())(*args, **options)

    unary_unary = partialmethod(_method, "unary_unary")
    unary_stream = partialmethod(_method, "unary_stream")
    stream_stream = partialmethod(_method, "stream_stream")

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> "_MutualChannel":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
