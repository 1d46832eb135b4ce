import { DAY, formatDuration, HOUR, MINUTE, SECOND } from "@/data/time";

const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

/** Round durations from 0 up to `span`, with at most `most` steps between them. */
export function ticksUpTo(span: number, most: number): { at: number; label: string }[] {
  const least = span / Math.max(most, 1);
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  return Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => ({
    at: index * step,
    label: index ? formatDuration(index * step).replace(/\.0(?=s)| 0+\w$/, "") : "0",
  }));
}
