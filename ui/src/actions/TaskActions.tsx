import { RotateCcw } from "lucide-react";
import { useCan } from "@/data/caller";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import type { ButtonProps } from "@/kit/Button";
import { DialogButton } from "./DialogButton";
import { ClearDialog, MarkTasksDialog } from "./dialogs";
import { MarkMenu } from "./MarkMenu";

interface Props extends Pick<ButtonProps, "variant" | "size"> {
  dag: Pick<Dag, "dagId" | "team">;
  runId: string;
  taskIds: readonly string[];
  /** All the instances of a mapped task if unset, or -1. */
  mapIndex?: number;
}

export function TaskActions({ dag, runId, taskIds, mapIndex, variant, size }: Props) {
  if (!useCan()("runs.edit", dag.team, dag.dagId) || taskIds.length === 0) return null;
  const target = { dagId: dag.dagId, runId, taskIds, mapIndex };
  return (
    <>
      <DialogButton label="Clear" icon={RotateCcw} variant={variant} size={size}>
        {(close) => <ClearDialog target={target} onClose={close} />}
      </DialogButton>
      <MarkMenu size={size}>
        {(mark, close) => <MarkTasksDialog target={target} mark={mark} onClose={close} />}
      </MarkMenu>
    </>
  );
}
