import { useCan } from "@/data/caller";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { ErrorNotice, Loading } from "@/kit/feedback";
import { RunPicker, useChosenRun } from "../RunPicker";
import { select, useSelection } from "../selection";
import { WithPanel } from "../WithPanel";
import { TaskGraph } from "./TaskGraph";

export default function GraphView({ dag }: { dag: Dag }) {
  const chosen = useChosenRun(dag.dagId);
  const selection = useSelection();
  const runId = chosen.run?.runId;
  const mayReadRuns = useCan()("runs.read", dag.team, dag.dagId);
  if (chosen.isPending) return <Loading />;
  return (
    <>
      <ErrorNotice error={mayReadRuns && chosen.error} />
      <TaskGraph
        dag={dag}
        run={chosen.run}
        selectedId={selection.taskId}
        onSelect={(taskId) => select({ runId, taskId })}
        wrap={(drawing) => (
          <WithPanel dag={dag} shownRun={{ runId }}>
            {drawing}
          </WithPanel>
        )}
      >
        <RunPicker {...chosen} />
      </TaskGraph>
    </>
  );
}
