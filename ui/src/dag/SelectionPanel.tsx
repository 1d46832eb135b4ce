import { Link } from "wouter";
import { TaskActions } from "@/actions/TaskActions";
import { address, runAddress, taskAddress } from "@/data/addresses";
import { counted } from "@/data/text";
import type { Dag, Task } from "@/gen/tradewind/v1/resources_pb";
import { EmptyState } from "@/kit/feedback";
import { Markdown } from "@/kit/Markdown";
import { Fact, Facts } from "@/kit/Page";
import { StateBadge } from "@/kit/State";
import { Table } from "@/kit/Table";
import { RunPanel } from "@/run/RunPanel";
import { Panel } from "@/task/Panel";
import { settingsOf } from "@/task/TaskDetails";
import { TaskPanel } from "@/task/TaskPanel";
import { byUrgency, inWords, summarize } from "./columns";
import type { Selection } from "./selection";
import { useColumns } from "./useColumns";

export default function SelectionPanel({ dag, runId, taskId, mapIndex }: Selection & { dag: Dag }) {
  const { dagId } = dag;
  if (!taskId) return runId && <RunPanel key={runId} dagId={dagId} runId={runId} />;
  if (!runId)
    return <Definition dagId={dagId} task={dag.tasks.find((each) => each.taskId === taskId)} />;
  if (dag.groups.some(({ groupId }) => groupId === taskId))
    return <Group dag={dag} runId={runId} groupId={taskId} />;
  return <TaskPanel dagId={dagId} runId={runId} taskId={taskId} mapIndex={mapIndex} />;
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
    <Panel
      title={groupId}
      href={runAddress({ dagId, runId })}
      badges={whole && <StateBadge state={whole.state} />}
      subtitle={`A group of ${counted(taskIds.length, "task")} in ${runId}`}
      actions={<TaskActions dag={dag} runId={runId} taskIds={taskIds} size="small" />}
    >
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
    </Panel>
  );
}

function Definition({ dagId, task }: { dagId: string; task: Task | undefined }) {
  if (!task) {
    return (
      <EmptyState title="The DAG has no such task now">
        Choose one of its cells to see it in an earlier run.
      </EmptyState>
    );
  }
  const instances = address(["tasks"], { dag: dagId, task: task.taskId });
  return (
    <Panel
      title={task.displayName || task.taskId}
      href={instances}
      subtitle={<Link href={instances}>Its instances in all runs</Link>}
    >
      <Facts list>
        {settingsOf(task).map(([label, value]) => (
          <Fact key={label} label={label}>
            {value}
          </Fact>
        ))}
      </Facts>
      {task.docMd && <Markdown>{task.docMd}</Markdown>}
    </Panel>
  );
}
