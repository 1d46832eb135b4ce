import { useState } from "react";
import { useCan } from "@/data/caller";
import { useAction } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Badge } from "@/kit/feedback";
import { Switch } from "@/kit/fields";
import { UnpauseDialog } from "./dialogs";

/** On while the DAG is active. Pausing loses nothing, so only unpausing asks first. */
export function PauseSwitch({ dag }: { dag: Dag }) {
  const { dagId, team, paused } = dag;
  const [isAsking, setAsking] = useState(false);
  const pause = useAction(DagService.method.pauseDag, { success: `Paused ${dagId}` });
  if (!useCan()("dags.edit", team, dagId) || !dag.active) {
    return paused ? <Badge>Paused</Badge> : null;
  }
  return (
    <>
      <Switch
        aria-label={`${dagId} is active`}
        title={paused ? "Unpause" : "Pause"}
        checked={!paused && !pause.isPending}
        onChange={() => (paused ? setAsking(true) : pause.mutate({ dagId }))}
      />
      {isAsking && <UnpauseDialog dag={dag} onClose={() => setAsking(false)} />}
    </>
  );
}
