// biome-ignore-all lint/a11y/useSemanticElements: a table element cannot be laid out as a virtual grid.
// biome-ignore-all lint/a11y/useFocusableInteractive: rows and headers of a static table take no focus.
import { useVirtualizer } from "@tanstack/react-virtual";
import clsx from "clsx";
import { ArrowDown, ArrowUp } from "lucide-react";
import { type CSSProperties, type MouseEvent, type ReactNode, useEffect, useRef } from "react";
import { navigate } from "@/data/location";
import type { Paged } from "@/data/rpc";
import { EmptyState, ErrorState, Loading } from "./feedback";
import { Checkbox } from "./fields";
import styles from "./Table.module.css";
import { useIsPhone } from "./useIsPhone";

export interface Column<Row> {
  header: string;
  cell(row: Row): ReactNode;
  /** A grid track with a fixed minimum, such as `8rem`. By default `minmax(8rem, 1fr)`. */
  width?: string;
  align?: "start" | "end";
  hideOnPhone?: boolean;
  /** Only a screen reader gets the header, as for a column of buttons. */
  hideHeader?: boolean;
  /** The field by which a click on its header orders the list. */
  orderBy?: string;
}

interface Props<Row> {
  label: string;
  /** A false entry is left out, so a column can depend on a permission. */
  columns: readonly (Column<Row> | false)[];
  /** What `usePagedRpc` returned, or all the rows. */
  rows: Paged<Row> | readonly Row[];
  rowKey(row: Row): string;
  /** Where a click on the row leads. For the keyboard, a cell should link there too. */
  rowHref?(row: Row): string | undefined;
  empty?: ReactNode;
  /** The keys of the chosen rows. */
  selection?: { keys: ReadonlySet<string>; onChange(keys: Set<string>): void };
  /** As the API takes it: `field` or `field desc`. */
  order?: { value: string; onChange(value: string): void };
  /** The least height of a row, in pixels. */
  rowHeight?: number;
  /** In a page with `fill`, it is otherwise the height that is left. */
  maxHeight?: string;
}

const HEADER_HEIGHT = 34;
const LOAD_AHEAD_ROWS = 20;

/** Only the rows in view are rendered, and the next page is read as the end comes near. */
export function Table<Row>(props: Props<Row>) {
  const { label, rowKey, rowHref, selection, order, rowHeight = 40, maxHeight } = props;
  const paged = "items" in props.rows ? props.rows : undefined;
  const rows = "items" in props.rows ? props.rows.items : props.rows;
  const isPhone = useIsPhone();
  const columns = props.columns
    .filter((column) => column !== false)
    .filter((column) => !(isPhone && column.hideOnPhone));
  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    scrollMargin: HEADER_HEIGHT,
    overscan: 6,
  });
  const shown = virtual.getVirtualItems();
  const isNearEnd = (shown.at(-1)?.index ?? 0) >= rows.length - LOAD_AHEAD_ROWS;
  const loadMore = paged?.loadMore;
  useEffect(() => {
    if (isNearEnd) loadMore?.();
  }, [isNearEnd, loadMore]);

  const listKey = paged?.key;
  useEffect(() => {
    if (listKey) scroller.current?.scrollTo({ top: 0 });
  }, [listKey]);

  const tracks = columns.map((column) => column.width ?? "minmax(8rem, 1fr)");
  if (selection) tracks.unshift("1rem");
  const layout = {
    "--columns": tracks.join(" "),
    "--row-height": `${rowHeight}px`,
    minWidth: `calc(${tracks.map(leastWidth).join(" + ")} + ${tracks.length + 1} * var(--gap))`,
  };

  function onRowClick(event: MouseEvent, row: Row) {
    const target = event.target as Element;
    // Clicks in a row's dialogs and menus also arrive here, through their portals.
    const isOnRow = event.currentTarget.contains(target) && !target.closest("a, button, label");
    const href = rowHref?.(row);
    if (href && isOnRow && !getSelection()?.toString()) navigate(href);
  }

  return (
    <div ref={scroller} tabIndex={0} className={styles.scroller} style={{ maxHeight }}>
      <div
        role="table"
        aria-label={label}
        aria-rowcount={paged?.hasMore ? -1 : rows.length + 1}
        hidden={rows.length === 0}
        style={layout as CSSProperties}
      >
        <div
          role="row"
          aria-rowindex={1}
          className={clsx(styles.row, styles.header)}
          style={{ height: HEADER_HEIGHT }}
        >
          {selection && (
            <div role="columnheader" className={styles.cell}>
              <Checkbox
                aria-label="Select all rows"
                checked={
                  selection.keys.size > 0 && rows.every((row) => selection.keys.has(rowKey(row)))
                }
                onChange={(on) => selection.onChange(new Set(on ? rows.map(rowKey) : []))}
              />
            </div>
          )}
          {columns.map((column) => (
            <Header key={column.header} column={column} order={order} />
          ))}
        </div>
        <div role="rowgroup" className={styles.body} style={{ height: virtual.getTotalSize() }}>
          {shown.map(({ index, start }) => {
            const row = rows[index] as Row;
            const key = rowKey(row);
            return (
              // biome-ignore lint/a11y/useKeyWithClickEvents: a link in the row serves the keyboard.
              <div
                key={key}
                ref={virtual.measureElement}
                role="row"
                aria-rowindex={index + 2}
                data-index={index}
                className={clsx(
                  styles.row,
                  rowHref?.(row) && styles.leads,
                  selection?.keys.has(key) && styles.selected,
                )}
                style={{ top: start - HEADER_HEIGHT }}
                onClick={(event) => onRowClick(event, row)}
              >
                {selection && (
                  <div role="cell" className={styles.cell}>
                    <Checkbox
                      aria-label={`Select row ${index + 1}`}
                      checked={selection.keys.has(key)}
                      onChange={() => selection.onChange(toggled(selection.keys, key))}
                    />
                  </div>
                )}
                {columns.map((column) => (
                  <div
                    key={column.header}
                    role="cell"
                    className={clsx(styles.cell, column.align === "end" && styles.end)}
                  >
                    {truncated(column.cell(row))}
                  </div>
                ))}
              </div>
            );
          })}
        </div>
      </div>
      {paged?.error ? (
        <ErrorState error={paged.error} retry={paged.refetch} />
      ) : (
        rows.length === 0 &&
        (paged?.isPending ? <Loading /> : (props.empty ?? <EmptyState title="Nothing here yet" />))
      )}
    </div>
  );
}

function Header<Row>({ column, order }: { column: Column<Row>; order: Props<Row>["order"] }) {
  const { header, orderBy, hideHeader, align } = column;
  const [field, descending] = order?.value.split(" ") ?? [];
  const isOrdered = orderBy !== undefined && field === orderBy;
  return (
    <div
      role="columnheader"
      aria-sort={isOrdered ? (descending ? "descending" : "ascending") : undefined}
      className={clsx(styles.cell, align === "end" && styles.end)}
    >
      {order && orderBy ? (
        <button
          type="button"
          onClick={() => order.onChange(isOrdered && !descending ? `${orderBy} desc` : orderBy)}
        >
          {header}
          {isOrdered && (descending ? <ArrowDown size={13} /> : <ArrowUp size={13} />)}
        </button>
      ) : (
        <span className={hideHeader ? "sr-only" : "truncate"}>{header}</span>
      )}
    </div>
  );
}

function leastWidth(track: string): string {
  return /[\d.]+(rem|px|ch)/.exec(track)?.[0] ?? "0px";
}

function toggled(keys: ReadonlySet<string>, key: string): Set<string> {
  const changed = new Set(keys);
  if (!changed.delete(key)) changed.add(key);
  return changed;
}

function truncated(content: ReactNode): ReactNode {
  return typeof content === "string" ? (
    <span className="truncate" title={content}>
      {content}
    </span>
  ) : (
    content
  );
}
