"""A stored schedule, as the scheduler uses it: no clock, and none of the user's code."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from tradewind import wire
from tradewind.internal.v1.schedule_pb2 import Schedule
from tradewind.schedules.rules import Bounds, Span
from tradewind.schedules.specs import read_rule


@dataclass(frozen=True, slots=True)
class PlannedRun:
    logical_date: datetime
    data_interval_start: datetime
    data_interval_end: datetime
    run_after: datetime


class Plan:
    def __init__(self, schedule: Schedule, airflow_version: int) -> None:
        kind = schedule.timetable.WhichOneof("kind")
        #: Only the parser can answer for it; the methods below know nothing of its dates.
        self.is_custom: bool = kind == "custom"
        #: Its next run is asked for when the last one has ended.
        self.is_continuous: bool = kind == "continuous"
        self._is_held = bool(schedule.held_because)
        self._rule = read_rule(schedule.timetable, airflow_version)
        self._bounds = read_bounds(schedule)

    def next_run(self, last: PlannedRun | None, now: datetime) -> PlannedRun | None:
        """The run after `last`, the latest scheduled one. It may not be due yet.

        Without catchup the answer depends on `now`, so keep it until it is due: asked again just
        after that, a timetable may have moved on.
        """
        if self._is_held:
            return None
        previous = Span(last.logical_date, last.data_interval_end) if last else None
        try:
            span = self._rule.next_span(previous, self._bounds, now.astimezone(UTC))
        except (OverflowError, ValueError):  # The calendar ends with the year 9999.
            return None
        return span and PlannedRun(span.start, span.start, span.end, span.end)

    def runs_between(self, first: datetime, last: datetime, now: datetime) -> Iterator[PlannedRun]:
        """The runs of a backfill that are due by now, whatever the DAG's own dates and catchup."""
        span, bounds = None, Bounds(first, last, catchup=True)
        with suppress(OverflowError, ValueError):  # The calendar has an end on either side.
            while (span := self._rule.next_span(span, bounds, now)) and span.end <= now:
                yield PlannedRun(span.start, span.start, span.end, span.end)

    def surely_has_more(self, count: int, first: datetime, last: datetime) -> bool:
        """Whether more runs than this start and end in the range. It is far faster than listing
        them, and may say no where it cannot tell."""
        starts: set[datetime] = set()
        with suppress(OverflowError, ValueError):
            for tick in self._rule.ticks(first, last):
                starts.add(tick)
                # The last tick may begin an interval that does not end in the range.
                if len(starts) - 1 > count:
                    return True
        return False

    def manual_interval(self, at: datetime) -> tuple[datetime, datetime]:
        """The data interval of a manual run whose logical date is `at`."""
        at = at.astimezone(UTC)
        try:
            return self._rule.manual_span(at)
        except (OverflowError, ValueError):  # It would start before the year 1.
            return at, at


def read_bounds(schedule: Schedule) -> Bounds:
    earliest = wire.read_datetime(schedule, "start_date")
    return Bounds(earliest, wire.read_datetime(schedule, "end_date"), schedule.catchup)


def scheduled_run_id(run: PlannedRun, airflow_version: int, run_type: str = "scheduled") -> str:
    moment = run.run_after if airflow_version == 3 else run.logical_date
    return f"{run_type}__{moment.isoformat()}"
