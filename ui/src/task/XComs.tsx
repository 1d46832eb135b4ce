import { ArrowLeftRight } from "lucide-react";
import { useMemo, useState } from "react";
import type { Changes } from "@/data/changes";
import { prettyJson } from "@/data/json";
import { usePagedRpc, useRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import type { TaskInstance } from "@/gen/tradewind/v1/resources_pb";
import { type XCom, XComService } from "@/gen/tradewind/v1/xcom_service_pb";
import { Button } from "@/kit/Button";
import { Code } from "@/kit/Code";
import { CopyButton } from "@/kit/CopyButton";
import { EmptyState, ErrorState, Loaded, Loading } from "@/kit/feedback";
import { Card } from "@/kit/Page";
import { Time } from "@/kit/Time";
import styles from "./task.module.css";

// A value may take 64 MiB, so each is read by itself, and only the first few without being asked for.
const OPEN_AT_FIRST = 5;
const MOST_SHOWN = 50_000;

function whenChanged({ dagId, runId, taskId }: XCom | TaskInstance) {
  return { live: { stale: (changes: Changes) => changes.touches(dagId, runId, taskId) } };
}

export function XComs({ instance }: { instance: TaskInstance }) {
  const { dagId, runId, taskId, mapIndex } = instance;
  const list = usePagedRpc(
    XComService.method.listXComs,
    { dagId, runId, taskId, mapIndex },
    (page) => page.xcoms,
    whenChanged(instance),
  );
  const xcoms = list.items.filter((each) => each.iteration === instance.iteration);
  return (
    <Card title="XComs">
      {list.error && <ErrorState error={list.error} retry={list.refetch} />}
      {list.isPending && <Loading />}
      {xcoms.map((xcom, index) => (
        <Entry key={xcom.key} xcom={xcom} startsOpen={index < OPEN_AT_FIRST} />
      ))}
      {list.hasMore && <Button onClick={list.loadMore}>Show more</Button>}
      {xcoms.length === 0 && !list.isPending && !list.error && !list.hasMore && (
        <EmptyState icon={ArrowLeftRight} title="No XComs">
          What the task returns or pushes appears here.
        </EmptyState>
      )}
    </Card>
  );
}

function Entry({ xcom, startsOpen }: { xcom: XCom; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const { dagId, runId, taskId, mapIndex, iteration, key } = xcom;
  const value = useRpc(
    XComService.method.getXCom,
    { dagId, runId, taskId, mapIndex, iteration, key },
    { enabled: isOpen, ...whenChanged(xcom) },
  );
  return (
    <details
      open={isOpen}
      className={styles.xcom}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        <strong className="mono">{key}</strong>{" "}
        <span className="muted small">
          <Time value={xcom.writtenAt} />
        </span>
      </summary>
      {isOpen && (
        <Loaded query={value}>{(data) => <Value json={data.xcom?.valueJson ?? ""} />}</Loaded>
      )}
    </details>
  );
}

function Value({ json }: { json: string }) {
  const isLong = json.length > MOST_SHOWN;
  const code = useMemo(
    () => (isLong ? json.slice(0, MOST_SHOWN) : prettyJson(json)),
    [json, isLong],
  );
  return (
    <>
      <Code code={code} language="json" maxHeight="24rem" />
      {isLong && (
        <div className="row muted small">
          These are the first {formatNumber(MOST_SHOWN)} of {formatNumber(json.length)} characters.
          <CopyButton text={json} label="Copy all of it" />
        </div>
      )}
    </>
  );
}
