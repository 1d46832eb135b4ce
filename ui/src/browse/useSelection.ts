import { useState } from "react";

export interface Selection<Row> {
  keys: ReadonlySet<string>;
  onChange(keys: Set<string>): void;
  /** Only those that are still in the list: nothing is done to a row that a filter hides. */
  rows: Row[];
  keep(rows: readonly Row[]): void;
}

export function useSelection<Row>(
  listed: readonly Row[],
  keyOf: (row: Row) => string,
): Selection<Row> {
  const [keys, onChange] = useState(new Set<string>());
  return {
    keys,
    onChange,
    rows: keys.size > 0 ? listed.filter((row) => keys.has(keyOf(row))) : [],
    keep: (rows) => onChange(new Set(rows.map(keyOf))),
  };
}
