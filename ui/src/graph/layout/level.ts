// Lays out the nodes that share a group. "Along" is the direction in which edges run.

import {
  type Coord,
  coordCenter,
  coordGreedy,
  coordSimplex,
  type Decross,
  decrossDfs,
  decrossTwoLayer,
  type Graph,
  graph,
  type SugiNode,
  sugiyama,
  twolayerAgg,
} from "d3-dag";
import { type Link, ranksOf } from "./ranks";

export type Pair = [along: number, across: number];

export interface Item {
  size: Pair;
  /** A port is where an edge crosses the group's border. */
  port?: "in" | "out";
}

export interface Level {
  size: Pair;
  /** Each item's first corner. */
  corners: Pair[];
  /** For each link, the points between its two items. */
  bends: Pair[][];
}

const LAYER_GAP = 44;
const PORT_GAP = 18;
const ITEM_GAP = 16;
// The library routes an edge through a point in each layer that it crosses. Longer edges than
// these many points allow for are drawn straight.
const MOST_BENDS = 3000;

/** The library's depth-first order puts the first node last. This follows suit, and all is mirrored. */
const asWritten: Decross<number, undefined> = (layers) => {
  const placeOf = ({ data }: SugiNode<number, undefined>) =>
    data.role === "node" ? data.node.data : data.link.target.data;
  for (const layer of layers) layer.sort((a, b) => placeOf(b) - placeOf(a));
};

const depthFirst: Decross<number, undefined> = (layers) => {
  asWritten(layers);
  for (const layer of layers) layer.reverse();
  decrossDfs()(layers);
};

/** The better operators take seconds on thousands of nodes. `load` counts nodes and links. */
function operatorsFor(load: number): [Decross<number, undefined>, Coord<number, undefined>] {
  const ordered = decrossTwoLayer().inits([depthFirst]);
  if (load <= 250) return [ordered, coordSimplex()];
  if (load <= 1200) return [ordered.order(twolayerAgg()).passes(2), coordGreedy()];
  return [depthFirst, coordCenter()];
}

function ranksWithPorts(items: Item[], links: Link[]): number[] {
  const inner = links.filter(([from, to]) => !items[from]!.port && !items[to]!.port);
  const ranks = ranksOf(items.length, inner);
  const last = ranks.reduce((most, rank) => Math.max(most, rank), 0) + 2;
  return items.map(({ port }, at) => (port ? (port === "in" ? 0 : last) : ranks[at]! + 1));
}

/** Where each layer starts and ends. The first and the last hold only ports. */
function extents(items: Item[], ranks: number[]): Pair[] {
  const last = items.reduce((most, { port }, at) => (port ? most : Math.max(most, ranks[at]!)), 0);
  const depths = new Array<number>(last + 2).fill(0);
  items.forEach(({ size }, at) => {
    depths[ranks[at]!] = Math.max(depths[ranks[at]!]!, size[0]);
  });
  let end = 0;
  return depths.map((depth, rank) => {
    const start = rank && end + (rank === 1 || rank > last ? PORT_GAP : LAYER_GAP);
    end = start + depth;
    return [start, end];
  });
}

/** `share` is this level's part of the whole graph, and so of the time that may be spent. */
export function layOutLevel(items: Item[], links: Link[], share: number): Level {
  const ranks = ranksWithPorts(items, links);
  const layers = extents(items, ranks);
  const spanOf = (link: number) => ranks[links[link]![1]]! - ranks[links[link]![0]]!;

  const dag = graph<number, undefined>();
  const nodes = items.map((_, at) => dag.node(at));
  const routed = new Map<number, ReturnType<typeof dag.link>>();
  let bendCount = 0;
  for (const at of [...links.keys()].sort((a, b) => spanOf(a) - spanOf(b))) {
    if (spanOf(at) < 1) continue;
    if (bendCount + spanOf(at) - 1 > MOST_BENDS * share) break;
    bendCount += spanOf(at) - 1;
    routed.set(at, dag.link(nodes[links[at]![0]]!, nodes[links[at]![1]]!, undefined));
  }
  // The library wants no empty layer, and only the ports' can be.
  const first = ranks.includes(0) ? 0 : 1;
  const [decross, coord] = operatorsFor((items.length + links.length + bendCount) / share);
  const { width } = sugiyama()
    .decross((layers: SugiNode<number, undefined>[][]) => {
      asWritten(layers);
      decross(layers);
    })
    .coord(coord)
    .layering((given: Graph<number, undefined>) => {
      for (const node of given.nodes()) node.y = ranks[node.data]! - first;
      return ranks.reduce((most, rank) => Math.max(most, rank), 0) - first;
    })
    .nodeSize(({ data }: { data: number }) => [Math.max(items[data]!.size[1], 1), 1] as const)
    .gap([ITEM_GAP, 1])(dag);
  const mirrored = (across: number) => width - across;

  const corners = nodes.map(({ x, data }): Pair => {
    return [layers[ranks[data]!]![0], mirrored(x) - items[data]!.size[1] / 2];
  });
  const bends = links.map(([from, to], at): Pair[] => {
    const [start, end] = [ranks[from]!, ranks[to]!];
    if (end <= start) {
      const bottom = (item: number) => corners[item]![1] + items[item]!.size[1];
      const below = Math.max(bottom(from), bottom(to)) + ITEM_GAP / 2;
      return [
        [corners[from]![0] + items[from]!.size[0], below],
        [corners[to]![0], below],
      ];
    }
    const crossings = routed.get(at)?.points.slice(1, -1) ?? [];
    return [
      [layers[start]![1], mirrored(nodes[from]!.x)],
      ...crossings.flatMap(([across], step) =>
        layers[start + 1 + step]!.map((along): Pair => [along, mirrored(across)]),
      ),
    ];
  });
  return { size: [layers.at(-1)![1], width], corners, bends };
}
