"""Keeping Python's collector from stalling a leader that holds a large backlog.

A full collection walks every task instance in memory, and finds little: the engine parts what it
lets go of. Left alone, Python would make one whenever a quarter as many objects had come and gone.
"""

import asyncio
import gc
import sys
import time

_NEVER = 2**30
_CHECK_SECONDS = 60
_GROWTH = 1.1
# A full collection is followed by this many times as long without one.
_REST = 1000


async def collect_seldom() -> None:
    """In place of the automatic full collections, until cancelled."""
    gc.set_threshold(10_000, 2, _NEVER)
    blocks = sys.getallocatedblocks()
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        blocks = min(blocks, now := sys.getallocatedblocks())
        if now > blocks * _GROWTH:
            began = time.monotonic()
            gc.collect()
            blocks = sys.getallocatedblocks()
            await asyncio.sleep((time.monotonic() - began) * _REST)
