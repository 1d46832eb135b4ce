"""The instants at which a cron or a delta ticks. Every datetime that goes in or out is in UTC."""

from calendar import isleap
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Protocol

from croniter import CroniterBadDateError, croniter
from dateutil.relativedelta import relativedelta

# What a cron answers when it has no tick in that direction, as one with a year field may.
FAR_PAST = datetime(1, 1, 3, tzinfo=UTC)
FAR_FUTURE = datetime(9999, 12, 29, tzinfo=UTC)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_MICROSECOND = timedelta(microseconds=1)
# No zone moves its clocks further than this for daylight saving.
_LARGEST_SHIFT = timedelta(hours=2)


class Cadence(Protocol):
    def after(self, moment: datetime) -> datetime: ...

    def before(self, moment: datetime) -> datetime: ...

    def at_or_after(self, moment: datetime) -> datetime: ...

    def at_or_before(self, moment: datetime) -> datetime: ...

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        """Where the latest interval that has ended starts, but not before `earliest`."""

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Those in the range that are cheap to find. They may be out of order, and may repeat."""


class CronCadence:
    """A cron read on the wall clocks of a zone.

    One that covers all 24 hours ticks at every real instant that matches. Any other ticks once for
    each matching time: at the second occurrence of a repeated time, and later by the length of the
    gap for a skipped one.
    """

    def __init__(self, expression: str, zone: tzinfo) -> None:
        self._expression = expression
        self._zone = zone
        self._every_hour = croniter(expression).expanded[1] == ["*"]

    def after(self, moment: datetime) -> datetime:
        return _nearest_tick(self, moment.replace(microsecond=0), True)

    def before(self, moment: datetime) -> datetime:
        return self.at_or_before(moment - _MICROSECOND)

    def at_or_after(self, moment: datetime) -> datetime:
        return self.after(moment - _MICROSECOND)

    def at_or_before(self, moment: datetime) -> datetime:
        return _nearest_tick(self, moment.replace(microsecond=0) + _SECOND, False)

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        start = self.before(self.at_or_before(now))
        return self.at_or_after(max(start, earliest or start))

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        times = self._times_of_day()
        earliest, latest = min(self._walls_around(first)), max(self._walls_around(last))
        for day in self._days(earliest.year, latest.year):
            if earliest.date() <= day.date() <= latest.date():
                for time in times:
                    for instant in self._instants(day + time):
                        if first <= instant <= last:
                            yield instant

    def _times_of_day(self) -> list[timedelta]:
        minute, hour, _, _, _, *rest = croniter(self._expression).expanded
        hours, minutes, seconds = (
            range(count) if values == ["*"] else [int(value) for value in values]
            for values, count in ((hour, 24), (minute, 60), (rest[0] if rest else [0], 60))
        )
        return [
            timedelta(0, 3600 * h + 60 * m + s) for h in hours for m in minutes for s in seconds
        ]

    def _days(self, first_year: int, last_year: int) -> Iterator[datetime]:
        """Years that begin on one weekday and are as long have the same days: 14 kinds in all."""
        cron = croniter(self._expression)
        daily = " ".join(["0", "0", *cron.expressions[2:5]])
        years = cron.expanded[6] if len(cron.expanded) > 6 else ["*"]
        by_kind: dict[tuple[int, bool], list[timedelta]] = {}
        for year in range(first_year, last_year + 1):
            if years == ["*"] or year in years:
                new_year = datetime(year, 1, 1)
                if (kind := (new_year.weekday(), isleap(year))) not in by_kind:
                    by_kind[kind] = _days_into_year(daily, new_year)
                yield from (new_year + offset for offset in by_kind[kind])

    def search(self, moment: datetime, forward: bool) -> datetime:
        """The nearest tick on one side of `moment`.

        Around a change of the clocks, wall times and instants are not in the same order. So the
        search starts early enough, and goes on until no further wall time can be nearer.
        """
        nearest, farthest, nothing = (min, max, FAR_FUTURE) if forward else (max, min, FAR_PAST)
        walls = croniter(self._expression, nearest(self._walls_around(moment)))
        best = nothing
        while True:
            try:
                wall = walls.get_next(datetime) if forward else walls.get_prev(datetime)
            except (CroniterBadDateError, OverflowError, ValueError):
                return best
            for instant in self._instants(wall):
                if instant > moment if forward else instant < moment:
                    best = nearest(best, instant)
            if best != nothing and wall == farthest(wall, *self._walls_around(best)):
                return best

    def _walls_around(self, moment: datetime) -> list[datetime]:
        """What the clocks would show at `moment`, before and after any change near it."""
        return [
            (moment + shift).astimezone(self._zone).replace(tzinfo=None, fold=0) - shift
            for shift in (-_LARGEST_SHIFT, _LARGEST_SHIFT)
        ]

    def _instants(self, wall: datetime) -> tuple[datetime, ...]:
        first = wall.replace(tzinfo=self._zone, fold=0).astimezone(UTC)
        second = wall.replace(tzinfo=self._zone, fold=1).astimezone(UTC)
        if not self._every_hour:
            return (max(first, second),)
        was_skipped = second < first
        return () if was_skipped else (first, second)


def _days_into_year(daily: str, new_year: datetime) -> list[timedelta]:
    days, found = croniter(daily, new_year - _SECOND), []
    with suppress(CroniterBadDateError):
        while (day := days.get_next(datetime)).year == new_year.year:
            found.append(day - new_year)
    return found


# Many DAGs share a few crons, and they all ask about the same instants at once.
cron_cadence = lru_cache(maxsize=4096)(CronCadence)
_nearest_tick = lru_cache(maxsize=16384)(CronCadence.search)


class DeltaCadence:
    """Steps of one length, added in UTC. It has no grid, so any instant counts as a tick."""

    def __init__(self, delta: timedelta | relativedelta, airflow_version: int) -> None:
        self._delta = delta
        self._counts_months = airflow_version == 3 and has_months(delta)

    def after(self, moment: datetime) -> datetime:
        return moment + self._delta

    def before(self, moment: datetime) -> datetime:
        return moment - self._delta

    def at_or_after(self, moment: datetime) -> datetime:
        return moment

    def at_or_before(self, moment: datetime) -> datetime:
        return moment

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        if self._counts_months:
            end = self._last_step(earliest or now, now)
        else:
            end = now - (now - _EPOCH) % nominal_length(self._delta)
        start = self.before(end)
        return max(start, earliest or start)

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        tick = first
        while tick <= last and (following := self.after(tick)) > tick:
            yield tick
            tick = following

    def _last_step(self, step: datetime, now: datetime) -> datetime:
        """The last of the steps from `step` on that is not after `now`."""
        assert isinstance(self._delta, relativedelta)
        months = self._delta.years * 12 + self._delta.months
        only_months = self._delta == relativedelta(months=months)
        while (following := self.after(step)) <= now and following > step:
            step = following
            # No month cuts such a day short, so many steps can be taken as one.
            if only_months and step.day <= 28:
                whole_months = (now.year - step.year) * 12 + now.month - step.month - 1
                step += relativedelta(months=max(whole_months, 0) // months * months)
        return step


def has_months(delta: timedelta | relativedelta) -> bool:
    return isinstance(delta, relativedelta) and bool(delta.years or delta.months)


def nominal_length(delta: timedelta | relativedelta) -> timedelta:
    """Its length with months of 30 days and years of 365."""
    if isinstance(delta, timedelta):
        return delta
    days = delta.years * 365 + delta.months * 30 + delta.days
    return timedelta(days, hours=delta.hours, minutes=delta.minutes, seconds=delta.seconds)
