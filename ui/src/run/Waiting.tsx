import { Link } from "wouter";
import { taskAddress } from "@/data/addresses";
import { instanceName } from "@/data/instances";
import { useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { type Run, RunState, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Notice } from "@/kit/feedback";
import { Card } from "@/kit/Page";
import { StateIcon } from "@/kit/State";
import { taskStateName } from "@/kit/states";
import { Explanation } from "@/task/Explanation";
import styles from "./run.module.css";

const { SCHEDULED, UP_FOR_RETRY, UP_FOR_RESCHEDULE, DEFERRED, QUEUED, RUNNING, NONE } = TaskState;
// Those that wait for something outside the run. The others only wait their turn.
const HELD = [SCHEDULED, UP_FOR_RETRY, UP_FOR_RESCHEDULE, DEFERRED];
const MOST_SHOWN = 5;

/** What keeps an unfinished run from going on, in the scheduler's words. */
export function Waiting({ run }: { run: Run }) {
  const { dagId, runId } = run;
  const findings = useRpc(DagService.method.explain, { dagId, runId }).data?.findings ?? [];
  const active = useRpc(RunService.method.listTaskInstances, {
    dagId,
    runId,
    states: [...HELD, QUEUED, RUNNING],
  }).data?.taskInstances;
  const [ofRun, ...ofTasks] = findings;
  if (run.state === RunState.QUEUED && ofRun) {
    return (
      <Notice title="Why it is waiting">
        <Explanation>{ofRun.message}</Explanation>
      </Notice>
    );
  }
  const waiting = ofTasks.flatMap((finding) => {
    const isIt = (each: { taskId: string; mapIndex: number }) =>
      each.taskId === finding.taskId && each.mapIndex === finding.mapIndex;
    const state = active?.find(isIt)?.state ?? (finding.limit ? SCHEDULED : NONE);
    // With nothing under way, a task with no state waits for the past or for its date.
    const isStuck = active?.length === 0 && !finding.message.startsWith("It ended");
    return HELD.includes(state) || isStuck ? [{ finding, state }] : [];
  });
  if (waiting.length === 0) return null;
  return (
    <Card flush title="What is waiting, and why" className={styles.fixed}>
      <ul className={styles.waiting}>
        {waiting.slice(0, MOST_SHOWN).map(({ finding, state }) => (
          <li key={instanceName(finding)}>
            <span className={styles.culprit}>
              <StateIcon state={taskStateName(state)} />
              <Link href={taskAddress({ ...finding, dagId })}>{instanceName(finding)}</Link>
            </span>
            <span>
              <Explanation>{finding.message}</Explanation>
            </span>
          </li>
        ))}
        {waiting.length > MOST_SHOWN && <li className="muted">More are in the list below.</li>}
      </ul>
    </Card>
  );
}
