import { type Timestamp, timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type ComponentProps, useState, useSyncExternalStore } from "react";
import { useZone } from "@/data/preferences";
import { createStore } from "@/data/store";
import {
  formatDuration,
  formatRelative,
  formatTime,
  type Moment,
  type Precision,
  parseTime,
  SECOND,
  toMs,
} from "@/data/time";
import { Input } from "./fields";

const clock = createStore(Date.now());
setInterval(() => clock.set(Date.now()), SECOND);

/** The time, once a second. */
export const useNow = clock.use;

/** Renders again only when the text changes. */
function useTicking(text: (now: number) => string): string {
  return useSyncExternalStore(clock.subscribe, () => text(clock.get()));
}

/** In place of a value that is not set. */
export function Missing() {
  return <span className="muted">–</span>;
}

/** A time in the chosen zone or, with `relative`, as `5m ago`. Hovering shows the other. */
export function Time(props: {
  value: Moment | undefined;
  relative?: boolean;
  precision?: Precision;
}) {
  const { value, relative, precision } = props;
  const zone = useZone();
  const ago = useTicking((now) =>
    value === undefined || !relative ? "" : formatRelative(value, now),
  );
  if (value === undefined) return <Missing />;
  const iso = new Date(toMs(value)).toISOString();
  return (
    <time dateTime={iso} title={relative ? `${formatTime(value, zone)} ${zone}` : iso}>
      {relative ? ago : formatTime(value, zone, precision)}
    </time>
  );
}

/** Either `ms`, or from `start` to `end`. With a start and no end, it counts up. */
export function Duration({ ms, start, end }: { ms?: number; start?: Moment; end?: Moment }) {
  const text = useTicking((now) => {
    if (start === undefined) return ms === undefined ? "" : formatDuration(ms);
    const span = toMs(end ?? now) - toMs(start);
    return end === undefined && span < 10 * SECOND
      ? `${Math.max(0, Math.floor(span / SECOND))}s`
      : formatDuration(span);
  });
  return text ? <span className="numeric">{text}</span> : <Missing />;
}

interface InputProps extends Omit<ComponentProps<"input">, "value" | "onChange"> {
  value: Moment | undefined;
  onChange(value: Timestamp | undefined): void;
}

/** A date and time on the chosen zone's clocks. Name the zone in the hint of its `Field`. */
export function DateTimeInput({ value, onChange, ...rest }: InputProps) {
  const zone = useZone();
  // What is being typed stays as typed, even in an hour that the zone skips.
  const [draft, setDraft] = useState<string>();
  return (
    <Input
      type="datetime-local"
      step={1}
      max="9999-12-31T23:59:59"
      {...rest}
      value={draft ?? (value === undefined ? "" : formatTime(value, zone).replace(" ", "T"))}
      onBlur={() => setDraft(undefined)}
      onChange={({ target }) => {
        setDraft(target.value);
        const ms = parseTime(target.value, zone);
        onChange(ms === undefined ? undefined : timestampFromMs(ms));
      }}
    />
  );
}
