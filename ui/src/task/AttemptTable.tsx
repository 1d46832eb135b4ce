import { Link } from "wouter";
import type { Attempt } from "@/gen/tradewind/v1/resources_pb";
import { EmptyState } from "@/kit/feedback";
import { StateIcon } from "@/kit/State";
import { Table } from "@/kit/Table";
import { Duration, Missing, Time } from "@/kit/Time";
import { attemptNames, attemptState, outcomeOf } from "./attempts";
import { hereWith } from "./panes";
import styles from "./task.module.css";

export function AttemptTable(props: {
  attempts: readonly Attempt[];
  hasLogs: boolean;
  narrow?: boolean;
}) {
  const { attempts, hasLogs, narrow } = props;
  const names = attemptNames(attempts);
  const logOf = (each: Attempt) => hereWith({ pane: "", attempt: each.attemptId });
  return (
    <Table
      label="Attempts"
      rows={attempts.toReversed()}
      rowKey={(each) => each.attemptId}
      rowHref={hasLogs ? logOf : undefined}
      empty={
        <EmptyState title="No attempt yet">Each try is listed here, with why it ended.</EmptyState>
      }
      columns={[
        {
          header: "Attempt",
          width: "minmax(3.5rem, 0.6fr)",
          cell: (each) => {
            const name = names.get(each.attemptId);
            return hasLogs ? <Link href={logOf(each)}>{name}</Link> : name;
          },
        },
        {
          header: "How it ended",
          width: "minmax(11rem, 3fr)",
          cell: (each) => (
            <>
              <StateIcon state={attemptState(each)} size={14} decorative />
              <span className={styles.ending}>
                <span>{outcomeOf(each)}</span>
                {each.reason && <span className="muted"> · {each.reason}</span>}
              </span>
            </>
          ),
        },
        !narrow && {
          header: "Started",
          width: "9.5rem",
          hideOnPhone: true,
          cell: (each) => <Time value={each.startedAt} />,
        },
        {
          header: "Took",
          width: "4rem",
          align: "end",
          cell: (each) => <Duration start={each.startedAt} end={each.endedAt} />,
        },
        !narrow && {
          header: "Executor",
          hideOnPhone: true,
          cell: (each) => each.executor || <Missing />,
        },
      ]}
    />
  );
}
