/** What can be done to many rows. Each is a series of calls, any of which may be refused. */

import { CircleCheck, CircleX, type LucideIcon, RotateCcw, Trash2 } from "lucide-react";
import type { Permission } from "@/data/caller";
import { runKey } from "@/data/changes";
import { call } from "@/data/client";
import { instanceName } from "@/data/instances";
import type { Run, TaskInstance } from "@/gen/tradewind/v1/resources_pb";
import { type Changes, RunService } from "@/gen/tradewind/v1/run_service_pb";
import { runStateOf, taskStateOf } from "@/kit/states";

const { clearTaskInstances, markTaskInstances, markRun, deleteRun } = RunService.method;

/** One call, for some of the rows. */
export interface Step<Row> {
  rows: Row[];
  name: string;
  send(mode: { dryRun: boolean; option: boolean }): Promise<{ changes?: Changes }>;
}

export interface Operation<Row> {
  verb: string;
  icon: LucideIcon;
  permission: Permission;
  description: string;
  danger?: boolean;
  /** It has no dry run. */
  isBlind?: boolean;
  /** Its one choice, and whether that is on at first. */
  option?: { label: string; isUsual(rows: Row[]): boolean };
  steps(rows: Row[]): Step<Row>[];
}

type Mode = Parameters<Step<unknown>["send"]>[0];
type RunName = { dagId: string; runId: string };

const eachRun =
  (send: (run: RunName, mode: Mode) => Promise<{ changes?: Changes }>) => (runs: Run[]) =>
    runs.map((run) => ({
      rows: [run],
      name: `${run.dagId} · ${run.runId}`,
      send: (mode: Mode) => send({ dagId: run.dagId, runId: run.runId }, mode),
    }));

type Selection = RunName & { taskIds: string[]; mapIndexes: number[] };

/** Instances that one selection can name go together, so that each run changes in few commits. */
const eachGroup =
  (send: (selection: Selection, mode: Mode) => Promise<{ changes?: Changes }>) =>
  (instances: TaskInstance[]) => {
    const groups = new Map<string, [TaskInstance, ...TaskInstance[]]>();
    for (const each of instances) {
      const key = `${each.mapIndex < 0 ? "" : each.taskId}\n${runKey(each)}`;
      if (!groups.get(key)?.push(each)) groups.set(key, [each]);
    }
    return [...groups.values()].map((rows) => {
      const [{ dagId, runId }] = rows;
      const taskIds = [...new Set(rows.map((each) => each.taskId))];
      const mapIndexes = [...new Set(rows.map((each) => each.mapIndex))].filter(
        (index) => index >= 0,
      );
      const more = rows.length > 1 ? ` and ${rows.length - 1} more` : "";
      return {
        rows,
        name: `${dagId} · ${runId} · ${instanceName(rows[0])}${more}`,
        send: (mode: Mode) => send({ dagId, runId, taskIds, mapIndexes }, mode),
      };
    });
  };

const CLEAR = {
  verb: "Clear",
  icon: RotateCcw,
  permission: "runs.edit",
  description: "Cleared tasks run again, with all their retries. Earlier attempts and logs stay.",
} as const;
const MARKS = (["success", "failed"] as const).map((state) => ({
  state,
  verb: `Mark as ${state}`,
  icon: state === "success" ? CircleCheck : CircleX,
  permission: "runs.edit" as const,
  description: "Running attempts are stopped.",
  danger: state === "failed",
}));

export const runOperations: Operation<Run>[] = [
  {
    ...CLEAR,
    option: {
      label: "Only failed tasks",
      isUsual: (runs) => runs.every((run) => run.state === runStateOf("failed")),
    },
    steps: eachRun((selection, { dryRun, option }) =>
      call(clearTaskInstances, { selection, dryRun, onlyFailed: option, recursive: true }),
    ),
  },
  ...MARKS.map(({ state, ...mark }) => ({
    ...mark,
    steps: eachRun((run, { dryRun }) =>
      call(markRun, { ...run, dryRun, state: runStateOf(state) }),
    ),
  })),
  {
    verb: "Delete",
    icon: Trash2,
    permission: "runs.delete",
    description:
      "They are deleted for good, with their task instances, XComs and logs. A run that has not ended is left.",
    danger: true,
    isBlind: true,
    steps: eachRun((run) => call(deleteRun, run).then(() => ({}))),
  },
];

export const instanceOperations: Operation<TaskInstance>[] = [
  {
    ...CLEAR,
    option: { label: "Downstream tasks too", isUsual: () => true },
    steps: eachGroup((selection, { dryRun, option }) =>
      call(clearTaskInstances, {
        selection: { ...selection, downstream: option },
        dryRun,
        recursive: true,
      }),
    ),
  },
  ...MARKS.map(({ state, ...mark }) => ({
    ...mark,
    steps: eachGroup((selection, { dryRun }) =>
      call(markTaskInstances, { selection, dryRun, state: taskStateOf(state) }),
    ),
  })),
];
