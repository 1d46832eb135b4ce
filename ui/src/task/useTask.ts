import { useCan } from "@/data/caller";
import { useQueryState } from "@/data/location";
import { usePagedRpc, useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { usePanes } from "./panes";

export interface TaskName {
  dagId: string;
  runId: string;
  taskId: string;
  /** If it is unset for a mapped task, its instances are listed. */
  mapIndex?: number;
}

export type TaskData = ReturnType<typeof useTask>;

const { getRun, listTaskInstances, listAttempts } = RunService.method;
const WHOLE = { all: true };

/** All that the page and the panel show. The reads do not wait for each other. */
export function useTask({ dagId, runId, taskId, mapIndex = -1 }: TaskName) {
  const can = useCan();
  const [wanted] = useQueryState("iteration");
  const runQuery = useRpc(getRun, { dagId, runId });
  const dag = useRpc(DagService.method.getDag, { dagId, includeInactive: true }).data?.dag;
  const iterations = usePagedRpc(
    listTaskInstances,
    { dagId, runId, taskIds: [taskId], mapIndexes: [mapIndex], pageSize: 1000 },
    (page) => page.taskInstances,
    WHOLE,
  );
  const attemptList = usePagedRpc(
    listAttempts,
    { dagId, runId, taskId, mapIndex, pageSize: 1000 },
    (page) => page.attempts,
    WHOLE,
  );
  const instance =
    iterations.items.find((each) => `${each.iteration}` === wanted) ?? iterations.items.at(-1);
  const attempts = attemptList.items.filter((each) => each.iteration === instance?.iteration);
  const run = runQuery.data?.run;
  const team = run?.team ?? dag?.team;
  const hasLogs = can("logs.read", team, dagId);
  const panes = usePanes([
    hasLogs && { id: "log", label: "Log" },
    { id: "attempts", label: "Attempts", count: attempts.length || undefined },
    hasLogs && { id: "fields", label: "Rendered" },
    can("xcoms.read", team, dagId) && { id: "xcoms", label: "XComs" },
    { id: "details", label: "Details" },
  ]);
  const task = dag?.tasks.find((each) => each.taskId === taskId);
  const name = { dagId, runId, taskId, mapIndex };
  return {
    name,
    runQuery,
    run,
    dag,
    task,
    instance,
    iterations,
    attempts,
    attemptList,
    hasLogs,
    panes,
  };
}
