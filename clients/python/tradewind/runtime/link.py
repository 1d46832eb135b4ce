"""A child's end of the socket to its supervisor."""

import os
import signal
import threading
from contextlib import suppress
from typing import TypeVar

from google.protobuf.message import Message

from tradewind.channel import HEADER, frame
from tradewind.internal.v1.child_pb2 import FromChild, Job, Limits, ToChild
from tradewind.internal.v1.query_pb2 import Answer, Query

_Message = TypeVar("_Message", bound=Message)


def _read(fd: int, size: int) -> bytes:
    pieces = []
    while size:
        piece = os.read(fd, size)
        if not piece:
            raise ConnectionError("The process that supervises this one has gone")
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def receive(fd: int, kind: type[_Message]) -> _Message:
    (size,) = HEADER.unpack(_read(fd, HEADER.size))
    return kind.FromString(_read(fd, size))


def send(fd: int, message: Message) -> None:
    data = memoryview(frame(message))
    while data:
        data = data[os.write(fd, data) :]


class Link:
    """Any thread may ask. So may a fork of this process, through a socket of its own."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._pairs = threading.local()
        self.exchanges = 0

    def share_with_forks(self) -> None:
        """This cannot be undone."""
        os.register_at_fork(
            before=self._open_pair,
            after_in_parent=self._serve_fork,
            after_in_child=self._become_fork,
        )

    def ask(self, query: Query) -> Answer:
        return self._exchange(FromChild(query=query)).answer

    def mask(self, secret: str) -> None:
        self._exchange(FromChild(secret=secret))

    def limit(self, limits: Limits) -> None:
        """Return once they are in force, together with those of the executor."""
        self._exchange(FromChild(limits=limits))

    def report(self, message: FromChild) -> None:
        """Send what the job came to."""
        self.end_if_fork()
        with self._lock:
            send(self._fd, message)

    def next_job(self) -> Job:
        return receive(self._fd, ToChild).job

    def end_if_fork(self, error: BaseException | None = None) -> None:
        """A fork that returns or raises out of the user's code ends there, as a script would."""
        if os.getpid() != self._pid:
            code = error.code if isinstance(error, SystemExit) else error
            os._exit(code if isinstance(code, int) else code is not None)

    def _exchange(self, message: FromChild) -> ToChild:
        with self._lock:
            self.exchanges += 1
            # A timeout between a question and its answer would leave that answer to the next.
            held = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGALRM, signal.SIGTERM))
            try:
                send(self._fd, message)
                return receive(self._fd, ToChild)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, held)

    def _open_pair(self) -> None:
        import socket

        self._pairs.ends = [end.detach() for end in socket.socketpair()]

    def _serve_fork(self) -> None:
        ours, theirs = self._pairs.ends
        os.close(theirs)
        threading.Thread(target=self._relay, args=(ours,), daemon=True).start()

    def _become_fork(self) -> None:
        parents, ours = self._pairs.ends
        os.close(parents)
        os.close(self._fd)
        self._fd, self._lock = ours, threading.RLock()

    def _relay(self, fd: int) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGALRM, signal.SIGTERM))
        with suppress(ConnectionError):
            while True:
                send(fd, self._exchange(receive(fd, FromChild)))
        os.close(fd)
