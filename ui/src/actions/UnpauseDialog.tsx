import { useAction } from "@/data/rpc";
import { counted } from "@/data/text";
import { toMs } from "@/data/time";
import { DagService, type ExplainUnpauseResponse } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { Notice } from "@/kit/feedback";
import { Time } from "@/kit/Time";
import { PreviewBox } from "./PreviewBox";
import { usePreview } from "./usePreview";

export default function UnpauseDialog({ dag, onClose }: { dag: Dag; onClose(): void }) {
  const { dagId } = dag;
  const preview = usePreview(DagService.method.explainUnpause, { dagId });
  const told = preview.data;
  const action = useAction(DagService.method.unpauseDag, {
    success: `Unpaused ${dagId}`,
    onSuccess: onClose,
    inlineError: true,
  });
  return (
    <ConfirmDialog
      title={`Unpause ${dagId}?`}
      confirm="Unpause"
      disabled={!preview.isCurrent && !preview.error}
      action={action}
      onConfirm={() => action.mutate({ dagId })}
      onClose={onClose}
    >
      <PreviewBox preview={preview} summary={told && summaryOf(told)}>
        {told?.dueDates.map((date) => (
          <li key={toMs(date)}>
            <span className="muted">Logical date</span> <Time value={date} />
          </li>
        ))}
      </PreviewBox>
      {told && told.dueDates.length > 1 && dag.catchup && (
        <Notice tone="warning">
          It catches up on every date that it missed, {dag.maxActiveRuns} at a time. To skip them,
          set <code>catchup=False</code> first.
        </Notice>
      )}
      {told?.nextRunAfter && (
        <p className="muted">
          The next scheduled run is due at <Time value={told.nextRunAfter} />.
        </p>
      )}
    </ConfirmDialog>
  );
}

function summaryOf(told: ExplainUnpauseResponse): string {
  const { dueDates, moreAreDue, queuedRunCount, runningRunCount } = told;
  const due = `${moreAreDue ? "More than " : ""}${counted(dueDates.length, "scheduled run")}`;
  const when = told.needsAssetEvents ? " as asset events arrive" : "";
  const sentences = [
    (dueDates.length > 0 || moreAreDue) && `${due} will start${when}.`,
    queuedRunCount > 0 && `${counted(queuedRunCount, "queued run")} will start.`,
    runningRunCount > 0 && `${counted(runningRunCount, "running run")} will go on.`,
    told.resumesBackfill && "Its backfill will go on.",
  ];
  return sentences.filter(Boolean).join(" ") || "No run starts now.";
}
