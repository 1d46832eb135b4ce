import type { ReactNode } from "react";
import type { StateName } from "@/kit/states";
import type { Point } from "./layout/layout";
import type { Nested } from "./visible";

export interface GraphNode extends Nested {
  label: string;
  /** A second line. */
  detail?: string;
  icon?: ReactNode;
  href?: string;
  state?: StateName;
  /** Takes the place of `detail`, and never changes the node's size. */
  status?: string;
  /** A stack stands for many of a kind. */
  shape?: "box" | "pill" | "stack";
  isGroup?: boolean;
}

const HEADING_HEIGHT = 34;
// Estimates, since measuring thousands of labels would take longer than laying them out.
const LABEL_CHARACTER = 7.3;
const DETAIL_CHARACTER = 6.2;
const AROUND_TEXT = 52;
const ICON = 22;

export function nodeSize(node: GraphNode, isOpen: boolean): Point {
  const { label, detail = "", icon, isGroup, shape } = node;
  // These stand for several, and need room for a status such as `1 failed, 12 success`.
  const least = shape === "stack" || (isGroup && !isOpen) ? 188 : 136;
  const text = Math.max(label.length * LABEL_CHARACTER, detail.length * DETAIL_CHARACTER);
  const width = Math.min(Math.max(text + AROUND_TEXT + (icon || isGroup ? ICON : 0), least), 300);
  return [Math.round(width), isOpen || !detail ? HEADING_HEIGHT : 46];
}

export function labelSize(label: string): Point {
  return [Math.round(Math.min(label.length * DETAIL_CHARACTER + 16, 180)), 20];
}
