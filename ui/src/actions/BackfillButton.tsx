import { History } from "lucide-react";
import { useCan } from "@/data/caller";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { DialogButton } from "./DialogButton";
import { BackfillDialog } from "./dialogs";

export function hasDatesToFill(dag: Dag): boolean {
  const isByAssetsAlone = dag.assetExpression && !dag.nextRunAfter && !dag.timezone;
  return !["", "@once", "@continuous"].includes(dag.schedule) && !isByAssetsAlone;
}

export function BackfillButton({ dag }: { dag: Dag }) {
  const may = useCan()("backfills.edit", dag.team, dag.dagId);
  if (!may || !dag.active || !hasDatesToFill(dag)) return null;
  return (
    <DialogButton label="Backfill" icon={History}>
      {(close) => <BackfillDialog dagId={dag.dagId} onClose={close} />}
    </DialogButton>
  );
}
