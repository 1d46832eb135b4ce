import { Boxes, SearchX } from "lucide-react";
import { Link } from "wouter";
import { dagAddress } from "@/data/addresses";
import { useCaller } from "@/data/caller";
import { useQueryState } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import { counted } from "@/data/text";
import { type Asset, AssetService } from "@/gen/tradewind/v1/asset_service_pb";
import { EmptyState } from "@/kit/feedback";
import { SearchInput } from "@/kit/fields";
import { Page, Toolbar } from "@/kit/Page";
import { Table } from "@/kit/Table";
import { TeamFilter } from "@/kit/TeamFilter";
import { Missing, Time } from "@/kit/Time";
import { assetAddress } from "./addresses";
import { FOLLOWS_EVENTS } from "./live";

/** The first of some DAGs, and how many more there are. */
function someDags(dagIds: string[]) {
  const [first, ...others] = new Set(dagIds);
  if (first === undefined) return <Missing />;
  return (
    <>
      <Link href={dagAddress(first)}>{first}</Link>
      {others.length > 0 && <span className="muted numeric">+{others.length}</span>}
    </>
  );
}

export default function AssetsPage() {
  const { teams } = useCaller();
  const [typed, setTyped] = useQueryState("q");
  const [team] = useQueryState("team");
  const text = typed.trim();
  const request = { team, text, includeTotalSize: true };
  const rows = usePagedRpc(AssetService.method.listAssets, request, (page) => page.assets, {
    live: FOLLOWS_EVENTS,
  });
  const total = rows.total
    ? (rows.isTotalCapped ? "Over " : "") + counted(rows.total, "asset")
    : "";
  const empty =
    text || team ? (
      <EmptyState icon={SearchX} title="No asset matches">
        Try a shorter search, or all teams.
      </EmptyState>
    ) : (
      <EmptyState icon={Boxes} title="No assets yet">
        An asset appears here once a DAG has it in its schedule, or a task among its outlets or
        inlets. Airflow 2 calls it a dataset.
      </EmptyState>
    );
  return (
    <Page fill title="Assets">
      <Toolbar end={<span className="muted small">{total}</span>}>
        <SearchInput label="Search names and URIs" value={typed} onChange={setTyped} />
        <TeamFilter />
      </Toolbar>
      <Table<Asset>
        label="Assets"
        rows={rows}
        rowKey={(asset) => `${asset.number}`}
        rowHref={assetAddress}
        empty={empty}
        columns={[
          {
            header: "Name",
            width: "minmax(10rem, 1.3fr)",
            cell: (asset) => <Link href={assetAddress(asset)}>{asset.name}</Link>,
          },
          {
            header: "Last event",
            width: "6rem",
            cell: (asset) => <Time relative value={asset.lastEventAt} />,
          },
          {
            header: "Produced by",
            hideOnPhone: true,
            cell: (asset) => someDags(asset.producingTasks.map((task) => task.dagId)),
          },
          { header: "Starts", hideOnPhone: true, cell: (asset) => someDags(asset.scheduledDagIds) },
          {
            header: "URI",
            width: "minmax(8rem, 1.3fr)",
            hideOnPhone: true,
            cell: ({ uri, name }) => (uri === name ? <Missing /> : uri),
          },
          teams.length > 1 && {
            header: "Team",
            width: "7rem",
            hideOnPhone: true,
            cell: (asset) => asset.team,
          },
        ]}
      />
    </Page>
  );
}
