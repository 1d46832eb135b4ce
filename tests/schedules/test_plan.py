from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from dateutil.relativedelta import FR, relativedelta
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.schedules.helpers import plan, runs, utc
from tradewind.schedules.cadence import CronCadence, DeltaCadence
from tradewind.schedules.timetables import (
    CronDataIntervalTimetable,
    CronTriggerTimetable,
    DeltaDataIntervalTimetable,
    DeltaTriggerTimetable,
    EventsTimetable,
    MultipleCronTriggerTimetable,
)

NOW = utc("2024-06-01")
CLOCK_CHANGES = [
    ("America/New_York", utc("2024-03-10 07:00")),
    ("America/New_York", utc("2024-11-03 06:00")),
    ("Australia/Lord_Howe", utc("2024-04-06 15:00")),
    ("Australia/Lord_Howe", utc("2024-10-05 15:30")),
    ("America/Santiago", utc("2024-04-07 03:00")),
    ("America/Santiago", utc("2024-09-08 04:00")),
    ("Antarctica/Troll", utc("2024-03-31 01:00")),
    ("Antarctica/Troll", utc("2024-10-27 01:00")),
]
seeded = settings(derandomize=True, deadline=None, max_examples=200)
crons = st.builds(
    "{} {} * * {}".format,
    st.sampled_from(["0", "30", "*/15", "15,45"]),
    st.sampled_from(["*", "0", "1", "2", "23", "1-3", "*/2"]),
    st.sampled_from(["*", "*", "0", "1-5"]),
)
deltas = st.sampled_from(
    [
        timedelta(minutes=75),
        timedelta(days=1),
        relativedelta(months=1),
        relativedelta(days=1, weekday=FR),
    ]
)
lookbacks = st.sampled_from(
    [timedelta(0), timedelta(days=1), relativedelta(months=1), relativedelta(weekday=FR(-1))]
)
zones = st.sampled_from(sorted({zone for zone, _ in CLOCK_CHANGES}))
schedules = st.one_of(
    crons,
    deltas,
    st.sampled_from(["@once", "@continuous"]),
    st.builds(CronDataIntervalTimetable, crons, zones),
    st.builds(CronTriggerTimetable, crons, zones, interval=lookbacks),
    st.builds(MultipleCronTriggerTimetable, crons, crons, timezone=zones, interval=lookbacks),
    st.builds(DeltaDataIntervalTimetable, deltas),
    st.builds(DeltaTriggerTimetable, deltas, interval=lookbacks),
    st.just(EventsTimetable([utc("2024-03-01") + timedelta(days) for days in range(300)])),
)


@seeded
@given(
    st.sampled_from(CLOCK_CHANGES),
    st.integers(-16, 16),
    schedules,
    schedules,
    st.booleans(),
    st.sampled_from([2, 3]),
)
def test_no_date_repeats_even_after_an_edit(change, hours, old, new, catchup, version):
    zone, at = change
    now = at + timedelta(hours=hours)
    arguments = {"timezone": zone, "catchup": catchup, "start_date": at - timedelta(days=1)}
    before = runs(plan(old, version, **arguments), 3, now)
    after = runs(plan(new, version, **arguments), 5, now, before[-1] if before else None)
    assert after or new == "@once"
    for earlier, later in pairwise(before + after):
        assert earlier.logical_date < later.logical_date
        assert earlier.run_after < later.run_after
        assert later.data_interval_start <= later.data_interval_end


def ticks_by_the_minute(minutes, hours, zone, at):
    """The daylight-saving rules, applied to each quarter of an hour for two days around `at`."""
    quarters = [at + timedelta(minutes=15 * step) for step in range(-200, 200)]
    walls = [moment.astimezone(zone).replace(tzinfo=None, fold=0) for moment in quarters]
    shown = dict(zip(walls, quarters, strict=True))  # The later of two with one wall time wins.
    if hours == range(24):
        return {tick for tick, wall in zip(quarters, walls, strict=True) if wall.minute in minutes}
    ticks = set()
    for step in range(390):
        wall = walls[0] + timedelta(minutes=15 * step)
        if wall.minute in minutes and wall.hour in hours:
            ticks.add(shown.get(wall, quarters[step]))
    return ticks


@seeded
@given(
    st.sampled_from(CLOCK_CHANGES),
    st.sets(st.sampled_from([0, 15, 30, 45]), min_size=1),
    st.just(range(24)) | st.sets(st.sampled_from([0, 1, 2, 3, 4, 23]), min_size=1),
    st.integers(-40, 40),
)
def test_a_cron_has_the_same_ticks_from_wherever_it_is_asked(change, minutes, hours, offset):
    zone, at = ZoneInfo(change[0]), change[1]
    ticks = ticks_by_the_minute(minutes, hours, zone, at)
    cron = CronCadence(f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *", zone)
    moment = at + timedelta(minutes=5 * offset)
    assert cron.after(moment) == min(tick for tick in ticks if tick > moment)
    assert cron.before(moment) == max(tick for tick in ticks if tick < moment)
    assert cron.at_or_after(moment) == min(tick for tick in ticks if tick >= moment)
    assert cron.at_or_before(moment) == max(tick for tick in ticks if tick <= moment)


@seeded
@given(st.dates(datetime(2019, 1, 1).date(), NOW.date()), st.integers(1, 14))
def test_monthly_steps_taken_at_once_land_where_single_steps_do(day, months):
    step = start = datetime(day.year, day.month, day.day, tzinfo=UTC)
    delta = relativedelta(months=months)
    while step + delta <= NOW:
        step += delta
    assert DeltaCadence(delta, 3).latest_start(NOW, start) == max(step - delta, start)


@pytest.mark.parametrize("version", [2, 3])
def test_a_manual_run_just_after_a_skipped_time_covers_the_day_before(version):
    daily = plan(CronDataIntervalTimetable("0 2 * * *", "America/New_York"), version)
    interval = daily.manual_interval(utc("2024-03-10 07:30"))
    assert interval == (utc("2024-03-09 07:00"), utc("2024-03-10 07:00"))


@pytest.mark.parametrize("version", [2, 3])
def test_after_a_long_pause_only_the_latest_run_is_due(version):
    daily = plan("@daily", version, catchup=False)
    last = daily.next_run(None, utc("2024-02-01"))
    due = [run for run in runs(daily, 5, NOW, last) if run.run_after <= NOW]
    assert [run.run_after for run in due] == [NOW]


def test_several_crons_with_an_interval_lose_no_run():
    both = MultipleCronTriggerTimetable(
        "0 1 * * *", "0 2 * * *", timezone="UTC", interval=timedelta(1)
    )
    assert [run.run_after.hour for run in runs(plan(both, 3), 4, NOW)] == [2, 1, 2, 1]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("catchup", [True, False])
def test_a_cron_with_a_year_starts_and_ends(version, catchup):
    quarterly = plan("0 0 1 */3 * 0 2030", version, catchup=catchup)
    months = [run.logical_date.month for run in runs(quarterly, 9, NOW)]
    assert months == ([1, 4, 7] if version == 2 else [1, 4, 7, 10])
    assert quarterly.manual_interval(NOW) == (NOW, NOW)


@pytest.mark.parametrize("delta", [timedelta(days=365_000), relativedelta(years=1000)])
def test_there_is_no_run_past_the_calendar(delta):
    assert len(runs(plan(delta), 20, NOW)) == 7
    assert plan(delta).manual_interval(utc("0500-01-01")) == (utc("0500-01-01"),) * 2


@pytest.mark.parametrize(
    ("run_immediately", "now", "first"),
    [
        (False, "2024-06-01 08:00", "2024-06-01 06:00"),
        (False, "2024-06-01 09:00", "2024-06-02 06:00"),
        (True, "2024-06-01 23:00", "2024-06-01 06:00"),
        (timedelta(hours=1), "2024-06-01 07:00", "2024-06-01 06:00"),
        (timedelta(0), "2024-06-01 06:01", "2024-06-02 06:00"),
    ],
)
def test_the_first_run_of_a_dag_with_no_start_date(run_immediately, now, first):
    timetable = CronTriggerTimetable("0 6 * * *", timezone="UTC", run_immediately=run_immediately)
    assert plan(timetable, 3, start_date=None).next_run(None, utc(now)).run_after == utc(first)


def test_continuous_runs_cover_the_time_since_the_last():
    continuous = plan("@continuous")
    first = continuous.next_run(None, NOW)
    second = continuous.next_run(first, NOW + timedelta(minutes=1))
    assert continuous.is_continuous
    assert (second.logical_date, second.run_after) == (NOW, NOW + timedelta(minutes=1))


@settings(seeded, max_examples=60)
@given(
    cron=crons
    | st.sampled_from(["0 9 L * *", "0 9 * * fri#2", "0 0 1,15 * 1", "5 4 * * * 1,2 2024"]),
    change=st.sampled_from(CLOCK_CHANGES),
    hours=st.tuples(st.integers(0, 100), st.integers(0, 100)),
    kind=st.sampled_from([CronDataIntervalTimetable, CronTriggerTimetable]),
)
def test_runs_are_counted_without_being_listed(cron, change, hours, kind):
    zone, moment = change
    unit = timedelta(hours=1 if cron.endswith("* *") and "L" not in cron else 7)
    first, last = moment - hours[0] * unit, moment + hours[1] * unit
    schedule = plan(kind(cron, timezone=zone))
    count = len(list(schedule.runs_between(first, last, last)))
    assert not schedule.surely_has_more(count, first, last)
    assert count < 2 or schedule.surely_has_more(count - 2, first, last)


@pytest.mark.parametrize("schedule", ["@daily", "* * * * * *", "0 9 * * 1-5", timedelta(hours=1)])
def test_centuries_are_known_to_hold_too_many_runs(schedule):
    assert plan(schedule).surely_has_more(100_000, utc("1200-01-01"), NOW)
