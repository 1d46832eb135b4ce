import { RunActions } from "@/actions/RunActions";
import { runAddress } from "@/data/addresses";
import { Tabs } from "@/kit/Page";
import { StateBadge } from "@/kit/State";
import { runStateName } from "@/kit/states";
import { Panel } from "@/task/Panel";
import { RunBody, RunSummary } from "./RunParts";
import { useRun } from "./useRun";

export function RunPanel(name: { dagId: string; runId: string }) {
  const data = useRun(name, false);
  const { run, panes } = data;
  return (
    <Panel
      key={runAddress(name)}
      title={name.runId}
      href={runAddress(name)}
      badges={run && <StateBadge state={runStateName(run.state)} />}
      subtitle={run && <RunSummary run={run} />}
      actions={run && <RunActions run={run} size="small" />}
      tabs={run && <Tabs label="Run" {...panes} />}
    >
      <RunBody data={data} narrow />
    </Panel>
  );
}
