import { useEffect, useMemo, useState } from "react";
import { MissingChunk } from "@/kit/lazy";
import type { Box, Direction, Layout, Problem } from "./layout/layout";
import { type GraphNode, labelSize, nodeSize } from "./nodes";
import type { GraphEdge } from "./visible";

export type Route = GraphEdge & {
  points: Layout["routes"][number]["points"];
  labelAt: Layout["routes"][number]["label"];
  /** One of so many at a node that curves would be a smear. */
  isBundled: boolean;
};

export interface Drawing {
  direction: Direction;
  width: number;
  height: number;
  /** By node id. A group comes before what it holds. */
  boxes: Map<string, Box & { isOpen: boolean }>;
  routes: Route[];
}

interface Outline {
  direction: Direction;
  nodes: (Problem["nodes"][number] & { id: string; isOpen: boolean })[];
  edges: GraphEdge[];
}

const BUNDLED_FROM = 16;

function problemOf({ direction, nodes, edges }: Outline): Problem {
  const places = new Map(nodes.map(({ id }, place) => [id, place]));
  return {
    direction,
    nodes,
    edges: edges.map(({ from, to, label }) => ({
      from: places.get(from) ?? 0,
      to: places.get(to) ?? 0,
      labelSize: label ? labelSize(label) : undefined,
    })),
  };
}

function drawingOf({ direction, nodes, edges }: Outline, layout: Layout): Drawing {
  const degrees = new Map<string, number>();
  const endsOf = ({ from, to }: GraphEdge) => [`>${from}`, `<${to}`];
  for (const end of edges.flatMap(endsOf)) degrees.set(end, (degrees.get(end) ?? 0) + 1);
  const boxes: Drawing["boxes"] = new Map();
  nodes.forEach(({ id, isOpen }, place) => {
    boxes.set(id, { ...(layout.boxes[place] as Box), isOpen });
  });
  const routes = edges.map((edge, place) => ({
    ...edge,
    points: layout.routes[place]?.points ?? [],
    labelAt: layout.routes[place]?.label,
    isBundled: endsOf(edge).some((end) => (degrees.get(end) ?? 0) >= BUNDLED_FROM),
  }));
  return { direction, width: layout.width, height: layout.height, boxes, routes };
}

let idle: Worker | undefined;

function startWorker() {
  return new Worker(new URL("./layout/worker.ts", import.meta.url), { type: "module" });
}

/** Has the layout's code loaded while the graph's data is on its way. */
export function prepareLayout(): void {
  idle ??= startWorker();
}

/** Lays out in a worker, and only when the shape changes. Meanwhile the last drawing stays. */
export function useDrawing(
  { nodes, edges }: { nodes: GraphNode[]; edges: GraphEdge[] },
  direction: Direction,
): { drawing: Drawing | undefined; isBusy: boolean } {
  const shape = useMemo(() => {
    const places = new Map(nodes.map(({ id }, place) => [id, place]));
    const parentIds = new Set(nodes.map(({ parentId }) => parentId));
    const sized = nodes.map((node) => ({
      id: node.id,
      parent: places.get(node.parentId ?? "") ?? -1,
      isOpen: parentIds.has(node.id),
      size: nodeSize(node, parentIds.has(node.id)),
    }));
    return JSON.stringify({ direction, nodes: sized, edges } satisfies Outline);
  }, [nodes, edges, direction]);

  const [done, setDone] = useState<{ shape: string; drawing: Drawing } | Error>();
  useEffect(() => {
    const outline: Outline = JSON.parse(shape);
    let worker: Worker | undefined = idle ?? startWorker();
    idle = undefined;
    worker.onmessage = ({ data }: MessageEvent<Layout>) => {
      idle?.terminate();
      [idle, worker] = [worker, undefined];
      setDone({ shape, drawing: drawingOf(outline, data) });
    };
    // A worker that could not be fetched gives no message.
    worker.onerror = ({ message }) => setDone(message ? new Error(message) : new MissingChunk());
    worker.postMessage(problemOf(outline));
    return () => worker?.terminate();
  }, [shape]);
  if (done instanceof Error) throw done;
  return { drawing: done?.drawing, isBusy: done?.shape !== shape };
}
