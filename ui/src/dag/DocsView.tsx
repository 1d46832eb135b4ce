import { BookOpen } from "lucide-react";
import { Link } from "wouter";
import { dagNodeId, dependenciesAddress } from "@/assets/addresses";
import { address, dagAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { counted, formatNumber } from "@/data/text";
import { spanMs } from "@/data/time";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { EmptyState } from "@/kit/feedback";
import { Markdown } from "@/kit/Markdown";
import { Card, Fact, Facts } from "@/kit/Page";
import { Duration, Missing, Time } from "@/kit/Time";
import styles from "./dag.module.css";

export default function DocsView({ dag }: { dag: Dag }) {
  const can = useCan();
  return (
    <div className={styles.details}>
      <Card title="Documentation">
        {dag.description && <p className="muted">{dag.description}</p>}
        {dag.docMd ? (
          <Markdown>{dag.docMd}</Markdown>
        ) : (
          <EmptyState icon={BookOpen} title="No documentation">
            Give the DAG a <code>doc_md</code>, and its Markdown appears here.
          </EmptyState>
        )}
      </Card>
      <div className="stack">
        <Card title="Schedule">
          <Facts list>
            <Fact label="Schedule">{dag.schedule ? <code>{dag.schedule}</code> : <Missing />}</Fact>
            {dag.timezone && <Fact label="Time zone">{dag.timezone}</Fact>}
            <Fact label="Next run is due">
              <Time value={dag.nextRunAfter} />
            </Fact>
            <Fact label="Its logical date">
              <Time value={dag.nextLogicalDate} />
            </Fact>
            <Fact label="Start date">
              <Time value={dag.startDate} />
            </Fact>
            <Fact label="End date">
              <Time value={dag.endDate} />
            </Fact>
            <Fact label="Catchup">{dag.catchup ? "Yes" : "No"}</Fact>
          </Facts>
        </Card>
        <Card title="Definition">
          <Facts list>
            <Fact label="DAG id">{dag.dagId}</Fact>
            {dag.parentDagId && (
              <Fact label="Parent DAG">
                <Link href={dagAddress(dag.parentDagId)}>{dag.parentDagId}</Link>
              </Fact>
            )}
            <Fact label="Team">{dag.team}</Fact>
            <Fact label="File">
              <code>{dag.file}</code> in the bundle {dag.bundle}
            </Fact>
            <Fact label="Rules">
              {dag.airflowVersion ? `Airflow ${dag.airflowVersion}` : "The bundle has not said"}
            </Fact>
            <Fact label="Version">
              <code>{dag.version.slice(0, 12)}</code>
            </Fact>
            <Fact label="Tasks">{formatNumber(dag.tasks.length)}</Fact>
            <Fact label="At once">
              {counted(dag.maxActiveRuns, "run")}, {counted(dag.maxActiveTasks, "task")}
              {dag.airflowVersion === 3 && " in each"}
            </Fact>
            <Fact label="Run timeout">
              <Duration ms={dag.runTimeout && spanMs(dag.runTimeout)} />
            </Fact>
            {dag.maxConsecutiveFailedRuns > 0 && (
              <Fact label="Pauses after">
                {counted(dag.maxConsecutiveFailedRuns, "failed run")} in a row
              </Fact>
            )}
            <Fact label="See also">
              <span className="row wrap">
                <Link href={dependenciesAddress(dagNodeId(dag.dagId))}>Dependencies</Link>
                {can("audit.read", dag.team) && (
                  <Link href={address(["admin", "audit"], { dag: dag.dagId })}>Audit log</Link>
                )}
              </span>
            </Fact>
          </Facts>
        </Card>
        {dag.params.length > 0 && (
          <Card title="Params">
            <Facts list>
              {dag.params.map(({ name, defaultJson, description }) => (
                <Fact key={name} label={name}>
                  {defaultJson === undefined ? "Required" : <code>{defaultJson}</code>}
                  {description && <div className="muted">{description}</div>}
                </Fact>
              ))}
            </Facts>
          </Card>
        )}
      </div>
    </div>
  );
}
