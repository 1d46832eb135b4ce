// Lays out a graph whose nodes may hold others: each group by itself, innermost first. An edge that
// leaves or enters a group passes through a port of its own on the border.

import { type Item, type Level, layOutLevel, type Pair } from "./level";
import type { Link } from "./ranks";

export type Direction = "LR" | "RL" | "TB" | "BT";
export type Point = [x: number, y: number];

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Problem {
  direction: Direction;
  /** A parent comes before its children; -1 is none. A parent's height is that of its heading. */
  nodes: { parent: number; size: Point }[];
  /** Between nodes that hold no others. */
  edges: { from: number; to: number; labelSize?: Point | undefined }[];
}

export interface Layout {
  width: number;
  height: number;
  boxes: Box[];
  routes: { points: Point[]; label?: Point | undefined }[];
}

const PADDING = 14;

/** What one group holds directly. */
class Contents {
  readonly items: Item[] = [];
  readonly links: Link[] = [];
  private readonly known = new Map<string, number>();
  level!: Level;
  origin: Pair = [0, 0];

  add(item: Item): number {
    return this.items.push(item) - 1;
  }

  port(port: "in" | "out", node: number): number {
    return this.once(`${port} ${node}`, () => this.add({ size: [0, 0], port }));
  }

  link(from: number, to: number): number {
    return this.once(`${from} ${to}`, () => this.links.push([from, to]) - 1);
  }

  placed([along, across]: Pair): Pair {
    return [this.origin[0] + along, this.origin[1] + across];
  }

  /** `part` is how far along the item: 0 at its start and 1 at its end. */
  middleOf(item: number, part: number): Pair {
    const [[along, across], { size }] = [this.level.corners[item]!, this.items[item]!];
    return this.placed([along + size[0] * part, across + size[1] / 2]);
  }

  bendsOf(link: number): Pair[] {
    return this.level.bends[link]!.map((each) => this.placed(each));
  }

  private once(key: string, make: () => number): number {
    if (!this.known.has(key)) this.known.set(key, make());
    return this.known.get(key)!;
  }
}

export function layOut({ direction, nodes, edges }: Problem): Layout {
  if (!nodes.length) return { width: 0, height: 0, boxes: [], routes: [] };
  const isUpright = direction === "TB" || direction === "BT";
  const turned = ([a, b]: Pair): Pair => (isUpright ? [b, a] : [a, b]);

  const groups = new Map<number, Contents>();
  const depths: number[] = [];
  const itemOf = nodes.map(({ parent, size }) => {
    depths.push((depths[parent] ?? 0) + 1);
    if (!groups.has(parent)) groups.set(parent, new Contents());
    return groups.get(parent)!.add({ size: turned(size) });
  });
  const around = (node: number) => groups.get(nodes[node]!.parent)!;

  // An edge's points are known only once all is placed, so each leg of it is a function.
  const plans = edges.map(({ from, to, labelSize }) => {
    const leaving = [() => [around(from).middleOf(itemOf[from]!, 1)]];
    const entering = [() => [around(to).middleOf(itemOf[to]!, 0)]];
    let [tail, head] = [from, to];
    while (nodes[tail]!.parent !== nodes[head]!.parent) {
      if (depths[tail]! >= depths[head]!) {
        const group = around(tail);
        const port = group.port("out", from);
        const link = group.link(itemOf[tail]!, port);
        leaving.push(() => [...group.bendsOf(link), group.middleOf(port, 0)]);
        tail = nodes[tail]!.parent;
      } else {
        const group = around(head);
        const port = group.port("in", to);
        const link = group.link(port, itemOf[head]!);
        entering.unshift(() => group.bendsOf(link));
        head = nodes[head]!.parent;
      }
    }
    const group = around(tail);
    const label = labelSize && group.add({ size: turned(labelSize) });
    const first = group.link(itemOf[tail]!, label ?? itemOf[head]!);
    const second = label === undefined ? -1 : group.link(label, itemOf[head]!);
    // A group's edges leave from its ports, not from its middle.
    leaving.push(() => group.bendsOf(first).slice(tail === from ? 0 : 1));
    if (label !== undefined)
      leaving.push(() => [group.middleOf(label, 0), ...group.bendsOf(second)]);
    return { legs: [...leaving, ...entering], group, label };
  });

  const load = (group: Contents) => group.items.length + group.links.length;
  const wholeLoad = [...groups.values()].reduce((sum, group) => sum + load(group), 0);
  const insets = new Map<number, Pair>();
  for (const [node, group] of [...groups].sort(([a], [b]) => b - a)) {
    group.level = layOutLevel(group.items, group.links, load(group) / wholeLoad);
    if (node < 0) continue;
    const [[least, heading], [along, across]] = [nodes[node]!.size, group.level.size];
    const size: Pair = isUpright
      ? [along + heading, Math.max(least, across + 2 * PADDING)]
      : [Math.max(least, along), heading + across + PADDING];
    around(node).items[itemOf[node]!]!.size = size;
    const upright: Pair = [direction === "TB" ? heading : 0, (size[1] - across) / 2];
    insets.set(node, isUpright ? upright : [(size[0] - along) / 2, heading]);
  }

  const whole = groups.get(-1)!.level.size;
  const isBackwards = direction === "RL" || direction === "BT";
  const onScreen = ([along, across]: Pair) =>
    turned([isBackwards ? whole[0] - along : along, across]);
  const boxes = nodes.map((_, node): Box => {
    const [group, item] = [around(node), itemOf[node]!];
    const [corner, { size }] = [group.placed(group.level.corners[item]!), group.items[item]!];
    const inset = insets.get(node);
    if (inset) groups.get(node)!.origin = [corner[0] + inset[0], corner[1] + inset[1]];
    const [x, y] = onScreen([corner[0] + (isBackwards ? size[0] : 0), corner[1]]);
    const [width, height] = turned(size);
    return { x, y, width, height };
  });
  const routes = plans.map(({ legs, group, label }) => ({
    points: legs.flatMap((leg) => leg()).map(onScreen),
    label: label === undefined ? undefined : onScreen(group.middleOf(label, 0.5)),
  }));
  const [width, height] = turned(whole);
  return { width, height, boxes, routes };
}
