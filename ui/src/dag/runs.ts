import { toMs } from "@/data/time";
import type { Run } from "@/gen/tradewind/v1/resources_pb";

/** The date by which runs are ordered. */
export const dateOf = (run: Run): number => toMs(run.logicalDate ?? run.runAfter ?? 0);

/** In milliseconds; unset until it starts. */
export function durationOf({ startedAt, endedAt }: Run, now: number): number | undefined {
  return startedAt && Math.max(0, toMs(endedAt ?? now) - toMs(startedAt));
}
