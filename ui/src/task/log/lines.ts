/** A log's bytes as lines. Offsets count bytes, as the server does. */

export type Level = "debug" | "info" | "warning" | "error";

export interface Line {
  offset: number;
  end: number;
  /** With its colour codes, and without its line break. */
  text: string;
  level: Level | undefined;
  /** False if the bytes ran out inside it. */
  isWhole: boolean;
}

/** A longer line is shown as several, so that none costs much to lay out. */
export const LONGEST_LINE = 4096;
const NEWLINE = 10;
// As SearchLog reads a level: the first such word in a line's first 80 characters.
const LEVEL = /(?:\b|(?<=\dm))(DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL|FATAL)\b/;
const LEVELS: Record<string, Level> = {
  DEBUG: "debug",
  INFO: "info",
  WARN: "warning",
  WARNING: "warning",
  ERROR: "error",
  CRITICAL: "error",
  FATAL: "error",
};
const decoder = new TextDecoder();

function isInsideCharacter(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

/** A progress bar redraws itself after each carriage return; a terminal shows only its last state. */
function lastDrawn(text: string): string {
  let end = text.length;
  while (text[end - 1] === "\n" || text[end - 1] === "\r") end--;
  const line = text.slice(0, end);
  return line.slice(line.lastIndexOf("\r") + 1);
}

export function splitLines(bytes: Uint8Array, offset: number): Line[] {
  const lines: Line[] = [];
  for (let start = 0; start < bytes.length; ) {
    const length = bytes.subarray(start, start + LONGEST_LINE).indexOf(NEWLINE) + 1;
    let end = Math.min(start + (length || LONGEST_LINE), bytes.length);
    for (let back = 0; !length && back < 3 && isInsideCharacter(bytes[end]); back++) end--;
    const text = lastDrawn(decoder.decode(bytes.subarray(start, end)));
    const level = LEVELS[LEVEL.exec(text.slice(0, 80))?.[1] ?? ""];
    const isWhole = length > 0 || end < bytes.length;
    lines.push({ offset: offset + start, end: offset + end, text, level, isWhole });
    start = end;
  }
  return lines;
}

/** For bytes from the middle of a log: the line in which they begin is left out, if it is short. */
export function linesWithin(bytes: Uint8Array, offset: number): Line[] {
  let start = offset === 0 ? 0 : bytes.subarray(0, LONGEST_LINE).indexOf(NEWLINE) + 1;
  for (let ahead = 0; offset > 0 && ahead < 3 && isInsideCharacter(bytes[start]); ahead++) start++;
  return splitLines(bytes.subarray(start), offset + start);
}

/** Where reading goes on: a line that was cut off is read again. */
export function resumeOffset(lines: readonly Line[]): number {
  const last = lines.at(-1);
  return last ? (last.isWhole ? last.end : last.offset) : 0;
}
