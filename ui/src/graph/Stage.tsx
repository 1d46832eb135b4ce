import { Maximize, Minus, Plus } from "lucide-react";
import {
  type KeyboardEvent,
  type SyntheticEvent,
  useEffectEvent,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import { useTheme } from "@/data/preferences";
import { IconButton } from "@/kit/Button";
import styles from "./Graph.module.css";
import type { Box } from "./layout/layout";
import { NodeBox } from "./NodeBox";
import { type GraphNode, labelSize } from "./nodes";
import { intersects, paint } from "./paint";
import { READABLE, useCamera } from "./useCamera";
import type { Drawing } from "./useDrawing";

// With more in view, their labels are too small to read, and the canvas draws them.
const MOST_ELEMENTS = 250;
const STEP = 80;
const ZOOM_STEP = 1.4;

interface Props {
  label: string;
  drawing: Drawing;
  nodes: Map<string, GraphNode>;
  selectedId: string | undefined;
  /** A new object brings that node into view. */
  wanted: { id: string } | undefined;
  hasLinks: boolean;
  onChoose(node: GraphNode): void;
}

function isWithin(box: Box, view: Box): boolean {
  const corners = [
    { x: box.x, y: box.y },
    { x: box.x + box.width, y: box.y + box.height },
  ];
  return corners.every((corner) => intersects(view, { ...corner, width: 0, height: 0 }));
}

/** A drawing that pans and zooms. Only what is in view is rendered. */
export function Stage({ label, drawing, nodes, selectedId, wanted, hasLinks, onChoose }: Props) {
  const stage = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const camera = useCamera(stage, drawing);
  const { view, scale } = camera;
  const [hoveredId, setHoveredId] = useState<string>();
  // The group that was just opened or folded, and where it was.
  const anchor = useRef<{ id: string; box: Box }>(undefined);

  const showAll = () => {
    const failed = [...drawing.boxes].find(
      ([id, box]) => !box.isOpen && nodes.get(id)?.state === "failed",
    );
    const first =
      drawing.boxes.get(selectedId ?? "") ?? failed?.[1] ?? drawing.boxes.values().next().value;
    if (camera.fitting >= READABLE || !first) camera.fit();
    else
      camera.centre(
        { ...first, height: Math.min(first.height, 400), width: Math.min(first.width, 400) },
        0.8,
      );
  };
  const onNewDrawing = useEffectEvent(() => {
    const [before, now] = [anchor.current?.box, drawing.boxes.get(anchor.current?.id ?? "")];
    anchor.current = undefined;
    const isKept = camera.hasMoved || camera.fitting < READABLE;
    if (before && now && isKept) camera.pan((now.x - before.x) * scale, (now.y - before.y) * scale);
    else showAll();
  });
  const onResize = useEffectEvent(() => {
    const box = drawing.boxes.get(selectedId ?? "");
    if (!camera.hasMoved) showAll();
    else if (box && !isWithin(box, view)) camera.centre(box, scale);
  });
  const onWanted = useEffectEvent(() => {
    const box = drawing.boxes.get(wanted?.id ?? "");
    if (box) camera.centre(box);
  });
  // biome-ignore-start lint/correctness/useExhaustiveDependencies: each names when the camera moves.
  useLayoutEffect(() => onNewDrawing(), [drawing]);
  useLayoutEffect(() => onResize(), [camera.size]);
  useLayoutEffect(() => onWanted(), [wanted]);
  // biome-ignore-end lint/correctness/useExhaustiveDependencies: as above.

  // A margin lets the Tab key reach nodes that are just out of view.
  const near = {
    x: view.x - 300,
    y: view.y - 100,
    width: view.width + 600,
    height: view.height + 200,
  };
  const shown = [...drawing.boxes].flatMap(([id, box]) => {
    const node = intersects(box, near) && nodes.get(id);
    return node ? [{ node, box }] : [];
  });
  const isDistant = shown.length > MOST_ELEMENTS && scale < READABLE;
  useTheme();
  useLayoutEffect(() => {
    const distantNodes = isDistant ? shown.map(({ node }) => node) : [];
    if (!canvas.current || !view.width) return;
    paint(canvas.current, { drawing, view, litId: hoveredId ?? selectedId, distantNodes });
  });

  const idAt = ({ target }: SyntheticEvent) =>
    (target as Element).closest<HTMLElement>("[data-node]")?.dataset.node;
  function onFocus(event: SyntheticEvent) {
    const box = drawing.boxes.get(idAt(event) ?? "");
    const isByKey = (event.target as Element).matches(":focus-visible");
    if (box && isByKey && !box.isOpen && !isWithin(box, view)) camera.centre(box, scale);
  }
  function onKeyDown(event: KeyboardEvent) {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => camera.pan(-STEP, 0),
      ArrowRight: () => camera.pan(STEP, 0),
      ArrowUp: () => camera.pan(0, -STEP),
      ArrowDown: () => camera.pan(0, STEP),
      "+": () => camera.zoomBy(ZOOM_STEP),
      "=": () => camera.zoomBy(ZOOM_STEP),
      "-": () => camera.zoomBy(1 / ZOOM_STEP),
      0: camera.fit,
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]?.();
  }
  function choose(node: GraphNode) {
    const box = drawing.boxes.get(node.id);
    if (node.isGroup && box) anchor.current = { id: node.id, box };
    onChoose(node);
  }

  const transform = `scale(${scale}) translate(${-view.x}px, ${-view.y}px)`;
  return (
    <>
      <div
        ref={stage}
        role="application"
        aria-label={`${label}. Arrow keys pan, plus and minus zoom, and 0 shows all.`}
        tabIndex={0}
        className={styles.stage}
        onKeyDown={onKeyDown}
        onFocus={onFocus}
        onPointerOver={(event) => setHoveredId(idAt(event))}
        onPointerLeave={() => setHoveredId(undefined)}
      >
        <canvas ref={canvas} />
        {!isDistant && (
          <div className={styles.plane} style={{ transform }}>
            {shown.map(({ node, box }) => (
              <NodeBox
                key={node.id}
                node={node}
                box={box}
                isSelected={node.id === selectedId}
                isLink={hasLinks}
                onChoose={choose}
              />
            ))}
            {drawing.routes.map(({ from, to, label = "", labelAt }) => {
              if (!labelAt) return null;
              const [[left, top], [width]] = [labelAt, labelSize(label)];
              return (
                intersects(near, { x: left, y: top, width: 0, height: 0 }) && (
                  <span
                    key={`${from}\n${to}`}
                    title={label}
                    className={styles.label}
                    style={{ left, top, width }}
                  >
                    {label}
                  </span>
                )
              );
            })}
          </div>
        )}
      </div>
      <div className={styles.controls}>
        <IconButton icon={Plus} label="Zoom in" onClick={() => camera.zoomBy(ZOOM_STEP)} />
        <IconButton icon={Minus} label="Zoom out" onClick={() => camera.zoomBy(1 / ZOOM_STEP)} />
        <IconButton icon={Maximize} label="Show all" onClick={camera.fit} />
      </div>
    </>
  );
}
