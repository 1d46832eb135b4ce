import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { StateIcon } from "@/kit/State";
import { runStateName, STATES } from "@/kit/states";
import { Duration, Time } from "@/kit/Time";
import { type Column, inWords, summarize } from "../columns";
import { dateOf } from "../runs";
import type { Branch } from "../tree";
import styles from "./Grid.module.css";

interface Props {
  beside: Element;
  run: Run;
  branch: Branch | undefined;
  states: Column | undefined;
}

/** One for the whole grid, since a tooltip in each cell would cost more than the cells. */
export function Hint({ beside, run, branch, states }: Props) {
  const { left, right, top, bottom } = beside.getBoundingClientRect();
  const position = {
    ...(left < innerWidth / 2 ? { left: right + 6 } : { right: innerWidth - left + 6 }),
    ...(top < innerHeight - 140 ? { top: bottom + 4 } : { bottom: innerHeight - top + 4 }),
  };
  const summary = branch && summarize(states, branch.taskIds);
  const state = branch ? summary?.state : runStateName(run.state);
  return (
    <div role="tooltip" className={styles.hint} style={position}>
      <strong className="truncate">{branch?.id ?? run.runId}</strong>
      <span className="row">
        {state && <StateIcon state={state} size={14} decorative />}
        {summary ? inWords(summary) : state ? STATES[state].label : "No instance in this run"}
        {!branch && run.startedAt && <Duration start={run.startedAt} end={run.endedAt} />}
      </span>
      <span className="muted">
        <Time value={dateOf(run)} /> · {run.runType.replace("_", " ")}
      </span>
      {!branch && run.note && <span className="truncate">{run.note}</span>}
    </div>
  );
}
