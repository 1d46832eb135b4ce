import fc from "fast-check";
import { expect, test } from "vitest";
import {
  DAY,
  formatDuration,
  formatRelative,
  formatTime,
  HOUR,
  parseTime,
  readInstant,
  withTimesIn,
} from "./time";

test("a time that is shown can be typed back, in any zone", () => {
  const zones = fc.constantFrom("UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe");
  fc.assert(
    fc.property(fc.integer({ min: 1e9, max: 2e9 }), zones, (seconds, zone) => {
      const text = formatTime(seconds * 1000, zone);
      const parsed = parseTime(text, zone) ?? Number.NaN;
      expect(formatTime(parsed, zone)).toBe(text);
      expect(Math.abs(parsed - seconds * 1000)).toBeLessThanOrEqual(HOUR);
    }),
  );
});

test("a skipped hour moves on, and a repeated one is the first", () => {
  const inNewYork = (text: string) => formatTime(parseTime(text, "America/New_York") ?? 0, "UTC");
  expect(inNewYork("2024-03-10T02:30")).toBe("2024-03-10 07:30:00");
  expect(inNewYork("2024-11-03 01:30")).toBe("2024-11-03 05:30:00");
  expect(parseTime("soon", "UTC")).toBeUndefined();
});

test("rounding carries into the next unit of a duration", () => {
  const spans = [-5, 340, 999.7, 9990, 59_600, 185_000, HOUR - 100, 2 * DAY + 4 * HOUR];
  expect(spans.map(formatDuration).join()).toBe("0ms,340ms,1.0s,10s,1m 00s,3m 05s,1h 00m,2d 4h");
});

test("a relative time says which way it lies", () => {
  expect([-90_000, 2000, 3.9 * HOUR].map((ms) => formatRelative(ms, 0))).toEqual([
    "1m ago",
    "now",
    "in 3h",
  ]);
});

test("times in a sentence move to the zone, and those in run ids do not", () => {
  const time = "2024-01-01T00:00:00+00:00";
  expect(withTimesIn(`Due at ${time}, held by manual__${time}.`, "Asia/Tokyo")).toBe(
    `Due at 2024-01-01 09:00:00, held by manual__${time}.`,
  );
});

test("a time in an address that the API cannot take is left out", () => {
  expect(readInstant("1970-01-01T01:01:00+01:00")?.seconds).toBe(60n);
  for (const text of ["", "soon", "+020000-01-01T00:00:00Z"]) {
    expect(readInstant(text)).toBeUndefined();
  }
});
