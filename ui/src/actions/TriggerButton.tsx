import { Play } from "lucide-react";
import { useCan } from "@/data/caller";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { DialogButton } from "./DialogButton";
import { TriggerDialog } from "./dialogs";

/** A compact one is for a list, and stays on its page. Any other goes to the new run. */
export function TriggerButton({ dag, compact }: { dag: Dag; compact?: boolean }) {
  if (!useCan()("runs.create", dag.team, dag.dagId) || !dag.active) return null;
  const label = compact ? `Trigger ${dag.dagId}` : "Trigger";
  return (
    <DialogButton label={label} icon={Play} variant="primary" compact={compact}>
      {(close) => <TriggerDialog dagId={dag.dagId} stay={compact} onClose={close} />}
    </DialogButton>
  );
}
