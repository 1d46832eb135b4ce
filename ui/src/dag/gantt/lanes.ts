import { SECOND } from "@/data/time";
import type { GetTimelineResponse_Span } from "@/gen/tradewind/v1/history_service_pb";
import type { StateName } from "@/kit/states";

/** One attempt, in milliseconds. What has not happened yet is unset. */
export interface Bar {
  tryNumber: number;
  queued: number;
  started: number | undefined;
  ended: number | undefined;
  outcome: string;
  state: StateName;
}

/** One task instance's attempts, oldest first. */
export interface Lane {
  taskId: string;
  mapIndex: number;
  iteration: number;
  /** Tells it from the task's other instances. */
  suffix: string;
  label: string;
  bars: Bar[];
}

const STATE_OF_OUTCOME: Record<string, StateName> = {
  success: "success",
  skipped: "skipped",
  deferred: "deferred",
  rescheduled: "up_for_reschedule",
  stopped: "removed",
};

/** In the order in which they were first queued. */
export function lanesOf(spans: GetTimelineResponse_Span[], onlyLatestTry: boolean): Lane[] {
  const lanes = new Map<string, Lane>();
  for (const { taskId, mapIndex, iteration, tryNumber, outcome, ...times } of spans) {
    const suffix = (mapIndex >= 0 ? ` [${mapIndex}]` : "") + (iteration ? ` #${iteration}` : "");
    const label = taskId + suffix;
    const lane = lanes.get(label) ?? { taskId, mapIndex, iteration, suffix, label, bars: [] };
    if (onlyLatestTry && lane.bars.at(-1)?.tryNumber !== tryNumber) {
      lane.bars = [];
      lanes.delete(label);
    }
    const queued = times.queuedAt * SECOND;
    // These are by an executor's clock, which may be behind the scheduler's.
    const started = times.startedAt ? Math.max(times.startedAt * SECOND, queued) : undefined;
    const ended = times.endedAt ? Math.max(times.endedAt * SECOND, started ?? queued) : undefined;
    const state = ended ? (STATE_OF_OUTCOME[outcome] ?? "failed") : started ? "running" : "queued";
    lane.bars.push({ tryNumber, queued, started, ended, outcome, state });
    lanes.set(label, lane);
  }
  return [...lanes.values()];
}

export const runningTime = ({ started, ended }: Bar, now: number) =>
  started ? (ended ?? now) - started : 0;
export const queuedTime = ({ queued, started, ended }: Bar, now: number) =>
  (started ?? ended ?? now) - queued;
