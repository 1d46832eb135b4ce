import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { runAddress } from "@/data/addresses";
import { messageOf } from "@/data/client";
import { navigate } from "@/data/location";
import { useZone } from "@/data/preferences";
import { useAction } from "@/data/rpc";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { Field, Input } from "@/kit/fields";
import { DateTimeInput } from "@/kit/Time";
import { toast } from "@/kit/toast";
import styles from "../actions.module.css";
import { PausedNotice } from "../PausedNotice";
import { WithDag } from "../WithDag";
import { ConfEditor } from "./ConfEditor";
import { refusedField } from "./flaws";
import { focusFirstFlaw, useConf } from "./useConf";

interface Props {
  /** An earlier run's, to start from. */
  conf?: string;
  /** Do not go to the new run's page. */
  stay?: boolean;
  onClose(): void;
}

export default function TriggerDialog({ dagId, ...props }: Props & { dagId: string }) {
  return (
    <WithDag dagId={dagId} title={`Trigger ${dagId}`} onClose={props.onClose}>
      {(dag) => <Form dag={dag} {...props} />}
    </WithDag>
  );
}

function Form({ dag, conf: initial, stay, onClose }: Props & { dag: Dag }) {
  const { dagId } = dag;
  const zone = useZone();
  const conf = useConf(dag.params, initial);
  const [runId, setRunId] = useState("");
  const [note, setNote] = useState("");
  const [logicalDate, setLogicalDate] = useState<Timestamp>();
  const [dataIntervalStart, setIntervalStart] = useState<Timestamp>();
  const [dataIntervalEnd, setIntervalEnd] = useState<Timestamp>();
  const trigger = useAction(RunService.method.triggerRun, {
    inlineError: true,
    onSuccess({ run }) {
      onClose();
      if (!run) return;
      if (stay) toast.success(<Link href={runAddress(run)}>Triggered {dagId}</Link>);
      else navigate(runAddress(run));
    },
  });
  const isAboutParam = Boolean(
    trigger.error && refusedField(conf.fields, messageOf(trigger.error)),
  );
  const refusal = trigger.variables?.confJson === conf.json ? trigger.error : null;
  useEffect(() => {
    if (refusal) focusFirstFlaw();
  }, [refusal]);
  function submit() {
    const dates = { logicalDate, ...(logicalDate && { dataIntervalStart, dataIntervalEnd }) };
    const request = { dagId, runId: runId.trim(), note, confJson: conf.json, ...dates };
    if (conf.check()) trigger.mutate(request);
  }
  const usualDate = dag.airflowVersion === 3 ? "the run has none" : "it is now";
  return (
    <ConfirmDialog
      title={`Trigger ${dagId}`}
      size={dag.params.length > 0 ? "large" : "medium"}
      confirm="Trigger"
      action={{ isPending: trigger.isPending, error: isAboutParam ? null : trigger.error }}
      onConfirm={submit}
      onClose={onClose}
    >
      <PausedNotice dag={dag}>The run stays queued until it is unpaused.</PausedNotice>
      <ConfEditor conf={conf} refusal={refusal} />
      <details className={styles.more}>
        <summary>Logical date, run id and note</summary>
        <div className={styles.columns}>
          <Field label="Logical date" hint={`In ${zone}. If empty, ${usualDate}.`}>
            <DateTimeInput value={logicalDate} onChange={setLogicalDate} />
          </Field>
          <Field label="Run id" hint="If empty, it is made from the date.">
            <Input value={runId} onChange={(event) => setRunId(event.target.value)} />
          </Field>
          {logicalDate && (
            <>
              <Field label="Data interval start" hint="If empty, the schedule infers the interval.">
                <DateTimeInput value={dataIntervalStart} onChange={setIntervalStart} />
              </Field>
              <Field label="Data interval end">
                <DateTimeInput value={dataIntervalEnd} onChange={setIntervalEnd} />
              </Field>
            </>
          )}
          <Field label="Note">
            <Input value={note} onChange={(event) => setNote(event.target.value)} />
          </Field>
        </div>
      </details>
    </ConfirmDialog>
  );
}
