import { useMemo } from "react";
import { Link } from "wouter";
import { runAddress } from "@/data/addresses";
import { withField } from "@/data/changes";
import { useZone } from "@/data/preferences";
import { useRpc } from "@/data/rpc";
import { formatDuration, formatTime, toMs } from "@/data/time";
import { OverviewService } from "@/gen/tradewind/v1/overview_service_pb";
import type { Dag, Run } from "@/gen/tradewind/v1/resources_pb";
import { StateIcon } from "@/kit/State";
import { runStateName, STATES, stateColor } from "@/kit/states";
import { Missing, Time } from "@/kit/Time";
import styles from "./DagList.module.css";
import { RUNS_PER_DAG, withChanges } from "./recent";

const GROUP_SIZE = 25;

type Groups = Map<string, string[]>;
type Props = { dagId: string; groups: Groups };

/** For each DAG, the neighbours with which its runs are read. So a screenful takes a call or two. */
export function useRunGroups(dags: Dag[]): Groups {
  return useMemo(() => {
    const groups: Groups = new Map();
    for (let start = 0; start < dags.length; start += GROUP_SIZE) {
      const group = dags.slice(start, start + GROUP_SIZE).map((dag) => dag.dagId);
      for (const dagId of group) groups.set(dagId, group);
    }
    return groups;
  }, [dags]);
}

function useRecentRuns({ dagId, groups }: Props): Run[] | undefined {
  const dagIds = groups.get(dagId) ?? [dagId];
  const { data, isError } = useRpc(
    OverviewService.method.getRecentRuns,
    { dagIds, runsPerDag: RUNS_PER_DAG },
    {
      keepPrevious: true,
      live: {
        patch: (data, changes) => withField(data, "runs", withChanges(data.runs, dagIds, changes)),
      },
    },
  );
  return data?.runs.filter((run) => run.dagId === dagId) ?? (isError ? [] : undefined);
}

export function LastRun(props: Props) {
  const runs = useRecentRuns(props);
  const run = runs?.at(-1);
  if (!run) return runs ? <Missing /> : <span aria-busy />;
  return (
    <Link href={runAddress(run)} className={styles.last}>
      <StateIcon state={runStateName(run.state)} />
      <Time value={run.endedAt ?? run.startedAt ?? run.queuedAt} relative />
    </Link>
  );
}

const tookMs = ({ startedAt, endedAt }: Run) =>
  startedAt && endedAt ? toMs(endedAt) - toMs(startedAt) : undefined;

/** A bar for each run, as tall as it was long. A failed one bears a cross, and an open one is hollow. */
export function RecentRuns(props: Props) {
  const zone = useZone();
  const runs = useRecentRuns(props) ?? [];
  const longest = Math.max(1, ...runs.map((run) => tookMs(run) ?? 0));
  return (
    <div className={styles.bars}>
      {runs.map((run) => {
        const state = runStateName(run.state);
        const took = tookMs(run);
        const date = formatTime(run.logicalDate ?? run.runAfter ?? 0, zone);
        const words = [STATES[state].label, date, took !== undefined && formatDuration(took)]
          .filter(Boolean)
          .join(" · ");
        return (
          // The keyboard reaches these runs on the DAG's page, without fourteen stops in each row.
          <Link
            key={run.runId}
            href={runAddress(run)}
            tabIndex={-1}
            title={words}
            aria-label={words}
            data-state={state}
            style={{ color: stateColor(state) }}
          >
            <span style={{ height: `${30 + 70 * ((took ?? longest / 2) / longest)}%` }} />
          </Link>
        );
      })}
    </div>
  );
}
