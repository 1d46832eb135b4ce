import { useState } from "react";
import { Link } from "wouter";
import { runAddress, taskAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { prettyJson } from "@/data/json";
import { usePagedRpc } from "@/data/rpc";
import { counted } from "@/data/text";
import { type Asset, type AssetEvent, AssetService } from "@/gen/tradewind/v1/asset_service_pb";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { Code } from "@/kit/Code";
import { Dialog } from "@/kit/Dialog";
import { EmptyState } from "@/kit/feedback";
import { StateIcon } from "@/kit/State";
import { runStateName } from "@/kit/states";
import { type Column, Table } from "@/kit/Table";
import { TextButton } from "@/kit/TextButton";
import { Missing, Time } from "@/kit/Time";
import { FOLLOWS_EVENTS } from "./live";

const LONGEST_PREVIEW = 200;

function sourceOf(event: AssetEvent, mayBeHidden: boolean) {
  const { sourceDagId: dagId, sourceRunId: runId, sourceTaskId: taskId } = event;
  if (!dagId)
    return (
      <span className="muted">
        {mayBeHidden ? "A hidden task, or a caller" : "A caller of the API"}
      </span>
    );
  const mapIndex = event.sourceMapIndex;
  return (
    <Link href={taskAddress({ dagId, runId, taskId, mapIndex })} title={runId}>
      {dagId} · {taskId}
      {mapIndex >= 0 && ` [${mapIndex}]`}
    </Link>
  );
}

function RunLink({ run }: { run: Run }) {
  return (
    <span className="row">
      <StateIcon state={runStateName(run.state)} size={14} />
      <Link href={runAddress(run)} title={run.runId} className="truncate">
        {run.dagId}
      </Link>
    </span>
  );
}

const hasExtra = (event: AssetEvent) => !["", "{}"].includes(event.extraJson);

export function Events({ asset: { team, name } }: { asset: Asset }) {
  const rows = usePagedRpc(
    AssetService.method.listAssetEvents,
    { team, name },
    (r) => r.assetEvents,
    {
      live: FOLLOWS_EVENTS,
      keepPrevious: false,
    },
  );
  const seesAll = useCan()("runs.read", team);
  const [opened, open] = useState<AssetEvent>();
  const opener = (event: AssetEvent, text: string, className = "") => (
    <TextButton className={className} onClick={() => open(event)}>
      {text}
    </TextButton>
  );
  const columns: Column<AssetEvent>[] = [
    { header: "When", width: "9.5rem", cell: (event) => <Time value={event.createdAt} /> },
    { header: "From", width: "minmax(11rem, 1fr)", cell: (event) => sourceOf(event, !seesAll) },
    {
      header: "Started",
      width: "minmax(11rem, 1fr)",
      cell(event) {
        const [first, ...others] = event.consumingRuns;
        if (!first) return <Missing />;
        return (
          <>
            <RunLink run={first} />
            {others.length > 0 && opener(event, `+${counted(others.length, "run")}`)}
          </>
        );
      },
    },
    {
      header: "Extra",
      width: "minmax(11rem, 1.5fr)",
      cell: (event) =>
        hasExtra(event) ? (
          opener(event, event.extraJson.slice(0, LONGEST_PREVIEW), "mono")
        ) : (
          <Missing />
        ),
    },
  ];
  return (
    <>
      <Table
        label="Events"
        columns={columns}
        rows={rows}
        rowKey={(event) => `${event.number}`}
        empty={
          <EmptyState title="No events yet">
            One is recorded whenever a task that has this asset as an outlet succeeds.
          </EmptyState>
        }
      />
      {opened && (
        <Dialog
          title={`An event of ${name}`}
          description={<Time value={opened.createdAt} />}
          onClose={() => open(undefined)}
        >
          {hasExtra(opened) && <Code language="json" code={prettyJson(opened.extraJson)} />}
          {opened.consumingRuns.length > 0 && <h3>It started</h3>}
          {opened.consumingRuns.map((run) => (
            <RunLink key={`${run.dagId} ${run.runId}`} run={run} />
          ))}
        </Dialog>
      )}
    </>
  );
}
