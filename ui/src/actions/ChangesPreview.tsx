import { ArrowRight } from "lucide-react";
import { instanceKey } from "@/data/changes";
import { instanceName } from "@/data/instances";
import { counted, formatNumber } from "@/data/text";
import type { Changes } from "@/gen/tradewind/v1/run_service_pb";
import { StateBadge } from "@/kit/State";
import { taskStateName } from "@/kit/states";
import styles from "./actions.module.css";
import { PreviewBox } from "./PreviewBox";
import type { Preview } from "./usePreview";

const MOST_LISTED = 200;

export function describeChanges(changes: Changes | undefined): string {
  const { taskInstanceCount = 0n, runCount = 0n } = changes ?? {};
  const runs = runCount > 1 ? ` in ${counted(runCount, "run")}` : "";
  return `${counted(taskInstanceCount, "task instance")}${runs}`;
}

export function ChangesPreview(props: {
  preview: Preview<{ changes?: Changes }>;
  /** The run that the dialog is about. Others are named. */
  run: { dagId: string; runId: string };
  /** What to say if nothing would change. */
  nothing: string;
}) {
  const { preview, run, nothing } = props;
  const changes = preview.data?.changes;
  const listed = changes?.first.slice(0, MOST_LISTED) ?? [];
  const rest = Number(changes?.taskInstanceCount ?? 0) - listed.length;
  const summary = listed.length ? `${describeChanges(changes)} will change` : nothing;
  return (
    <PreviewBox preview={preview} summary={summary}>
      {listed.map(
        ({ taskInstance: each, newState }) =>
          each && (
            <li key={instanceKey(each)}>
              <span className={styles.subject}>
                {instanceName(each)}
                {(each.dagId !== run.dagId || each.runId !== run.runId) && (
                  <span className="muted small">
                    {each.dagId === run.dagId ? each.runId : `${each.dagId} · ${each.runId}`}
                  </span>
                )}
              </span>
              <span className="row">
                <StateBadge plain state={taskStateName(each.state)} />
                <ArrowRight size={13} className="muted" aria-label="becomes" />
                {taskStateName(newState) === "none" ? (
                  "Cleared"
                ) : (
                  <StateBadge plain state={taskStateName(newState)} />
                )}
              </span>
            </li>
          ),
      )}
      {rest > 0 && <li className="muted">and {formatNumber(rest)} more</li>}
    </PreviewBox>
  );
}
