import type { Direction } from "@/graph/Graph";

export const VIEWS = {
  grid: "Grid",
  graph: "Graph",
  gantt: "Gantt",
  runs: "Runs",
  durations: "Durations",
  calendar: "Calendar",
  backfills: "Backfills",
  source: "Source",
  docs: "Details",
};

export type View = keyof typeof VIEWS;

// Airflow's names for some of them, in `default_view` and in its addresses.
const SPELLINGS = new Map<string, View>([
  ...(Object.keys(VIEWS) as View[]).map((view) => [view, view] as const),
  ["tree", "grid"],
  ["duration", "durations"],
  ["landing_times", "durations"],
  ["code", "source"],
  ["details", "docs"],
]);

export function viewNamed(name: string): View | undefined {
  return SPELLINGS.get(name.trim().toLowerCase());
}

export const DIRECTIONS: Record<Direction, string> = {
  LR: "Left to right",
  TB: "Top to bottom",
  RL: "Right to left",
  BT: "Bottom to top",
};

export function directionNamed(name: string): Direction | undefined {
  return (Object.keys(DIRECTIONS) as Direction[]).find(
    (each) => each === name.trim().toUpperCase(),
  );
}
