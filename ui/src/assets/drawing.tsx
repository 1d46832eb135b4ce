/** Dependencies as the graph component takes them. */

import { Box, CircleHelp, CirclePause, type LucideIcon, Shuffle, Workflow } from "lucide-react";
import { dagAddress } from "@/data/addresses";
import {
  type DependencyEdge,
  DependencyKind,
  type DependencyNode,
  DependencyNodeKind as Kind,
} from "@/gen/tradewind/v1/dependency_service_pb";
import type { GraphEdge, GraphNode } from "@/graph/Graph";
import { assetAddress, assetNodeId, dagNodeId } from "./addresses";

const KINDS: Record<number, { word: string; icon: LucideIcon }> = {
  [Kind.DAG]: { word: "DAG", icon: Workflow },
  [Kind.UNKNOWN_DAG]: { word: "Missing or hidden DAG", icon: CircleHelp },
  [Kind.ASSET]: { word: "Asset", icon: Box },
  [Kind.ASSET_ALIAS]: { word: "Alias", icon: Shuffle },
};
const PAUSED = { word: "Paused DAG", icon: CirclePause };

const LABELS: Partial<Record<DependencyKind, string>> = {
  [DependencyKind.INLET]: "read by",
  [DependencyKind.TRIGGER]: "triggers",
  [DependencyKind.SENSOR]: "awaited by",
  [DependencyKind.MARKER]: "clears",
};
// The others start no run, and are dashed.
const STARTING = [DependencyKind.OUTLET, DependencyKind.SCHEDULE, DependencyKind.TRIGGER];

export function lookOf({ kind, paused }: DependencyNode) {
  return paused ? PAUSED : (KINDS[kind] ?? { word: "", icon: CircleHelp });
}

export function idOf(node: DependencyNode): string {
  if (node.kind === Kind.ASSET) return assetNodeId(node);
  return node.kind === Kind.ASSET_ALIAS ? `alias:${node.team}/${node.name}` : dagNodeId(node.name);
}

export interface Viewer {
  hasTeams: boolean;
  seesAssetsOf(team: string): boolean;
}

export function graphNode(node: DependencyNode, viewer: Viewer): GraphNode {
  const { word, icon: Icon } = lookOf(node);
  const isAsset = node.kind === Kind.ASSET;
  const ofAsset = isAsset && viewer.seesAssetsOf(node.team) ? assetAddress(node) : undefined;
  return {
    id: idOf(node),
    label: node.name,
    detail: viewer.hasTeams && node.team ? `${word} · ${node.team}` : word,
    icon: <Icon size={15} />,
    shape: isAsset || node.kind === Kind.ASSET_ALIAS ? "pill" : "box",
    href: node.kind === Kind.DAG ? dagAddress(node.name) : ofAsset,
  };
}

/** One line for each pair of the nodes in `ids`, however many reasons it has. */
export function graphEdges(
  edges: readonly DependencyEdge[],
  ids: ReadonlyMap<number, string>,
): GraphEdge[] {
  const lines = new Map<string, GraphEdge>();
  for (const { source, target, kind } of edges) {
    const [from, to] = [ids.get(source), ids.get(target)];
    if (from === undefined || to === undefined) continue;
    const earlier = lines.get(`${source} ${target}`);
    lines.set(`${source} ${target}`, {
      from,
      to,
      label: [earlier?.label, LABELS[kind]].filter(Boolean).join(", ") || undefined,
      dashed: (earlier?.dashed ?? true) && !STARTING.includes(kind),
    });
  }
  return [...lines.values()];
}
