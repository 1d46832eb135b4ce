import { ScrollText } from "lucide-react";
import { Link } from "wouter";
import { TaskActions } from "@/actions/TaskActions";
import { taskAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { instanceKey } from "@/data/changes";
import { instanceName } from "@/data/instances";
import { useRpc } from "@/data/rpc";
import { counted } from "@/data/text";
import { type Run, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { LinkButton } from "@/kit/Button";
import { Card } from "@/kit/Page";
import { StateIcon } from "@/kit/State";
import { ErrorExcerpt } from "@/task/log/ErrorExcerpt";
import { hereWith } from "@/task/panes";
import styles from "./run.module.css";

const MOST_SHOWN = 4;

/** The tasks that failed by themselves, each with its error. Nothing if there are none. */
export function Failures({ run }: { run: Run }) {
  const { dagId, runId, team } = run;
  const hasLogs = useCan()("logs.read", team, dagId);
  const { data } = useRpc(RunService.method.listTaskInstances, {
    dagId,
    runId,
    states: [TaskState.FAILED],
    pageSize: MOST_SHOWN,
    includeTotalSize: true,
  });
  const failed = data?.taskInstances.filter((each) => each.state === TaskState.FAILED) ?? [];
  if (!data || failed.length === 0) return null;
  const all = data.totalSize > MOST_SHOWN && (
    <Link href={hereWith({ task_state: "failed" })}>List all of them below</Link>
  );
  return (
    <Card
      flush
      title={`${counted(data.totalSize, "task")} failed`}
      actions={all}
      className={styles.failures}
    >
      {failed.map((each, index) => {
        const attemptId = each.latestAttempt?.outcome === "failed" && each.latestAttempt.attemptId;
        // Many instances of a map often fail alike.
        const isNew = failed.findIndex((other) => other.reason === each.reason) === index;
        return (
          <div key={instanceKey(each)} className={styles.failure}>
            <div className="row wrap">
              <span className={styles.culprit}>
                <StateIcon state="failed" />
                <Link href={taskAddress(each)}>{instanceName(each)}</Link>
              </span>
              {hasLogs && (
                <LinkButton href={taskAddress(each)} icon={ScrollText} size="small">
                  Open the log
                </LinkButton>
              )}
              <TaskActions
                dag={run}
                runId={runId}
                taskIds={[each.taskId]}
                mapIndex={each.mapIndex}
                size="small"
              />
            </div>
            {each.reason && <p className={styles.reason}>{each.reason}</p>}
            {hasLogs && attemptId && isNew && (
              <ErrorExcerpt dagId={dagId} runId={runId} attemptId={attemptId} />
            )}
          </div>
        );
      })}
    </Card>
  );
}
