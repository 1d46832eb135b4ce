/** The parts of a task instance's view, which its page and its panel arrange differently. */

import { Clock, ExternalLink as LinkIcon, ScrollText } from "lucide-react";
import { Link } from "wouter";
import { TaskActions } from "@/actions/TaskActions";
import { setQuery } from "@/data/location";
import { RunState, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { buttonClass } from "@/kit/Button";
import { ExternalLink } from "@/kit/ExternalLink";
import { Badge, EmptyState, ErrorState, Loaded, Loading } from "@/kit/feedback";
import { Select } from "@/kit/fields";
import { lazy } from "@/kit/lazy";
import { StateBadge } from "@/kit/State";
import { STATES, taskStateName } from "@/kit/states";
import { Duration, Time } from "@/kit/Time";
import { AttemptSelect } from "./AttemptSelect";
import { useChosenAttempt } from "./attempts";
import { LogView } from "./log/LogView";
import { hereWith } from "./panes";
import { TaskStatus } from "./TaskStatus";
import styles from "./task.module.css";
import type { TaskData } from "./useTask";

// Most visits are for the log, which should not wait for the code of the other panes.
const InstanceList = lazy(async () => ({
  default: (await import("@/browse/InstanceList")).InstanceList,
}));
const AttemptTable = lazy(async () => ({ default: (await import("./AttemptTable")).AttemptTable }));
const RenderedFields = lazy(async () => ({
  default: (await import("./RenderedFields")).RenderedFields,
}));
const TaskDetails = lazy(async () => ({ default: (await import("./TaskDetails")).TaskDetails }));
const XComs = lazy(async () => ({ default: (await import("./XComs")).XComs }));

export function TaskBadges({ data: { instance, iterations, task } }: { data: TaskData }) {
  if (!instance) return task?.isMapped ? <Badge>Mapped</Badge> : null;
  const options = iterations.items.toReversed().map(({ iteration, state }) => ({
    value: `${iteration}`,
    label: `Iteration ${iteration} · ${STATES[taskStateName(state)].label.toLowerCase()}`,
  }));
  return (
    <>
      <StateBadge state={taskStateName(instance.state)} />
      {instance.iteration > 0 && (
        <Select
          aria-label="Iteration"
          value={`${instance.iteration}`}
          options={options}
          onChange={(iteration) => setQuery({ iteration })}
        />
      )}
    </>
  );
}

export function TaskSummary({ data: { instance, task } }: { data: TaskData }) {
  return (
    <div className={styles.summary}>
      {task && <span>{task.operator}</span>}
      {instance?.startedAt && (
        <>
          <span>
            Try {instance.tryNumber} of {Math.max(instance.maxTries + 1, instance.tryNumber)}
          </span>
          <span>
            Started <Time value={instance.startedAt} />
          </span>
          {(instance.endedAt || instance.state === TaskState.RUNNING) && (
            <Duration start={instance.startedAt} end={instance.endedAt} />
          )}
        </>
      )}
      {instance?.note && (
        <Link href={hereWith({ pane: "details" })} className="truncate">
          Note: {instance.note}
        </Link>
      )}
    </div>
  );
}

export function TaskButtons({ data, size }: { data: TaskData; size?: "small" }) {
  const { name, run, instance, attempts, iterations } = data;
  const [attempt] = useChosenAttempt(attempts);
  // A clear or a mark reaches only the latest iteration.
  const isEarlier = instance !== iterations.items.at(-1);
  return (
    <>
      {Object.entries(attempt?.links ?? {})
        .toSorted()
        .map(([label, href]) => (
          <ExternalLink key={label} href={href} className={buttonClass({ size, variant: "ghost" })}>
            <LinkIcon size={14} />
            <span className={styles.linkName}>{label}</span>
          </ExternalLink>
        ))}
      {run && !isEarlier && (
        <TaskActions
          dag={run}
          runId={name.runId}
          taskIds={[name.taskId]}
          mapIndex={name.mapIndex}
          size={size}
          variant={instance?.state === TaskState.FAILED ? "primary" : "default"}
        />
      )}
    </>
  );
}

export function TaskBody({ data, narrow }: { data: TaskData; narrow?: boolean }) {
  const { name, runQuery, run, dag, task, instance, iterations, attempts, panes } = data;
  if (runQuery.error || !run) return <Loaded query={runQuery}>{() => null}</Loaded>;
  if (iterations.error) return <ErrorState error={iterations.error} retry={iterations.refetch} />;
  if (iterations.isPending) return <Loading />;
  if (!instance) {
    const absent = (
      <EmptyState icon={Clock} title="No such task instance">
        {run.state === RunState.QUEUED
          ? "The run is queued. Its task instances appear when it starts."
          : "This run does not have it. The task may be newer than the run."}
      </EmptyState>
    );
    if (name.mapIndex >= 0) return absent;
    return <InstanceList run={run} taskId={name.taskId} narrow={narrow} empty={absent} />;
  }
  return (
    <>
      <TaskStatus instance={instance} />
      {panes.current === "log" && <LogPane data={data} />}
      {panes.current === "attempts" && (
        <AttemptTable attempts={attempts} hasLogs={data.hasLogs} narrow={narrow} />
      )}
      <div className={styles.scrolls}>
        {panes.current === "fields" && <RenderedFields attempts={attempts} task={task} />}
        {panes.current === "xcoms" && <XComs instance={instance} />}
        {panes.current === "details" && (
          <TaskDetails instance={instance} team={run.team} dag={dag} task={task} />
        )}
      </div>
    </>
  );
}

function LogPane({ data: { name, attempts, attemptList, instance } }: { data: TaskData }) {
  const [attempt] = useChosenAttempt(attempts);
  if (attempt) {
    return (
      <LogView dagId={name.dagId} runId={name.runId} attempt={attempt}>
        <AttemptSelect attempts={attempts} />
      </LogView>
    );
  }
  if (attemptList.error)
    return <ErrorState error={attemptList.error} retry={attemptList.refetch} />;
  if (attemptList.isPending) return <Loading />;
  return (
    <EmptyState icon={ScrollText} title="No log">
      {instance?.endedAt
        ? "No process ran for this task instance."
        : "It has not started. Its log appears here as soon as it does."}
    </EmptyState>
  );
}
