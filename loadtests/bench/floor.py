"""How many small Python processes two cores fork in a second: the scale of all other figures.

Run as a program, so that the process that forks holds only what a task needs.
"""

import gc
import os
import time

import jinja2
import pendulum

_FORKERS = 2
_FORKS_EACH = 1000


def _touch_memory() -> object:
    return (
        jinja2.Environment,
        pendulum.now("UTC").isoformat(),
        [{"task": str(i)} for i in range(200)],
    )


def _fork_repeatedly() -> None:
    for _ in range(_FORKS_EACH):
        if (child := os.fork()) == 0:
            _touch_memory()
            os._exit(0)
        os.waitpid(child, 0)


def main() -> None:
    gc.freeze()
    began = time.perf_counter()
    for _ in range(_FORKERS):
        if os.fork() == 0:
            _fork_repeatedly()
            os._exit(0)
    for _ in range(_FORKERS):
        os.wait()
    print(round(_FORKERS * _FORKS_EACH / (time.perf_counter() - began)))


if __name__ == "__main__":
    main()
