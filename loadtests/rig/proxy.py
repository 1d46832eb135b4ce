"""A TCP proxy on loopback whose connections can be stalled and broken."""

import socket
import threading
from contextlib import suppress

from tradewind_services.standalone.processes import LOOPBACK

_CHUNK_BYTES = 256 * 1024


class Proxy:
    def __init__(self, port: int) -> None:
        self._target = (LOOPBACK, port)
        self._listener = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"
        self._sockets: set[socket.socket] = set()
        self._is_open = threading.Event()
        self._is_open.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def stall(self) -> None:
        """Pass nothing on and tell nobody, as a pulled cable does."""
        self._is_open.clear()

    def resume(self) -> None:
        self._is_open.set()

    def break_connections(self) -> None:
        _shut(*self._sockets.copy())

    def close(self) -> None:
        _shut(self._listener, *self._sockets.copy())
        self._listener.close()
        self.resume()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near: socket.socket) -> None:
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.update((near, far))
            back = threading.Thread(target=self._carry, args=[far, near], daemon=True)
            back.start()
            self._carry(near, far)
            back.join()
            self._sockets.difference_update((near, far))

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(_CHUNK_BYTES):
                self._is_open.wait()
                sink.sendall(data)
        self._is_open.wait()
        _shut(source, sink)


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
