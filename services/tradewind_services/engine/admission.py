"""Which ready work starts next, within every limit.

Work that needs the same limits shares a lane. A lane that cannot go waits at the limit that holds
it, and is looked at again only when that limit has room. So nothing waits behind work that is
held by another limit, and a completion costs the same however long the queues are.
"""

import heapq
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum, auto
from itertools import chain, count
from typing import Any, Generic, Protocol, TypeVar

# The lowest order first, then the earliest run, then first come. Then the work, and its lane.
Rank = tuple[int, datetime, int, Any, "_Lane"]


class _Ranked(Protocol):
    # Set while it waits. A table of these would be a third of the cost of a backlog.
    rank: Rank | None


Work = TypeVar("Work", bound=_Ranked)
# Behind any priority that a task can have.
_LAST = 2**66


class LimitKind(StrEnum):
    PAUSED = auto()
    MAX_ACTIVE_TASKS = auto()
    MAX_ACTIVE_TIS_PER_DAG = auto()
    MAX_ACTIVE_TIS_PER_DAGRUN = auto()
    POOL = auto()
    EXECUTOR = auto()


class Limit:
    __slots__ = ("capacity", "counts_slots", "kind", "name", "used", "waiting")

    def __init__(self, name: str, capacity: float, kind: LimitKind) -> None:
        self.kind = kind
        self.name = name
        self.capacity = capacity
        # A pool counts slots, where other limits count tasks.
        self.counts_slots = kind is LimitKind.POOL
        self.used = 0
        self.waiting: list[_Place] = []


# The limits that a piece of work needs, and how many slots it takes in a pool.
Needs = tuple[tuple[Limit, ...], int]


class _Lane:
    __slots__ = ("length", "needs", "place", "ranks")

    def __init__(self, needs: Needs) -> None:
        self.needs = needs
        # A heap, in which those that were withdrawn are left behind to be passed over.
        self.ranks: list[Rank] = []
        self.length = 0
        # The lane's one valid entry in any heap; others are left behind to be passed over.
        self.place: _Place | None = None


# A lane in a heap: its rank, a tie-breaker, the lane, and the limit at which it waits or waited.
_Place = tuple[Rank, int, _Lane, Limit | None]


class Admission(Generic[Work]):
    def __init__(self) -> None:
        self._lanes: dict[Needs, _Lane] = {}
        self._candidates: list[_Place] = []
        self._woken: dict[Limit, None] = {}
        self._order = count()

    def __len__(self) -> int:
        return sum(lane.length for lane in self._lanes.values())

    def enqueue(self, work: Work, needs: Needs, order: int, date: datetime) -> None:
        lane = self._lanes.get(needs)
        if lane is None:
            lane = self._lanes[needs] = _Lane(needs)
        rank = work.rank = (order, date, next(self._order), work, lane)
        lane.length += 1
        heapq.heappush(lane.ranks, rank)
        if lane.ranks[0] is rank:
            self._reconsider(lane)

    def withdraw(self, work: Work) -> None:
        if rank := work.rank:
            work.rank, lane = None, rank[4]
            lane.length -= 1
            if lane.ranks[0] is rank:
                self._reconsider(lane)
            elif len(lane.ranks) > 2 * lane.length:
                _tidy(lane)

    def held_by(self, work: Work) -> Limit | None:
        """The limit that keeps this work waiting."""
        assert work.rank
        return self._blocker(work.rank[4])

    def backlog(self) -> Iterator[tuple[Work, Limit, int]]:
        """For each lane that is held: its first work, the limit that holds it, and its length."""
        for lane in self._lanes.values():
            if limit := self._blocker(lane):
                yield lane.ranks[0][3], limit, lane.length

    def queue_at(self, limit: Limit) -> list[Rank]:
        """The ranks of all the work that this limit holds, in order."""
        held = [lane for lane in self._lanes.values() if self._blocker(lane) is limit]
        return sorted(chain.from_iterable(map(_tidy, held)))

    def take(self, needs: Needs) -> None:
        limits, slots = needs
        for limit in limits:
            limit.used += slots if limit.counts_slots else 1

    def release(self, needs: Needs) -> None:
        limits, slots = needs
        for limit in limits:
            limit.used -= slots if limit.counts_slots else 1
            if limit.waiting:
                self._woken[limit] = None

    def resize(self, limit: Limit, capacity: float) -> None:
        limit.capacity = capacity
        if limit.counts_slots:
            # Which lanes are too wide for the pool, and so reserve nothing, may have changed.
            for place in limit.waiting[:]:
                if place[2].place is place:
                    self._reconsider(place[2])
        elif limit.waiting:
            self._woken[limit] = None

    def admit(self) -> Iterator[tuple[Work, Needs]]:
        """Yield work in order of rank. The caller takes its needs before it asks for more."""
        while self._woken or self._candidates:
            while self._woken:
                self._call_next(self._woken.popitem()[0])
            if not self._candidates:
                return
            place = heapq.heappop(self._candidates)
            _, _, lane, came_from = place
            if lane.place is not place:
                continue
            if blocker := self._blocker(lane):
                self._park(lane, blocker)
                if came_from and came_from is not blocker:
                    self._woken[came_from] = None
            else:
                work = lane.ranks[0][3]
                self.withdraw(work)
                yield work, lane.needs

    def _reconsider(self, lane: _Lane) -> None:
        """The lane's head has changed, so it starts again as a candidate."""
        if lane.place and (left := lane.place[3]):
            self._woken[left] = None
        while lane.ranks and lane.ranks[0][3].rank is not lane.ranks[0]:
            heapq.heappop(lane.ranks)
        if lane.ranks:
            lane.place = (lane.ranks[0], next(self._order), lane, None)
            heapq.heappush(self._candidates, lane.place)
        else:
            lane.place = None
            del self._lanes[lane.needs]

    def _blocker(self, lane: _Lane) -> Limit | None:
        limits, slots = lane.needs
        for limit in limits:
            if not limit.counts_slots:
                if limit.used >= limit.capacity:
                    return limit
            elif limit.used + slots > limit.capacity:
                return limit
            elif (first := _first_waiting(limit)) and first[0] < lane.ranks[0]:
                # What is free is kept for an earlier task that needs more.
                return limit
        return None

    def _park(self, lane: _Lane, limit: Limit) -> None:
        too_wide = limit.counts_slots and lane.needs[1] > limit.capacity
        rank = (_LAST, *lane.ranks[0][1:]) if too_wide else lane.ranks[0]
        lane.place = (rank, next(self._order), lane, limit)
        heapq.heappush(limit.waiting, lane.place)

    def _call_next(self, limit: Limit) -> None:
        if _first_waiting(limit) and limit.used < limit.capacity:
            heapq.heappush(self._candidates, heapq.heappop(limit.waiting))


def _tidy(lane: _Lane) -> list[Rank]:
    """A sorted list is a heap too, and is quick to sort again."""
    if len(lane.ranks) > lane.length:
        lane.ranks = [rank for rank in lane.ranks if rank[3].rank is rank]
    lane.ranks.sort()
    return lane.ranks


def _first_waiting(limit: Limit) -> _Place | None:
    waiting = limit.waiting
    while waiting and waiting[0][2].place is not waiting[0]:
        heapq.heappop(waiting)
    return waiting[0] if waiting else None
