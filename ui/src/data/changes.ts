import type { Run, TaskInstance } from "@/gen/tradewind/v1/resources_pb";
import type { WatchChangesResponse } from "@/gen/tradewind/v1/run_service_pb";

type RunName = Pick<Run, "dagId" | "runId">;
type InstanceName = Pick<TaskInstance, "dagId" | "runId" | "taskId" | "iteration" | "mapIndex">;

// A DAG's id holds no line break, so the run's id may hold anything.
export const runKey = (run: RunName) => `${run.dagId}\n${run.runId}`;
export const instanceKey = (each: InstanceName) =>
  `${each.taskId}\n${each.iteration}\n${each.mapIndex}\n${runKey(each)}`;

/** What the watch reported over a moment: each run and task instance in its latest state. */
export class Changes {
  /** By `runKey`, without conf or note. */
  readonly runs = new Map<string, Run>();
  /** By `instanceKey`, without note or attempt. */
  readonly instances = new Map<string, TaskInstance>();
  /** DAGs that were added, edited, removed, paused or unpaused, or whose next run has moved. */
  readonly dagIds = new Set<string>();
  importErrors = false;
  health = false;
  readonly #touched = new Set<string>();

  add(response: WatchChangesResponse): this {
    for (const run of response.runs) {
      this.runs.set(runKey(run), run);
      this.#touched.add(run.dagId).add(runKey(run));
    }
    for (const each of response.taskInstances) {
      this.instances.set(instanceKey(each), each);
      const run = runKey(each);
      this.#touched.add(each.dagId).add(run).add(`${run}\n${each.taskId}`);
    }
    for (const dagId of response.changedDagIds) this.dagIds.add(dagId);
    this.importErrors ||= response.importErrorsChanged;
    this.health ||= response.healthChanged;
    return this;
  }

  /** Whether a run or a task instance changed in this DAG, or in that run, or of that task. */
  touches(dagId: string, runId = "", taskId = ""): boolean {
    return this.#touched.has([dagId, runId, runId && taskId].filter(Boolean).join("\n"));
  }

  runsOf(dagId: string): Run[] {
    if (!this.touches(dagId)) return [];
    return [...this.runs.values()].filter((run) => run.dagId === dagId);
  }

  instancesOf(dagId: string, runId = ""): TaskInstance[] {
    if (!this.touches(dagId, runId)) return [];
    return [...this.instances.values()].filter(
      (each) => each.dagId === dagId && (!runId || each.runId === runId),
    );
  }

  /** The run as it is now; the same object if it did not change. */
  currentRun(run: Run): Run {
    const now = this.runs.get(runKey(run));
    return now ? { ...now, confJson: run.confJson, note: run.note } : run;
  }

  /** The task instance as it is now; the same object if it did not change. */
  currentInstance(instance: TaskInstance): TaskInstance {
    const now = this.instances.get(instanceKey(instance));
    const { note, latestAttempt, returnValueJson } = instance;
    return now ? { ...now, note, latestAttempt, returnValueJson } : instance;
  }
}

/** Like `map`, but gives the same array back if no item changed. */
export function mapChanged<Item>(items: Item[], change: (item: Item) => Item): Item[] {
  const changed = items.map(change);
  return changed.some((item, index) => item !== items[index]) ? changed : items;
}

/** The message with one field replaced; the same object if that is no change. */
export function withField<Message, Key extends keyof Message>(
  message: Message,
  key: Key,
  value: Message[Key],
): Message {
  return message[key] === value ? message : { ...message, [key]: value };
}
