/** In pixels. Runs are counted from the newest, which is on the right. */
export const COLUMN_WIDTH = 24;
export const ROW_HEIGHT = 26;
export const HEADER_HEIGHT = 104;

/** A cell. Row -1 is the runs' own, and the column after the oldest run holds the tasks' names. */
export interface Place {
  row: number;
  column: number;
}

export const NAMES = Infinity;

export const cellId = ({ row, column }: Place) => `cell_${row}_${column}`;

export function placeOf(target: EventTarget): (Place & { element: Element }) | undefined {
  const element = (target as Element).closest('[id^="cell_"]');
  const [, row, column] = element?.id.split("_") ?? [];
  return element ? { row: Number(row), column: Number(column), element } : undefined;
}

const PAGE = 20;

/** Where a key leads; nowhere if it is not one that moves. */
export function moved(
  { row, column }: Place,
  key: string,
  rows: number,
  runs: number,
): Place | undefined {
  const moves: Record<string, [number, number]> = {
    ArrowUp: [-1, 0],
    ArrowDown: [1, 0],
    ArrowLeft: [0, 1],
    ArrowRight: [0, -1],
    PageUp: [-PAGE, 0],
    PageDown: [PAGE, 0],
    Home: [0, runs],
    End: [0, -runs],
  };
  const [down, back] = moves[key] ?? [];
  if (down === undefined || back === undefined) return undefined;
  const next = Math.max(Math.min(column, runs) + back, 0);
  return { row: Math.min(Math.max(row + down, -1), rows - 1), column: next < runs ? next : NAMES };
}
