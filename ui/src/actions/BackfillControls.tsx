import { Ban, Pause, Play } from "lucide-react";
import { useCan } from "@/data/caller";
import { useAction } from "@/data/rpc";
import { type Backfill, BackfillService } from "@/gen/tradewind/v1/backfill_service_pb";
import { Button } from "@/kit/Button";
import { ConfirmDialog } from "@/kit/Dialog";
import { DialogButton } from "./DialogButton";

const { pauseBackfill, unpauseBackfill, cancelBackfill } = BackfillService.method;

export function BackfillControls({ backfill, team }: { backfill: Backfill; team: string }) {
  const { backfillId, dagId, state } = backfill;
  const pause = useAction(pauseBackfill);
  const unpause = useAction(unpauseBackfill);
  const cancel = useAction(cancelBackfill, { inlineError: true });
  const isPaused = state === "paused";
  if (!useCan()("backfills.edit", team, dagId) || !(isPaused || state === "running")) return null;
  const toggle = isPaused ? unpause : pause;
  return (
    <>
      <Button
        size="small"
        icon={isPaused ? Play : Pause}
        onClick={() => toggle.mutate({ backfillId })}
      >
        {isPaused ? "Resume" : "Pause"}
      </Button>
      <DialogButton label="Cancel" icon={Ban} size="small">
        {(close) => (
          <ConfirmDialog
            title="Cancel this backfill?"
            description="No more of its runs start, and it cannot be resumed. Those that are running go on."
            confirm="Stop the backfill"
            danger
            action={cancel}
            onConfirm={() => cancel.mutate({ backfillId }, { onSuccess: close })}
            onClose={close}
          />
        )}
      </DialogButton>
    </>
  );
}
