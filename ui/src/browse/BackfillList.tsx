import { History } from "lucide-react";
import { BackfillButton, hasDatesToFill } from "@/actions/BackfillButton";
import { BackfillControls } from "@/actions/BackfillControls";
import { PausedNotice } from "@/actions/PausedNotice";
import { REPROCESS_LABELS } from "@/actions/reprocess";
import { dagAddress } from "@/data/addresses";
import { usePagedRpc } from "@/data/rpc";
import { counted, formatNumber } from "@/data/text";
import { type Backfill, BackfillService } from "@/gen/tradewind/v1/backfill_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Button, LinkButton } from "@/kit/Button";
import { Badge, EmptyState, ErrorState, Loading, type Tone } from "@/kit/feedback";
import { Card, Fact, Facts } from "@/kit/Page";
import { stateColor } from "@/kit/states";
import { Duration, Time } from "@/kit/Time";
import styles from "./browse.module.css";

const LOOKS: Record<string, [string, Tone?]> = {
  running: ["Running", "info"],
  paused: ["Paused", "warning"],
  cancelled: ["Cancelled"],
  completed: ["Completed", "success"],
};

export function BackfillList({ dag }: { dag: Dag }) {
  const { dagId } = dag;
  const list = usePagedRpc(
    BackfillService.method.listBackfills,
    { dagId, pageSize: 20 },
    (page) => page.backfills,
    {
      live: { stale: (changes) => changes.dagIds.has(dagId) || changes.runsOf(dagId).length > 0 },
    },
  );
  if (list.error) return <ErrorState error={list.error} retry={list.refetch} />;
  if (list.isPending) return <Loading />;
  if (list.items.length === 0) {
    return (
      <EmptyState icon={History} title="No backfills" action={<BackfillButton dag={dag} />}>
        {hasDatesToFill(dag)
          ? "A backfill runs the DAG for a range of past dates."
          : "This DAG has no schedule that repeats, so it has no past dates to fill."}
      </EmptyState>
    );
  }
  return (
    <div className={styles.backfills}>
      {list.items.some((each) => !each.endedAt) && (
        <PausedNotice dag={dag}>Its backfill waits until it is unpaused.</PausedNotice>
      )}
      {list.items.map((backfill) => (
        <BackfillCard key={backfill.backfillId} backfill={backfill} team={dag.team} />
      ))}
      {list.hasMore && <Button onClick={list.loadMore}>Show older ones</Button>}
    </div>
  );
}

function BackfillCard({ backfill, team }: { backfill: Backfill; team: string }) {
  const { dagId, backfillId, total, succeeded, failed, passedOver, state } = backfill;
  const [label, tone] = LOOKS[state] ?? [state];
  const done = succeeded + failed + passedOver;
  const parts = [
    { state: "success", count: succeeded, words: "succeeded" },
    { state: "failed", count: failed, words: "failed" },
    { state: "removed", count: passedOver, words: "left as is" },
  ] as const;
  const tally = parts
    .filter(({ count }) => count > 0)
    .map(({ count, words }) => `${formatNumber(count)} ${words}`);
  return (
    <Card>
      <div className="row wrap">
        <h2 className={styles.range}>
          <span>
            <Time value={backfill.fromDate} precision="minute" /> to{" "}
            <Time value={backfill.toDate} precision="minute" />
          </span>
          <Badge tone={state === "completed" && failed > 0 ? "danger" : tone}>{label}</Badge>
        </h2>
        <LinkButton size="small" href={dagAddress(dagId, "runs", { backfill: backfillId })}>
          Its runs
        </LinkButton>
        <BackfillControls backfill={backfill} team={team} />
      </div>
      <div
        role="progressbar"
        aria-label="Dates done"
        aria-valuenow={done}
        aria-valuemax={total}
        className={styles.progress}
      >
        {parts.map((part) => (
          <span
            key={part.state}
            style={{ width: `${(100 * part.count) / total}%`, background: stateColor(part.state) }}
          />
        ))}
      </div>
      <Facts>
        <Fact label="Done">
          {formatNumber(done)} of {counted(total, "date")}
          {tally.length > 0 && `: ${tally.join(", ")}`}
        </Fact>
        <Fact label="Dates with a run">{REPROCESS_LABELS.get(backfill.reprocess)}</Fact>
        <Fact label="Order">
          {backfill.runBackwards ? "Latest" : "Oldest"} first, {backfill.maxActiveRuns} at a time
        </Fact>
        <Fact label="Created">
          <Time value={backfill.createdAt} />
        </Fact>
        <Fact label={backfill.endedAt ? "Took" : "So far"}>
          <Duration start={backfill.createdAt} end={backfill.endedAt} />
        </Fact>
      </Facts>
    </Card>
  );
}
