import clsx from "clsx";
import { ChevronDown, ChevronRight } from "lucide-react";
import { memo, useCallback, useLayoutEffect, useMemo, useRef, useState } from "react";
import { counted } from "@/data/text";
import { Button } from "@/kit/Button";
import { LogText } from "./LogText";
import type { Line } from "./lines";
import styles from "./log.module.css";
import type { LogReader, LogState } from "./reader";
import { rowsOf } from "./rows";

const NEAR_EDGE_PX = 600;
const AT_END_PX = 8;

interface Props {
  reader: LogReader;
  state: LogState & { lines: readonly Line[] };
  find: string;
  wrap: boolean;
}

/** Every line of the window is in the page, so text can be selected across any of them. */
export function LogLines({ reader, state, find, wrap }: Props) {
  const { lines, shown, hasLater } = state;
  const focus = shown?.focus;
  const [chosen, setChosen] = useState<ReadonlyMap<number, boolean>>(new Map());
  const rows = useMemo(() => rowsOf(lines, chosen, focus), [lines, chosen, focus]);
  const scroller = useRef<HTMLDivElement>(null);
  // The line at the top of the view, which must stay there as lines come and go around it.
  const anchor = useRef<{ row: HTMLElement; top: number }>(undefined);
  const lastTop = useRef(0);
  const scrolledFor = useRef<LogState["shown"]>(undefined);
  const toggle = useCallback(
    (offset: number, isOpen: boolean) => {
      reader.isPinned = false;
      setChosen((before) => new Map(before).set(offset, isOpen));
    },
    [reader],
  );

  function noteAnchor(view: HTMLElement) {
    lastTop.current = view.scrollTop;
    const all = view.querySelectorAll<HTMLElement>("[data-line]");
    const row = [...all].find((each) => each.offsetTop + each.offsetHeight > view.scrollTop);
    anchor.current = row && { row, top: row.offsetTop - view.scrollTop };
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: rows and wrapping move the lines.
  useLayoutEffect(() => {
    const view = scroller.current;
    if (!view) return;
    const isNewPlace = scrolledFor.current !== shown;
    scrolledFor.current = shown;
    if (reader.isPinned) {
      view.scrollTop = view.scrollHeight;
    } else if (isNewPlace) {
      const row = view.querySelector<HTMLElement>("[aria-current]");
      const fallback = shown?.edge === "start" ? 0 : view.scrollHeight;
      view.scrollTop = row ? row.offsetTop - view.clientHeight / 4 : fallback;
    } else if (anchor.current?.row.isConnected) {
      const top = anchor.current.row.offsetTop - anchor.current.top;
      if (Math.abs(top - view.scrollTop) >= 1) view.scrollTop = top;
    }
    noteAnchor(view);
  }, [rows, shown, wrap, reader]);

  useLayoutEffect(() => {
    const view = scroller.current;
    if (!view) return;
    const resizes = new ResizeObserver(() => {
      if (reader.isPinned) view.scrollTop = view.scrollHeight;
    });
    for (const each of [view, ...view.children]) resizes.observe(each);
    return () => resizes.disconnect();
  }, [reader]);

  function onScroll(view: HTMLElement) {
    const below = view.scrollHeight - view.clientHeight - view.scrollTop;
    // Only a move upwards lets go of the end: a font that arrives late also changes what is below.
    if (below < AT_END_PX) reader.isPinned = !hasLater;
    else if (view.scrollTop < lastTop.current) reader.isPinned = false;
    noteAnchor(view);
    if (reader.isPinned) return;
    // If folded groups leave both edges near, reading at one would drop lines at the other.
    if (view.scrollTop < NEAR_EDGE_PX === below < NEAR_EDGE_PX) return;
    if (below < NEAR_EDGE_PX) reader.later();
    else reader.earlier();
  }

  return (
    <section
      ref={scroller}
      aria-label="Log"
      tabIndex={0}
      className={styles.scroller}
      onScroll={(event) => onScroll(event.currentTarget)}
    >
      <div className={clsx(styles.lines, wrap && styles.wrap)}>
        {Boolean(lines[0]?.offset) && (
          <Button size="small" className={styles.more} onClick={() => reader.earlier()}>
            Earlier lines
          </Button>
        )}
        {rows.map(({ line, depth, isError, group }) => (
          <LogRow
            key={line.offset}
            {...{ line, depth, isError, find, toggle }}
            {...group}
            isFocus={focus !== undefined && line.offset <= focus && focus < line.end}
          />
        ))}
        {hasLater && (
          <Button size="small" className={styles.more} onClick={() => reader.later()}>
            Later lines
          </Button>
        )}
      </div>
    </section>
  );
}

const LogRow = memo(function LogRow(props: {
  line: Line;
  depth: number;
  isError: boolean;
  isFocus: boolean;
  find: string;
  title?: string;
  isOpen?: boolean;
  size?: number;
  toggle(offset: number, isOpen: boolean): void;
}) {
  const { line, depth, find, title, isOpen } = props;
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  return (
    <div
      data-line={props.isError ? "error" : (line.level ?? "")}
      aria-current={props.isFocus || undefined}
      className={styles.line}
      style={depth ? { paddingLeft: `calc(0.75rem + ${2 * depth}ch)` } : undefined}
    >
      {title === undefined ? (
        <LogText text={line.text} find={find} />
      ) : (
        <button
          type="button"
          aria-expanded={isOpen}
          onClick={() => props.toggle(line.offset, !isOpen)}
        >
          <Chevron size={13} />
          <span>
            <LogText text={title || "Group"} find={find} links={false} />
          </span>
          {!isOpen && <span className="muted">{counted(props.size ?? 0, "line")}</span>}
        </button>
      )}
    </div>
  );
});
