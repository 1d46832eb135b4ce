import { SearchX, Workflow } from "lucide-react";
import { Link } from "wouter";
import { PauseSwitch } from "@/actions/PauseSwitch";
import { TriggerButton } from "@/actions/TriggerButton";
import { dagAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { setQuery, useQueryChoice, useQueryList, useQueryState } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import { scheduleInWords } from "@/data/schedules";
import { counted, formatNumber } from "@/data/text";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { OverviewService } from "@/gen/tradewind/v1/overview_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { LinkButton } from "@/kit/Button";
import { Badge, EmptyState } from "@/kit/feedback";
import { SearchInput, Segmented } from "@/kit/fields";
import { MultiSelect } from "@/kit/MultiSelect";
import { Page, Toolbar } from "@/kit/Page";
import { type Column, Table } from "@/kit/Table";
import { TeamFilter, useTeamNames } from "@/kit/TeamFilter";
import { Missing, Time } from "@/kit/Time";
import { useIsPhone } from "@/kit/useIsPhone";
import styles from "./DagList.module.css";
import { ImportErrors } from "./ImportErrors";
import { LastRun, RecentRuns, useRunGroups } from "./RecentRuns";

const STATES = {
  all: { label: "All", filter: {} },
  failing: { label: "Failing", filter: { failing: true } },
  running: { label: "Running", filter: { running: true } },
  active: { label: "Active", filter: { paused: false } },
  paused: { label: "Paused", filter: { paused: true } },
};
const MOST_TAGS_SHOWN = 3;

export default function DagList() {
  const can = useCan();
  const readsRuns = can("runs.read");
  const [search, setSearch] = useQueryState("search");
  const [team] = useQueryState("team");
  const [tags, setTags] = useQueryList("tag");
  const states = [
    "all",
    ...(readsRuns ? (["failing", "running"] as const) : []),
    "active",
    "paused",
  ] as const;
  const [state, setState] = useQueryChoice("state", states);
  const [orderBy, setOrder] = useQueryChoice<string>("order", [
    "dag_id",
    "dag_id desc",
    "next_run_after",
    "next_run_after desc",
  ]);
  const dags = usePagedRpc(
    DagService.method.listDags,
    { search, team, tags, orderBy, includeTotalSize: true, ...STATES[state].filter },
    (page) => page.dags,
  );
  const allTags = usePagedRpc(
    OverviewService.method.listTags,
    { team, pageSize: 1000 },
    (page) => page.tags,
    { all: true },
  );
  const columns = useColumns(dags.items);
  const isFiltered = Boolean(search || team || tags.length) || state !== "all";
  return (
    <Page
      title="DAGs"
      fill
      badges={
        dags.total !== undefined && (
          <Badge>
            {formatNumber(dags.total)}
            {dags.isTotalCapped && "+"}
          </Badge>
        )
      }
    >
      <ImportErrors team={team} />
      <Toolbar>
        <SearchInput label="Search DAGs" value={search} onChange={setSearch} />
        <Segmented
          label="State"
          value={state}
          onChange={setState}
          options={states.map((value) => ({ value, label: STATES[value].label }))}
        />
        <MultiSelect
          label="Tags"
          values={tags}
          onChange={setTags}
          options={allTags.items.map((value) => ({ value, label: value }))}
        />
        <TeamFilter />
      </Toolbar>
      <Table
        label="DAGs"
        columns={columns}
        rows={dags}
        rowKey={(dag) => dag.dagId}
        rowHref={(dag) => dagAddress(dag.dagId)}
        rowHeight={54}
        order={{ value: orderBy, onChange: setOrder }}
        empty={
          isFiltered ? (
            <EmptyState
              icon={SearchX}
              title="No DAG matches"
              action={<LinkButton href="/dags">Clear the filters</LinkButton>}
            />
          ) : (
            <EmptyState icon={Workflow} title="No DAGs yet">
              Save a DAG file in the DAG folder, and it appears here within seconds. If you expected
              some, ask an administrator for access.
            </EmptyState>
          )
        }
      />
    </Page>
  );
}

function useColumns(dags: Dag[]): (Column<Dag> | false)[] {
  const can = useCan();
  const isPhone = useIsPhone();
  const hasTeams = useTeamNames().length > 1;
  const groups = useRunGroups(dags);
  return [
    can("dags.edit") && {
      header: "Active",
      hideHeader: true,
      width: "2rem",
      cell: (dag) => can("dags.edit", dag.team, dag.dagId) && <PauseSwitch dag={dag} />,
    },
    {
      header: "DAG",
      orderBy: "dag_id",
      width: "minmax(9rem, 2.6fr)",
      cell: (dag) => <Name dag={dag} />,
    },
    hasTeams && {
      header: "Team",
      width: "minmax(4rem, 0.4fr)",
      hideOnPhone: true,
      cell: (dag) => dag.team,
    },
    {
      header: "Schedule",
      width: "minmax(7rem, 1.2fr)",
      hideOnPhone: true,
      cell: (dag) => <Schedule dag={dag} />,
    },
    {
      header: "Next run",
      orderBy: "next_run_after",
      width: "5rem",
      hideOnPhone: true,
      cell: (dag) => (dag.paused ? <Missing /> : <Time value={dag.nextRunAfter} relative />),
    },
    can("runs.read") && {
      header: "Last run",
      width: isPhone ? "4.75rem" : "5.5rem",
      cell: (dag) => <LastRun dagId={dag.dagId} groups={groups} />,
    },
    can("runs.read") && {
      header: "Recent runs",
      width: "10.5rem",
      hideOnPhone: true,
      cell: (dag) => <RecentRuns dagId={dag.dagId} groups={groups} />,
    },
    can("runs.create") && {
      header: "Trigger",
      hideHeader: true,
      width: "2rem",
      align: "end",
      cell: (dag) => <TriggerButton dag={dag} compact />,
    },
  ];
}

function Name({ dag }: { dag: Dag }) {
  const more = dag.tags.slice(MOST_TAGS_SHOWN);
  return (
    <div className={styles.lines}>
      <div className={styles.name}>
        <Link href={dagAddress(dag.dagId)} title={dag.dagId} className="truncate">
          {dag.displayName || dag.dagId}
        </Link>
        {dag.paused && <Badge>Paused</Badge>}
        {dag.stale && (
          <Badge tone="danger" title="Its file no longer loads, so its last good version runs.">
            Import error
          </Badge>
        )}
        {dag.warnings.length > 0 && (
          <Badge tone="warning" title={dag.warnings.join("\n")}>
            {counted(dag.warnings.length, "warning")}
          </Badge>
        )}
        <span className={`${styles.tags} hide-on-phone`}>
          {[...new Set(dag.tags.slice(0, MOST_TAGS_SHOWN))].map((tag) => (
            <button
              key={tag}
              type="button"
              title={`Only DAGs tagged ${tag}`}
              className="truncate"
              onClick={() => setQuery({ tag })}
            >
              {tag}
            </button>
          ))}
          {more.length > 0 && <span title={more.join(", ")}>+{more.length}</span>}
        </span>
      </div>
      {dag.description && (
        <span className="truncate muted small" title={dag.description}>
          {dag.description}
        </span>
      )}
    </div>
  );
}

function Schedule({ dag }: { dag: Dag }) {
  const words = scheduleInWords(dag);
  const detail = dag.timezone && `${dag.schedule} · ${dag.timezone}`;
  return (
    <div className={styles.lines} title={words}>
      <span className={dag.schedule ? "truncate" : "truncate muted"}>{words}</span>
      {detail && <span className="truncate muted small">{detail}</span>}
    </div>
  );
}
