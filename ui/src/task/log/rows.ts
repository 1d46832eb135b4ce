/** Lines as they are shown: folded into Airflow's groups, with tracebacks marked as errors. */

import type { Line } from "./lines";

export interface Row {
  line: Line;
  depth: number;
  /** Part of an error's report, though it may name no level itself. */
  isError: boolean;
  group?: { title: string; isOpen: boolean; size: number };
}

const GROUP = /(?:::group::|##\[group\])(.*)/;
const END_GROUP = /::endgroup::|##\[endgroup\]/;
const TRACEBACK = "Traceback (most recent call last):";
const DEEPEST = 8;

/**
 * A group starts folded unless it holds an error or the `focus`, or its end is not among these
 * lines. `chosen` has what the reader has opened or folded, by offset.
 */
export function rowsOf(
  lines: readonly Line[],
  chosen: ReadonlyMap<number, boolean>,
  focus: number | undefined,
): Row[] {
  const rows: Row[] = [];
  const open: { index: number; matters: boolean }[] = [];
  let inTraceback = false;
  for (const line of lines) {
    const title = open.length < DEEPEST ? GROUP.exec(line.text)?.[1] : undefined;
    if (title === undefined && END_GROUP.test(line.text)) {
      const ended = open.pop();
      const header = ended && rows[ended.index];
      if (header?.group && ended) {
        header.group.size = rows.length - ended.index - 1;
        header.group.isOpen = chosen.get(header.line.offset) ?? ended.matters;
      }
      continue;
    }
    const isError: boolean = inTraceback || line.level === "error" || line.text === TRACEBACK;
    // Its frames are indented, and the exception after them is not.
    inTraceback = line.text === TRACEBACK || (inTraceback && line.text.startsWith(" "));
    if (isError || (focus !== undefined && line.offset <= focus && focus < line.end)) {
      for (const group of open) group.matters = true;
    }
    const row: Row = { line, depth: open.length, isError };
    if (title !== undefined) {
      row.group = { title, isOpen: chosen.get(line.offset) ?? true, size: 0 };
      open.push({ index: rows.length, matters: false });
    }
    rows.push(row);
  }
  for (const { index } of open) {
    const group = rows[index]?.group;
    if (group) group.size = rows.length - index - 1;
  }
  return withoutFolded(rows);
}

function withoutFolded(rows: readonly Row[]): Row[] {
  let hiddenUntil = -1;
  return rows.filter((row, index) => {
    if (index <= hiddenUntil) return false;
    if (row.group && !row.group.isOpen) hiddenUntil = index + row.group.size;
    return true;
  });
}
