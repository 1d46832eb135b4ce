import { Link } from "wouter";
import { Note } from "@/actions/Note";
import { dagAddress, taskAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { useAction } from "@/data/rpc";
import { formatDuration, spanMs } from "@/data/time";
import type { Dag, Task, TaskInstance } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Markdown } from "@/kit/Markdown";
import { Card, Fact, Facts } from "@/kit/Page";
import { Time } from "@/kit/Time";
import styles from "./task.module.css";

const MOST_LINKED = 30;

export function TaskDetails(props: {
  instance: TaskInstance;
  team: string;
  dag?: Dag;
  task?: Task;
}) {
  const { instance, team, dag, task } = props;
  const { dagId, runId, taskId, mapIndex, iteration } = instance;
  const update = useAction(RunService.method.updateTaskInstance, { inlineError: true });
  const save = (note: string) =>
    update.mutateAsync({
      taskInstance: { dagId, runId, taskId, mapIndex, iteration, note },
      updateMask: { paths: ["note"] },
    });
  const links = (taskIds: string[]) => (
    <span className={styles.neighbours}>
      {taskIds.slice(0, MOST_LINKED).map((each) => (
        <Link key={each} href={taskAddress({ dagId, runId, taskId: each })}>
          {each}
        </Link>
      ))}
      {taskIds.length > MOST_LINKED && `and ${taskIds.length - MOST_LINKED} more`}
      {taskIds.length === 0 && "None"}
    </span>
  );
  const upstream = dag?.tasks.filter((each) => each.downstreamTaskIds.includes(taskId)) ?? [];
  return (
    <div className={styles.cards}>
      <Card title="Task">
        <Facts list>
          <Fact label="Task id">{taskId}</Fact>
          <Fact label="Logical date">
            <Time value={instance.logicalDate} />
          </Fact>
          <Fact label="Started">
            <Time value={instance.startedAt} />
          </Fact>
          <Fact label="Ended">
            <Time value={instance.endedAt} />
          </Fact>
          {task && (
            <>
              <Fact label="Upstream">{links(upstream.map((each) => each.taskId))}</Fact>
              <Fact label="Downstream">{links(task.downstreamTaskIds)}</Fact>
              {settingsOf(task).map(([label, value]) => (
                <Fact key={label} label={label}>
                  {value}
                </Fact>
              ))}
              {task.subdagId && (
                <Fact label="Sub-DAG">
                  <Link href={dagAddress(task.subdagId)}>{task.subdagId}</Link>
                </Fact>
              )}
            </>
          )}
        </Facts>
        {dag && !task && <p className="muted">The DAG no longer has this task.</p>}
      </Card>
      <div className="stack">
        <Note note={instance.note} save={useCan()("runs.edit", team, dagId) ? save : undefined} />
        {task?.docMd && (
          <Card title="Documentation">
            <Markdown>{task.docMd}</Markdown>
          </Card>
        )}
      </div>
    </div>
  );
}

export function settingsOf(task: Task): [string, string][] {
  const delay = task.retryDelay ? `, after ${formatDuration(spanMs(task.retryDelay))}` : "";
  const backoff = task.retryBackoff ? `, growing ${task.retryBackoff} times` : "";
  const past = task.waitForDownstream ? "Yes, and on what follows it" : "Yes";
  const settings = {
    Operator: task.operator,
    Owner: task.owner,
    Role: (task.isSetup && "Setup") || (task.isTeardown && "Teardown"),
    "Trigger rule": task.triggerRule,
    Retries: task.retries ? `${task.retries}${delay}${backoff}` : "None",
    Timeout: task.executionTimeout && formatDuration(spanMs(task.executionTimeout)),
    "Depends on the past": task.dependsOnPast && past,
    Pool: `${task.pool}${task.poolSlots > 1 ? `, ${task.poolSlots} slots` : ""}`,
    Queue: task.queue,
    Priority: `${task.priority}`,
  };
  return Object.entries(settings).flatMap(([label, value]) => (value ? [[label, value]] : []));
}
