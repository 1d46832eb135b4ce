import { Network, Plus } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { dagAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { useRouteParams } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { type Asset, AssetService } from "@/gen/tradewind/v1/asset_service_pb";
import { Button, LinkButton } from "@/kit/Button";
import { Loaded } from "@/kit/feedback";
import { Card, Fact, Facts, Page } from "@/kit/Page";
import { Time } from "@/kit/Time";
import { assetNodeId, dependenciesAddress } from "./addresses";
import styles from "./assets.module.css";
import { EventDialog } from "./EventDialog";
import { Events } from "./Events";
import { FOLLOWS_EVENTS } from "./live";

const MOST_USERS_SHOWN = 100;

export default function AssetPage() {
  const { team, name } = useRouteParams<{ team: string; name: string }>();
  const query = useRpc(AssetService.method.getAsset, { team, name }, { live: FOLLOWS_EVENTS });
  const asset = query.data?.asset;
  return (
    <Page
      fill
      title={name}
      crumbs={[{ label: "Assets", href: "/assets" }]}
      actions={asset && <Actions asset={asset} />}
      subtitle={asset && <About asset={asset} />}
    >
      <Loaded query={query}>
        {({ asset }) =>
          asset && (
            <>
              <div className={styles.users}>
                <Users
                  title="Produced by"
                  users={asset.producingTasks}
                  none="No task has it as an outlet."
                />
                <Users
                  title="Starts"
                  users={asset.scheduledDagIds.map((dagId) => ({ dagId }))}
                  none="No DAG is scheduled on it."
                />
                {asset.consumingTasks.length > 0 && (
                  <Users title="Read by" users={asset.consumingTasks} />
                )}
              </div>
              <h2>Events</h2>
              <Events asset={asset} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function About({ asset }: { asset: Asset }) {
  return (
    <Facts>
      {asset.uri !== asset.name && <Fact label="URI">{asset.uri}</Fact>}
      <Fact label="Last event">
        <Time relative value={asset.lastEventAt} />
      </Fact>
      <Fact label="Team">{asset.team}</Fact>
      {asset.group && <Fact label="Group">{asset.group}</Fact>}
      {!["", "{}"].includes(asset.extraJson) && (
        <Fact label="Extra">
          <code className={styles.extra}>{asset.extraJson}</code>
        </Fact>
      )}
    </Facts>
  );
}

function Actions({ asset }: { asset: Asset }) {
  const can = useCan();
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      {can("dags.read") && (
        <LinkButton icon={Network} href={dependenciesAddress(assetNodeId(asset))}>
          Show in graph
        </LinkButton>
      )}
      {can("assets.edit", asset.team) && (
        <Button variant="primary" icon={Plus} onClick={() => setOpen(true)}>
          Create event
        </Button>
      )}
      {isOpen && <EventDialog asset={asset} onClose={() => setOpen(false)} />}
    </>
  );
}

function Users(props: {
  title: string;
  users: { dagId: string; taskId?: string }[];
  none?: string;
}) {
  const { title, users, none } = props;
  const more = users.length - MOST_USERS_SHOWN;
  return (
    <Card title={title} flush>
      <ul className={styles.list}>
        {users.slice(0, MOST_USERS_SHOWN).map(({ dagId, taskId }) => (
          <li key={`${dagId} ${taskId}`} className="row">
            <Link href={dagAddress(dagId)} className="truncate">
              {dagId}
            </Link>
            <span className="muted truncate">{taskId}</span>
          </li>
        ))}
        {more > 0 && <li className="muted">and {more.toLocaleString("en")} more</li>}
        {users.length === 0 && <li className="muted">{none}</li>}
      </ul>
    </Card>
  );
}
