import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import { type RefObject, useLayoutEffect, useMemo, useState } from "react";
import { useSize } from "@/kit/useSize";
import type { Box } from "./layout/layout";

const MARGIN = 28;
const CLOSEST = 2;
/** The least scale at which labels can be read. */
export const READABLE = 0.55;

/** Panning and zooming, by mouse, wheel and touch, and on command. */
export function useCamera(
  stage: RefObject<HTMLDivElement | null>,
  whole: Pick<Box, "width" | "height">,
) {
  const { width, height } = useSize(stage);
  const [{ x, y, k: scale }, setTransform] = useState(zoomIdentity);
  const [hasMoved, setHasMoved] = useState(false);
  const behaviour = useMemo(() => zoom<HTMLDivElement, unknown>().clickDistance(4), []);
  const fitting = Math.min(
    1,
    Math.max(width - 2 * MARGIN, 1) / whole.width,
    Math.max(height - 2 * MARGIN, 1) / whole.height,
  );
  useLayoutEffect(() => {
    if (!stage.current) return;
    behaviour.scaleExtent([Math.min(fitting, READABLE) / 2, CLOSEST]);
    behaviour.on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLDivElement, unknown>) => {
      setTransform(transform);
      if (sourceEvent) setHasMoved(true);
    });
    select(stage.current).call(behaviour).on("dblclick.zoom", null);
  }, [stage, behaviour, fitting]);

  const now = () => (stage.current ? zoomTransform(stage.current) : zoomIdentity);
  function moveTo(left: number, top: number, k = now().k) {
    if (!stage.current) return;
    behaviour.transform(select(stage.current), zoomIdentity.translate(left, top).scale(k));
  }
  /** Puts a box in the middle, as far as that leaves no needless space beyond the drawing. */
  function centre(box: Box, k = Math.max(now().k, 0.85)) {
    const offset = (room: number, extent: number, middle: number) =>
      extent * k <= room - 2 * MARGIN + 1
        ? (room - extent * k) / 2
        : Math.min(MARGIN, Math.max(room - MARGIN - extent * k, room / 2 - middle * k));
    const [middleX, middleY] = [box.x + box.width / 2, box.y + box.height / 2];
    moveTo(offset(width, whole.width, middleX), offset(height, whole.height, middleY), k);
  }
  const view = useMemo(
    (): Box => ({ x: -x / scale, y: -y / scale, width: width / scale, height: height / scale }),
    [x, y, scale, width, height],
  );
  return {
    /** The part of the drawing that is on the screen. */
    view,
    scale,
    size: `${width} ${height}`,
    /** Whether the person has panned or zoomed. */
    hasMoved,
    fitting,
    centre,
    fit: () => centre({ x: 0, y: 0, width: whole.width, height: whole.height }, fitting),
    /** By pixels on the screen. */
    pan: (right: number, down: number) => moveTo(now().x - right, now().y - down),
    zoomBy(factor: number) {
      if (stage.current) behaviour.scaleBy(select(stage.current), factor);
      setHasMoved(true);
    },
  };
}
