/** The part of a large graph that is worth drawing around one node. Nodes are their positions. */

export interface Link {
  source: number;
  target: number;
}

export interface Neighbours {
  upstream: number[][];
  downstream: number[][];
}

export function neighboursOf(count: number, edges: readonly Link[]): Neighbours {
  const lists = () => Array.from({ length: count }, (): number[] => []);
  const [upstream, downstream] = [lists(), lists()];
  for (const { source, target } of edges) {
    upstream[target]?.push(source);
    downstream[source]?.push(target);
  }
  return { upstream, downstream };
}

/** A node, then all that is upstream or downstream of it, nearest first. */
export function lineageOf(start: number, { upstream, downstream }: Neighbours): number[] {
  const distances = new Map([[start, 0]]);
  for (const next of [upstream, downstream]) {
    // A map is walked in the order of insertion, so this is breadth first.
    const reached = new Map([[start, 0]]);
    for (const [node, distance] of reached) {
      distances.set(node, Math.min(distance, distances.get(node) ?? distance));
      for (const other of next[node] ?? []) {
        if (!reached.has(other)) reached.set(other, distance + 1);
      }
    }
  }
  return [...distances].sort((a, b) => a[1] - b[1]).map(([node]) => node);
}
