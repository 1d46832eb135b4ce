"""The owner's end of one child: its socket, its output and its end.

This is on the path between two tasks, so it works on bare descriptors.
"""

import asyncio
import fcntl
import os
import signal
import socket
from collections.abc import Callable
from typing import NamedTuple, Protocol

from google.protobuf.message import DecodeError

from tradewind.channel import HEADER, frame
from tradewind.internal.v1.child_pb2 import FromChild, ToChild
from tradewind.limits import KIB, MAX_MESSAGE_BYTES, MIB
from tradewind_services.sandbox import processes

_READ_BYTES = 64 * KIB
# Most jobs end sooner than this, and their output is then read once instead of line by line.
_OUTPUT_DELAY_SECONDS = 0.05
# More than a pipe or a socket can hold; it bounds the reading from a writer that cannot be killed.
_MOST_LAST_READS = 64


class Ending(NamedTuple):
    # What happened, to follow the words "its process".
    description: str
    # It ended with the whole sandbox, through no fault of its own.
    lost: bool = False
    # It exited with code 0.
    is_normal: bool = False


class Listener(Protocol):
    def on_message(self, message: FromChild) -> None: ...

    def on_output(self, data: bytes) -> None: ...

    def on_end(self, ending: Ending) -> None:
        """Called last, once the child and every process that it started are dead."""


class Child:
    def __init__(self, send_signal: Callable[[int], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self.send_signal = send_signal
        # The far end stays open here too, which spares a wake-up when the child closes it.
        self._channel, self.far_channel = (end.detach() for end in socket.socketpair())
        try:
            self._output, self.far_output = os.pipe()
        except OSError:
            os.close(self._channel)
            os.close(self.far_channel)
            raise
        os.set_blocking(self._channel, False)
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._channel, self._read_messages)
        self._listener: Listener | None = None
        self._received = bytearray()
        self._unsent = bytearray()
        self._output_timer: asyncio.TimerHandle | None = None
        self._follows_output = False
        self._killed_because = ""
        self._closed = self.has_ended = False

    def begin(self, job: ToChild, listener: Listener) -> None:
        self._listener = listener
        self.send(job)
        self._output_timer = self._loop.call_later(_OUTPUT_DELAY_SECONDS, self.follow_output, True)

    def hand_over(self, listener: Listener) -> None:
        """The process has finished a job, and stays. Its listener is given the last output."""
        self._drain(self._read_output)
        self._stop_following()
        self._listener = listener

    @property
    def is_doomed(self) -> bool:
        return bool(self._killed_because)

    def send(self, message: ToChild) -> None:
        if self._closed:
            return
        was_waiting = bool(self._unsent)
        self._unsent += frame(message)
        if not was_waiting and not self._write():
            self._loop.add_writer(self._channel, self._write_rest)

    def kill(self, because: str) -> None:
        """`because` follows the words "its process was killed because"."""
        if not self._killed_because:
            self._killed_because = because
            self.send_signal(signal.SIGKILL)

    @property
    def pid(self) -> int:
        """0 until it has been forked, and once it is gone."""
        return fcntl.fcntl(self.far_channel, fcntl.F_GETOWN)

    def is_asleep(self) -> bool:
        """Whether the process is asleep, as for the network or a timer, rather than at work."""
        return processes.is_asleep(self.pid)

    def follow_output(self, follow: bool) -> None:
        """While its output is not followed, a child that fills the pipe waits."""
        if self._closed or follow == self._follows_output:
            return
        self._follows_output = follow
        if follow:
            self._loop.add_reader(self._output, self._read_output)
        else:
            self._loop.remove_reader(self._output)

    def end(self, code: int) -> None:
        killed = self._killed_because and code == -signal.SIGKILL
        description = (
            f"was killed because {self._killed_because}"
            if killed
            else processes.describe_exit(code)
        )
        self._finish(Ending(description, is_normal=code == 0))

    def lose(self, reason: str) -> None:
        self._finish(Ending(f"was killed because {reason}", lost=True))

    def release_far_output(self) -> None:
        """Call this once the warm process has been sent the pipe."""
        os.close(self.far_output)
        self.far_output = -1

    def close(self) -> None:
        self._stop_following()
        self._closed = True
        self._loop.remove_reader(self._channel)
        if self._unsent:
            self._loop.remove_writer(self._channel)
        for fd in (self._channel, self.far_channel, self._output, self.far_output):
            if fd >= 0:
                os.close(fd)
        # The listener holds this object; without the cycle, both are freed at once.
        self._listener = None

    def _finish(self, ending: Ending) -> None:
        self.has_ended = True
        self._drain(self._read_messages)
        self._drain(self._read_output)
        listener = self._listener
        self.close()
        if listener:
            listener.on_end(ending)

    def _drain(self, read: Callable[[], int]) -> None:
        for _ in range(_MOST_LAST_READS):
            if read() < _READ_BYTES:
                break

    def _stop_following(self) -> None:
        self.follow_output(False)
        if self._output_timer:
            self._output_timer.cancel()

    def _write(self) -> bool:
        """Send what the socket has room for, and say whether that was all."""
        try:
            del self._unsent[: os.write(self._channel, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()
        return not self._unsent

    def _write_rest(self) -> None:
        if self._write():
            self._loop.remove_writer(self._channel)

    def _read_output(self) -> int:
        try:
            data = os.read(self._output, _READ_BYTES)
        except BlockingIOError:
            return 0
        if not data:
            self.follow_output(False)
        elif self._listener:
            self._listener.on_output(data)
        return len(data)

    def _read_messages(self) -> int:
        try:
            data = os.read(self._channel, _READ_BYTES)
        except BlockingIOError:
            return 0
        if not data:
            self._loop.remove_reader(self._channel)
        self._received += data
        while (message := self._take_message()) is not None:
            if self._listener:
                self._listener.on_message(message)
        return len(data)

    def _take_message(self) -> FromChild | None:
        received = self._received
        if len(received) < HEADER.size:
            return None
        end = HEADER.size + HEADER.unpack_from(received)[0]
        if end > MAX_MESSAGE_BYTES:
            self._refuse(f"garbage or a message of over {MAX_MESSAGE_BYTES // MIB} MiB")
        elif len(received) >= end:
            body = bytes(memoryview(received)[HEADER.size : end])
            del received[:end]
            try:
                return FromChild.FromString(body)
            except DecodeError:
                self._refuse("garbage")
        return None

    def _refuse(self, what: str) -> None:
        self._received.clear()
        self._loop.remove_reader(self._channel)
        self.kill(f"it wrote {what} to its supervisor's socket")
