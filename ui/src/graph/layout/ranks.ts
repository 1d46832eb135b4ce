export type Link = readonly [from: number, to: number];

/** Each node after those that lead to it, save where a cycle makes that impossible. */
function inOrder(next: number[][], hasBefore: boolean[]): number[] {
  const nodes = [...next.keys()];
  const seen = new Set<number>();
  const finished: number[] = [];
  for (const root of [...nodes.filter((node) => !hasBefore[node]), ...nodes]) {
    if (seen.has(root)) continue;
    seen.add(root);
    // A stack of its own, since a long chain would overflow the call stack.
    const path = [{ node: root, rest: next[root]!.values() }];
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const { value: node } = step.rest.next();
      if (node === undefined) finished.push(path.pop()!.node);
      else if (!seen.has(node)) {
        seen.add(node);
        path.push({ node, rest: next[node]!.values() });
      }
    }
  }
  return finished.reverse();
}

/** The layer of each node, from 0. Only a link that closes a cycle does not lead to a later one. */
export function ranksOf(count: number, links: readonly Link[]): number[] {
  const next = Array.from({ length: count }, (): number[] => []);
  const hasBefore = new Array<boolean>(count).fill(false);
  for (const [from, to] of links) {
    next[from]!.push(to);
    hasBefore[to] = true;
  }
  const order = inOrder(next, hasBefore);
  const ranks = new Array<number>(count).fill(0);
  const done = new Set<number>();
  for (const node of order) {
    done.add(node);
    for (const to of next[node]!) {
      if (!done.has(to)) ranks[to] = Math.max(ranks[to]!, ranks[node]! + 1);
    }
  }
  // A node that waits for nothing stands just before the first that needs it.
  for (const node of order) {
    if (hasBefore[node] || !next[node]!.length) continue;
    ranks[node] = next[node]!.reduce((least, to) => Math.min(least, ranks[to]!), count) - 1;
  }
  return ranks;
}
