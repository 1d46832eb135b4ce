import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { IconButton } from "@/kit/Button";
import { lazy } from "@/kit/lazy";
import styles from "./dag.module.css";
import { select, useSelection } from "./selection";

const Panel = lazy(() => import("./SelectionPanel"));

interface Props {
  dag: Dag;
  /** Of a view of one run, whose panel opens only for a task. */
  shownRun?: { runId: string | undefined };
  children: ReactNode;
}

/** A view, with what is selected in it at its side. */
export function WithPanel({ dag, shownRun, children }: Props) {
  const selection = useSelection();
  const { runId } = shownRun ?? selection;
  const isOpen = Boolean(selection.taskId || (runId && !shownRun));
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
            onClick={() => select({ runId: shownRun?.runId })}
          />
          <Panel dag={dag} {...selection} runId={runId} />
        </aside>
      )}
    </div>
  );
}
