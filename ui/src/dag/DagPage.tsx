import { type ComponentType, useEffect } from "react";
import { DagActions } from "@/actions/DagActions";
import { PauseSwitch } from "@/actions/PauseSwitch";
import { address, dagAddress } from "@/data/addresses";
import { type Permission, useCan } from "@/data/caller";
import { useQueryString, useRouteParams } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Loaded } from "@/kit/feedback";
import { lazy } from "@/kit/lazy";
import { NotFound } from "@/kit/NotFound";
import { Page, Tabs } from "@/kit/Page";
import { GridView } from "./grid/GridView";
import { About, Warnings } from "./header";
import { READ_AHEAD } from "./readAhead";
import { VIEWS, type View, viewNamed } from "./views";

const CONTENTS: Record<View, ComponentType<{ dag: Dag }> & { preload?(): unknown }> = {
  grid: GridView,
  graph: lazy(() => import("./graph/GraphView")),
  gantt: lazy(() => import("./gantt/GanttView")),
  runs: lazy(async () => {
    const { RunList } = await import("@/browse/RunList");
    return { default: ({ dag }: { dag: Dag }) => <RunList dagId={dag.dagId} /> };
  }),
  durations: lazy(() => import("./durations/DurationsView")),
  calendar: lazy(() => import("./calendar/CalendarView")),
  backfills: lazy(async () => ({ default: (await import("@/browse/BackfillList")).BackfillList })),
  source: lazy(() => import("./source/SourceView")),
  docs: lazy(() => import("./DocsView")),
};
const NEEDS: Partial<Record<View, Permission>> = {
  graph: "dags.read",
  source: "source.read",
  docs: "dags.read",
};
// These show the same selection, so it is kept from one to the next.
const OF_RUNS: View[] = ["grid", "graph", "gantt"];
const KEPT_KEYS = ["run", "task", "map", "groups", "except"];

export default function DagPage() {
  const { dagId, view: name } = useRouteParams<{ dagId: string; view?: string }>();
  const named = name ? viewNamed(name) : undefined;
  if (name && !named) return <NotFound />;
  return <DagViews key={dagId} dagId={dagId} named={named} />;
}

function DagViews({ dagId, named }: { dagId: string; named: View | undefined }) {
  const found = useRpc(DagService.method.getDag, { dagId, includeInactive: true });
  const dag = found.data?.dag;
  const query = useQueryString();
  const can = useCan();
  const allowed = (Object.keys(VIEWS) as View[]).filter((each) =>
    can(NEEDS[each] ?? "runs.read", dag?.team, dag && dagId),
  );
  const preferred = viewNamed(dag?.defaultView ?? "");
  const view = named ?? allowed.find((each) => each === preferred) ?? allowed[0] ?? "docs";
  const [Content, ReadAhead] = [CONTENTS[view], READ_AHEAD[view]];
  useEffect(() => void Content.preload?.(), [Content]);

  const kept = Object.fromEntries(KEPT_KEYS.map((key) => [key, query.getAll(key)]));
  const tabs = allowed.map((id) => ({
    id,
    label: VIEWS[id],
    href: dagAddress(dagId, id, OF_RUNS.includes(id) && OF_RUNS.includes(view) ? kept : {}),
  }));
  return (
    <Page
      title={dag?.displayName || dagId}
      crumbs={[{ label: "DAGs", href: address(["dags"]) }]}
      badges={dag?.active && <PauseSwitch dag={dag} />}
      actions={dag && <DagActions dag={dag} />}
      subtitle={dag ? <About dag={dag} /> : found.isPending && "\u00a0"}
      tabs={(dag || found.isPending) && <Tabs tabs={tabs} current={named || dag ? view : ""} />}
      fill={!["calendar", "backfills", "docs"].includes(view)}
    >
      {ReadAhead && allowed.includes("grid") && <ReadAhead dagId={dagId} />}
      <Loaded query={found}>
        {({ dag }) =>
          dag && (
            <>
              <Warnings dag={dag} />
              <Content dag={dag} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
