import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useId, useMemo, useState } from "react";
import { invalidate } from "@/data/rpc";
import { counted, formatNumber } from "@/data/text";
import { Button } from "@/kit/Button";
import { ConfirmDialog, Dialog } from "@/kit/Dialog";
import { Checkbox } from "@/kit/fields";
import { toast } from "@/kit/toast";
import styles from "../actions.module.css";
import { ChangesPreview } from "../ChangesPreview";
import { PreviewBox } from "../PreviewBox";
import type { Operation } from "./operations";
import { type Outcome, sendAll } from "./sending";

interface Props<Row> {
  operation: Operation<Row>;
  rows: Row[];
  noun: string;
  /** Given the rows that were refused, which stay selected. */
  onDone(refused: Row[]): void;
  onClose(): void;
}

const NO_RUN = { dagId: "", runId: "" };
const SETTLED = { data: true, error: null, isCurrent: true };

export function BulkDialog<Row>({ operation, rows, noun, onDone, onClose }: Props<Row>) {
  const { verb, isBlind } = operation;
  const steps = useMemo(() => operation.steps(rows), [operation, rows]);
  const [option, setOption] = useState(operation.option?.isUsual(rows) ?? false);
  const [done, setDone] = useState(0);
  const [stop] = useState(() => new AbortController());
  const dry = useQuery({
    queryKey: ["bulk preview", useId(), option],
    queryFn: ({ signal }) => sendAll(steps, { dryRun: true, option }, signal),
    enabled: !isBlind && done === 0,
    placeholderData: keepPreviousData,
    structuralSharing: false,
    gcTime: 0,
  });
  const preview = { ...dry, isCurrent: dry.isSuccess && !dry.isPlaceholderData };
  const action = useMutation({
    mutationFn: () => sendAll(steps, { dryRun: false, option }, stop.signal, setDone),
    onSuccess({ refused }) {
      void invalidate();
      onDone(refused.flatMap(({ step }) => step.rows));
      if (refused.length > 0) return;
      toast.success(`${verb}: done for ${counted(rows.length, noun)}`);
      onClose();
    },
  });

  if (action.data?.refused.length) {
    const { refused } = action.data;
    const left = refused.flatMap(({ step }) => step.rows).length;
    return (
      <Dialog
        title={`${verb}: done for ${formatNumber(rows.length - left)} of ${counted(rows.length, noun)}`}
        footer={<Button onClick={onClose}>Done</Button>}
        onClose={onClose}
      >
        <Refusals
          refused={refused}
          summary={`${counted(left, noun)} not changed, and still selected`}
        />
      </Dialog>
    );
  }
  const refused = dry.data?.refused ?? [];
  return (
    <ConfirmDialog
      title={`${verb}: ${counted(rows.length, noun)}`}
      description={operation.description}
      size="medium"
      confirm={verb}
      danger={operation.danger}
      disabled={!isBlind && !preview.isCurrent}
      action={action}
      onConfirm={() => action.mutate()}
      onClose={action.isPending ? () => stop.abort() : onClose}
    >
      {operation.option && (
        <Checkbox
          label={operation.option.label}
          checked={option}
          disabled={action.isPending}
          onChange={setOption}
        />
      )}
      {isBlind ? (
        <PreviewBox preview={SETTLED} summary={counted(rows.length, noun)}>
          {steps.map(({ name }) => (
            <li key={name}>
              <span className={styles.subject}>{name}</span>
            </li>
          ))}
        </PreviewBox>
      ) : (
        <ChangesPreview preview={preview} run={NO_RUN} nothing="No task instance would change." />
      )}
      {refused.length > 0 && <Refusals refused={refused} summary="These would be refused" />}
      {action.isPending && (
        <progress
          aria-label="Progress"
          value={done}
          max={steps.length}
          className={styles.progress}
        />
      )}
    </ConfirmDialog>
  );
}

function Refusals<Row>({
  refused,
  summary,
}: {
  refused: Outcome<Row>["refused"];
  summary: string;
}) {
  return (
    <PreviewBox preview={SETTLED} summary={summary} label="Refused">
      {refused.map(({ step, why }) => (
        <li key={step.name}>
          <span className={styles.subject}>
            {step.name}
            <span className={styles.refusal}>{why}</span>
          </span>
        </li>
      ))}
    </PreviewBox>
  );
}
