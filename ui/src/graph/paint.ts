/** What is too numerous for elements: the edges and, from far away, the nodes. */

import { readToken, STATES } from "@/kit/states";
import type { Box, Point } from "./layout/layout";
import type { GraphNode } from "./nodes";
import type { Drawing, Route } from "./useDrawing";

type Pen = CanvasRenderingContext2D;

const ARROW = 6;
// In pixels on the screen. Below it, curves and arrowheads could not be seen.
const FINEST_DETAIL = 1.5;

export function intersects(a: Box, b: Box): boolean {
  return (
    a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height
  );
}

function traceRoute(pen: Pen, route: Route, view: Box, isUpright: boolean, isRough: boolean) {
  let before: Point | undefined;
  for (const point of route.points) {
    const [[x0, y0], [x1, y1]] = [before ?? point, point];
    before = point;
    const [width, height] = [Math.abs(x1 - x0), Math.abs(y1 - y0)];
    if (!intersects(view, { x: Math.min(x0, x1), y: Math.min(y0, y1), width, height })) continue;
    const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
    const [first, second]: [Point, Point] = isUpright
      ? [
          [x0, y],
          [x1, y],
        ]
      : [
          [x, y0],
          [x, y1],
        ];
    pen.moveTo(x0, y0);
    if (route.isBundled) {
      pen.lineTo(...first);
      pen.lineTo(...second);
    }
    if (route.isBundled || isRough) pen.lineTo(x1, y1);
    else pen.bezierCurveTo(...first, ...second, x1, y1);
  }
}

/** The edges of one bundle share a trunk, so only the outermost draw it. */
function withoutHiddenTrunks(routes: Route[], view: Box, isUpright: boolean): Route[] {
  const [least, most] = isUpright ? [view.x, view.x + view.width] : [view.y, view.y + view.height];
  const seen = new Set<string>();
  return routes.filter(({ isBundled, points }) => {
    if (!isBundled) return true;
    const asSeen = points.map(([x, y]) => {
      const across = Math.min(Math.max(isUpright ? x : y, least), most);
      return across === least || across === most ? across : `${x} ${y}`;
    });
    const key = `${points.at(-1)?.[isUpright ? 1 : 0]} ${asSeen}`;
    return !seen.has(key) && seen.add(key);
  });
}

function paintRoutes(pen: Pen, routes: Route[], drawing: Drawing, view: Box, scale: number) {
  const isUpright = drawing.direction === "TB" || drawing.direction === "BT";
  const back = drawing.direction === "RL" || drawing.direction === "BT" ? ARROW : -ARROW;
  const isRough = ARROW * scale < FINEST_DETAIL;
  for (const route of withoutHiddenTrunks(routes, view, isUpright)) {
    pen.setLineDash(route.dashed && !isRough ? [4, 4] : []);
    pen.beginPath();
    traceRoute(pen, route, view, isUpright, isRough);
    pen.stroke();
    const [x, y] = route.points.at(-1) ?? [0, 0];
    if (isRough || !intersects(view, { x, y, width: 0, height: 0 })) continue;
    pen.beginPath();
    pen.moveTo(x, y);
    for (const side of [-3.5, 3.5])
      pen.lineTo(x + (isUpright ? side : back), y + (isUpright ? back : side));
    pen.fill();
  }
}

interface Scene {
  drawing: Drawing;
  /** The part of the drawing that the canvas shows. */
  view: Box;
  /** Its edges stand out. */
  litId: string | undefined;
  /** Those that get no element. */
  distantNodes: GraphNode[];
}

export function paint(canvas: HTMLCanvasElement, { drawing, view, litId, distantNodes }: Scene) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const scale = canvas.clientWidth / view.width;
  const ratio = scale * devicePixelRatio;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.setTransform(ratio, 0, 0, ratio, -view.x * ratio, -view.y * ratio);

  pen.strokeStyle = pen.fillStyle = readToken("--state-none");
  // A line of one device pixel is drawn many times faster than any wider one.
  pen.lineWidth = drawing.routes.length > 300 ? 0.99 / ratio : Math.max(1.25, 0.75 / scale);
  pen.globalAlpha = distantNodes.length || drawing.routes.length > 1000 ? 0.45 : 1;
  paintRoutes(pen, drawing.routes, drawing, view, scale);
  pen.globalAlpha = 1;
  pen.strokeStyle = pen.fillStyle = readToken("--accent");
  const lit = drawing.routes.filter(({ from, to }) => from === litId || to === litId);
  if (lit.length <= 300) pen.lineWidth = Math.max(2, 1 / scale);
  paintRoutes(pen, lit, drawing, view, scale);

  const colours = new Map(
    Object.entries(STATES).map(([name, { token }]) => [name, readToken(token)]),
  );
  // Where several fall on one pixel, the failure shows.
  const failedLast = (node: GraphNode) => Number(node.state === "failed");
  for (const node of distantNodes.toSorted((a, b) => failedLast(a) - failedLast(b))) {
    const box = drawing.boxes.get(node.id);
    if (!box) continue;
    const least = (node.state === "failed" ? 6 : 2) / scale;
    pen.globalAlpha = box.isOpen ? 0.1 : 1;
    pen.fillStyle = colours.get(node.state ?? "none") ?? "";
    pen.fillRect(box.x, box.y, Math.max(box.width, least), Math.max(box.height, least));
  }
}
