/** The parts of a run's view, which its page and its panel arrange differently. */

import { Link } from "wouter";
import { PausedNotice } from "@/actions/PausedNotice";
import { InstanceList } from "@/browse/InstanceList";
import { runTypeLabel } from "@/browse/runTypes";
import { type Run, RunState } from "@/gen/tradewind/v1/resources_pb";
import { EmptyState, Loaded, Notice } from "@/kit/feedback";
import { lazy } from "@/kit/lazy";
import { Duration, Time } from "@/kit/Time";
import { AttemptSelect } from "@/task/AttemptSelect";
import { useChosenAttempt } from "@/task/attempts";
import { LogView } from "@/task/log/LogView";
import { hereWith } from "@/task/panes";
import taskStyles from "@/task/task.module.css";
import { Failures } from "./Failures";
import styles from "./run.module.css";
import type { RunData } from "./useRun";
import { Waiting } from "./Waiting";

const RunDetails = lazy(async () => ({ default: (await import("./RunDetails")).RunDetails }));

export function RunSummary({ run }: { run: Run }) {
  return (
    <div className={taskStyles.summary}>
      <span>{runTypeLabel(run.runType)}</span>
      {run.logicalDate && (
        <span>
          Logical date <Time value={run.logicalDate} />
        </span>
      )}
      {run.startedAt && (
        <>
          <span>
            Started <Time value={run.startedAt} relative />
          </span>
          <Duration start={run.startedAt} end={run.endedAt} />
        </>
      )}
      {run.note && (
        <Link href={hereWith({ pane: "details" })} className="truncate">
          Note: {run.note}
        </Link>
      )}
    </div>
  );
}

export function RunBody({ data, narrow }: { data: RunData; narrow?: boolean }) {
  const { query, dag, callbacks, panes } = data;
  const [callback] = useChosenAttempt(callbacks);
  return (
    <Loaded query={query}>
      {({ run }) =>
        run && (
          <>
            {panes.current === "tasks" && (
              <>
                {run.reason && (
                  <Notice tone={run.state === RunState.FAILED ? "danger" : "info"}>
                    {run.reason}
                  </Notice>
                )}
                {dag && !run.endedAt && (
                  <PausedNotice dag={dag}>No task starts until it is unpaused.</PausedNotice>
                )}
                <Failures run={run} />
                {!run.endedAt && <Waiting run={run} />}
                <div className={styles.instances}>
                  <InstanceList
                    run={run}
                    tasks={dag?.tasks}
                    narrow={narrow}
                    empty={
                      <EmptyState title="No task instances">
                        A run gets them when it starts.
                      </EmptyState>
                    }
                  />
                </div>
              </>
            )}
            {panes.current === "callbacks" && callback && (
              <LogView dagId={run.dagId} runId={run.runId} attempt={callback}>
                <AttemptSelect attempts={callbacks} withTasks />
              </LogView>
            )}
            {panes.current === "details" && <RunDetails run={run} />}
          </>
        )
      }
    </Loaded>
  );
}
