import { dateOf } from "@/dag/runs";
import { type Changes, runKey } from "@/data/changes";
import type { Run } from "@/gen/tradewind/v1/resources_pb";

export const RUNS_PER_DAG = 14;

/** The latest runs of these DAGs once the changes are in; the same array if none touches them. */
export function withChanges(runs: Run[], dagIds: string[], changes: Changes): Run[] {
  const changed = dagIds.flatMap((dagId) => changes.runsOf(dagId));
  if (changed.length === 0) return runs;
  const known = [...new Map([...runs, ...changed].map((run) => [runKey(run), run])).values()];
  known.sort((one, other) => dateOf(one) - dateOf(other));
  return dagIds.flatMap((dagId) => known.filter((run) => run.dagId === dagId).slice(-RUNS_PER_DAG));
}
