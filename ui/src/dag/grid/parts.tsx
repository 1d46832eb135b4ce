// biome-ignore-all lint/a11y/useSemanticElements: a table element cannot be laid out as a virtual grid.
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active cell.
// biome-ignore-all lint/a11y/noNoninteractiveElementToInteractiveRole: a cell is one element, since there are so many.
import {
  ArrowDownRight,
  ArrowUpRight,
  ChevronDown,
  ChevronRight,
  Database,
  History,
  Layers,
  Play,
} from "lucide-react";
import { type CSSProperties, memo, useMemo } from "react";
import { useZone } from "@/data/preferences";
import { formatDuration } from "@/data/time";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { runStateName, STATES, type StateName, stateColor } from "@/kit/states";
import { useNow } from "@/kit/Time";
import { type Column, inWords, summarize } from "../columns";
import { dateOf, durationOf } from "../runs";
import type { Branch } from "../tree";
import styles from "./Grid.module.css";
import { COLUMN_WIDTH, cellId, NAMES, ROW_HEIGHT } from "./geometry";

const DATE_EVERY = 5;
const SHORT_DATE = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
} as const;
const TYPE_ICONS = new Map([
  ["manual", Play],
  ["backfill", History],
  ["asset_triggered", Database],
]);

const looks = (state: StateName) => ({
  viewBox: "0 0 16 16",
  className: STATES[state].filled ? styles.settled : styles.unsettled,
  "data-state": state,
});

interface CellProps {
  branch: Branch;
  states: Column;
  row: number;
  column: number;
  isSelected: boolean;
  hasCursor: boolean;
}

const Cell = memo(({ branch, states, row, column, isSelected, hasCursor }: CellProps) => {
  const summary = summarize(states, branch.taskIds);
  const state = summary?.state ?? "none";
  return (
    <svg
      id={cellId({ row, column })}
      role="gridcell"
      aria-selected={isSelected}
      data-cursor={hasCursor || undefined}
      aria-label={summary ? inWords(summary) : "No instance"}
      {...(summary ? looks(state) : { className: styles.absent })}
      style={{ right: column * COLUMN_WIDTH, color: stateColor(state) }}
    >
      {summary && <path d={STATES[state].glyph} />}
    </svg>
  );
});

/** The columns, in one row, of the selected cell and of the keyboard's; -1 for none. */
interface Marks {
  selected: number;
  cursor: number;
}

interface RowProps extends Marks {
  branch: Branch;
  row: number;
  isOpen: boolean;
  /** Those in view, from the `first`. */
  columns: (Column | undefined)[];
  first: number;
  isSelected: boolean;
}

export function Row({
  branch,
  row,
  isOpen,
  columns,
  first,
  isSelected,
  selected,
  cursor,
}: RowProps) {
  const { id, label, depth, isGroup, task } = branch;
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  const cells = columns.map((states, place) => {
    const column = first + place;
    return (
      states && (
        <Cell
          key={column}
          branch={branch}
          states={states}
          row={row}
          column={column}
          isSelected={column === selected}
          hasCursor={column === cursor}
        />
      )
    );
  });
  return (
    <div
      role="row"
      aria-rowindex={row + 2}
      aria-level={depth + 1}
      aria-expanded={isGroup ? isOpen : undefined}
      aria-selected={isSelected}
      className={styles.row}
      style={{ top: row * ROW_HEIGHT }}
    >
      <div
        id={cellId({ row, column: NAMES })}
        role="rowheader"
        data-cursor={cursor === NAMES || undefined}
        title={branch.tooltip || id}
        className={styles.name}
        style={{ "--depth": depth } as CSSProperties}
      >
        {isGroup && <Chevron size={14} />}
        <span className={isGroup || task ? "truncate" : "truncate muted"}>{label}</span>
        {isGroup && <small>{branch.taskIds.length}</small>}
        {task?.isMapped && <Layers size={13} role="img" aria-label="mapped" />}
        {task?.isSetup && <ArrowUpRight size={13} role="img" aria-label="setup" />}
        {task?.isTeardown && <ArrowDownRight size={13} role="img" aria-label="teardown" />}
        {!isGroup && !task && <small>removed</small>}
      </div>
      <div className={styles.cells}>{cells.reverse()}</div>
    </div>
  );
}

/** Each run in view, as a bar of its duration above its state. */
export function RunsRow({
  runs,
  first,
  total,
  selected,
  cursor,
}: Marks & { runs: Run[]; first: number; total: number }) {
  const [zone, now] = [useZone(), useNow()];
  const format = useMemo(
    () => new Intl.DateTimeFormat("en", { ...SHORT_DATE, timeZone: zone }),
    [zone],
  );
  const longest = Math.max(...runs.map((run) => durationOf(run, now) ?? 0), 0);
  const headers = runs.map((run, place) => {
    const [column, state] = [first + place, runStateName(run.state)];
    const Icon = TYPE_ICONS.get(run.runType);
    const date = column % DATE_EVERY === 0 && format.format(dateOf(run));
    const hasRoom = total - column >= DATE_EVERY - 1 || column === 0;
    return (
      <div
        key={run.runId}
        id={cellId({ row: -1, column })}
        role="columnheader"
        aria-selected={column === selected}
        data-cursor={column === cursor || undefined}
        aria-label={`${run.runId}: ${STATES[state].label}`}
        className={styles.run}
        style={{ right: column * COLUMN_WIDTH, color: stateColor(state) }}
      >
        {date && hasRoom && <time>{date}</time>}
        {Icon && <Icon size={10} />}
        <span
          className={styles.bar}
          style={{ height: 2 + (44 * (durationOf(run, now) ?? 0)) / (longest || 1) }}
        />
        <svg {...looks(state)} aria-hidden="true">
          <path d={STATES[state].glyph} />
        </svg>
      </div>
    );
  });
  return (
    <div role="row" aria-rowindex={1} className={styles.header}>
      <div
        id={cellId({ row: -1, column: NAMES })}
        role="columnheader"
        aria-label="Task"
        data-cursor={cursor === NAMES || undefined}
        className={styles.corner}
      >
        <small>{longest > 0 && formatDuration(longest)}</small>
        <strong>Runs</strong>
      </div>
      <div className={styles.cells}>{headers.reverse()}</div>
    </div>
  );
}
