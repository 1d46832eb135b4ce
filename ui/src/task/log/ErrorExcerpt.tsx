import { useQuery } from "@tanstack/react-query";
import { call } from "@/data/client";
import { LogService } from "@/gen/tradewind/v1/log_service_pb";
import { LogText } from "./LogText";
import { type Line, linesWithin, splitLines } from "./lines";
import styles from "./log.module.css";
import type { LogName } from "./reader";

const BEFORE_BYTES = 2048;
const AFTER_BYTES = 16 * 1024;
const MOST_LINES = 10;
// Blank lines, the carets under a line of code, and the marks of groups.
const NOISE = /^[\s~^]*$|::(end)?group::/;

/** The end of the traceback, and as much of what came before as there is room for. */
async function readExcerpt(name: LogName, signal: AbortSignal) {
  const log = await call(LogService.method.getLog, name, signal);
  const at = Number(log.errorOffset ?? log.size);
  const from = Math.max(at - BEFORE_BYTES, 0);
  const range = { ...name, offset: BigInt(from), length: BEFORE_BYTES + AFTER_BYTES };
  const { data } = await call(LogService.method.getLogRange, range, signal);
  const report = splitLines(data.subarray(at - from), at);
  const next = report.findIndex((line, index) => index > 0 && line.text.startsWith("["));
  const lines = [
    ...linesWithin(data.subarray(0, at - from), from),
    ...report.slice(0, next < 0 ? undefined : next),
  ];
  const says = (line: Line) => !NOISE.test(line.text);
  return { lines: lines.filter(says).slice(-MOST_LINES), isComplete: log.complete };
}

export function ErrorExcerpt(name: LogName) {
  const { data, isPending } = useQuery({
    queryKey: ["log excerpt", name],
    queryFn: ({ signal }) => readExcerpt(name, signal),
    // A log's last lines travel apart from the result, and may come a moment after it.
    refetchInterval: ({ state }) =>
      !state.data?.isComplete && state.dataUpdateCount + state.errorUpdateCount < 10 && 500,
  });
  if (!data?.lines.length) return isPending ? <div aria-busy /> : null;
  return (
    <div className={styles.excerpt}>
      {data.lines.map((line) => (
        <div key={line.offset} data-line={line.level ?? ""}>
          <LogText text={line.text.slice(0, 400)} />
        </div>
      ))}
    </div>
  );
}
