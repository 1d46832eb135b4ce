import { type RefObject, useLayoutEffect, useState } from "react";

/** An element's inner size in pixels, for a drawing. It is 0 by 0 only before the first paint. */
export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [[width, height], setSize] = useState([0, 0]);
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => setSize([target.clientWidth, target.clientHeight]);
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return { width, height };
}
