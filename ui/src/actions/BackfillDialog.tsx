import { type Timestamp, timestampFromDate, timestampNow } from "@bufbuild/protobuf/wkt";
import { today } from "@internationalized/date";
import { useMemo, useState } from "react";
import { useDebounce } from "use-debounce";
import { dagAddress } from "@/data/addresses";
import { navigate } from "@/data/location";
import { useZone } from "@/data/preferences";
import { useAction } from "@/data/rpc";
import { counted } from "@/data/text";
import { BackfillService, Reprocess } from "@/gen/tradewind/v1/backfill_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Button } from "@/kit/Button";
import { ConfirmDialog } from "@/kit/Dialog";
import { Notice } from "@/kit/feedback";
import { Checkbox, Field, Input, Select } from "@/kit/fields";
import { DateTimeInput } from "@/kit/Time";
import styles from "./actions.module.css";
import { BackfillDates } from "./BackfillDates";
import { PausedNotice } from "./PausedNotice";
import { REPROCESS_LABELS } from "./reprocess";
import { ConfEditor } from "./trigger/ConfEditor";
import { useConf } from "./trigger/useConf";
import { usePreview } from "./usePreview";
import { WithDag } from "./WithDag";

const { createBackfill } = BackfillService.method;
// A year is typed digit by digit, and each would be a range of centuries.
const TYPING_MS = 300;
const REPROCESS_OPTIONS = [...REPROCESS_LABELS].map(([way, label]) => ({ value: `${way}`, label }));

export default function BackfillDialog({ dagId, onClose }: { dagId: string; onClose(): void }) {
  return (
    <WithDag dagId={dagId} title={`Backfill ${dagId}`} onClose={onClose}>
      {(dag) => <Form dag={dag} onClose={onClose} />}
    </WithDag>
  );
}

function Form({ dag, onClose }: { dag: Dag; onClose(): void }) {
  const { dagId } = dag;
  const zone = useZone();
  const [fromDate, setFromDate] = useState<Timestamp>();
  const [toDate, setToDate] = useState<Timestamp>();
  const [reprocess, setReprocess] = useState(Reprocess.UNSPECIFIED);
  const [atOnce, setAtOnce] = useState("");
  const [runBackwards, setRunBackwards] = useState(false);
  const needsConf = dag.params.some((param) => param.defaultJson === undefined);
  const [hasConf, setHasConf] = useState(needsConf);
  const conf = useConf(dag.params);
  const confJson = hasConf && conf.isValid ? conf.json : "";
  const plan = useMemo(
    () => ({ dagId, fromDate, toDate, reprocess, runBackwards, confJson }),
    [dagId, fromDate, toDate, reprocess, runBackwards, confJson],
  );
  const [settled] = useDebounce(plan, TYPING_MS);
  const hasRange = Boolean(settled.fromDate && settled.toDate);
  const preview = usePreview(createBackfill, { ...settled, dryRun: true }, hasRange);
  const isCurrent = preview.isCurrent && settled === plan;
  const runCount = preview.data?.dates.filter((date) => date.action !== "pass over").length ?? 0;
  const create = useAction(createBackfill, {
    success: "Started the backfill",
    inlineError: true,
    onSuccess() {
      onClose();
      navigate(dagAddress(dagId, "backfills"));
    },
  });
  function submit() {
    if (!hasConf || conf.check()) create.mutate({ ...plan, maxActiveRuns: Number(atOnce) });
  }
  return (
    <ConfirmDialog
      title={`Backfill ${dagId}`}
      description={`One run for each date of its schedule. Times are in ${zone}.`}
      size={hasConf && dag.params.length > 0 ? "large" : "medium"}
      confirm={isCurrent && runCount ? `Start ${counted(runCount, "run")}` : "Start"}
      disabled={!isCurrent || runCount === 0}
      action={create}
      onConfirm={submit}
      onClose={onClose}
    >
      <div className={styles.columns}>
        <Field label="From">
          <DateTimeInput value={fromDate} onChange={setFromDate} />
        </Field>
        <Field label="To, inclusive">
          <DateTimeInput value={toDate} onChange={setToDate} />
        </Field>
      </div>
      <QuickRanges onChoose={(from, to) => [setFromDate(from), setToDate(to)]} />
      <div className={styles.columns}>
        <Field label="Dates that already have a run">
          <Select
            value={`${reprocess}`}
            options={REPROCESS_OPTIONS}
            onChange={(way) => setReprocess(Number(way))}
          />
        </Field>
        <Field label="Runs at once">
          <Input
            type="number"
            min={1}
            max={100_000}
            placeholder={`${dag.maxActiveRuns}`}
            value={atOnce}
            onChange={(event) => setAtOnce(event.target.value)}
          />
        </Field>
        <Checkbox label="Latest date first" checked={runBackwards} onChange={setRunBackwards} />
        <Checkbox label="Give its runs a conf" checked={hasConf} onChange={setHasConf} />
      </div>
      {hasConf && <ConfEditor conf={conf} refusal={preview.error} />}
      {hasRange ? (
        <BackfillDates preview={{ ...preview, isCurrent }} />
      ) : (
        <Notice>Choose a range to see its dates. Nothing starts until you confirm.</Notice>
      )}
      <PausedNotice dag={dag}>The backfill waits until it is unpaused.</PausedNotice>
    </ConfirmDialog>
  );
}

function QuickRanges({ onChoose }: { onChoose(from: Timestamp, to: Timestamp): void }) {
  const zone = useZone();
  function choose(days: number) {
    const first = today(zone).subtract({ days }).toDate(zone);
    onChoose(timestampFromDate(first), timestampNow());
  }
  return (
    <div className="row wrap">
      {[7, 30, 90].map((days) => (
        <Button key={days} size="small" onClick={() => choose(days)}>
          Last {days} days
        </Button>
      ))}
    </div>
  );
}
