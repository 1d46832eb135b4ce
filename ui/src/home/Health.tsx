import { useEffect } from "react";
import { useCaller } from "@/data/caller";
import { invalidate, useRpc } from "@/data/rpc";
import { watchStatus } from "@/data/watch";
import { SystemService } from "@/gen/tradewind/v1/system_service_pb";
import { CallerKind } from "@/gen/tradewind/v1/user_service_pb";
import { Notice } from "@/kit/feedback";
import { StateIcon } from "@/kit/State";
import styles from "./Home.module.css";

const SERVICES = [
  {
    key: "database",
    label: "Database",
    trouble: "The database does not answer",
    remedy: "Nothing runs until it does. Check Postgres, and the API's way to it.",
  },
  {
    key: "scheduler",
    label: "Scheduler",
    trouble: "No scheduler is leading",
    remedy: "No run or task starts until one does. Start a scheduler, or read its log.",
  },
  {
    key: "parser",
    label: "Parser",
    trouble: "No parser is in touch",
    remedy: "Edits to DAG files are not picked up. Start a parser, or read its log.",
  },
  {
    key: "executor",
    label: "Executor",
    trouble: "No executor is in touch",
    remedy: "Tasks wait until one is. Start an executor, or read its log.",
  },
] as const;

function useHealth() {
  const enabled = useCaller().kind !== CallerKind.ANONYMOUS;
  const { data, isError } = useRpc(
    SystemService.method.getHealth,
    {},
    { enabled, live: { stale: (changes) => changes.health } },
  );
  return isError ? undefined : data;
}

export function Health() {
  const health = useHealth();
  // A scheduler that is gone cannot say so: the watch breaks.
  useEffect(() => watchStatus.subscribe(() => void invalidate(SystemService.method.getHealth)), []);
  if (!health) return null;
  return (
    <ul aria-label="Services" className={styles.health}>
      {SERVICES.map(({ key, label }, index) => {
        // The parser and the executor are known through the scheduler, and that through the database.
        const isUnknown = SERVICES.slice(0, Math.min(index, 2)).some((each) => !health[each.key]);
        const words = isUnknown ? "Unknown" : health[key] ? "Healthy" : "Down";
        return (
          <li key={key} title={words}>
            <StateIcon
              state={isUnknown ? "none" : health[key] ? "success" : "failed"}
              size={13}
              aria-label={words}
            />
            {label}
          </li>
        );
      })}
    </ul>
  );
}

export function HealthNotice() {
  const health = useHealth();
  const down = SERVICES.filter(({ key }) => health && !health[key]);
  return (health?.scheduler ? down : down.slice(0, 1)).map(({ key, trouble, remedy }) => (
    <Notice key={key} tone="danger" title={trouble}>
      {remedy}
    </Notice>
  ));
}
