import { ChartColumn } from "lucide-react";
import { runAddress, taskAddress } from "@/data/addresses";
import type { Changes } from "@/data/changes";
import { useQueryChoice, useQueryState } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import { SECOND, toMs } from "@/data/time";
import { HistoryService } from "@/gen/tradewind/v1/history_service_pb";
import type { Dag, Run } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Button } from "@/kit/Button";
import { EmptyState, Loaded } from "@/kit/feedback";
import { Checkbox, SearchInput, Segmented } from "@/kit/fields";
import { Card, Toolbar } from "@/kit/Page";
import { runStateName } from "@/kit/states";
import { Table } from "@/kit/Table";
import { Duration, useNow } from "@/kit/Time";
import chart from "../charts.module.css";
import { dateOf, durationOf } from "../runs";
import { Bars, median, type Sample } from "./Bars";
import styles from "./durations.module.css";

const COUNTS = ["25", "50", "100"] as const;

interface Series {
  taskId: string;
  took: (number | undefined)[];
}

export default function DurationsView({ dag: { dagId } }: { dag: Dag }) {
  const [count, setCount] = useQueryChoice("runs", COUNTS);
  const [withQueue, setWithQueue] = useQueryState("queued");
  const listed = useRpc(
    RunService.method.listRuns,
    { dagId, pageSize: Number(count) },
    { keepPrevious: true },
  );
  return (
    <Loaded query={listed}>
      {({ runs }) =>
        runs.length ? (
          <>
            <Toolbar>
              <Segmented
                label="How many runs"
                value={count}
                onChange={setCount}
                options={COUNTS.map((value) => ({ value, label: `${value} runs` }))}
              />
              <Checkbox
                label="Include time in the queue"
                checked={Boolean(withQueue)}
                onChange={(on) => setWithQueue(on ? "yes" : "")}
              />
            </Toolbar>
            <Durations dagId={dagId} runs={runs.toReversed()} withQueue={Boolean(withQueue)} />
          </>
        ) : (
          <EmptyState icon={ChartColumn} title="No runs yet">
            Once it has run, this compares how long its runs and tasks take.
          </EmptyState>
        )
      }
    </Loaded>
  );
}

function Durations({ dagId, runs, withQueue }: { dagId: string; runs: Run[]; withQueue: boolean }) {
  const [text, setText] = useQueryState("q");
  const [taskId, setTaskId] = useQueryState("task");
  const now = useNow();
  const request = { dagId, runIds: runs.map(({ runId }) => runId), taskIdContains: text.trim() };
  const live = {
    stale: (changes: Changes) => changes.instancesOf(dagId).some(({ endedAt }) => endedAt),
  };
  const durations = useRpc(HistoryService.method.getTaskDurations, request, {
    live,
    keepPrevious: true,
  });
  const tasks = durations.data?.tasks.map(
    ({ taskId, seconds }): Series => ({
      taskId,
      took: seconds.map((each) => (each < 0 ? undefined : each * SECOND)),
    }),
  );
  const chosen = durations.isPlaceholderData
    ? undefined
    : tasks?.find((each) => each.taskId === taskId);
  const samples = runs.map((run, place): Sample => {
    const date = dateOf(run);
    if (chosen) return { date, href: taskAddress({ ...run, taskId }), took: chosen.took[place] };
    const queued =
      withQueue && run.queuedAt
        ? Math.max(toMs(run.startedAt ?? run.endedAt ?? now) - toMs(run.queuedAt), 0)
        : 0;
    return {
      date,
      href: runAddress(run),
      took: durationOf(run, now),
      queued,
      state: runStateName(run.state),
    };
  });
  const total = durations.data?.totalSize ?? 0;
  return (
    <>
      <Card
        className={styles.card}
        title={<span className="truncate">{chosen ? chosen.taskId : "Runs"}</span>}
        actions={
          <>
            <span className={chart.legend}>
              <i className={styles.dashes} /> Median{" "}
              {<Duration ms={median(samples.map(({ took }) => took))} />}
            </span>
            {chosen && (
              <Button size="small" onClick={() => setTaskId("")}>
                Show runs
              </Button>
            )}
          </>
        }
      >
        <Bars samples={samples} />
      </Card>
      <Toolbar end={<SearchInput label="Filter tasks" value={text} onChange={setText} />}>
        <h2>Slowest tasks</h2>
        {tasks && total > tasks.length && (
          <span className="muted small">
            {tasks.length} of {formatNumber(total)}
          </span>
        )}
      </Toolbar>
      <Loaded query={durations}>
        {() => <TaskTable tasks={tasks ?? []} chosenId={taskId} onChoose={setTaskId} />}
      </Loaded>
    </>
  );
}

const longestOf = ({ took }: Series) => Math.max(...took.map((each) => each ?? 0));

function TaskTable(props: { tasks: Series[]; chosenId: string; onChoose(taskId: string): void }) {
  const { tasks, chosenId, onChoose } = props;
  const figure = { align: "end", width: "5rem" } as const;
  return (
    <Table
      label="Slowest tasks"
      rows={tasks}
      rowKey={({ taskId }) => taskId}
      rowHeight={36}
      empty={
        <EmptyState title="No task to show">
          A task is listed once it has started and ended in one of these runs.
        </EmptyState>
      }
      columns={[
        {
          header: "Task",
          cell: ({ taskId }) => (
            <button
              type="button"
              aria-pressed={taskId === chosenId}
              className={`${styles.task} truncate`}
              onClick={() => onChoose(taskId === chosenId ? "" : taskId)}
            >
              {taskId}
            </button>
          ),
        },
        { header: "Trend", hideOnPhone: true, cell: (each) => <Trend series={each} /> },
        {
          header: "Latest",
          ...figure,
          cell: ({ took }) => <Duration ms={took.findLast((each) => each !== undefined)} />,
        },
        { header: "Median", ...figure, cell: ({ took }) => <Duration ms={median(took)} /> },
        {
          header: "Longest",
          ...figure,
          hideOnPhone: true,
          cell: (each) => <Duration ms={longestOf(each)} />,
        },
      ]}
    />
  );
}

function Trend({ series }: { series: Series }) {
  const longest = longestOf(series) || 1;
  const bars = series.took.map((each, place) =>
    each === undefined ? "" : `M${place} 20h.7v${-1 - (19 * each) / longest}h-.7z`,
  );
  return (
    <svg
      aria-hidden="true"
      className={styles.trend}
      viewBox={`0 0 ${Math.max(bars.length, 25)} 20`}
      preserveAspectRatio="none"
    >
      <path d={bars.join("")} />
    </svg>
  );
}
