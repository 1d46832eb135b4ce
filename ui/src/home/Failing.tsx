import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { ClearRunButton } from "@/actions/ClearRunButton";
import { address, runAddress, taskAddress } from "@/data/addresses";
import { counted } from "@/data/text";
import type {
  GetOverviewResponse,
  GetOverviewResponse_Failure,
} from "@/gen/tradewind/v1/overview_service_pb";
import { Button } from "@/kit/Button";
import { Badge } from "@/kit/feedback";
import { StateIcon } from "@/kit/State";
import { Time } from "@/kit/Time";
import styles from "./Home.module.css";
import { Item, Section } from "./Section";

const FIRST_SHOWN = 4;

export function Failing({ overview, team }: { overview: GetOverviewResponse; team: string }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? overview.failures : overview.failures.slice(0, FIRST_SHOWN);
  const hidden = overview.failures.length - shown.length;
  return (
    <Section
      title="Failing"
      tone="danger"
      count={overview.failureCount}
      more={{ label: "All failed runs", href: address(["runs"], { state: "failed", team }) }}
      empty={
        <>
          <CircleCheck size={16} color="var(--success)" />
          No DAG is failing.
        </>
      }
    >
      {shown.map((failure) => (
        <Failure key={failure.run?.dagId} failure={failure} />
      ))}
      {hidden > 0 && (
        <li className={styles.rest}>
          <Button variant="ghost" size="small" onClick={() => setShowsAll(true)}>
            Show {hidden} more
          </Button>
        </li>
      )}
      {showsAll && overview.failureCount > shown.length && (
        <li className={styles.rest}>
          <Link href={address(["dags"], { state: "failing", team })}>All failing DAGs</Link>
        </li>
      )}
    </Section>
  );
}

function Failure({ failure }: { failure: GetOverviewResponse_Failure }) {
  const { run, taskInstance: task, failedTaskCount, consecutiveFailures, dagPaused } = failure;
  if (!run) return null;
  return (
    <Item
      icon={<StateIcon state="failed" />}
      name={run.dagId}
      href={runAddress(run)}
      detail={
        <>
          {consecutiveFailures > 1 && <Badge tone="danger">{consecutiveFailures} in a row</Badge>}
          {dagPaused && <Badge>Paused</Badge>}
          <span className={styles.runId}>{run.runId}</span>
        </>
      }
      aside={
        <>
          <Time value={run.endedAt} relative />
          <ClearRunButton dagId={run.dagId} runId={run.runId} team={run.team} />
        </>
      }
    >
      <Link href={task ? taskAddress(task) : runAddress(run)} className={styles.error}>
        {task && (
          <span className={styles.where}>
            <strong className="truncate">
              {task.taskId}
              {task.mapIndex >= 0 && ` [${task.mapIndex}]`}
            </strong>
            <span className="truncate muted">
              {task.tryNumber > 1 && `after ${task.tryNumber} tries `}
              {failedTaskCount > 1 && `and ${counted(failedTaskCount - 1, "other task")}`}
            </span>
            <span className={styles.open}>Open the log</span>
          </span>
        )}
        <code>{task?.reason || run.reason || "No reason was recorded."}</code>
      </Link>
    </Item>
  );
}
