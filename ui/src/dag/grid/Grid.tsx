// biome-ignore-all lint/a11y/useSemanticElements: a table element cannot be laid out as a virtual grid.
import { useVirtualizer } from "@tanstack/react-virtual";
import {
  type CSSProperties,
  type KeyboardEvent,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import type { Paged } from "@/data/rpc";
import type { Dag, Run } from "@/gen/tradewind/v1/resources_pb";
import { ErrorNotice } from "@/kit/feedback";
import { useIsPhone } from "@/kit/useIsPhone";
import { select, useSelection } from "../selection";
import type { Branch } from "../tree";
import { useColumns } from "../useColumns";
import { useFolding } from "../useFolding";
import styles from "./Grid.module.css";
import {
  COLUMN_WIDTH,
  cellId,
  HEADER_HEIGHT,
  moved,
  NAMES,
  type Place,
  placeOf,
  ROW_HEIGHT,
} from "./geometry";
import { Hint } from "./Hint";
import { Row, RunsRow } from "./parts";
import { useRows } from "./useRows";

// States are read for whole blocks of runs, so that scrolling makes few calls.
const BLOCK = 25;
const LOAD_AHEAD_RUNS = 40;

interface Props {
  dag: Dag;
  branches: Branch[];
  runs: Paged<Run>;
  text: string;
  onlyFailed: boolean;
  noRuns: string;
}

export function Grid({
  dag,
  branches,
  runs: { items: runs, loadMore, hasMore },
  text,
  onlyFailed,
  noRuns,
}: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const widest = useIsPhone() ? 150 : 300;
  const namesWidth = useMemo(() => {
    const wanted = branches.reduce(
      (most, { label, depth }) => Math.max(most, label.length * 7 + depth * 14),
      0,
    );
    return Math.min(Math.max(wanted + 72, 150), widest);
  }, [branches, widest]);

  const across = useVirtualizer({
    horizontal: true,
    isRtl: true,
    count: runs.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => COLUMN_WIDTH,
    overscan: 0,
  });
  const inView = across.getVirtualItems();
  const [first, end] = [inView[0]?.index ?? 0, (inView.at(-1)?.index ?? -1) + 1];
  useEffect(() => {
    if (end >= runs.length - LOAD_AHEAD_RUNS) loadMore();
  }, [end, runs.length, loadMore]);

  // A new run must not move the older ones that someone has scrolled to.
  const newestId = useRef<string>(undefined);
  useLayoutEffect(() => {
    const added = runs.findIndex(({ runId }) => runId === newestId.current);
    newestId.current = runs[0]?.runId;
    if (added > 0 && scroller.current?.scrollLeft)
      scroller.current.scrollLeft -= added * COLUMN_WIDTH;
  }, [runs]);

  const blockStart = first - (first % BLOCK);
  const wanted = runs.slice(blockStart, Math.ceil(end / BLOCK) * BLOCK).map(({ runId }) => runId);
  const read = useColumns(dag.dagId, wanted);
  const columns = read.columns.slice(first - blockStart, end - blockStart);

  const { openIds, setOpen } = useFolding(dag);
  const { rows, isSifted } = useRows(branches, openIds, columns, text, onlyFailed);
  const down = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    scrollMargin: HEADER_HEIGHT,
    scrollPaddingStart: HEADER_HEIGHT,
    overscan: 4,
  });

  const { runId, taskId } = useSelection();
  const selected = {
    row: rows.findIndex(({ id }) => id === taskId),
    column: runs.findIndex((run) => run.runId === runId),
  };
  const [cursor, setCursor] = useState<Place>();
  const [hovered, setHovered] = useState<ReturnType<typeof placeOf>>();
  const active = cursor ?? {
    row: selected.row,
    column: runs.length ? Math.max(selected.column, 0) : NAMES,
  };

  function reveal({ row, column }: Place) {
    if (row >= 0) down.scrollToIndex(row);
    if (!runs[column] || !scroller.current) return;
    // The virtualizer reads an offset from the right, but cannot write one.
    const { scrollLeft, clientWidth } = scroller.current;
    const least = (column + 2) * COLUMN_WIDTH + namesWidth - clientWidth;
    scroller.current.scrollLeft = -Math.min(Math.max(-scrollLeft, least), column * COLUMN_WIDTH);
  }
  // biome-ignore lint/correctness/useExhaustiveDependencies: only as the selection, or the room for it, changes.
  useEffect(() => reveal(selected), [runId, taskId, across.scrollRect?.width]);

  function activate(place: Place | undefined) {
    if (!place) return;
    const { row, column } = place;
    const [branch, run] = [rows[row], runs[column]];
    setCursor({ row, column });
    if (branch?.isGroup && !run) setOpen([branch.id], !openIds.has(branch.id));
    else if (branch || run) select({ runId: run?.runId, taskId: branch?.id });
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.altKey || event.metaKey) return;
    const next = moved(active, event.key, rows.length, runs.length);
    if (next) {
      setCursor(next);
      reveal(next);
    } else if (event.key === "Enter" || event.key === " ") activate(active);
    else if (event.key === "Escape") select({});
    else return;
    event.preventDefault();
  }

  const shownRows = down.getVirtualItems();
  const isRendered = ({ row, column }: Place) =>
    (row < 0 || shownRows.some(({ index }) => index === row)) &&
    (column === NAMES || (column >= first && column < end && (row < 0 || columns[column - first])));
  const sizes = {
    "--names": `${namesWidth}px`,
    "--runs": `${runs.length * COLUMN_WIDTH}px`,
    "--column": `${COLUMN_WIDTH}px`,
    "--row": `${ROW_HEIGHT}px`,
    "--header": `${HEADER_HEIGHT}px`,
  };
  const noTasks = onlyFailed ? "No task failed in the runs in view." : "No task matches.";
  return (
    <div className={styles.frame}>
      <ErrorNotice error={read.error} />
      <div
        ref={scroller}
        role="treegrid"
        aria-label="Tasks and runs"
        aria-rowcount={rows.length + 1}
        aria-activedescendant={isRendered(active) ? cellId(active) : undefined}
        aria-busy={read.isPending}
        tabIndex={0}
        className={styles.scroller}
        style={sizes as CSSProperties}
        onKeyDown={onKeyDown}
        onClick={({ target }) => activate(placeOf(target))}
        onPointerOver={({ target, pointerType }) =>
          pointerType === "mouse" && setHovered(placeOf(target))
        }
        onPointerLeave={() => setHovered(undefined)}
        onScroll={() => setHovered(undefined)}
      >
        <div className={styles.sheet} style={{ height: HEADER_HEIGHT + rows.length * ROW_HEIGHT }}>
          <RunsRow
            runs={runs.slice(first, end)}
            first={first}
            total={runs.length}
            selected={selected.column}
            cursor={active.row < 0 ? active.column : -1}
          />
          <div className={styles.body}>
            {selected.column >= 0 && (
              <div
                className={styles.band}
                style={{ left: namesWidth + (runs.length - 1 - selected.column) * COLUMN_WIDTH }}
              />
            )}
            {shownRows.map(({ index }) => {
              const branch = rows[index] as Branch;
              return (
                <Row
                  key={branch.id}
                  branch={branch}
                  row={index}
                  isOpen={isSifted || openIds.has(branch.id)}
                  columns={columns}
                  first={first}
                  isSelected={index === selected.row}
                  selected={index === selected.row ? selected.column : -1}
                  cursor={index === active.row ? active.column : -1}
                />
              );
            })}
          </div>
        </div>
      </div>
      {!runs.length && !hasMore && <p className={styles.note}>{noRuns}</p>}
      {runs.length > 0 && !rows.length && !read.isPending && (
        <p className={styles.note} data-in-body>
          {noTasks}
        </p>
      )}
      {hovered && runs[hovered.column] && (
        <Hint
          beside={hovered.element}
          run={runs[hovered.column] as Run}
          branch={rows[hovered.row]}
          states={columns[hovered.column - first]}
        />
      )}
    </div>
  );
}
