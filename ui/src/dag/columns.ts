/** The states of a run's tasks, which the grid shows as a column. */

import { formatNumber } from "@/data/text";
import type { GetGridResponse, GetGridResponse_Tally } from "@/gen/tradewind/v1/history_service_pb";
import type { TaskInstance, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { STATES, type StateName, taskStateName } from "@/kit/states";

/** By task id. */
export type Column = ReadonlyMap<string, TaskState | GetGridResponse_Tally>;

export function columnsOf({ taskIds, columns }: GetGridResponse): Map<string, Column> {
  return new Map(
    columns.map(({ runId, states, tallies }) => {
      const column = new Map<string, TaskState | GetGridResponse_Tally>();
      taskIds.forEach((id, place) => {
        if (states[place]) column.set(id, states[place]);
      });
      for (const tally of tallies) column.set(taskIds[tally.task] ?? "", tally);
      return [runId, column];
    }),
  );
}

/** A tally does not say which instance is in which state, so only a new read can update it. */
export function isTallied(column: Column, { taskId, mapIndex, iteration }: TaskInstance): boolean {
  return mapIndex >= 0 || iteration > 0 || typeof column.get(taskId) === "object";
}

export function withChanges(column: Column, instances: TaskInstance[]): Column {
  const plain = instances.filter((each) => !isTallied(column, each));
  if (!plain.length) return column;
  const changed = new Map(column);
  for (const { taskId, state } of plain) changed.set(taskId, state);
  return changed;
}

// Several instances show as the first of these that any is in: what needs attention, what is
// going on, what is to come, and what is over.
const BY_URGENCY: StateName[] = [
  "failed",
  "upstream_failed",
  "up_for_retry",
  "running",
  "restarting",
  "deferred",
  "up_for_reschedule",
  "queued",
  "scheduled",
  "none",
  "success",
  "skipped",
  "removed",
];

export const byUrgency = (a: StateName, b: StateName) =>
  BY_URGENCY.indexOf(a) - BY_URGENCY.indexOf(b);

export interface Summary {
  state: StateName;
  /** Most urgent first. */
  counts: [StateName, number][];
  total: number;
  /** Of a task in a loop; else 0. */
  iteration: number;
}

/** Unset if none of the tasks has an instance. */
export function summarize(
  column: Column | undefined,
  taskIds: readonly string[],
): Summary | undefined {
  const found = new Map<StateName, number>();
  let [total, iteration] = [0, 0];
  function count(state: TaskState, number: number) {
    const name = taskStateName(state);
    found.set(name, (found.get(name) ?? 0) + number);
    total += number;
  }
  for (const id of taskIds) {
    const cell = column?.get(id);
    if (typeof cell === "number") count(cell, 1);
    else if (cell) {
      for (const [state, number] of Object.entries(cell.counts)) count(Number(state), number);
      iteration = Math.max(iteration, cell.iteration);
    }
  }
  const counts = [...found].sort(([a], [b]) => byUrgency(a, b));
  return counts[0] && { state: counts[0][0], counts, total, iteration };
}

/** Such as `Failed` or `1 failed, 11 success`. */
export function inWords({ state, counts, total, iteration }: Summary): string {
  const each = counts.map(
    ([name, number]) => `${formatNumber(number)} ${STATES[name].label.toLowerCase()}`,
  );
  const words = total > 1 ? each.join(", ") : STATES[state].label;
  return iteration ? `${words}, iteration ${iteration}` : words;
}
