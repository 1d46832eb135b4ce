import { dagAddress, runAddress } from "@/data/addresses";
import { navigate } from "@/data/location";
import { useAction } from "@/data/rpc";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { Notice } from "@/kit/feedback";

export default function DeleteRunDialog({ run, onClose }: { run: Run; onClose(): void }) {
  const { dagId, runId } = run;
  const action = useAction(RunService.method.deleteRun, {
    success: "Deleted the run",
    inlineError: true,
    onSuccess() {
      onClose();
      // Otherwise it was the grid's panel, whose selection is in the query string.
      const wasOwnPage = location.pathname === runAddress(run);
      navigate(wasOwnPage ? dagAddress(dagId, "runs") : location.pathname, { replace: true });
    },
  });
  return (
    <ConfirmDialog
      title="Delete this run?"
      description={`${runId} is deleted for good, with its task instances, XComs and logs.`}
      confirm="Delete"
      danger
      disabled={!run.endedAt}
      action={action}
      onConfirm={() => action.mutate({ dagId, runId })}
      onClose={onClose}
    >
      {!run.endedAt && <Notice tone="warning">It has not ended. Mark it as failed first.</Notice>}
    </ConfirmDialog>
  );
}
