import { ChevronLeft, ChevronRight } from "lucide-react";
import { setQuery } from "@/data/location";
import { useZone } from "@/data/preferences";
import { usePagedRpc, useRpc } from "@/data/rpc";
import { formatTime } from "@/data/time";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { IconButton } from "@/kit/Button";
import { Select } from "@/kit/fields";
import { StateIcon } from "@/kit/State";
import { runStateName, STATES } from "@/kit/states";
import styles from "./dag.module.css";
import { dateOf } from "./runs";
import { useSelection } from "./selection";

const MORE = "\n";

/** The run that the address names, or else the latest, and those to choose from. */
export function useChosenRun(dagId: string) {
  const { runId } = useSelection();
  const listed = usePagedRpc(RunService.method.listRuns, { dagId }, (page) => page.runs);
  const among = runId ? listed.items.find((run) => run.runId === runId) : listed.items[0];
  const isOlder = Boolean(runId && !listed.isPending && !among);
  const older = useRpc(RunService.method.getRun, { dagId, runId }, { enabled: isOlder });
  return {
    run: among ?? older.data?.run,
    listed,
    isPending: listed.isPending || (isOlder && older.isPending),
    error: listed.error ?? (isOlder ? older.error : null),
  };
}

export function RunPicker({ run, listed }: ReturnType<typeof useChosenRun>) {
  const zone = useZone();
  if (!listed.items.length) return null;
  const runs = !run || listed.items.includes(run) ? listed.items : [...listed.items, run];
  const place = run ? runs.indexOf(run) : -1;
  const options = runs.map((each) => ({
    value: each.runId,
    label: `${formatTime(dateOf(each), zone)} · ${STATES[runStateName(each.state)].label}`,
  }));
  if (!run) options.unshift({ value: "", label: "Choose a run" });
  if (listed.hasMore) options.push({ value: MORE, label: "List older runs" });
  function choose(runId: string | undefined) {
    if (runId === MORE || runId === listed.items.at(-1)?.runId) listed.loadMore();
    if (runId !== MORE) setQuery({ run: runId, attempt: undefined, at: undefined });
  }
  const step = (to: Run | undefined) => ({ disabled: !to, onClick: () => choose(to?.runId) });
  return (
    <div className="row">
      {run && <StateIcon state={runStateName(run.state)} size={18} />}
      <Select
        aria-label="Run"
        title={run?.runId}
        className={styles.picker}
        value={run?.runId ?? ""}
        onChange={choose}
        options={options}
      />
      <IconButton
        variant="default"
        icon={ChevronLeft}
        label="Earlier run"
        {...step(runs[place + 1])}
      />
      <IconButton
        variant="default"
        icon={ChevronRight}
        label="Later run"
        {...step(runs[place - 1])}
      />
    </div>
  );
}
