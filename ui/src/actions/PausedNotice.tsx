import { Play } from "lucide-react";
import type { ReactNode } from "react";
import { useCan } from "@/data/caller";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Notice } from "@/kit/feedback";
import { DialogButton } from "./DialogButton";
import { UnpauseDialog } from "./dialogs";

/** Nothing unless the DAG is paused. Its children say what follows from that. */
export function PausedNotice({ dag, children }: { dag: Dag; children: ReactNode }) {
  const may = useCan()("dags.edit", dag.team, dag.dagId);
  if (!dag.paused) return null;
  const unpause = may && (
    <DialogButton label="Unpause" icon={Play} size="small">
      {(close) => <UnpauseDialog dag={dag} onClose={close} />}
    </DialogButton>
  );
  return (
    <Notice tone="warning" action={unpause}>
      This DAG is paused. {children}
    </Notice>
  );
}
