import { CalendarClock, Clock, Users } from "lucide-react";
import { Link } from "wouter";
import { address } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { useZone } from "@/data/preferences";
import { useRpc } from "@/data/rpc";
import { scheduleInWords } from "@/data/schedules";
import { MINUTE, toMs, withTimesIn } from "@/data/time";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Badge, Loaded, Notice } from "@/kit/feedback";
import { Popover } from "@/kit/Popover";
import { Time, useNow } from "@/kit/Time";
import styles from "./dag.module.css";

/** Under the DAG's name. */
export function About({ dag }: { dag: Dag }) {
  const { dagId, team, nextRunAfter, owners, tags, paused, active } = dag;
  const now = useNow();
  const can = useCan();
  const isLate = !paused && nextRunAfter && now - toMs(nextRunAfter) > MINUTE;
  const question = isLate || paused || !nextRunAfter ? "Why no new run?" : "Explain";
  return (
    <div className={styles.about}>
      <span title={dag.schedule}>
        <CalendarClock size={14} />
        {scheduleInWords(dag)}
        {dag.timezone && ` (${dag.timezone})`}
      </span>
      <span>
        <Clock size={14} />
        {nextRunAfter && active && !paused ? (
          <>
            {isLate ? "Next run was due" : "Next run"} <Time value={nextRunAfter} relative />
          </>
        ) : paused ? (
          "Paused"
        ) : (
          "No run is planned"
        )}
        {isLate && <Badge tone="warning">Late</Badge>}
        {can("runs.read", team, dagId) && (
          <Popover
            label={question}
            trigger={
              <button type="button" className={styles.why}>
                {question}
              </button>
            }
          >
            <Findings dagId={dagId} />
          </Popover>
        )}
      </span>
      <span className="hide-on-phone" title="Team and owners">
        <Users size={14} />
        {[...new Set([team, owners.join(", ")])].filter(Boolean).join(" · ")}
      </span>
      {tags.length > 0 && (
        <span className="hide-on-phone">
          {tags.map((tag) => (
            <Link key={tag} href={address(["dags"], { tag })}>
              <Badge>{tag}</Badge>
            </Link>
          ))}
        </span>
      )}
    </div>
  );
}

function Findings({ dagId }: { dagId: string }) {
  const zone = useZone();
  return (
    <div className={`stack ${styles.findings}`}>
      <Loaded query={useRpc(DagService.method.explain, { dagId })}>
        {({ findings }) =>
          findings
            .filter(({ runId }) => !runId)
            .map(({ message }) => <p key={message}>{withTimesIn(message, zone)}</p>)
        }
      </Loaded>
    </div>
  );
}

/** What is wrong with the DAG, above whichever view is shown. */
export function Warnings({ dag }: { dag: Dag }) {
  return (
    <>
      {!dag.active && (
        <Notice title="No file defines this DAG any more">
          Its history stays until the DAG is deleted.
        </Notice>
      )}
      {dag.active && dag.stale && <StaleFile dag={dag} />}
      {dag.warnings.length > 0 && (
        <Notice tone="warning">
          {dag.warnings.map((warning) => (
            <p key={warning}>{warning}</p>
          ))}
        </Notice>
      )}
    </>
  );
}

function StaleFile({ dag: { team, bundle, file } }: { dag: Dag }) {
  const enabled = useCan()("source.read", team);
  const { data } = useRpc(
    DagService.method.listImportErrors,
    { bundles: [bundle], fileContains: file },
    { enabled },
  );
  const error = data?.importErrors.find((each) => each.file === file);
  return (
    <Notice tone="danger" title={`${file} no longer loads, so its last good version runs`}>
      {error && (
        <pre tabIndex={0} className={styles.error}>
          {error.line ? `Line ${error.line}: ` : ""}
          {error.message}
        </pre>
      )}
    </Notice>
  );
}
