import { Lock } from "lucide-react";
import { ImportErrors } from "@/dag-list/ImportErrors";
import { useCan } from "@/data/caller";
import { useQueryState } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { OverviewService } from "@/gen/tradewind/v1/overview_service_pb";
import { EmptyState, Loaded } from "@/kit/feedback";
import { Page } from "@/kit/Page";
import { TeamFilter } from "@/kit/TeamFilter";
import { useIsPhone } from "@/kit/useIsPhone";
import { Activity } from "./Activity";
import { Failing } from "./Failing";
import { Health, HealthNotice } from "./Health";
import styles from "./Home.module.css";
import { Running, Waiting } from "./Runs";
import { Late, UpNext } from "./Schedule";

export default function Home() {
  const can = useCan();
  const [team] = useQueryState("team");
  const isPhone = useIsPhone();
  const readsRuns = can("runs.read");
  const overview = useRpc(
    OverviewService.method.getOverview,
    { team },
    {
      enabled: readsRuns,
      keepPrevious: true,
      live: {
        stale: ({ runs, instances, dagIds }) => runs.size + instances.size + dagIds.size > 0,
      },
    },
  );
  return (
    <Page
      title="Home"
      subtitle={isPhone && <Health />}
      actions={
        <>
          {!isPhone && <Health />}
          <TeamFilter />
        </>
      }
    >
      <HealthNotice />
      <ImportErrors team={team} />
      {readsRuns ? (
        <div className={styles.columns}>
          <div className="stack">
            <Loaded query={overview}>
              {(overview) => (
                <>
                  <Failing overview={overview} team={team} />
                  {can("dags.read") && <Late team={team} />}
                  <Waiting overview={overview} team={team} />
                </>
              )}
            </Loaded>
          </div>
          <div className="stack">
            <Activity team={team} />
            {overview.data && <Running overview={overview.data} team={team} />}
            {can("dags.read") && <UpNext team={team} />}
          </div>
        </div>
      ) : (
        <EmptyState icon={Lock} title="You may not see any runs yet">
          Ask an administrator for a role in your team.
        </EmptyState>
      )}
    </Page>
  );
}
