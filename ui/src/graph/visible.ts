// What is left of a graph once groups are folded and a focus is chosen.

export interface Nested {
  id: string;
  /** A group that is listed before it. */
  parentId?: string | undefined;
}

export interface GraphEdge {
  from: string;
  to: string;
  label?: string | undefined;
  dashed?: boolean | undefined;
}

export const SIDES = ["upstream", "downstream", "both"] as const;

export interface Focus {
  id: string;
  side: (typeof SIDES)[number];
}

function reached(starts: Set<string>, edges: readonly GraphEdge[], way: "from" | "to") {
  const next = new Map<string, string[]>();
  for (const edge of edges) {
    const start = edge[way === "to" ? "from" : "to"];
    if (!next.get(start)?.push(edge[way])) next.set(start, [edge[way]]);
  }
  const found = new Set(starts);
  for (const id of found) for (const other of next.get(id) ?? []) found.add(other);
  return found;
}

function inFocus(nodes: readonly Nested[], edges: readonly GraphEdge[], { id, side }: Focus) {
  const starts = new Set([id]);
  for (const node of nodes) if (node.parentId && starts.has(node.parentId)) starts.add(node.id);
  const kept = new Set([
    ...(side === "downstream" ? [] : reached(starts, edges, "from")),
    ...(side === "upstream" ? [] : reached(starts, edges, "to")),
  ]);
  for (const node of nodes.toReversed())
    if (node.parentId && kept.has(node.id)) kept.add(node.parentId);
  return kept;
}

/** An edge of a hidden node moves to the folded group that hides it. */
export function visiblePart<Node extends Nested>(
  allNodes: readonly Node[],
  allEdges: readonly GraphEdge[],
  openIds: ReadonlySet<string>,
  focus?: Focus,
): { nodes: Node[]; edges: GraphEdge[] } {
  const kept =
    focus && allNodes.some(({ id }) => id === focus.id) && inFocus(allNodes, allEdges, focus);
  const shownAs = new Map<string, string>();
  const nodes = allNodes.filter(({ id, parentId }) => {
    if (kept && !kept.has(id)) return false;
    const above = parentId && shownAs.get(parentId);
    const isShown = !above || (above === parentId && openIds.has(parentId));
    shownAs.set(id, isShown ? id : above);
    return isShown;
  });
  const edges = new Map<string, GraphEdge>();
  for (const edge of allEdges) {
    const [from, to] = [shownAs.get(edge.from), shownAs.get(edge.to)];
    if (!from || !to || (from === to && edge.from !== edge.to)) continue;
    const twin = edges.get(`${from}\n${to}`);
    const dashed = edge.dashed && (!twin || twin.dashed);
    edges.set(`${from}\n${to}`, { from, to, label: twin?.label ?? edge.label, dashed });
  }
  return { nodes, edges: [...edges.values()] };
}

/** The groups around a node, innermost first. */
export function groupsAround(nodes: readonly Nested[], id: string): string[] {
  const parents = new Map(nodes.map((node) => [node.id, node.parentId]));
  const found = [];
  for (let each = parents.get(id); each; each = parents.get(each)) found.push(each);
  return found;
}
