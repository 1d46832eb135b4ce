/** A window of some thousand lines on a log of any length, which follows the log while it grows. */

import { call, isTransient, stream } from "@/data/client";
import { createStore } from "@/data/store";
import { LogService } from "@/gen/tradewind/v1/log_service_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { type Line, linesWithin, resumeOffset, splitLines } from "./lines";

export interface LogName {
  dagId: string;
  runId: string;
  attemptId: string;
}

/** A number is an offset. A log with no error opens at its end instead. */
export type Place = number | "start" | "error" | "end";

export interface LogState {
  /** Unset until the first have been read. */
  lines?: readonly Line[];
  size: number;
  hasLater: boolean;
  isComplete: boolean;
  /** What was last asked for. Each request is a new object, so that the view scrolls again. */
  shown?: { edge?: "start" | "end"; focus?: number };
  isBusy: boolean;
  error?: unknown;
}

const STEP_BYTES = 48 * 1024;
const STEP_LINES = 500;
const MOST_LINES = 2000;
const MOST_BYTES = 512 * 1024;
const RECONNECT_MS = 1000;

/** How many of these, counted from the first, fit in the window. */
function fitting(lines: readonly Line[]): number {
  let bytes = 0;
  const past = lines.findIndex((line, index) => {
    bytes += line.end - line.offset;
    return index >= MOST_LINES || bytes > MOST_BYTES;
  });
  return past < 0 ? lines.length : past;
}

const newest = (lines: readonly Line[]) => lines.slice(lines.length - fitting(lines.toReversed()));
const joined = (lines: readonly Line[], later: readonly Line[]) => [
  ...lines.filter((line) => line.offset < (later[0]?.offset ?? Infinity)),
  ...later,
];

export class LogReader {
  readonly store = createStore<LogState>({
    size: 0,
    hasLater: false,
    isComplete: false,
    isBusy: true,
  });
  /** The view is scrolled to the end, so older lines may make way for new ones. */
  isPinned = false;
  #work = new AbortController();

  constructor(readonly name: LogName) {}

  open(place: Place): void {
    void this.#run(async (signal) => {
      const log = await call(LogService.method.getLog, this.name, signal);
      const size = Number(log.size);
      const wanted = place === "error" ? log.errorOffset : place;
      const isOffset = typeof wanted === "number" || typeof wanted === "bigint";
      const focus = isOffset ? Math.min(Number(wanted), size) : undefined;
      const middle = focus ?? (place === "start" ? 0 : size);
      const from = Math.max(middle - STEP_BYTES, 0);
      const to = Math.min(middle + STEP_BYTES, size);
      const read = linesWithin(await this.#read(from, to, signal), from);
      const index = read.findLastIndex((line) => line.offset <= middle);
      const lines = read.slice(Math.max(index - STEP_LINES, 0), index + STEP_LINES + 1);
      const edge = place === "start" ? "start" : "end";
      this.isPinned = focus === undefined && edge === "end";
      return {
        lines,
        size,
        isComplete: log.complete,
        hasLater: (lines.at(-1)?.end ?? size) < size,
        shown: focus === undefined ? { edge } : { focus },
      };
    });
  }

  earlier(): void {
    const { lines: held = [], hasLater, isBusy } = this.store.get();
    const to = held[0]?.offset ?? 0;
    if (isBusy || to === 0) return;
    void this.#run(async (signal) => {
      const from = Math.max(to - STEP_BYTES, 0);
      const read = linesWithin(await this.#read(from, to, signal), from).slice(-STEP_LINES);
      const all = [...read, ...held];
      const lines = all.slice(0, fitting(all));
      return { lines, hasLater: hasLater || lines.length < all.length };
    });
  }

  later(): void {
    const { lines: held = [], hasLater, isBusy, size } = this.store.get();
    if (isBusy || !hasLater) return;
    void this.#run(async (signal) => {
      const from = resumeOffset(held);
      const read = splitLines(await this.#read(from, from + STEP_BYTES, signal), from);
      const lines = newest(joined(held, read.slice(0, STEP_LINES)));
      const end = lines.at(-1)?.end ?? size;
      return { lines, size: Math.max(size, end), hasLater: read.length > 0 && end < size };
    });
  }

  /** Gives up its connection, of which a browser has few. */
  pause(): void {
    this.#work.abort();
  }

  resume(): void {
    if (this.isPinned) this.open("end");
    else void this.#run(async () => ({}));
  }

  #set(change: Partial<LogState>) {
    this.store.set({ ...this.store.get(), ...change });
  }

  async #read(from: number, to: number, signal: AbortSignal): Promise<Uint8Array> {
    if (to <= from) return new Uint8Array();
    const range = { ...this.name, offset: BigInt(from), length: to - from };
    return (await call(LogService.method.getLogRange, range, signal)).data;
  }

  /** One move at a time. After each, the log is followed if its end is in the window. */
  async #run(move: (signal: AbortSignal) => Promise<Partial<LogState>>) {
    this.#work.abort();
    this.#work = new AbortController();
    const { signal } = this.#work;
    this.#set({ isBusy: true });
    try {
      const change = await move(signal);
      signal.throwIfAborted();
      this.#set({ ...change, isBusy: false, error: undefined });
      const { hasLater, isComplete, size } = this.store.get();
      // Of an attempt that wrote nothing, the stream says why.
      if (!hasLater && (!isComplete || size === 0) && !document.hidden) await this.#follow(signal);
    } catch (error) {
      if (signal.aborted) return;
      this.#set({ error, isBusy: false });
      if (isTransient(error) && this.store.get().lines) {
        setTimeout(() => signal.aborted || this.resume(), RECONNECT_MS);
      }
    }
  }

  async #follow(signal: AbortSignal) {
    let offset = resumeOffset(this.store.get().lines ?? []);
    let unfinished = new Uint8Array();
    const request = { ...this.name, offset: BigInt(offset), follow: true };
    const pieces = stream(RunService.method.streamLog, request, signal);
    for await (const { data } of pieces) {
      if (signal.aborted) return;
      // It grows faster than anyone reads, so what lies between is not fetched.
      if (data.length > MOST_BYTES && this.isPinned) return this.open("end");
      const bytes = new Uint8Array(unfinished.length + data.length);
      bytes.set(unfinished);
      bytes.set(data, unfinished.length);
      const read = splitLines(bytes, offset);
      const all = joined(this.store.get().lines ?? [], read);
      const size = Math.max(this.store.get().size, offset + bytes.length);
      if (!this.isPinned && fitting(all) < all.length) {
        this.#set({ lines: all.slice(0, fitting(all)), size, hasLater: true });
        return this.pause();
      }
      this.#set({ lines: newest(all), size });
      const next = Math.max(resumeOffset(read), offset);
      unfinished = bytes.subarray(next - offset);
      offset = next;
    }
    this.#set({ isComplete: true });
  }
}
