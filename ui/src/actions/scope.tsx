/** Which task instances a clear or a mark reaches. */

import { instanceName } from "@/data/instances";
import { counted } from "@/data/text";
import { Checkbox } from "@/kit/fields";

/** A whole run, or some of its tasks. */
export interface Target {
  dagId: string;
  runId: string;
  taskIds?: readonly string[];
  mapIndex?: number;
}

export interface Scope {
  upstream?: boolean;
  downstream?: boolean;
  past?: boolean;
  future?: boolean;
}

export function selectionOf({ dagId, runId, taskIds = [], mapIndex = -1 }: Target, scope: Scope) {
  return {
    dagId,
    runId,
    taskIds: [...taskIds],
    mapIndexes: mapIndex < 0 ? [] : [mapIndex],
    ...scope,
  };
}

export function nameOf({ taskIds = [], mapIndex = -1 }: Target): string {
  const [taskId] = taskIds;
  if (taskId === undefined) return "this run";
  return taskIds.length > 1 ? counted(taskIds.length, "task") : instanceName({ taskId, mapIndex });
}

export function ScopeOptions(props: {
  target: Target;
  scope: Scope;
  onChange(scope: Scope): void;
}) {
  const { target, scope, onChange } = props;
  const option = (key: keyof Scope, label: string) => (
    <Checkbox
      label={label}
      checked={Boolean(scope[key])}
      onChange={(on) => onChange({ ...scope, [key]: on })}
    />
  );
  return (
    <>
      {target.taskIds && option("upstream", "Upstream tasks")}
      {target.taskIds && option("downstream", "Downstream tasks")}
      {option("past", "Earlier runs")}
      {option("future", "Later runs")}
    </>
  );
}
