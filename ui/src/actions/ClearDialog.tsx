import { useState } from "react";
import { useAction, useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { RunState } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { Checkbox } from "@/kit/fields";
import styles from "./actions.module.css";
import { ChangesPreview, describeChanges } from "./ChangesPreview";
import { PausedNotice } from "./PausedNotice";
import { nameOf, type Scope, ScopeOptions, selectionOf, type Target } from "./scope";
import { usePreview } from "./usePreview";

const { clearTaskInstances, getRun } = RunService.method;

export default function ClearDialog({ target, onClose }: { target: Target; onClose(): void }) {
  const { dagId, runId, taskIds } = target;
  const { data, isPending } = useRpc(getRun, { dagId, runId });
  const dag = useRpc(DagService.method.getDag, { dagId, brief: true }).data?.dag;
  const [scope, setScope] = useState<Scope>({ downstream: Boolean(taskIds) });
  const [options, setOptions] = useState<Partial<Record<Option, boolean>>>({});
  const usual: Record<Option, boolean> = {
    // Whoever clears a failed run seldom wants the work that succeeded done again.
    onlyFailed: !taskIds && data?.run?.state === RunState.FAILED,
    onlyRunning: false,
    recursive: true,
    includeParent: false,
    runOnLatestVersion: false,
  };
  // Fixed as soon as it is known: if someone else clears the run, this must not widen.
  if (!isPending && options.onlyFailed === undefined) setOptions({ ...usual, ...options });
  const request = { selection: selectionOf(target, scope), ...usual, ...options };
  const preview = usePreview(clearTaskInstances, { ...request, dryRun: true }, !isPending);
  const clear = useAction(clearTaskInstances, {
    success: ({ changes }) => `Cleared ${describeChanges(changes)}`,
    onSuccess: onClose,
    inlineError: true,
  });
  const option = (key: Option, label: string) => (
    <Checkbox
      label={label}
      checked={request[key]}
      onChange={(on) => setOptions({ ...options, [key]: on })}
    />
  );
  return (
    <ConfirmDialog
      title={`Clear ${nameOf(target)}`}
      description="Cleared tasks run again, with all their retries. Earlier attempts and logs stay."
      size="medium"
      confirm="Clear"
      disabled={!preview.isCurrent || !preview.data?.changes?.taskInstanceCount}
      action={clear}
      onConfirm={() => clear.mutate(request)}
      onClose={onClose}
    >
      <div className={styles.columns}>
        <fieldset className={styles.options}>
          <legend>Include</legend>
          <ScopeOptions target={target} scope={scope} onChange={setScope} />
          {option("recursive", "Sub-DAGs and external markers")}
          {dag?.parentDagId && option("includeParent", "The parent DAG's task")}
        </fieldset>
        <fieldset className={styles.options}>
          <legend>Options</legend>
          {option("onlyFailed", "Only failed tasks")}
          {option("onlyRunning", "Only running tasks")}
          {data?.run?.commit && option("runOnLatestVersion", "Run the latest commit")}
        </fieldset>
      </div>
      <ChangesPreview
        preview={preview}
        run={target}
        nothing="No task instance fits these options."
      />
      {dag && <PausedNotice dag={dag}>Cleared tasks wait until it is unpaused.</PausedNotice>}
    </ConfirmDialog>
  );
}

type Option = "onlyFailed" | "onlyRunning" | "recursive" | "includeParent" | "runOnLatestVersion";
