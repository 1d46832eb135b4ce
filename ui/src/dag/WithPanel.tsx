import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { IconButton } from "@/kit/Button";
import { lazy } from "@/kit/lazy";
import styles from "./dag.module.css";
import { type Selection, select } from "./selection";

const Panel = lazy(() => import("./Panel"));

interface Props {
  dag: Dag;
  /** What the panel shows. It is closed if that is neither a run nor a task. */
  selection: Selection;
  /** What stays selected once it is closed. */
  closed: Selection;
  children: ReactNode;
}

export function WithPanel({ dag, selection, closed, children }: Props) {
  const isOpen = Boolean(selection.runId || selection.taskId);
  return (
    <div className={styles.split} data-open={isOpen || undefined}>
      <div className={styles.view} onPointerEnter={Panel.preload}>
        {children}
      </div>
      {isOpen && (
        <aside aria-label="Selection" className={styles.panel}>
          <IconButton
            icon={X}
            size="small"
            label="Close the panel"
            className={styles.close}
            onClick={() => select(closed)}
          />
          <Panel dag={dag} {...selection} />
        </aside>
      )}
    </div>
  );
}
