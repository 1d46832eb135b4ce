import { StickyNote, X } from "lucide-react";
import { BulkBar } from "@/actions/bulk/BulkBar";
import { runOperations } from "@/actions/bulk/operations";
import { dagAddress, runAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { runKey } from "@/data/changes";
import { useQueryChoice, useQueryList, useQueryState } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Button } from "@/kit/Button";
import { EmptyState } from "@/kit/feedback";
import { SearchInput } from "@/kit/fields";
import { MultiSelect } from "@/kit/MultiSelect";
import { Toolbar } from "@/kit/Page";
import { RUN_STATE_NAMES, runStateName, runStateOf } from "@/kit/states";
import { Table } from "@/kit/Table";
import { Duration, Time } from "@/kit/Time";
import { useIsPhone } from "@/kit/useIsPhone";
import { stateColumn, TwoLines } from "./cells";
import { Total, useDateFilter, useNoMatch, useOwnerFilter, useStateFilter } from "./filters";
import { RUN_TYPES, runTypeLabel, storedRunTypes } from "./runTypes";
import { useSelection } from "./useSelection";

const ORDERS = ["logical_date desc", "logical_date", "ended_at desc", "ended_at"] as const;

/** One DAG's runs, or those of all. */
export function RunList({ dagId = "" }: { dagId?: string }) {
  const can = useCan();
  const isPhone = useIsPhone();
  const owner = useOwnerFilter(!dagId);
  const state = useStateFilter(RUN_STATE_NAMES);
  const dates = useDateFilter();
  const noMatch = useNoMatch();
  const [text, setText] = useQueryState("id");
  const [types, setTypes] = useQueryList("type");
  const [backfillId, setBackfill] = useQueryState("backfill");
  const [orderBy, setOrder] = useQueryChoice("order", ORDERS);
  const list = usePagedRpc(
    RunService.method.listRuns,
    {
      ...owner.request,
      dagId,
      backfillId,
      orderBy,
      states: state.states.map(runStateOf),
      runTypes: storedRunTypes(types),
      runIdContains: text.trim(),
      logicalDate: dates.logicalDate,
      includeTotalSize: true,
    },
    (page) => page.runs,
    { enabled: owner.isReady },
  );
  const selection = useSelection(list.items, runKey);
  const offered = (runs: Run[]) =>
    runOperations.filter(({ permission }) =>
      runs.some((run) => can(permission, run.team, run.dagId)),
    );
  return (
    <>
      <Toolbar end={<Total list={list} noun="run" />}>
        {owner.control}
        <SearchInput label="Run id" value={text} onChange={setText} />
        {state.control}
        <MultiSelect label="Type" values={types} options={RUN_TYPES} onChange={setTypes} />
        {dates.control}
        {backfillId && (
          <Button icon={X} onClick={() => setBackfill("")}>
            One backfill
          </Button>
        )}
      </Toolbar>
      <Table<Run>
        label="Runs"
        rows={list}
        rowKey={runKey}
        rowHref={(run) => runAddress(run)}
        selection={offered(list.items).length > 0 ? selection : undefined}
        order={{ value: orderBy, onChange: (value) => setOrder(value as typeof orderBy) }}
        empty={
          noMatch ?? (
            <EmptyState title="No runs yet">
              Trigger a DAG, or unpause one that has a schedule.
            </EmptyState>
          )
        }
        columns={[
          stateColumn(isPhone, "6rem", (run) => runStateName(run.state)),
          !dagId && {
            header: "DAG",
            hideOnPhone: true,
            cell: (run) => (
              <TwoLines quiet href={dagAddress(run.dagId)}>
                {run.dagId}
              </TwoLines>
            ),
          },
          {
            header: "Run",
            width: "minmax(9rem, 2fr)",
            cell: (run) => (
              <>
                <TwoLines href={runAddress(run)} under={isPhone && !dagId && run.dagId}>
                  {run.runId}
                </TwoLines>
                {run.note && (
                  <span title={run.note} className="row muted">
                    <StickyNote size={14} aria-label="Has a note" />
                  </span>
                )}
              </>
            ),
          },
          {
            header: "Type",
            width: "5.5rem",
            hideOnPhone: true,
            cell: (run) => runTypeLabel(run.runType),
          },
          {
            header: "Logical date",
            width: "9.5rem",
            orderBy: "logical_date",
            hideOnPhone: true,
            cell: (run) =>
              run.logicalDate ? (
                <Time value={run.logicalDate} />
              ) : (
                <span className="muted" title="It has none, and counts by when it was due">
                  <Time value={run.runAfter} />
                </span>
              ),
          },
          {
            header: "Ended",
            width: "5rem",
            orderBy: "ended_at",
            cell: (run) => <Time value={run.endedAt} relative />,
          },
          {
            header: "Took",
            width: "4.5rem",
            align: "end",
            hideOnPhone: true,
            cell: (run) => <Duration start={run.startedAt} end={run.endedAt} />,
          },
        ]}
      />
      <BulkBar selection={selection} noun="run" operations={offered(selection.rows)} />
    </>
  );
}
