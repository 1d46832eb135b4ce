/** The one palette of states. Each has its own glyph, so none is told by colour alone. */

import { RunState, TaskState } from "@/gen/tradewind/v1/resources_pb";

export interface StateLook {
  label: string;
  /** The custom property that holds its colour. */
  token: string;
  /** An SVG path in a box of 16 by 16, to be stroked. A canvas can draw it with `Path2D`. */
  glyph: string;
  /** Settled states are a filled mark, and the others an outline. */
  filled: boolean;
}

const LOOKS = {
  none: ["No state", "", false],
  scheduled: ["Scheduled", "M8 5v3.2l2 1.3", false],
  queued: ["Queued", "M5 8h.01M8 8h.01M11 8h.01", false],
  running: ["Running", "M6.7 5.6v4.8L10.5 8z", false],
  success: ["Success", "M4.9 8.3l2.1 2.1 4.1-4.6", true],
  restarting: ["Restarting", "M8 11V5.2M5.7 7.3L8 5l2.3 2.3", false],
  failed: ["Failed", "M5.5 5.5l5 5M10.5 5.5l-5 5", true],
  up_for_retry: ["Up for retry", "M10.8 8.8A2.9 2.9 0 1 1 10 5.9M10.6 4.6v2h-2", false],
  up_for_reschedule: ["Up for reschedule", "M5.8 5.5h4.4l-4.4 5h4.4", false],
  upstream_failed: ["Upstream failed", "M8 4.6v4M8 11.3h.01", true],
  skipped: ["Skipped", "M4.9 5.5L7.3 8l-2.4 2.5M8.9 5.5L11.3 8l-2.4 2.5", true],
  removed: ["Removed", "M5 8h6", true],
  deferred: ["Deferred", "M6.4 5.7v4.6M9.6 5.7v4.6", false],
} as const;

/** As Airflow spells it. */
export type StateName = keyof typeof LOOKS;

export const STATES = Object.fromEntries(
  Object.entries(LOOKS).map(([name, [label, glyph, filled]]) => [
    name,
    { label, glyph, filled, token: `--state-${name}` },
  ]),
) as Record<StateName, StateLook>;

export const TASK_STATE_NAMES = Object.keys(LOOKS) as StateName[];
export const RUN_STATE_NAMES: StateName[] = ["queued", "running", "success", "failed"];

function named(member: string | undefined): StateName {
  const name = member?.toLowerCase() ?? "";
  return name in LOOKS ? (name as StateName) : "none";
}

// The two enums give the same numbers to different states.
export const runStateName = (state: RunState) => named(RunState[state]);
export const taskStateName = (state: TaskState) => named(TaskState[state]);

/** From a name, as in a query string. Unspecified if there is no such state. */
export const runStateOf = (name: string): RunState =>
  RunState[name.toUpperCase() as keyof typeof RunState] ?? RunState.UNSPECIFIED;
export const taskStateOf = (name: string): TaskState =>
  TaskState[name.toUpperCase() as keyof typeof TaskState] ?? TaskState.UNSPECIFIED;

/** For CSS and SVG. */
export const stateColor = (state: StateName) => `var(${STATES[state].token})`;

/** A token's value in the current theme, for a canvas. */
export const readToken = (token: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(token);
