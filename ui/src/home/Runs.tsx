/** The runs that have not ended: those that are at work, and those that wait. */

import { address, runAddress } from "@/data/addresses";
import { runKey } from "@/data/changes";
import type {
  GetOverviewResponse,
  GetOverviewResponse_Progress,
} from "@/gen/tradewind/v1/overview_service_pb";
import { TaskState } from "@/gen/tradewind/v1/resources_pb";
import { StateIcon } from "@/kit/State";
import { STATES, stateColor, taskStateName } from "@/kit/states";
import { Duration } from "@/kit/Time";
import styles from "./Home.module.css";
import { Item, Section } from "./Section";
import { Why } from "./Why";

type Props = { overview: GetOverviewResponse; team: string };
type Progress = GetOverviewResponse_Progress;

const MOST_SHOWN = 6;
const ENDED = [
  TaskState.SUCCESS,
  TaskState.SKIPPED,
  TaskState.FAILED,
  TaskState.UPSTREAM_FAILED,
  TaskState.REMOVED,
];
const AT_WORK = [TaskState.RUNNING, TaskState.QUEUED, TaskState.RESTARTING];
const HELD = [
  TaskState.SCHEDULED,
  TaskState.UP_FOR_RETRY,
  TaskState.UP_FOR_RESCHEDULE,
  TaskState.DEFERRED,
];

function countIn({ taskCounts }: Progress, states: TaskState[]): number {
  return states.reduce((sum, state) => sum + (taskCounts[state] ?? 0), 0);
}

export function Waiting({ overview, team }: Props) {
  const held = overview.running.filter((each) => countIn(each, AT_WORK) === 0);
  const waiting = [
    ...held.map((each) => ({
      run: each.run,
      state: taskStateName(HELD.find((state) => each.taskCounts[state]) ?? TaskState.NONE),
    })),
    ...overview.queued.map((run) => ({ run, state: "queued" as const })),
  ];
  return (
    <Section
      title="Waiting"
      count={held.length + overview.queuedCount}
      atLeast={overview.runningCount > overview.running.length || overview.queuedCount >= 10_000}
      more={{ label: "All queued runs", href: address(["runs"], { state: "queued", team }) }}
      empty="No run is waiting."
    >
      {waiting.slice(0, MOST_SHOWN).map(
        ({ run, state }) =>
          run && (
            <Item
              key={runKey(run)}
              icon={<StateIcon state={state} />}
              name={run.dagId}
              href={runAddress(run)}
              detail={<span className={styles.runId}>{run.runId}</span>}
              aside={<Duration start={run.startedAt ?? run.queuedAt} />}
            >
              <Why dagId={run.dagId} runId={run.runId} />
            </Item>
          ),
      )}
    </Section>
  );
}

export function Running({ overview, team }: Props) {
  return (
    <Section
      title="Running"
      tone="info"
      count={overview.runningCount}
      atLeast={overview.runningCount >= 10_000}
      more={{ label: "All running runs", href: address(["runs"], { state: "running", team }) }}
      empty="Nothing is running."
    >
      {overview.running.slice(0, MOST_SHOWN).map(
        (each) =>
          each.run && (
            <Item
              key={runKey(each.run)}
              icon={<StateIcon state="running" />}
              name={each.run.dagId}
              href={runAddress(each.run)}
              aside={<Duration start={each.run.startedAt} />}
            >
              <ProgressBar progress={each} />
            </Item>
          ),
      )}
    </Section>
  );
}

function ProgressBar({ progress }: { progress: Progress }) {
  const states = [...ENDED, ...AT_WORK, ...HELD, TaskState.NONE].filter(
    (state) => progress.taskCounts[state],
  );
  const failed = countIn(progress, [TaskState.FAILED]);
  return (
    <div className="row">
      <div className={styles.progress}>
        {states.map((state) => (
          <span
            key={state}
            title={`${STATES[taskStateName(state)].label}: ${progress.taskCounts[state]}`}
            style={{
              flexGrow: progress.taskCounts[state],
              background: state === TaskState.NONE ? undefined : stateColor(taskStateName(state)),
            }}
          />
        ))}
      </div>
      <span className={styles.done}>
        {failed > 0 && `${failed} failed, `}
        {countIn(progress, ENDED)} of {countIn(progress, states)}
      </span>
    </div>
  );
}
