import { X } from "lucide-react";
import { useState } from "react";
import type { Selection } from "@/browse/useSelection";
import { counted } from "@/data/text";
import { Button, IconButton } from "@/kit/Button";
import styles from "../actions.module.css";
import { BulkDialog } from "./BulkDialog";
import type { Operation } from "./operations";

export function BulkBar<Row>(props: {
  selection: Selection<Row>;
  noun: string;
  operations: Operation<Row>[];
}) {
  const { selection, noun, operations } = props;
  // With the rows as they were, since changing them may take them out of the list.
  const [open, setOpen] = useState<{ operation: Operation<Row>; rows: Row[] }>();
  const { rows } = selection;
  return (
    <>
      {rows.length > 0 && (
        <section aria-label="Selected rows" className={styles.bar}>
          <strong className="grow">{counted(rows.length, noun)} selected</strong>
          {operations.map((operation) => (
            <Button
              key={operation.verb}
              size="small"
              icon={operation.icon}
              onClick={() => setOpen({ operation, rows })}
            >
              {operation.verb}
            </Button>
          ))}
          <IconButton
            size="small"
            icon={X}
            label="Select none"
            onClick={() => selection.keep([])}
          />
        </section>
      )}
      {open && (
        <BulkDialog
          {...open}
          noun={noun}
          onDone={selection.keep}
          onClose={() => setOpen(undefined)}
        />
      )}
    </>
  );
}
