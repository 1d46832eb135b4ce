"""Which run each built-in timetable gives next. The time is an argument; all times are in UTC.

Every rule gives a run whose logical date is later than the last run's, even if that run came from
another schedule.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from tradewind.schedules.cadence import FAR_FUTURE, FAR_PAST, Cadence

_FIRST_TICK_GRACE = timedelta(minutes=5)
# Enough for a cron that ticks every minute and whose runs all look back to the first of the month.
_MAX_TICKS_WITH_ONE_DATE = 50_000


class Span(NamedTuple):
    """A run's data interval. The run is dated at its start and due at its end."""

    start: datetime
    end: datetime


class Bounds(NamedTuple):
    earliest: datetime | None
    latest: datetime | None
    catchup: bool

    def ends_before(self, moment: datetime) -> bool:
        return moment >= FAR_FUTURE or (self.latest is not None and self.latest < moment)


class Rule:
    """Gives no run. A manual run gets an empty interval."""

    def next_span(self, last: Span | None, bounds: Bounds, now: datetime) -> Span | None:
        return None

    def manual_span(self, at: datetime) -> Span:
        return Span(at, at)

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Instants in the range that each get a run of their own: maybe not all, maybe repeated."""
        return iter(())


@dataclass(frozen=True)
class Intervals(Rule):
    cadence: Cadence

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        return self.cadence.ticks(first, last)

    def next_span(self, last: Span | None, bounds: Bounds, now: datetime) -> Span | None:
        starts = []
        if not bounds.catchup:
            starts.append(self.cadence.latest_start(now, bounds.earliest))
        elif bounds.earliest:
            starts.append(self.cadence.at_or_after(bounds.earliest))
        if last:
            starts.append(self.cadence.at_or_before(last.end))
        if not starts:
            return None
        start = max(starts)
        if last and start <= last.start:
            start = self.cadence.after(last.start)
        if bounds.ends_before(start):
            return None
        end = self.cadence.after(start)
        return Span(start, end) if start < end < FAR_FUTURE else None

    def manual_span(self, at: datetime) -> Span:
        end = self.cadence.at_or_before(at)
        start = self.cadence.before(end)
        return Span(start, end) if start > FAR_PAST else Span(at, at)


@dataclass(frozen=True)
class Instants(Rule):
    cadences: Sequence[Cadence]
    lookback: timedelta | relativedelta
    run_immediately: bool | timedelta

    def next_span(self, last: Span | None, bounds: Bounds, now: datetime) -> Span | None:
        candidates = (self._next_tick(cadence, last, bounds, now) for cadence in self.cadences)
        ticks = [tick for tick in candidates if not bounds.ends_before(tick)]
        if not ticks:
            return None
        due = [] if bounds.catchup else [tick for tick in ticks if tick <= now]
        return self.manual_span(max(due) if due else min(ticks))

    def manual_span(self, at: datetime) -> Span:
        return Span(at - self.lookback, at)

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        # Looking back by the calendar, several ticks may share one date, and so one run.
        if isinstance(self.lookback, timedelta):
            for cadence in self.cadences:
                yield from cadence.ticks(first, last)

    def _next_tick(
        self, cadence: Cadence, last: Span | None, bounds: Bounds, now: datetime
    ) -> datetime:
        ticks = [] if bounds.catchup else [cadence.at_or_before(now)]
        if last:
            ticks.append(cadence.after(last.end))
        # A run that catches up goes on from the last one, wherever the start date has moved.
        if bounds.earliest and not (last and bounds.catchup):
            ticks.append(cadence.at_or_after(bounds.earliest))
        if not last and not bounds.earliest:
            ticks.append(self._first_tick(cadence, now))
        return self._dated_after(last, cadence, max(ticks)) if last else max(ticks)

    def _first_tick(self, cadence: Cadence, now: datetime) -> datetime:
        past, coming = cadence.at_or_before(now), cadence.at_or_after(now)
        if isinstance(self.run_immediately, timedelta):
            is_recent = now - past <= self.run_immediately
        else:
            grace = max((coming - past) / 10, _FIRST_TICK_GRACE)
            is_recent = self.run_immediately or now - past <= grace
        return past if is_recent and past > FAR_PAST else coming

    def _dated_after(self, last: Span, cadence: Cadence, tick: datetime) -> datetime:
        """The first tick from `tick` on whose run would not reuse a date."""
        if tick <= last.end or tick - self.lookback <= last.start:
            tick = max(tick, cadence.at_or_before(last.start + self.lookback))
        for _ in range(_MAX_TICKS_WITH_ONE_DATE):
            if tick >= FAR_FUTURE or (tick > last.end and tick - self.lookback > last.start):
                return tick
            tick = cadence.after(tick)
        return FAR_FUTURE


@dataclass(frozen=True)
class Events(Rule):
    dates: Sequence[datetime]
    restrict_to_events: bool

    def next_span(self, last: Span | None, bounds: Bounds, now: datetime) -> Span | None:
        earliest = bounds.earliest or FAR_PAST
        index = bisect_left(self.dates, earliest if bounds.catchup else max(earliest, now))
        if last:
            index = max(index, bisect_right(self.dates, last.end))
        if index == len(self.dates) or bounds.ends_before(self.dates[index]):
            return None
        return Span(self.dates[index], self.dates[index])

    def manual_span(self, at: datetime) -> Span:
        if self.restrict_to_events and self.dates:
            at = self.dates[max(bisect_right(self.dates, at) - 1, 0)]
        return Span(at, at)


class Once(Rule):
    def next_span(self, last: Span | None, bounds: Bounds, now: datetime) -> Span | None:
        at = bounds.earliest or now
        return None if last or bounds.ends_before(at) else Span(at, at)


class Continuous(Rule):
    def next_span(self, last: Span | None, bounds: Bounds, now: datetime) -> Span | None:
        if last:
            # Dates and run ids must be new, even after an empty interval or a clock set back.
            start = max(last.end, last.start + timedelta.resolution)
            end = max(last.end + timedelta.resolution, now)
        else:
            start = bounds.earliest or now
            end = max(start, now)
        return None if bounds.ends_before(end) else Span(start, end)
