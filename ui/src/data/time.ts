/** Times and durations as text. Inside the UI both are milliseconds. */

import {
  type Duration,
  type Timestamp,
  timestampFromMs,
  timestampMs,
} from "@bufbuild/protobuf/wkt";
import { fromAbsolute, parseDateTime, toCalendarDateTime } from "@internationalized/date";

export type Moment = Timestamp | Date | number;
export type Precision = "date" | "minute" | "second";

const LENGTHS = { date: 10, minute: 16, second: 19 };
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function toMs(moment: Moment): number {
  if (typeof moment === "number") return moment;
  return moment instanceof Date ? moment.getTime() : timestampMs(moment);
}

export function spanMs(span: Duration): number {
  return Number(span.seconds) * SECOND + span.nanos / 1e6;
}

export function isZone(name: string): boolean {
  try {
    return Boolean(name && new Intl.DateTimeFormat("en", { timeZone: name }));
  } catch {
    return false;
  }
}

/** Such as `2026-03-08 14:05:09`, which sorts, and reads the same in every country. */
export function formatTime(moment: Moment, zone: string, precision: Precision = "second"): string {
  const local = toCalendarDateTime(fromAbsolute(toMs(moment), zone));
  return local.toString().slice(0, LENGTHS[precision]).replace("T", " ");
}

/** A date, or a date and time, on that zone's clocks. Of a time that occurs twice, the first. */
export function parseTime(text: string, zone: string): number | undefined {
  try {
    return parseDateTime(text.trim().replace(" ", "T")).toDate(zone).getTime();
  } catch {
    return undefined;
  }
}

/** An instant in an address, if it is one that the API takes. */
export function readInstant(text: string): Timestamp | undefined {
  const ms = Date.parse(text);
  const year = new Date(ms).getUTCFullYear();
  return year >= 1 && year <= 9999 ? timestampFromMs(ms) : undefined;
}

/** Such as `340ms`, `4.2s`, `3m 05s` or `2d 4h`. */
export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 9950) return `${(ms / SECOND).toFixed(1)}s`;
  const whole = Math.round(ms / SECOND) * SECOND;
  const count = (unit: number, within = Infinity) => Math.floor((whole % within) / unit);
  const padded = (unit: number, within: number) => `${count(unit, within)}`.padStart(2, "0");
  if (whole < MINUTE) return `${count(SECOND)}s`;
  if (whole < HOUR) return `${count(MINUTE)}m ${padded(SECOND, MINUTE)}s`;
  if (whole < DAY) return `${count(HOUR)}h ${padded(MINUTE, HOUR)}m`;
  return `${count(DAY)}d ${count(HOUR, DAY)}h`;
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [
  ["year", 365 * DAY],
  ["day", DAY],
  ["hour", HOUR],
  ["minute", MINUTE],
  ["second", SECOND],
] as const;

/** Such as `5m ago` or `in 3h`. */
export function formatRelative(moment: Moment, now: number): string {
  const ahead = toMs(moment) - now;
  if (Math.abs(ahead) < 5 * SECOND) return "now";
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ahead) >= size) ?? UNITS[4];
  return relative.format(Math.trunc(ahead / size), unit);
}

const ISO_TIME = /(?<![\w-])\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00/g;

/** A sentence of the server's with its times in this zone. One that is part of a run's id stays. */
export function withTimesIn(text: string, zone: string): string {
  return text.replace(ISO_TIME, (iso) =>
    Number.isNaN(Date.parse(iso)) ? iso : formatTime(Date.parse(iso), zone),
  );
}
