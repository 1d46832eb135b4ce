import { messageOf } from "@/data/client";
import { useZone } from "@/data/preferences";
import { useRpc } from "@/data/rpc";
import { withTimesIn } from "@/data/time";
import { DagService, type Finding } from "@/gen/tradewind/v1/dag_service_pb";
import styles from "./Home.module.css";

/** A limit that holds the work says most. Of a run, a task's reason says more than the run's. */
function mostTelling(findings: Finding[], runId: string): Finding | undefined {
  const own = findings.filter((finding) => finding.runId === runId);
  return (
    own.find((finding) => finding.limit) ?? own.find((finding) => finding.taskId) ?? own.at(-1)
  );
}

/** Why a run does not go on or, with no run, why its DAG gets none. */
export function Why({ dagId, runId = "" }: { dagId: string; runId?: string }) {
  const zone = useZone();
  const { data, error, isPending } = useRpc(DagService.method.explain, { dagId, runId });
  const finding = data && mostTelling(data.findings, runId);
  return (
    <p className={styles.why} aria-busy={isPending}>
      {finding?.taskId && <strong>{finding.taskId} </strong>}
      {finding ? withTimesIn(finding.message, zone) : error && messageOf(error)}
    </p>
  );
}
