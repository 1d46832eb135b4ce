import { RunActions } from "@/actions/RunActions";
import { RunGantt } from "@/dag/RunGantt";
import { RunGraph } from "@/dag/RunGraph";
import { address, dagAddress, runAddress } from "@/data/addresses";
import { useRouteParams } from "@/data/location";
import { Loaded } from "@/kit/feedback";
import { Page, Tabs } from "@/kit/Page";
import { StateBadge } from "@/kit/State";
import { runStateName } from "@/kit/states";
import { RunBody, RunSummary } from "./RunParts";
import { useRun } from "./useRun";

export default function RunPage() {
  const name = useRouteParams<{ dagId: string; runId: string }>();
  const data = useRun(name, true);
  const { run, dagQuery, panes } = data;
  const Drawing = { graph: RunGraph, gantt: RunGantt }[panes.current as string];
  return (
    <Page
      key={runAddress(name)}
      fill={panes.current !== "tasks" && panes.current !== "details"}
      title={name.runId}
      crumbs={[
        { label: "DAGs", href: address(["dags"]) },
        { label: name.dagId, href: dagAddress(name.dagId) },
      ]}
      badges={run && <StateBadge state={runStateName(run.state)} />}
      subtitle={run && <RunSummary run={run} />}
      actions={run && <RunActions run={run} />}
      tabs={run && <Tabs {...panes} />}
    >
      {Drawing && run ? (
        <Loaded query={dagQuery}>{({ dag }) => dag && <Drawing dag={dag} run={run} />}</Loaded>
      ) : (
        <RunBody data={data} />
      )}
    </Page>
  );
}
