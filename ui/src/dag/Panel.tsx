import { Link } from "wouter";
import { TaskActions } from "@/actions/TaskActions";
import { address, runAddress, taskAddress } from "@/data/addresses";
import { counted } from "@/data/text";
import { spanMs } from "@/data/time";
import type { Dag, Task } from "@/gen/tradewind/v1/resources_pb";
import { Badge, EmptyState } from "@/kit/feedback";
import { Markdown } from "@/kit/Markdown";
import { Fact, Facts } from "@/kit/Page";
import { StateBadge } from "@/kit/State";
import { Table } from "@/kit/Table";
import { Duration } from "@/kit/Time";
import { byUrgency, inWords, summarize } from "./columns";
import styles from "./dag.module.css";
import type { Selection } from "./selection";
import { useColumns } from "./useColumns";

export default function Panel({ dag, runId, taskId, mapIndex }: Selection & { dag: Dag }) {
  const { dagId } = dag;
  if (!taskId) return runId && <Link href={runAddress({ dagId, runId })}>Open the run</Link>;
  if (!runId)
    return <Definition dagId={dagId} task={dag.tasks.find((each) => each.taskId === taskId)} />;
  if (dag.groups.some(({ groupId }) => groupId === taskId))
    return <Group dag={dag} runId={runId} groupId={taskId} />;
  return <Link href={taskAddress({ dagId, runId, taskId, mapIndex })}>Open the task instance</Link>;
}

function Group({ dag, runId, groupId }: { dag: Dag; runId: string; groupId: string }) {
  const { dagId } = dag;
  const [column] = useColumns(dagId, [runId]).columns;
  const taskIds = dag.tasks
    .filter(({ groupIds }) => groupIds.includes(groupId))
    .map(({ taskId }) => taskId);
  const whole = summarize(column, taskIds);
  const rows = taskIds
    .map((taskId) => ({ taskId, summary: summarize(column, [taskId]) }))
    .sort((a, b) => byUrgency(a.summary?.state ?? "none", b.summary?.state ?? "none"));
  return (
    <div className={styles.sheet}>
      <div className="row wrap">
        <h2>{groupId}</h2>
        {whole && <StateBadge state={whole.state} />}
      </div>
      <p className="muted small">
        A group of {counted(taskIds.length, "task")} in {runId}
      </p>
      <div className="row wrap">
        <TaskActions dag={dag} runId={runId} taskIds={taskIds} />
      </div>
      <Table
        label="The group's tasks"
        rows={rows}
        rowKey={({ taskId }) => taskId}
        rowHref={({ taskId }) => taskAddress({ dagId, runId, taskId })}
        columns={[
          {
            header: "Task",
            cell: ({ taskId }) => (
              <Link href={taskAddress({ dagId, runId, taskId })} className="truncate">
                {taskId}
              </Link>
            ),
          },
          {
            header: "State",
            cell: ({ summary }) =>
              summary && (
                <span className="row">
                  <StateBadge state={summary.state} plain />
                  {summary.total > 1 && (
                    <span className="muted small truncate">{inWords(summary)}</span>
                  )}
                </span>
              ),
          },
        ]}
      />
    </div>
  );
}

function Definition({ dagId, task }: { dagId: string; task: Task | undefined }) {
  if (!task) {
    return (
      <EmptyState title="The DAG has no such task now">
        Choose one of its cells to see an earlier run's.
      </EmptyState>
    );
  }
  return (
    <div className={styles.sheet}>
      <div className="row wrap">
        <h2>{task.displayName || task.taskId}</h2>
        {task.isMapped && <Badge>mapped</Badge>}
        {task.isSetup && <Badge>setup</Badge>}
        {task.isTeardown && <Badge>teardown</Badge>}
      </div>
      <Link href={address(["tasks"], { dag: dagId, task: task.taskId })}>
        Its instances in all runs
      </Link>
      <Facts list>
        <Fact label="Operator">{task.operator}</Fact>
        <Fact label="Owner">{task.owner}</Fact>
        <Fact label="Trigger rule">{task.triggerRule}</Fact>
        <Fact label="Retries">
          {task.retries}
          {task.retries > 0 && task.retryDelay && (
            <>
              , after <Duration ms={spanMs(task.retryDelay)} />
            </>
          )}
        </Fact>
        <Fact label="Timeout">
          <Duration ms={task.executionTimeout && spanMs(task.executionTimeout)} />
        </Fact>
        <Fact label="Pool">
          {task.pool}, {counted(task.poolSlots, "slot")}
        </Fact>
        <Fact label="Queue">{task.queue}</Fact>
        <Fact label="Priority">{`${task.priority}`}</Fact>
        <Fact label="Depends on past">{task.dependsOnPast ? "Yes" : "No"}</Fact>
        {task.subdagId && (
          <Fact label="Sub-DAG">
            <Link href={address(["dags", task.subdagId])}>{task.subdagId}</Link>
          </Fact>
        )}
      </Facts>
      {task.docMd && <Markdown>{task.docMd}</Markdown>}
    </div>
  );
}
