import { ChartGantt } from "lucide-react";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { EmptyState, ErrorState, Loading } from "@/kit/feedback";
import { RunPicker, useChosenRun } from "../RunPicker";
import { select, useSelection } from "../selection";
import { WithPanel } from "../WithPanel";
import { Gantt } from "./Gantt";

export default function GanttView({ dag }: { dag: Dag }) {
  const chosen = useChosenRun(dag.dagId);
  const selection = useSelection();
  const { run, isPending, error } = chosen;
  if (!run) {
    if (error) return <ErrorState error={error} retry={chosen.listed.refetch} />;
    if (isPending) return <Loading />;
    return (
      <EmptyState icon={ChartGantt} title="No runs yet">
        Once it has run, this shows when each task waited and worked.
      </EmptyState>
    );
  }
  return (
    <Gantt
      run={run}
      selection={selection}
      onSelect={select}
      wrap={(chart) => (
        <WithPanel dag={dag} shownRun={run}>
          {chart}
        </WithPanel>
      )}
    >
      <RunPicker {...chosen} />
    </Gantt>
  );
}
