import { useState } from "react";
import { useAction } from "@/data/rpc";
import { counted } from "@/data/text";
import { type Asset, AssetService } from "@/gen/tradewind/v1/asset_service_pb";
import { CodeEditor } from "@/kit/CodeEditor";
import { ConfirmDialog } from "@/kit/Dialog";
import { Field } from "@/kit/fields";

const MOST_NAMED = 5;

function effectOf({ scheduledDagIds: dagIds }: Asset): string {
  if (dagIds.length === 0) return "It says that the asset was updated.";
  const named = dagIds.length > MOST_NAMED ? counted(dagIds.length, "DAG") : dagIds.join(", ");
  return `It says that the asset was updated, which may start ${named}.`;
}

export function EventDialog({ asset, onClose }: { asset: Asset; onClose(): void }) {
  const [extra, setExtra] = useState("");
  const action = useAction(AssetService.method.createAssetEvent, {
    success: "Created the event.",
    inlineError: true,
    onSuccess: onClose,
  });
  const { team, name } = asset;
  return (
    <ConfirmDialog
      size="medium"
      title={`Create an event of ${name}`}
      description={effectOf(asset)}
      confirm="Create"
      action={action}
      onConfirm={() => action.mutate({ team, name, extraJson: extra.trim() })}
      onClose={onClose}
    >
      <Field label="Extra" hint="Optional: a JSON object, which the runs that it starts can read.">
        <CodeEditor label="Extra" language="json" value={extra} onChange={setExtra} />
      </Field>
    </ConfirmDialog>
  );
}
