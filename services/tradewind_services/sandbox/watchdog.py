"""The process that outlives the rest of a sandbox just long enough to kill it.

It runs no user code and has a session of its own. Orphans become its children, so neither
`setsid` nor a double fork leads out of its reach.
"""

import math
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress

from tradewind_services.sandbox import huge_pages, processes
from tradewind_services.sandbox.control import DEADLINE

# A timeout does not count time for which the machine slept, and a lease does.
_LONGEST_WAIT_SECONDS = 1.0


def main(owner_fd: int, control_fd: int, deadline: float, *held_fds: int) -> None:
    """`held_fds` stay open, here and in the warm process, until every child is dead."""
    processes.prctl(processes.PR_SET_CHILD_SUBREAPER, 1)
    processes.prctl(processes.PR_SET_NAME, b"tw-watchdog")
    # A service manager sends these to every process at once, and the owner needs time to stop
    # its children in good order.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
    own_pid = os.getpid()
    if (warm_pid := os.fork()) == 0:
        os.close(owner_fd)
        _arena_keepers = huge_pages.reserve_arenas()
        from tradewind_services.sandbox.forking import has_foreign_modules

        needs_hooks = has_foreign_modules()
        from tradewind_services.sandbox.warm import run_warm_process

        run_warm_process(own_pid, control_fd, held_fds, needs_hooks)
    os.close(control_fd)
    owner = socket.socket(fileno=owner_fd)
    try:
        reason = _watch(owner, warm_pid, deadline)
    finally:
        processes.kill_descendants()
    with suppress(OSError):
        owner.send(reason.encode())


def _watch(owner: socket.socket, warm_pid: int, deadline: float) -> str:
    """Wait for a reason to end the sandbox."""
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake)
    poll = select.poll()
    poll.register(owner, select.POLLIN)
    poll.register(woken, select.POLLIN)
    while (code := dict(processes.reap()).get(warm_pid)) is None:
        left = deadline - time.clock_gettime(time.CLOCK_BOOTTIME)
        wait = None if deadline == math.inf else 1000 * min(max(left, 0), _LONGEST_WAIT_SECONDS)
        ready = dict(poll.poll(wait))
        if woken in ready:
            os.read(woken, 4096)
        if owner.fileno() in ready:
            if not (note := owner.recv(DEADLINE.size)):
                return "its supervisor ended"
            (deadline,) = DEADLINE.unpack(note)
        elif left <= 0:
            return "its executor's lease lapsed: the scheduler had not answered in time"
    return f"the process that started it {processes.describe_exit(code)}"


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), *map(int, sys.argv[4:]))
    os._exit(0)
