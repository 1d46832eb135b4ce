import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type CalendarDate,
  getDayOfWeek,
  parseDate,
  startOfMonth,
  today,
} from "@internationalized/date";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { type CSSProperties, useMemo } from "react";
import { Link } from "wouter";
import { dagAddress } from "@/data/addresses";
import type { Changes } from "@/data/changes";
import { useQueryState } from "@/data/location";
import { useZone } from "@/data/preferences";
import { useRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import {
  type GetCalendarResponse_Period,
  HistoryService,
} from "@/gen/tradewind/v1/history_service_pb";
import { type Dag, RunState } from "@/gen/tradewind/v1/resources_pb";
import { Button, IconButton } from "@/kit/Button";
import { Loaded } from "@/kit/feedback";
import { Toolbar } from "@/kit/Page";
import { StateBadge, StateIcon } from "@/kit/State";
import { runStateName, stateColor } from "@/kit/states";
import { Time } from "@/kit/Time";
import { useIsPhone } from "@/kit/useIsPhone";
import chart from "../charts.module.css";
import styles from "./calendar.module.css";

// A day takes the look of the first of these that any of its runs is in.
const BY_URGENCY = [RunState.FAILED, RunState.RUNNING, RunState.QUEUED, RunState.SUCCESS];
const WEEKDAYS = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"];
const monthName = new Intl.DateTimeFormat("en", {
  month: "long",
  year: "numeric",
  timeZone: "UTC",
});

interface Day {
  date: CalendarDate;
  start: number;
  end: number;
}

function daysOf(month: CalendarDate, zone: string): Day[] {
  const length = month.calendar.getDaysInMonth(month);
  const starts = Array.from({ length: length + 1 }, (_, days) =>
    month.add({ days }).toDate(zone).getTime(),
  );
  return starts
    .slice(1)
    .map((end, days) => ({ date: month.add({ days }), start: starts[days] ?? end, end }));
}

export default function CalendarView({ dag }: { dag: Dag }) {
  const { dagId } = dag;
  const zone = useZone();
  const [count, ahead] = useIsPhone() ? [2, 0] : [12, 1];
  const now = today(zone);
  const usual = startOfMonth(now).add({ months: ahead }).toString().slice(0, 7);
  const [given, setLast] = useQueryState("until", usual);
  const last = /^[12]\d{3}-(0[1-9]|1[0-2])$/.test(given) ? given : usual;
  const step = (months: number) =>
    setLast(parseDate(`${last}-01`).add({ months }).toString().slice(0, 7));
  const months = useMemo(() => {
    const first = parseDate(`${last}-01`).subtract({ months: count - 1 });
    return Array.from({ length: count }, (_, months) => daysOf(first.add({ months }), zone));
  }, [last, count, zone]);
  // A zone may skip a whole day, which then has no period.
  const times = useMemo(
    () => [...new Set(months.flat().flatMap(({ start, end }) => [start, end]))],
    [months],
  );
  const live = {
    stale: (changes: Changes) => changes.dagIds.has(dagId) || changes.runsOf(dagId).length > 0,
  };
  const calendar = useRpc(
    HistoryService.method.getCalendar,
    { dagId, boundaries: times.map(timestampFromMs) },
    { live },
  );
  const legend = (
    <span className={chart.legend}>
      {BY_URGENCY.toReversed().map((state) => (
        <StateBadge key={state} state={runStateName(state)} plain />
      ))}
      <span className="row">
        <i className={styles.planned} /> Planned
      </span>
    </span>
  );
  return (
    <>
      <Toolbar end={legend}>
        <IconButton
          variant="default"
          icon={ChevronLeft}
          label="Earlier months"
          onClick={() => step(-count)}
        />
        <IconButton
          variant="default"
          icon={ChevronRight}
          label="Later months"
          onClick={() => step(count)}
        />
        <Button disabled={last === usual} onClick={() => setLast(usual)}>
          Today
        </Button>
        <span className="muted small">By logical date, {zone}</span>
      </Toolbar>
      <Loaded query={calendar}>
        {({ periods, plannedUntil }) => (
          <>
            {(plannedUntil || dag.paused) && (
              <p className="muted small">
                {dag.paused && "While it is paused, no planned run starts. "}
                {plannedUntil && (
                  <>
                    Planned runs are shown up to <Time value={plannedUntil} precision="minute" />.
                  </>
                )}
              </p>
            )}
            <div className={styles.months}>
              {months.map((days) => {
                const first = (days[0] as Day).date;
                return (
                  <section key={`${first}`} className={styles.month}>
                    <h2>{monthName.format(first.toDate("UTC"))}</h2>
                    {WEEKDAYS.map((name) => (
                      <small key={name}>{name}</small>
                    ))}
                    {days.map((day) => (
                      <DayCell
                        key={day.date.day}
                        dagId={dagId}
                        day={day}
                        period={day.end > day.start ? periods[times.indexOf(day.start)] : undefined}
                        isToday={day.date.compare(now) === 0}
                      />
                    ))}
                  </section>
                );
              })}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

interface DayProps {
  dagId: string;
  day: Day;
  period: GetCalendarResponse_Period | undefined;
  isToday: boolean;
}

function DayCell({ dagId, day: { date, start, end }, period, isToday }: DayProps) {
  const { counts = {}, planned = 0 } = period ?? {};
  const present = BY_URGENCY.filter((state) => counts[state]);
  const words = present.map(
    (state) => `${formatNumber(counts[state] ?? 0)} ${runStateName(state)}`,
  );
  if (planned) words.push(`${formatNumber(planned)} planned`);
  const title = `${date}: ${words.join(", ") || "no runs"}`;
  const state = present[0] && runStateName(present[0]);
  const style = {
    gridColumnStart: date.day === 1 ? getDayOfWeek(date, "en", "mon") + 1 : undefined,
    "--state": state && stateColor(state),
  } as CSSProperties;
  const shared = { title, style, "aria-current": isToday ? ("date" as const) : undefined };
  if (!state) {
    return (
      <span className={planned ? styles.planned : undefined} {...shared}>
        {date.day}
      </span>
    );
  }
  const range = { from: new Date(start).toISOString(), until: new Date(end - 1).toISOString() };
  return (
    <Link href={dagAddress(dagId, "grid", range)} aria-label={`${date.day}, ${title}`} {...shared}>
      {date.day}
      <StateIcon state={state} size={11} decorative />
    </Link>
  );
}
