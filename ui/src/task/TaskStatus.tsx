import { useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { type TaskInstance, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { Notice } from "@/kit/feedback";
import { Explanation } from "./Explanation";
import styles from "./task.module.css";

const { SUCCESS, RUNNING, FAILED, SKIPPED, UPSTREAM_FAILED, REMOVED, UP_FOR_RETRY } = TaskState;

/** Why it failed, did not run or is waiting. Nothing while all is well. */
export function TaskStatus({ instance }: { instance: TaskInstance }) {
  const { dagId, runId, taskId, mapIndex, state, reason } = instance;
  const didNotRun = [SKIPPED, UPSTREAM_FAILED, REMOVED].includes(state);
  const asks = ![SUCCESS, RUNNING, FAILED].includes(state) && !(didNotRun && reason);
  const { data } = useRpc(DagService.method.explain, { dagId, runId, taskId }, { enabled: asks });
  // A queued run has one finding, about itself.
  const finding = data?.findings.findLast((each) => !each.taskId || each.mapIndex === mapIndex);
  const words = (asks && finding?.message) || reason;
  if (!words || state === RUNNING) return null;
  const tone =
    state === FAILED
      ? "danger"
      : [UPSTREAM_FAILED, UP_FOR_RETRY].includes(state)
        ? "warning"
        : "info";
  const title =
    state === FAILED ? "Why it failed" : asks && !didNotRun ? "Why it is waiting" : undefined;
  return (
    <Notice tone={tone} title={title}>
      <span className={styles.words}>
        <Explanation>{words}</Explanation>
      </span>
    </Notice>
  );
}
