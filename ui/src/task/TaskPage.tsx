import { address, dagAddress, runAddress, taskAddress } from "@/data/addresses";
import { instanceName } from "@/data/instances";
import { useRouteParams } from "@/data/location";
import { NotFound } from "@/kit/NotFound";
import { Page, Tabs } from "@/kit/Page";
import { TaskBadges, TaskBody, TaskButtons, TaskSummary } from "./TaskParts";
import { type TaskName, useTask } from "./useTask";

type Params = { dagId: string; runId: string; taskId: string; mapIndex?: string };

export default function TaskPage() {
  const { mapIndex = "-1", ...name } = useRouteParams<Params>();
  if (!/^(-1|\d{1,9})$/.test(mapIndex)) return <NotFound />;
  const named = { ...name, mapIndex: Number(mapIndex) };
  return <View key={taskAddress(named)} {...named} />;
}

function View(props: TaskName) {
  const data = useTask(props);
  const { name, task, instance, panes } = data;
  const { dagId, runId, taskId, mapIndex } = name;
  const siblings = { label: taskId, href: taskAddress({ dagId, runId, taskId }) };
  return (
    <Page
      fill
      title={instanceName({ taskId: task?.displayName || taskId, mapIndex })}
      crumbs={[
        { label: "DAGs", href: address(["dags"]) },
        { label: dagId, href: dagAddress(dagId) },
        { label: runId, href: runAddress(name) },
        ...(mapIndex >= 0 ? [siblings] : []),
      ]}
      badges={<TaskBadges data={data} />}
      subtitle={<TaskSummary data={data} />}
      actions={<TaskButtons data={data} />}
      tabs={instance && <Tabs {...panes} />}
    >
      <TaskBody data={data} />
    </Page>
  );
}
