"""What user code may have left running in this process, or below it."""

import os

_PEEK = os.WEXITED | os.WNOHANG | os.WNOWAIT


def count_threads() -> int:
    # A directory has two links of its own, and this one has another for each thread.
    return os.stat("/proc/self/task").st_nlink - 2


def is_alone(threads: int = 1) -> bool:
    """Whether this process has no descendant, and no further thread that could yet start one."""
    if count_threads() > threads:
        return False
    try:
        os.waitid(os.P_ALL, 0, _PEEK)
    except ChildProcessError:
        return True
    return False
