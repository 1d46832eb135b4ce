import { useVirtualizer } from "@tanstack/react-virtual";
import { ChartGantt } from "lucide-react";
import { type CSSProperties, type MouseEvent, type ReactNode, useMemo, useRef } from "react";
import { Link } from "wouter";
import { taskAddress } from "@/data/addresses";
import { useQueryChoice, useQueryState } from "@/data/location";
import { useZone } from "@/data/preferences";
import { formatNumber } from "@/data/text";
import { formatDuration, formatTime } from "@/data/time";
import type { Run } from "@/gen/tradewind/v1/resources_pb";
import { EmptyState, Loaded, Notice } from "@/kit/feedback";
import { SearchInput, Segmented } from "@/kit/fields";
import { Toolbar } from "@/kit/Page";
import { StateIcon } from "@/kit/State";
import { STATES, stateColor } from "@/kit/states";
import { Time, useNow } from "@/kit/Time";
import { useSize } from "@/kit/useSize";
import chart from "../charts.module.css";
import type { Selection } from "../selection";
import { ticksUpTo } from "../ticks";
import styles from "./Gantt.module.css";
import { type Bar, type Lane, lanesOf, queuedTime, runningTime } from "./lanes";
import { useTimeline } from "./useTimeline";

const ROW_HEIGHT = 28;
// A sensor may have been rescheduled thousands of times.
const MOST_BARS = 300;
const TRIES = [
  { value: "all", label: "All tries" },
  { value: "latest", label: "Latest" },
] as const;

interface Props {
  run: Run;
  selection?: Selection;
  /** Without it, each row links to its task instance's page. */
  onSelect?(selection: Selection): void;
  /** Puts something around the chart, under the toolbar. */
  wrap?(chart: ReactNode): ReactNode;
  children?: ReactNode;
}

export function Gantt({ children, wrap = (chart) => chart, ...props }: Props) {
  const { dagId, runId } = props.run;
  const [text, setText] = useQueryState("q");
  const [tries, setTries] = useQueryChoice("tries", ["all", "latest"]);
  const timeline = useTimeline(dagId, runId);
  const spans = timeline.data?.spans;
  const lanes = useMemo(() => {
    const wanted = text.trim().toLowerCase();
    return lanesOf(spans ?? [], tries === "latest").filter(({ label }) =>
      label.toLowerCase().includes(wanted),
    );
  }, [spans, tries, text]);
  const legend = (
    <span className={`${chart.legend} hide-on-phone`}>
      <i className={chart.queued} /> Queued <i className={chart.running} /> Ran
    </span>
  );
  return (
    <div className={styles.gantt}>
      <Toolbar end={legend}>
        {children}
        <SearchInput label="Filter tasks" value={text} onChange={setText} />
        <Segmented label="Tries" value={tries} onChange={setTries} options={TRIES} />
      </Toolbar>
      {wrap(
        <Loaded query={timeline}>
          {({ spans, truncated }) => (
            <>
              {truncated && (
                <Notice>These are the run's first {formatNumber(spans.length)} attempts.</Notice>
              )}
              {lanes.length ? (
                <Lanes lanes={lanes} {...props} />
              ) : (
                <EmptyState
                  icon={ChartGantt}
                  title={spans.length ? "No task matches" : "No attempts in this run"}
                >
                  {spans.length
                    ? "Try a shorter filter."
                    : "A task appears here once it has been sent to an executor."}
                </EmptyState>
              )}
            </>
          )}
        </Loaded>,
      )}
    </div>
  );
}

function Lanes({ lanes, run, selection, onSelect }: Props & { lanes: Lane[] }) {
  const scroller = useRef<HTMLDivElement>(null);
  const axis = useRef<HTMLDivElement>(null);
  const zone = useZone();
  const virtual = useVirtualizer({
    count: lanes.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const { start, latest, isOpen } = useMemo(() => {
    const bars = lanes.flatMap(({ bars }) => bars);
    return {
      start: Math.min(...bars.map(({ queued }) => queued)),
      latest: Math.max(...bars.map(({ queued, started, ended }) => ended ?? started ?? queued)),
      isOpen: bars.some(({ ended }) => !ended),
    };
  }, [lanes]);
  const clock = useNow();
  const now = isOpen ? Math.max(clock, latest) : latest;
  const span = Math.max(now - start, 1);
  const share = (ms: number) => `${(100 * ms) / span}%`;
  const ticks = ticksUpTo(span, useSize(axis).width / 80);

  function describe(bar: Bar) {
    const [waited, ran] = [queuedTime(bar, now), runningTime(bar, now)].map(formatDuration);
    const outcome = bar.outcome || STATES[bar.state].label.toLowerCase();
    return `Try ${bar.tryNumber}: ${outcome}\nQueued at ${formatTime(bar.queued, zone)} for ${waited}\nRan for ${ran}`;
  }
  function row({ label, suffix, bars, ...instance }: Lane, top: number) {
    const named = { dagId: run.dagId, runId: run.runId, ...instance };
    const onClick = (event: MouseEvent) => {
      if (!onSelect || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      onSelect(named);
    };
    const isSelected =
      selection?.taskId === named.taskId && (selection.mapIndex ?? -1) === named.mapIndex;
    return (
      <Link
        key={label}
        href={taskAddress(named)}
        onClick={onClick}
        aria-current={isSelected || undefined}
        className={styles.row}
        style={{ top, height: ROW_HEIGHT }}
      >
        <span className="row" title={label}>
          <StateIcon state={bars.at(-1)?.state ?? "none"} size={14} />
          <span className="truncate">{named.taskId}</span>
          {suffix && <span className="muted numeric">{suffix}</span>}
        </span>
        <span className={styles.track}>
          {bars.slice(-MOST_BARS).map((bar) => (
            <span
              key={bar.queued}
              title={describe(bar)}
              data-state={bar.state}
              className={styles.attempt}
              style={
                {
                  left: share(bar.queued - start),
                  width: share((bar.ended ?? now) - bar.queued),
                  "--state": stateColor(bar.state),
                } as CSSProperties
              }
            >
              <i className={chart.queued} style={{ flexGrow: queuedTime(bar, now) }} />
              {bar.started && <b style={{ flexGrow: runningTime(bar, now) || 1 }} />}
            </span>
          ))}
        </span>
        <span className={styles.total}>
          {formatDuration(bars.reduce((sum, bar) => sum + runningTime(bar, now), 0))}
        </span>
      </Link>
    );
  }
  return (
    <div
      ref={scroller}
      className={styles.scroller}
      style={{ "--tick": share(ticks[1]?.at ?? span) } as CSSProperties}
    >
      <div className={styles.axis}>
        <span className="truncate">
          <Time value={start} />
        </span>
        <div ref={axis}>
          {ticks.map(({ at, label }) => (
            <span key={at} style={{ left: share(at) }} title={formatTime(start + at, zone)}>
              {at ? `+${label}` : label}
            </span>
          ))}
        </div>
        <span className={styles.total}>Ran</span>
      </div>
      <div className={styles.body} style={{ height: virtual.getTotalSize() }}>
        {virtual.getVirtualItems().map(({ index, start }) => row(lanes[index] as Lane, start))}
      </div>
    </div>
  );
}
