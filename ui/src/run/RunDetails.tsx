import { Link } from "wouter";
import { Note } from "@/actions/Note";
import { dagAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { prettyJson } from "@/data/json";
import { useAction } from "@/data/rpc";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Code } from "@/kit/Code";
import { Card, Fact, Facts } from "@/kit/Page";
import { Time } from "@/kit/Time";
import styles from "@/task/task.module.css";

export function RunDetails({ run }: { run: Run }) {
  const { dagId, runId, team } = run;
  const update = useAction(RunService.method.updateRun, { inlineError: true });
  const save = (note: string) =>
    update.mutateAsync({ run: { dagId, runId, note }, updateMask: { paths: ["note"] } });
  const times = {
    "Logical date": run.logicalDate,
    "Data from": run.dataIntervalStart,
    "Data until": run.dataIntervalEnd,
    Due: run.runAfter,
    Queued: run.queuedAt,
    Started: run.startedAt,
    Ended: run.endedAt,
  };
  const conf = prettyJson(run.confJson || "{}");
  return (
    <div className={styles.cards}>
      <Card title="Run">
        <Facts list>
          <Fact label="Run id">{runId}</Fact>
          {Object.entries(times).map(([label, value]) => (
            <Fact key={label} label={label}>
              <Time value={value} />
            </Fact>
          ))}
          <Fact label="Team">{team}</Fact>
          {run.dagVersion && <Fact label="DAG version">{run.dagVersion.slice(0, 12)}</Fact>}
          {run.commit && <Fact label="Commit">{run.commit}</Fact>}
          {run.backfillId && (
            <Fact label="Backfill">
              <Link href={dagAddress(dagId, "runs", { backfill: run.backfillId })}>Its runs</Link>
            </Fact>
          )}
        </Facts>
      </Card>
      <div className="stack">
        <Card title="Conf">
          {conf === "{}" ? (
            <p className="muted">It was given none.</p>
          ) : (
            <Code code={conf} language="json" maxHeight="28rem" />
          )}
        </Card>
        <Note note={run.note} save={useCan()("runs.edit", team, dagId) ? save : undefined} />
      </div>
    </div>
  );
}
