import { type ReactNode, useMemo } from "react";
import { BulkBar } from "@/actions/bulk/BulkBar";
import { instanceOperations } from "@/actions/bulk/operations";
import { dagAddress, runAddress, taskAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { instanceKey } from "@/data/changes";
import { instanceName } from "@/data/instances";
import { useQueryState } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import { type Run, type Task, type TaskInstance, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { SearchInput } from "@/kit/fields";
import { Toolbar } from "@/kit/Page";
import { TASK_STATE_NAMES, taskStateName, taskStateOf } from "@/kit/states";
import { Table } from "@/kit/Table";
import { Duration, Missing, Time } from "@/kit/Time";
import { useIsPhone } from "@/kit/useIsPhone";
import { stateColumn, TwoLines } from "./cells";
import { Total, useDateFilter, useNoMatch, useOwnerFilter, useStateFilter } from "./filters";
import { useSelection } from "./useSelection";

const MOST_TASKS = 1000;
const IN_A_RUN = 500;

interface Props {
  /** Every run's if unset. */
  run?: Run;
  /** Only the instances of this mapped task. */
  taskId?: string;
  /** The DAG's, to search among and to order by. */
  tasks?: readonly Task[];
  narrow?: boolean;
  empty: ReactNode;
}

export function InstanceList({ run, taskId, tasks, narrow, empty }: Props) {
  const mayEdit = useCan()("runs.edit", run?.team, run?.dagId);
  const isNarrow = useIsPhone() || Boolean(narrow);
  const owner = useOwnerFilter(!run);
  // A run's list may be in the grid's panel, where `state` and `task` are the grid's own.
  const [stateKey, taskKey] = run ? (["task_state", "id"] as const) : (["state", "task"] as const);
  const state = useStateFilter(TASK_STATE_NAMES, stateKey);
  const dates = useDateFilter();
  const noMatch = useNoMatch(run && [stateKey, taskKey]);
  const [typed, setTyped] = useQueryState(taskKey);
  const list = usePagedRpc(
    RunService.method.listTaskInstances,
    {
      ...(run
        ? { dagId: run.dagId, runId: run.runId, pageSize: IN_A_RUN }
        : { ...owner.request, logicalDate: dates.logicalDate, orderBy: "logical_date desc" }),
      taskIds: taskId ? [taskId] : matchingIds(typed.trim(), tasks),
      states: state.states.map(taskStateOf),
      includeTotalSize: true,
    },
    (page) => page.taskInstances,
    { enabled: owner.isReady },
  );
  // The server orders by id. A list that came whole reads better in the order in which it runs.
  const isWhole = list.pages.length === 1 && !list.hasMore;
  const items = useMemo(() => {
    if (!tasks || !isWhole) return list.items;
    const places = new Map(tasks.map((task, place) => [task.taskId, place]));
    const placeOf = (each: { taskId: string }) => places.get(each.taskId) ?? tasks.length;
    return list.items.toSorted((one, other) => placeOf(one) - placeOf(other));
  }, [list.items, tasks, isWhole]);
  const selection = useSelection(items, instanceKey);
  return (
    <>
      <Toolbar end={<Total list={list} noun="task instance" />}>
        {owner.control}
        {!taskId && (
          <SearchInput
            label={run ? "Task" : "Task id, in full"}
            value={typed}
            onChange={setTyped}
          />
        )}
        {state.control}
        {!run && dates.control}
      </Toolbar>
      <Table<TaskInstance>
        label="Task instances"
        rows={{ ...list, items }}
        rowKey={instanceKey}
        rowHref={(each) => taskAddress(each)}
        rowHeight={36}
        selection={mayEdit ? selection : undefined}
        empty={noMatch ?? empty}
        columns={[
          stateColumn(isNarrow, "8.5rem", (each) => taskStateName(each.state)),
          {
            header: "Task",
            width: "minmax(9rem, 1.5fr)",
            cell: (each) => (
              <TwoLines
                href={taskAddress(each)}
                under={isNarrow && (run ? each.reason : `${each.dagId} · ${each.runId}`)}
              >
                {instanceName(each)}
              </TwoLines>
            ),
          },
          !run &&
            !isNarrow && {
              header: "DAG",
              width: "minmax(6rem, 1fr)",
              cell: (each) => (
                <TwoLines quiet href={dagAddress(each.dagId)}>
                  {each.dagId}
                </TwoLines>
              ),
            },
          !run &&
            !isNarrow && {
              header: "Run",
              width: "minmax(6rem, 1.5fr)",
              cell: (each) => (
                <TwoLines quiet href={runAddress(each)}>
                  {each.runId}
                </TwoLines>
              ),
            },
          !isNarrow && {
            header: "Reason",
            width: `minmax(6rem, ${run ? 2 : 1}fr)`,
            cell: (each) => each.reason,
          },
          !isNarrow && {
            header: "Try",
            width: "1.5rem",
            align: "end",
            cell: (each) => each.tryNumber || <Missing />,
          },
          !isNarrow && {
            header: "Started",
            width: run ? "9.5rem" : "4.5rem",
            cell: (each) => <Time value={each.startedAt} relative={!run} />,
          },
          {
            header: "Took",
            width: "4rem",
            align: "end",
            cell: ({ startedAt, endedAt, state }) =>
              endedAt || state === TaskState.RUNNING ? (
                <Duration start={startedAt} end={endedAt} />
              ) : (
                <Missing />
              ),
          },
        ]}
      />
      <BulkBar selection={selection} noun="task instance" operations={instanceOperations} />
    </>
  );
}

/** The server takes whole ids. Where the DAG's are known, a part of one will do. */
function matchingIds(text: string, tasks: readonly Task[] = []): string[] {
  if (!text) return [];
  const ids = tasks
    .map((task) => task.taskId)
    .filter((id) => id.toLowerCase().includes(text.toLowerCase()));
  if (tasks.length > 0 && ids.length === tasks.length) return [];
  return ids.length > 0 ? ids.slice(0, MOST_TASKS) : [text];
}
