"""What the built-in timetables share: Airflow's interface, on top of the rules.

Every attempt builds its DAG again, so constructors only keep their arguments. The rules and
croniter are imported when a date is first asked for.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pendulum
from pendulum import DateTime

from tradewind.internal.v1 import schedule_pb2 as pb
from tradewind.rules import chosen_airflow_version
from tradewind.schedules.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from tradewind.schedules.deltas import Delta
from tradewind.schedules.zones import load_zone, zone_key

if TYPE_CHECKING:
    from tradewind.schedules.cadence import Cadence
    from tradewind.schedules.rules import Rule

CRON_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def plain(moment: datetime) -> datetime:
    """As the standard library's datetime in UTC. A naive one is taken to be in UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return _EPOCH + datetime.__sub__(aware, _EPOCH)


def rich(moment: datetime) -> DateTime:
    """A datetime in UTC as pendulum's, which is what users' code expects."""
    return DateTime(*moment.timetuple()[:6], moment.microsecond, tzinfo=pendulum.UTC)


class BuiltInTimetable(Timetable):
    def to_spec(self) -> pb.TimetableSpec:
        """As plain data. Raises ValueError if its arguments make no sense."""
        return pb.TimetableSpec()

    def _rule(self) -> Rule:
        from tradewind.schedules.specs import read_rule

        return read_rule(self.to_spec(), chosen_airflow_version())

    def validate(self) -> None:
        self.to_spec()

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        from tradewind.schedules.rules import Bounds, Span

        last = last_automated_data_interval
        earliest, latest, catchup = restriction
        span = self._rule().next_span(
            Span(plain(last.start), plain(last.end)) if last else None,
            Bounds(earliest and plain(earliest), latest and plain(latest), catchup),
            datetime.now(UTC),
        )
        return DagRunInfo.interval(rich(span.start), rich(span.end)) if span else None

    def infer_manual_data_interval(self, run_after: DateTime) -> DataInterval:
        start, end = self._rule().manual_span(plain(run_after))
        return DataInterval(rich(start), rich(end))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self.serialize() == other.serialize()

    def __hash__(self) -> int:
        return hash(self.summary)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.summary!r})"


class Ticking(BuiltInTimetable):
    """The methods by which Airflow's periodic timetables step. Subclasses may replace them."""

    def _cadence_spec(self) -> pb.Cadence:
        raise NotImplementedError(f"{type(self).__name__} needs a cron or a delta.")

    @cached_property
    def _cadence(self) -> Cadence:
        from tradewind.schedules.specs import read_cadence

        return read_cadence(self._cadence_spec(), chosen_airflow_version())

    def _get_next(self, current: DateTime) -> DateTime:
        return rich(self._cadence.after(plain(current)))

    def _get_prev(self, current: DateTime) -> DateTime:
        return rich(self._cadence.before(plain(current)))

    def _align_to_next(self, current: DateTime) -> DateTime:
        return current

    def _align_to_prev(self, current: DateTime) -> DateTime:
        return current

    def _skip_to_latest(self, earliest: DateTime | None) -> DateTime:
        return rich(self._cadence.latest_start(datetime.now(UTC), earliest and plain(earliest)))


class OverridableCadence:
    """Lets the rules step through a timetable's own methods, so that a subclass's take effect."""

    def __init__(self, timetable: Ticking) -> None:
        self._timetable = timetable

    def after(self, moment: datetime) -> datetime:
        return plain(self._timetable._get_next(rich(moment)))

    def before(self, moment: datetime) -> datetime:
        return plain(self._timetable._get_prev(rich(moment)))

    def at_or_after(self, moment: datetime) -> datetime:
        return plain(self._timetable._align_to_next(rich(moment)))

    def at_or_before(self, moment: datetime) -> datetime:
        return plain(self._timetable._align_to_prev(rich(moment)))

    def latest_start(self, now: datetime, earliest: datetime | None) -> datetime:
        return plain(self._timetable._skip_to_latest(rich(earliest) if earliest else None))

    def ticks(self, first: datetime, last: datetime) -> Iterator[datetime]:
        return iter(())


class CronMixin(Ticking):
    def __init__(self, cron: str, timezone: str | int | tzinfo) -> None:
        if isinstance(cron, str):
            cron = " ".join(cron.split())
            cron = CRON_PRESETS.get(cron.lower(), cron)
        self._expression = cron
        self._given_timezone = timezone

    @cached_property
    def _timezone(self) -> tzinfo:
        key = zone_key(self._given_timezone)
        load_zone(key)  # For its message, if there is no such zone.
        return pendulum.timezone(key)

    @property
    def expression(self) -> str:
        return self._expression

    @property
    def timezone(self) -> tzinfo:
        return self._timezone

    @property
    def summary(self) -> str:
        return self._expression

    @cached_property
    def description(self) -> str:  # type: ignore[override]
        fields = self._expression.split()
        if len(fields) != 5:  # The library reads a sixth field as the year, not as seconds.
            return ""
        minute, hour, day, month, weekday = fields
        if {day, weekday} & {"*", "?"}:
            return _in_words(fields)
        either = [minute, hour, day, month, "*"], [minute, hour, "*", month, weekday]
        return " (or) ".join(filter(None, map(_in_words, either)))

    def _cadence_spec(self) -> pb.Cadence:
        from tradewind.schedules.specs import write_cron

        return write_cron(self._expression, self._timezone)

    def _serialize_cron(self) -> dict[str, Any]:
        return {"expression": self._expression, "timezone": zone_key(self._timezone)}

    # These three go through `_get_next` and `_get_prev`, which a subclass may have replaced.

    def _align_to_next(self, current: DateTime) -> DateTime:
        following = self._get_next(current)
        return current if self._get_prev(following) == current else following

    def _align_to_prev(self, current: DateTime) -> DateTime:
        preceding = self._get_prev(current)
        return current if self._get_next(preceding) == current else preceding

    def _skip_to_latest(self, earliest: DateTime | None) -> DateTime:
        start = self._get_prev(self._align_to_prev(pendulum.now("UTC")))
        return max(start, self._align_to_next(earliest)) if earliest else start


def _in_words(cron_fields: list[str]) -> str:
    import cron_descriptor  # type: ignore[import-untyped]

    options = cron_descriptor.Options()
    options.locale_code = "en_US"
    options.use_24hour_time_format = True
    try:
        return str(cron_descriptor.get_description(" ".join(cron_fields), options))
    except cron_descriptor.FormatException:  # croniter knows forms that it does not.
        return ""


class DeltaMixin(Ticking):
    def __init__(self, delta: Delta) -> None:
        self._delta = delta

    @property
    def delta(self) -> Delta:
        return self._delta

    @property
    def summary(self) -> str:
        delta = self._delta
        return str(
            timedelta(seconds=delta.total_seconds()) if isinstance(delta, timedelta) else delta
        )

    def _cadence_spec(self) -> pb.Cadence:
        from tradewind.schedules.specs import write_step

        return write_step(self._delta)
