import { useState } from "react";
import { address } from "@/data/addresses";
import { navigate } from "@/data/location";
import { useAction } from "@/data/rpc";
import { counted } from "@/data/text";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { ErrorNotice, Loading } from "@/kit/feedback";
import { Field, Input } from "@/kit/fields";
import { usePreview } from "./usePreview";

const { deleteDag } = DagService.method;

export default function DeleteDagDialog({ dagId, onClose }: { dagId: string; onClose(): void }) {
  const [typed, setTyped] = useState("");
  const { data, error, isCurrent } = usePreview(deleteDag, { dagId, dryRun: true });
  const action = useAction(deleteDag, {
    success: ({ runCount }) => `Deleted ${counted(runCount, "run")} of ${dagId}`,
    inlineError: true,
    onSuccess({ stillDefined }) {
      onClose();
      if (!stillDefined) navigate(address(["dags"]), { replace: true });
    },
  });
  return (
    <ConfirmDialog
      title={`Delete ${dagId}?`}
      confirm="Delete"
      danger
      disabled={!isCurrent || typed.trim() !== dagId}
      action={action}
      onConfirm={() => action.mutate({ dagId })}
      onClose={onClose}
    >
      <ErrorNotice error={error} />
      {!data && !error && <Loading />}
      {data && (
        <p>
          This deletes <strong>{counted(data.runCount, "run")}</strong> for good, with their logs
          and the DAG's backfills.{" "}
          {data.stillDefined &&
            "A file still defines the DAG, so it stays, paused and with its schedule at the beginning."}
        </p>
      )}
      <Field label="Type the DAG's id to confirm">
        <Input value={typed} onChange={(event) => setTyped(event.target.value)} />
      </Field>
    </ConfirmDialog>
  );
}
