import { taskAddress } from "@/data/addresses";
import { instanceName } from "@/data/instances";
import { Tabs } from "@/kit/Page";
import { Panel } from "./Panel";
import { TaskBadges, TaskBody, TaskButtons, TaskSummary } from "./TaskParts";
import { type TaskName, useTask } from "./useTask";

export function TaskPanel(props: TaskName) {
  const data = useTask(props);
  const { name, instance, panes } = data;
  return (
    <Panel
      key={taskAddress(name)}
      title={instanceName(name)}
      href={taskAddress(name)}
      badges={<TaskBadges data={data} />}
      subtitle={<TaskSummary data={data} />}
      actions={<TaskButtons data={data} size="small" />}
      tabs={instance && <Tabs label="Task instance" {...panes} />}
    >
      <TaskBody data={data} narrow />
    </Panel>
  );
}
