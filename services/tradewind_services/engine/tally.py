"""How many task instances are in each final state, or (None) in none."""

from functools import lru_cache

from tradewind.states import TaskInstanceState

Final = TaskInstanceState | None


class Tally:
    """It never changes, so that a million nodes can share a handful."""

    __slots__ = ("counts", "seen", "unfinished")

    def __init__(self, counts: dict[Final, int]) -> None:
        self.counts = {state: number for state, number in counts.items() if number}
        self.seen = frozenset(self.counts)
        self.unfinished = self.counts.get(None, 0)


NOTHING = Tally({})


@lru_cache(4096)
def plus(tally: Tally, state: Final, number: int) -> Tally:
    return Tally(tally.counts | {state: tally.counts.get(state, 0) + number})


@lru_cache(4096)
def moved(tally: Tally, old: Final, new: Final) -> Tally:
    """One instance has gone from one state to another."""
    counts = tally.counts
    return Tally(counts | {old: counts.get(old, 0) - 1, new: counts.get(new, 0) + 1})
