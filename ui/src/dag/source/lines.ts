import { diffArrays } from "diff";
import { highlightLines, type Token } from "@/kit/highlight";

export interface Line {
  tokens: Token[];
  /** Its number in the earlier text, if it is there and two are compared. */
  before?: number;
  /** Its number in the later text, if it is there. */
  after?: number;
  kind?: "added" | "removed" | "gap";
}

const CONTEXT = 4;
const LONGEST_MS = 300;

const tokensOf = (source: string) => highlightLines(source.replace(/\n$/, ""), "python");
const plain = (tokens: Token[]) => tokens.map(({ text }) => text).join("");

export function linesOf(source: string): Line[] {
  return tokensOf(source).map((tokens, place) => ({ tokens, after: place + 1 }));
}

/** What changed, with a few lines around it. Empty if nothing did. */
export function changedLines(earlier: string, later: string): Line[] {
  const [old, now] = [tokensOf(earlier), tokensOf(later)];
  // Two long texts that have little in common take too long, and are shown as replaced whole.
  const parts = diffArrays(old.map(plain), now.map(plain), { timeout: LONGEST_MS }) ?? [
    { removed: true, added: false, count: old.length },
    { removed: false, added: true, count: now.length },
  ];
  if (!parts.some(({ added, removed }) => added || removed)) return [];
  let [before, after] = [0, 0];
  return parts.flatMap(({ added, removed, count }, place): Line[] => {
    const lines = Array.from({ length: count }, (): Line => {
      if (removed) return { tokens: old[before++] ?? [], before, kind: "removed" };
      if (added) return { tokens: now[after++] ?? [], after, kind: "added" };
      return { tokens: now[after++] ?? [], before: ++before, after };
    });
    const [head, tail] = [place > 0 ? CONTEXT : 0, place < parts.length - 1 ? CONTEXT : 0];
    const hidden = count - head - tail;
    if (added || removed || hidden < 2) return lines;
    return lines.toSpliced(head, hidden, {
      tokens: [{ text: `${hidden} unchanged lines` }],
      kind: "gap",
    });
  });
}
