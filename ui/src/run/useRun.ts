import { useCan } from "@/data/caller";
import { usePagedRpc, useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { usePanes } from "@/task/panes";

export type RunData = ReturnType<typeof useRun>;

/** All that the page and the panel show. The panel has no room for drawings. */
export function useRun(name: { dagId: string; runId: string }, hasDrawings: boolean) {
  const { dagId, runId } = name;
  const query = useRpc(RunService.method.getRun, { dagId, runId });
  const dagQuery = useRpc(DagService.method.getDag, { dagId, includeInactive: true });
  const run = query.data?.run;
  const callbacks = usePagedRpc(
    RunService.method.listAttempts,
    { dagId, runId, onlyCallbacks: true },
    (page) => page.attempts,
    // The watch does not report callbacks, but they begin as the run ends.
    { live: { stale: (changes) => changes.runsOf(dagId).some((each) => each.runId === runId) } },
  ).items;
  const hasCallbacks = useCan()("logs.read", run?.team, dagId) && callbacks.length > 0;
  const panes = usePanes([
    { id: "tasks", label: "Tasks" },
    hasDrawings && { id: "graph", label: "Graph" },
    hasDrawings && { id: "gantt", label: "Gantt" },
    hasCallbacks && { id: "callbacks", label: "Callbacks", count: callbacks.length },
    { id: "details", label: "Details" },
  ]);
  return { query, run, dagQuery, dag: dagQuery.data?.dag, callbacks, panes };
}
