import { useAction } from "@/data/rpc";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { runStateOf } from "@/kit/states";
import { ChangesPreview } from "./ChangesPreview";
import type { Mark } from "./MarkMenu";
import { usePreview } from "./usePreview";

const { markRun } = RunService.method;

export default function MarkRunDialog(props: { run: Run; mark: Mark; onClose(): void }) {
  const { run, mark, onClose } = props;
  const request = { dagId: run.dagId, runId: run.runId, state: runStateOf(mark) };
  const preview = usePreview(markRun, { ...request, dryRun: true });
  const action = useAction(markRun, {
    success: `Marked the run as ${mark}`,
    onSuccess: onClose,
    inlineError: true,
  });
  return (
    <ConfirmDialog
      title={`Mark this run as ${mark}`}
      description="Its attempts are stopped. A running run first runs its teardowns."
      size="medium"
      confirm={`Mark as ${mark}`}
      danger={mark === "failed"}
      disabled={!preview.isCurrent}
      action={action}
      onConfirm={() => action.mutate(request)}
      onClose={onClose}
    >
      <ChangesPreview preview={preview} run={run} nothing="Its task instances keep their states." />
    </ConfirmDialog>
  );
}
