import { useState } from "react";
import { useAction } from "@/data/rpc";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { taskStateOf } from "@/kit/states";
import styles from "./actions.module.css";
import { ChangesPreview, describeChanges } from "./ChangesPreview";
import type { Mark } from "./MarkMenu";
import { nameOf, type Scope, ScopeOptions, selectionOf, type Target } from "./scope";
import { usePreview } from "./usePreview";

const { markTaskInstances } = RunService.method;

export default function MarkTasksDialog(props: { target: Target; mark: Mark; onClose(): void }) {
  const { target, mark, onClose } = props;
  const [scope, setScope] = useState<Scope>({});
  const request = { selection: selectionOf(target, scope), state: taskStateOf(mark) };
  const preview = usePreview(markTaskInstances, { ...request, dryRun: true });
  const action = useAction(markTaskInstances, {
    success: ({ changes }) => `Changed ${describeChanges(changes)}`,
    onSuccess: onClose,
    inlineError: true,
  });
  return (
    <ConfirmDialog
      title={`Mark ${nameOf(target)} as ${mark}`}
      description="Running attempts are stopped, and what had failed downstream is cleared. No callback runs."
      size="medium"
      confirm={`Mark as ${mark}`}
      danger={mark === "failed"}
      disabled={!preview.isCurrent || !preview.data?.changes?.taskInstanceCount}
      action={action}
      onConfirm={() => action.mutate(request)}
      onClose={onClose}
    >
      <fieldset className={styles.options}>
        <legend>Include</legend>
        <ScopeOptions target={target} scope={scope} onChange={setScope} />
      </fieldset>
      <ChangesPreview preview={preview} run={target} nothing="No task instance would change." />
    </ConfirmDialog>
  );
}
