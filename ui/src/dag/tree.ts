/** A DAG's tasks and groups as a tree. */

import type { Dag, Task } from "@/gen/tradewind/v1/resources_pb";

export interface Branch {
  id: string;
  /** Without the prefix that its group gives it. */
  label: string;
  parentId: string | undefined;
  depth: number;
  isGroup: boolean;
  /** Its own id or, of a group, those of all the tasks within. */
  taskIds: string[];
  /** Unset for a group, and for a task that the DAG no longer has. */
  task?: Task;
  tooltip?: string;
}

const natural = new Intl.Collator("en", { numeric: true });

/** Neighbours that are equally far downstream are sorted so that `part_2` is before `part_10`. */
function inReadingOrder(tasks: readonly Task[]): Task[] {
  const depths = new Map<string, number>();
  const stretches: Task[][] = [];
  let before: number | undefined;
  for (const task of tasks) {
    const depth = depths.get(task.taskId) ?? 0;
    for (const id of task.downstreamTaskIds)
      depths.set(id, Math.max(depths.get(id) ?? 0, depth + 1));
    if (depth !== before) stretches.push([]);
    stretches.at(-1)?.push(task);
    before = depth;
  }
  return stretches.flatMap((each) => each.sort((a, b) => natural.compare(a.taskId, b.taskId)));
}

/** Depth first. Upstream tasks come first, and a group stands where its first task would. */
export function branchesOf({ tasks, groups }: Pick<Dag, "tasks" | "groups">): Branch[] {
  const described = new Map(groups.map((group) => [group.groupId, group]));
  const children = new Map<Branch | undefined, Branch[]>();
  const made = new Map<string, Branch>();
  function add(
    id: string,
    name: string | undefined,
    parent: Branch | undefined,
    more: Partial<Branch>,
  ) {
    const prefix = `${parent?.id}.`;
    const short = parent && id.startsWith(prefix) ? id.slice(prefix.length) : id;
    const branch: Branch = {
      id,
      label: name && name !== id ? name : short,
      parentId: parent?.id,
      depth: parent ? parent.depth + 1 : 0,
      isGroup: false,
      taskIds: [],
      ...more,
    };
    if (!children.get(parent)?.push(branch)) children.set(parent, [branch]);
    return branch;
  }
  for (const task of inReadingOrder(tasks)) {
    let parent: Branch | undefined;
    for (const id of task.groupIds.toReversed()) {
      const { displayName, tooltip } = described.get(id) ?? {};
      parent = made.get(id) ?? add(id, displayName, parent, { isGroup: true, tooltip });
      made.set(id, parent);
      parent.taskIds.push(task.taskId);
    }
    add(task.taskId, task.displayName, parent, { task, taskIds: [task.taskId] });
  }
  const under = (parent?: Branch): Branch[] =>
    children.get(parent)?.flatMap((each) => [each, ...under(each)]) ?? [];
  return under();
}

export function formerTask(id: string): Branch {
  return { id, label: id, parentId: undefined, depth: 0, isGroup: false, taskIds: [id] };
}

export function unfolded(branches: readonly Branch[], openIds: ReadonlySet<string>): Branch[] {
  let hiddenBelow = Infinity;
  return branches.filter(({ id, depth, isGroup }) => {
    if (depth > hiddenBelow) return false;
    hiddenBelow = isGroup && !openIds.has(id) ? depth : Infinity;
    return true;
  });
}

/** The tasks that pass a test, with the groups around them. */
export function matching(branches: readonly Branch[], test: (task: Branch) => boolean): Branch[] {
  const kept = new Set<string | undefined>();
  return branches
    .toReversed()
    .filter((each) => (each.isGroup ? kept.has(each.id) : test(each)) && kept.add(each.parentId))
    .reverse();
}
