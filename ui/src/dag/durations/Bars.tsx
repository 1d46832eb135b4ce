import type { CSSProperties } from "react";
import { Link } from "wouter";
import { useZone } from "@/data/preferences";
import { formatDuration, formatTime } from "@/data/time";
import { StateIcon } from "@/kit/State";
import { STATES, type StateName, stateColor } from "@/kit/states";
import chart from "../charts.module.css";
import { ticksUpTo } from "../ticks";
import styles from "./durations.module.css";

export interface Sample {
  href: string;
  date: number;
  /** In milliseconds; unset if it did not run. */
  took: number | undefined;
  queued?: number;
  state?: StateName;
}

export function median(values: (number | undefined)[]): number | undefined {
  const known = values.filter((each) => each !== undefined).sort((a, b) => a - b);
  const [low, high] = [known[(known.length - 1) >> 1], known[known.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}

/** A bar for each run, oldest first, with a line at the median. */
export function Bars({ samples }: { samples: Sample[] }) {
  const zone = useZone();
  const top = 1.08 * Math.max(...samples.map(({ took = 0, queued = 0 }) => took + queued), 1);
  const share = (ms: number) => `${(100 * ms) / top}%`;
  const usual = median(samples.map(({ took }) => took));
  const ends = [...new Set([samples[0], samples.at(-1)])].filter((each) => each !== undefined);
  return (
    <figure className={styles.chart}>
      <div className={styles.plot}>
        {ticksUpTo(top, 5).map(({ at, label }) => (
          <div key={at} className={styles.tick} style={{ bottom: share(at) }}>
            <span>{label}</span>
          </div>
        ))}
        {samples.map(({ href, date, took, queued = 0, state }) => {
          const words = [
            formatTime(date, zone),
            state && STATES[state].label,
            took === undefined ? "no duration" : formatDuration(took),
            queued > 0 && `queued for ${formatDuration(queued)}`,
          ];
          const title = words.filter(Boolean).join(" · ");
          const style = { "--state": state ? stateColor(state) : "var(--accent)" };
          return (
            <Link
              key={href}
              href={href}
              title={title}
              aria-label={title}
              className={styles.bar}
              style={style as CSSProperties}
            >
              {state && state !== "success" && <StateIcon state={state} size={13} decorative />}
              {took !== undefined && <b style={{ height: share(took) }} />}
              <i className={chart.queued} style={{ height: share(queued) }} />
            </Link>
          );
        })}
        {usual !== undefined && <div className={styles.median} style={{ bottom: share(usual) }} />}
      </div>
      <figcaption className={styles.dates}>
        {ends.map(({ href, date }) => (
          <span key={href}>{formatTime(date, zone, "minute")}</span>
        ))}
      </figcaption>
    </figure>
  );
}
