import { useMemo } from "react";
import { TaskState } from "@/gen/tradewind/v1/resources_pb";
import type { Column } from "../columns";
import { type Branch, formerTask, matching, unfolded } from "../tree";

const FAILURES = [TaskState.FAILED, TaskState.UP_FOR_RETRY];

// A column never changes, and going through thousands of cells on each scroll would show.
const digests = new WeakMap<Column, { known: Set<string>; former: string[]; failed: string[] }>();

function digestOf(column: Column, known: Set<string>) {
  let digest = digests.get(column);
  if (digest?.known !== known) {
    digest = { known, former: [], failed: [] };
    for (const [id, cell] of column) {
      if (!known.has(id)) digest.former.push(id);
      const isIn = (state: TaskState) =>
        typeof cell === "number" ? cell === state : cell.counts[state];
      if (FAILURES.some(isIn)) digest.failed.push(id);
    }
    digests.set(column, digest);
  }
  return digest;
}

/** The DAG's tasks, then those that only the runs in view have. A filter opens all groups. */
export function useRows(
  branches: Branch[],
  openIds: ReadonlySet<string>,
  columns: (Column | undefined)[],
  text: string,
  onlyFailed: boolean,
): { rows: Branch[]; isSifted: boolean } {
  const known = useMemo(() => new Set(branches.map(({ id }) => id)), [branches]);
  const idsOf = (kind: "former" | "failed") =>
    [...new Set(columns.flatMap((column) => (column ? digestOf(column, known)[kind] : [])))]
      .sort()
      .join("\n");
  const [former, failed] = [idsOf("former"), onlyFailed ? idsOf("failed") : undefined];
  return useMemo(() => {
    const all = [...branches, ...former.split("\n").filter(Boolean).map(formerTask)];
    const wanted = text.trim().toLowerCase();
    if (!wanted && failed === undefined) return { rows: unfolded(all, openIds), isSifted: false };
    const failedIds = failed === undefined ? undefined : new Set(failed.split("\n"));
    const passes = ({ id, label }: Branch) =>
      `${id}\n${label}`.toLowerCase().includes(wanted) && (failedIds?.has(id) ?? true);
    return { rows: matching(all, passes), isSifted: true };
  }, [branches, openIds, former, failed, text]);
}
